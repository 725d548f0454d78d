#pragma once

#include <atomic>
#include <mutex>

#include "os/metadata.hpp"
#include "runtime/memory/space.hpp"
#include "runtime/threads/allocation/supplier.hpp"
#include "runtime/threads/safepoints/safepoints.hpp"

namespace tessera::runtime {

/// Committed frames that are set aside for threads that cannot wait for a collection. Each scope is
/// promised enough for what it asked, and uses them only once the heap has no others.
class Reserve {
 public:
  /// It keeps frames for as many `scopes` at once.
  Reserve(Space& space, Safepoints& safepoints, Supplier& supplier, std::size_t scopes)
      : space_(space), safepoints_(safepoints), supplier_(supplier), scopes_(scopes) {}

  /// May collect. Returns false if memory has run out.
  bool promise(MutatorThread& thread, std::size_t bytes);
  /// `count` of the thread's frames, in ascending order, or none.
  os::Vector<Frame> take(MutatorThread& thread, std::size_t count);
  void release(MutatorThread& thread);

 private:
  bool try_promise(std::size_t count);
  bool gather(MutatorThread& thread, std::size_t count);
  os::Vector<Frame> pop(std::size_t count);

  Space& space_;
  Safepoints& safepoints_;
  Supplier& supplier_;
  const std::size_t scopes_;
  std::atomic<std::size_t> unpromised_{0};
  std::mutex mutex_;
  os::Vector<Frame> frames_;
};

}  // namespace tessera::runtime
