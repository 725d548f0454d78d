/* Forwarding's claim on a region (runtime/collectors/concurrent/relocation/forwarding.hpp), for the models that include
 * it. A compare-and-swap loop is one step, and a wait is a guard: safepoints.pml checks Notifier. */

byte retainers;
bool closed;
bool finished;

inline retain(retained) {
  atomic { retained = !closed; retainers = retainers + retained }
}

inline release() { retainers-- }

inline close(mine) {
  atomic { mine = !closed; closed = true }
#ifndef BUG_CLOSE_DOES_NOT_WAIT
  !mine || retainers == 0
#endif
}

inline finish() { finished = true }

#define await_finish() (finished)
