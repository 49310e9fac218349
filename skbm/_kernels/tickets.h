/* Lets threads share a list of tasks that comes in phases. A thread takes the next ticket, and
 * waits only until the earlier phases are done. Those tasks were all taken by running threads,
 * so a thread that starts late, or never, holds nobody up. */
#include <stdint.h>

#ifdef _WIN32
__declspec(dllimport) int __stdcall SwitchToThread(void); /* windows.h's macros take our names */
#define sched_yield SwitchToThread
#else
#include <sched.h>
#endif

typedef struct {
    int64_t taken, done;
} Tickets;

static inline int64_t take_ticket(Tickets *tickets) {
    return __atomic_fetch_add(&tickets->taken, 1, __ATOMIC_RELAXED);
}

static inline void wait_for_tickets(Tickets *tickets, int64_t count) {
    for (int spins = 0; __atomic_load_n(&tickets->done, __ATOMIC_ACQUIRE) < count;) {
        if (spins < 4096)
            spins++;
        else
            sched_yield();
    }
}

static inline void finish_ticket(Tickets *tickets) {
    __atomic_fetch_add(&tickets->done, 1, __ATOMIC_RELEASE);
}
