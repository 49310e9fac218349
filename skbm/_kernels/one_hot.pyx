"""Cells as groups of units, of which one is on."""

from cython cimport floating
from libc.math cimport NAN
from libc.stdint cimport int64_t


def write_groups(const double[:, :] cells, const double[::1] floors, const double[::1] ceilings,
                 const int64_t[::1] sizes, const int64_t[::1] starts, floating[:, ::1] out):
    """Each column's units go to ``out`` from its start. They are NaN if none takes the cell.

    A unit takes the values above its floor, up to its ceiling.
    """
    cdef int64_t r, column, k, first, size, n_on
    cdef double cell
    cdef bint is_on
    cdef floating *units
    with nogil:
        for r in range(cells.shape[0]):
            first = 0
            for column in range(cells.shape[1]):
                cell, size, units, n_on = cells[r, column], sizes[column], &out[r, starts[column]], 0
                for k in range(size):
                    is_on = (cell > floors[first + k]) & (cell <= ceilings[first + k])
                    units[k] = is_on
                    n_on += is_on
                for k in range(0 if n_on else size):
                    units[k] = NAN
                first += size
