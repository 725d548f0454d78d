/* The safepoint and handshake protocol of runtime/threads/safepoints/safepoints.cpp. Each inline has the
 * name of the function that it models. A step is one atomic operation or one page's mprotect; a
 * compare-and-swap loop, and a test of the condition of a wait, are one step each.
 *
 * The holder of the turn makes any series of requests. Each mutator makes any series of polls,
 * slow paths and blocking calls, and then stays blocked for ever or only polls for ever. Checked:
 *
 *   stopped  no thread is in the heap during a pause, or while another does its handshake
 *   once     a handshake's operation runs exactly once for each target, and for no other thread
 *   first    a handshake that is posted in a pause is done before its thread touches the heap
 *   quiet    a page that is armed with no request pending traps once only
 *   host's   a signal stops a thread only in a wait of the host's, never in one of the runtime's
 *   live     nobody waits for ever. A poll that notices nothing changes no state, so it is no step,
 *            and a request that a thread would never notice shows as an invalid end state, just as
 *            a deadlock or a lost wake-up does.
 *
 * THREADS is 1 or 2. With SLEEPING a wait is the futex protocol of os::Notifier; without, a guard.
 * With WAITS a thread may also wait for a lock without saying so, either where a signal can stop it
 * or where none can, as in the runtime. The lock's holder may itself be waiting. A signal may arrive
 * any time after it is sent. To keep that search small, such threads poll flags.
 * Each BUG_ macro breaks one rule of the protocol, to show that the check would notice.
 * The suite leaves out the largest search: spin -DTHREADS=2 -DSLEEPING -run -m1000000 FILE.
 */

#define SAFE 1
#define WAITING 2
#define STOP 4
#define HANDSHAKE 8
#define SIGNALLED 16
#define REQUESTS (STOP | HANDSHAKE)
#define has(thread, bits) ((flags[thread] & (bits)) != 0)

byte flags[THREADS] = SAFE;
bool page_armed[THREADS];
bool pages_polled;

#ifdef WAITS
bool in_kernel[THREADS];
bool signal_pending[THREADS];
bool locked;
#endif

/* Only for the checks. */
bool in_heap[THREADS];
bool borrowed[THREADS];
byte served[THREADS];
bool requests_ended;
bool posted;

/* The notifiers. */

#define ARRIVED 0
#define RELEASED 1

#ifdef SLEEPING
/* An epoch matters only in whether it has changed since a sleeper read it, so a process has a bit
 * that says that it has not. */
byte sleepers[2];
byte unchanged[2];
#define read_epoch(notifier) unchanged[notifier] = unchanged[notifier] | (1 << _pid)

inline await(notifier, ready) {
  if
  :: ready
  :: else ->
     sleepers[notifier]++;
     do
#ifdef BUG_EPOCH_READ_LATE
     :: ready -> break
     :: else -> read_epoch(notifier); (unchanged[notifier] & (1 << _pid)) == 0
#else
     :: read_epoch(notifier);
        if
        :: ready -> break
        :: else -> (unchanged[notifier] & (1 << _pid)) == 0
        fi
#endif
     od;
     atomic { sleepers[notifier]--; unchanged[notifier] = unchanged[notifier] & ~(1 << _pid) }
  fi
}

inline notify_all(notifier) {
  if
  :: sleepers[notifier] != 0 -> unchanged[notifier] = 0
  :: else
  fi
}
#else
#define await(notifier, ready) (ready)
#define notify_all(notifier) skip
#endif

/* For a thread, about itself. */

#define me _pid

inline use_polling_pages() {
  atomic { polls_page = true; pages_polled = true }
#ifndef BUG_LATE_POLLER_NOT_ARMED
  if
  :: !has(me, SAFE) && has(me, REQUESTS) -> page_armed[me] = true
  :: else
  fi
#endif
}

inline become_safe() {
  if
  :: atomic { has(me, REQUESTS) -> in_heap[me] = false; flags[me] = flags[me] | SAFE }
#ifndef BUG_SAFE_WITHOUT_NOTIFYING
     notify_all(ARRIVED)
#endif
  :: atomic { !has(me, REQUESTS) -> in_heap[me] = false; flags[me] = flags[me] | SAFE }
  fi
}

#ifdef BUG_RUNNING_IGNORES_HANDSHAKE
#define held has(me, STOP)
#else
#define held has(me, REQUESTS)
#endif

inline serve_handshake() {
  if
  :: has(me, HANDSHAKE) ->
     served[me]++;
     flags[me] = flags[me] & ~HANDSHAKE;
     notify_all(ARRIVED)
  :: else
  fi
}

inline start_running() {
  atomic { in_heap[me] = true; assert(!borrowed[me]) /* stopped */ }
}

inline become_running() {
  if
  :: atomic { held -> flags[me] = flags[me] | WAITING }
     await(RELEASED, !has(me, SAFE));
     start_running();
#ifndef BUG_POSTED_HANDSHAKE_LEFT
     serve_handshake()
#endif
#ifdef BUG_RUNNING_NOT_ATOMIC
  :: !held -> flags[me] = flags[me] & ~SAFE; start_running()
#else
  :: atomic { !held -> flags[me] = flags[me] & ~SAFE }; start_running()
#endif
  fi;
  assert(!posted || served[me] != 0) /* first */
}

inline serve() {
  serve_handshake();
  if
  :: has(me, STOP) -> become_safe(); become_running()
  :: else
  fi
}

inline disarm_own_page() {
  if
  :: !has(me, STOP) -> page_armed[me] = false
  :: else
  fi
}

/* The faulting load is a step before the handler, so the fault can arrive any time later. */
inline serve_trap() {
  atomic { polls_page && page_armed[me] -> needless = requests_ended }
#if defined(BUG_DISARM_AFTER_SERVING)
  serve();
  disarm_own_page();
#elif defined(BUG_TRAP_NEVER_DISARMS)
  serve();
#else
  disarm_own_page();
  serve();
#endif
  atomic { assert(!(needless && page_armed[me])); /* quiet */ needless = false }
}

#ifdef WAITS
#ifdef BUG_STOPS_ANYWHERE
#define can_stop true
#else
#define can_stop !in_runtime
#endif

/* A system call that ends when `ready`, and the handler of a signal that interrupts it. One that
 * comes at any other time changes nothing, and so is left pending until the next call. */
inline serve_wait(ready) {
  in_kernel[me] = true;
  if
  :: atomic { ready -> in_kernel[me] = false }
  :: atomic {
       signal_pending[me] -> signal_pending[me] = false; flags[me] = flags[me] | SIGNALLED
     }
     if
     :: can_stop ->
        assert(!in_runtime); /* host's */
        become_safe();
        atomic { ready -> in_kernel[me] = false }
#ifdef BUG_WAIT_RETURNS_SAFE
        atomic { flags[me] = flags[me] & ~SAFE }; start_running()
#else
        become_running()
#endif
     :: else -> atomic { ready -> in_kernel[me] = false }
     fi;
     flags[me] = flags[me] & ~SIGNALLED
  fi
}

/* The first thread sleeps with the lock, or waits until it has been stopped, as for a static's guard
 * whose holder collects. The second waits for the lock, where it may or may not be stopped. */
inline wait_unannounced() {
  if
  :: me == 0 -> locked = true; serve_wait(true); locked = false
  :: me == 0 -> serve_wait((!has(me, REQUESTS) || has(me, SIGNALLED)))
  :: me == 1 -> serve_wait(!locked)
  :: me == 1 -> in_runtime = true; serve_wait(!locked); in_runtime = false
  fi
}
#endif

active [THREADS] proctype mutator() {
  bool in_runtime;
  bool polls_page;
  bool needless;
  bool only_polls;

blocked:
  do
#ifndef WAITS
  :: !polls_page -> use_polling_pages()
#endif
  :: break
  :: goto blocked_for_ever
  od;
  become_running();
end_running:
  do
  :: serve_trap()
  :: (!polls_page || !only_polls) && has(me, REQUESTS) -> serve() /* A flag poll or a slow path. */
#ifdef WAITS
  :: !only_polls -> wait_unannounced()
#else
  :: !only_polls && !polls_page -> use_polling_pages()            /* A nested Mutator. */
#endif
  :: !only_polls -> become_safe(); goto blocked
  :: atomic { !only_polls -> only_polls = true }
  od;
blocked_for_ever:
  skip
}

/* For the holder of the turn. Its targets are the threads from `first` to `last`. */

#define each_target for (i : first .. last)
#define is_ours(thread) (has(thread, HANDSHAKE) && has(thread, SAFE))
#define all_done (!has(first, HANDSHAKE) && !has(last, HANDSHAKE))

inline arm() {
  each_target { page_armed[i] = true }
  armed = true
}

inline request(flag) {
#ifdef BUG_ARM_BEFORE_FLAGS
  arm();
#endif
  each_target {
    atomic { any_running = any_running || !has(i, SAFE); flags[i] = flags[i] | flag }
  }
#ifndef BUG_ARM_BEFORE_FLAGS
  if
  :: any_running && pages_polled -> arm()
  :: else
  fi;
#endif
  any_running = false
}

inline disarm() {
  if
  :: armed -> each_target { page_armed[i] = false }; armed = false
  :: else
  fi
}

inline end_request(flag) {
  atomic {
    borrowed[i] = false;
    flags[i] = flags[i] & ~(has(i, WAITING) -> flag | WAITING | SAFE : flag)
  }
}

inline borrow() {
  atomic { borrowed[i] = true; assert(!in_heap[i]) /* stopped */ }
}

#ifdef WAITS
#define is_silent(thread) (has(thread, REQUESTS) && !has(thread, SAFE | SIGNALLED))
#define is_held(thread) (has(thread, STOP) && has(thread, WAITING) && has(thread, SIGNALLED))

/* Sleepers::look and release_sleepers, as one choice of the loop. */
inline look_at(thread) {
  if
#ifndef BUG_NEVER_SIGNALS
  :: is_silent(thread) && in_kernel[thread] && !signal_pending[thread] ->
     signal_pending[thread] = true
#endif
#ifndef BUG_SLEEPER_NEVER_RELEASED
  :: atomic { is_held(thread) -> flags[thread] = flags[thread] & ~(SAFE | WAITING) }
#endif
  fi
}

inline await_arrival(ready) {
  do
  :: ready -> break
  :: look_at(0)
  :: look_at(THREADS - 1)
  od
}
#else
#define await_arrival(ready) await(ARRIVED, ready)
#endif

inline stop_all() {
  request(STOP);
#ifdef WAITS
  do
  :: each_target { await_arrival(has(i, SAFE)) }
     if
#ifndef BUG_RELEASED_NOT_AWAITED
     :: !has(first, SAFE) || !has(last, SAFE)
#endif
     :: else -> break
     fi
  od;
  each_target { borrow() }
#else
  each_target { await_arrival(has(i, SAFE)); borrow() }
#endif
}

inline resume_all() {
  disarm();
  each_target { end_request(STOP) }
  notify_all(RELEASED)
}

inline post_handshake() {
  each_target { flags[i] = flags[i] | HANDSHAKE }
  posted = true
}

inline complete_handshake() {
  do
  :: all_done -> break
  :: else ->
     await_arrival((is_ours(first) || is_ours(last) || all_done));
     each_target {
       if
#ifdef BUG_SAFE_READ_APART
       :: has(i, HANDSHAKE) ->
          if
          :: has(i, SAFE) -> borrow(); served[i]++; end_request(HANDSHAKE); notify_all(RELEASED)
          :: else
          fi
#else
       :: is_ours(i) -> borrow(); served[i]++; end_request(HANDSHAKE); notify_all(RELEASED)
#endif
       :: else
       fi
     }
  od;
  disarm();
  atomic {
    for (i : 0 .. THREADS - 1) {
      assert(served[i] == (first <= i && i <= last)); /* once */
      served[i] = 0
    }
    posted = false
  }
}

inline run_handshake() {
  request(HANDSHAKE);
  complete_handshake()
}

active proctype requester() {
  byte first;
  byte last;
  byte i;
  bool any_running;
  bool armed;

  do
  :: atomic { first = 0; last = THREADS - 1 }; stop_all();
     if
     :: resume_all()
     :: post_handshake(); resume_all(); complete_handshake()
     fi
  :: atomic { first = 0; last = THREADS - 1 }; run_handshake()
  :: atomic { first = 0; last = 0 }; run_handshake()
  :: requests_ended = true; break
  od
}
