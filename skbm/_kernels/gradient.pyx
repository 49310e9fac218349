"""Per-edge statistics for machines of any connectivity, and the optimiser's step."""

from libc.stdint cimport int32_t

from skbm._kernels.isa cimport Step, simd


def edge_products(
    const float[:, ::1] left,               # (unit, row)
    const float[:, ::1] right,
    const int32_t[::1] first,
    const int32_t[::1] second,
    float[::1] out,                         # in and out
):
    """out[e] += left[first[e]] . right[second[e]]"""
    with nogil:
        simd.edge_products(&left[0, 0], &right[0, 0], left.shape[1], &first[0], &second[0],
                           first.shape[0], &out[0])


def ascend(const float[::1] gradient, float[::1] values, float[::1] momentum, float[::1] power,
           bint adam, float rate, float l1, float l2):
    """One optimiser step on padded ``values``, in place."""
    cdef Step step = Step(adam=adam, rate=rate, l1=l1, l2=l2)
    with nogil:
        simd.ascend(&step, &gradient[0], values.shape[0], &values[0], &momentum[0], &power[0], NULL)
