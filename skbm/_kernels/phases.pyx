"""A loop whose every round has the same phases, each a list of tasks that threads share."""

from libc.time cimport CLOCKS_PER_SEC, clock, clock_t

import numpy as np


cdef extern from "tickets.h" nogil:
    int64_t take_ticket(Tickets *)
    void wait_for_tickets(Tickets *, int64_t)
    void finish_ticket(Tickets *)


cdef class Phases:
    """A subclass gives each thread its memory, and does the tasks."""

    cdef queue(self, list sizes, int64_t n_rounds, double task_cost):
        self.ends, self.n_rounds = np.cumsum([0, *sizes], dtype=np.int64), n_rounds
        self.tickets = Tickets(0, 0)
        # Parsed the clock costs about as much as a task of a small model.
        self.tasks_per_look = 1 + <int64_t>(2**22 / task_cost)

    cdef object new_memory(self):
        return None

    cdef void do(self, int64_t round, int phase, int64_t task, object memory) noexcept nogil:
        pass

    def work(self):
        """Takes tasks for a moment, alone or beside other threads. True once none is left."""
        memory = self.new_memory()
        cdef int64_t per_round = self.ends[self.ends.shape[0] - 1], ticket, task, turn = 0
        cdef int phase
        cdef clock_t began = clock()
        with nogil:
            while True:
                ticket = take_ticket(&self.tickets)
                if ticket >= per_round * self.n_rounds:
                    break
                task, phase = ticket % per_round, 0
                while task >= self.ends[phase + 1]:
                    phase += 1
                task -= self.ends[phase]
                wait_for_tickets(&self.tickets, ticket - task)
                self.do(ticket // per_round, phase, task, memory)
                finish_ticket(&self.tickets)
                turn += 1
                if turn % self.tasks_per_look == 0 and clock() - began > CLOCKS_PER_SEC // 10:
                    break
        return ticket >= per_round * self.n_rounds
