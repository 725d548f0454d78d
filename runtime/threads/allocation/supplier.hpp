#pragma once

#include "os/function_ref.hpp"
#include "runtime/threads/mutator/mutator_thread.hpp"

namespace tessera::runtime {

/// What an allocating thread asks of the layers above. The thread is running.
class Supplier {
 public:
  /// Called before the thread takes between `least` and `wanted` bytes of `kind`. May collect, or
  /// delay the thread. Returns how much it may take.
  virtual std::size_t admit(MutatorThread& thread, RegionKind kind, std::size_t least,
                            std::size_t wanted) = 0;
  /// Frees memory, as hard as it takes for `take` to succeed. That wants `regions`, and is called
  /// before other threads can use what is freed. Returns false if memory has run out. If another
  /// thread has collected meanwhile, it may return true without calling it.
  virtual bool collect_for(MutatorThread& thread, std::size_t regions,
                           os::FunctionRef<bool()> take) = 0;
  /// How many free regions the calling thread must leave for others.
  [[nodiscard]] virtual std::size_t withheld_regions() const = 0;

 protected:
  ~Supplier() = default;
};

}  // namespace tessera::runtime
