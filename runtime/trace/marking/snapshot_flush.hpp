#pragma once

#include "runtime/threads/safepoints/safepoints.hpp"

namespace tessera::runtime {

/// Hands `marking` what each thread's snapshot barrier has saved, by handshake.
template <class Marking>
void flush_snapshots(Safepoints& safepoints, const Safepoints::Turn& turn, Marking& marking) {
  safepoints.handshake_all(
      turn, [&](MutatorThread& thread) { marking.keep_alive(thread.overwritten.take()); });
}

/// The same when the world has stopped.
template <class Marking>
void flush_snapshots_in_pause(Safepoints& safepoints, Marking& marking) {
  for (MutatorThread* thread : safepoints.threads()) marking.keep_alive(thread->overwritten.take());
}

}  // namespace tessera::runtime
