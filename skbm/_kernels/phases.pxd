from libc.stdint cimport int64_t


cdef extern from "tickets.h" nogil:
    ctypedef struct Tickets:
        int64_t taken, done


cdef class Phases:
    cdef Tickets tickets
    cdef int64_t[::1] ends
    cdef int64_t n_rounds, tasks_per_look

    cdef queue(self, list sizes, int64_t n_rounds, double task_cost)
    cdef object new_memory(self)
    cdef void do(self, int64_t round, int phase, int64_t task, object memory) noexcept nogil
