// Finding a number for a new type, by having the heaps collect if that may unload others.
#pragma once

#include <utility>

#include "runtime/objects/types.hpp"
#include "runtime/threads/mutator/mutator_thread.hpp"

namespace tessera::runtime {

/// Keeps a type loaded while a running thread may wait for a collection. Its caller may have got
/// the type from an object that it has since dropped. Either may be null.
class TypeInUse {
 public:
  TypeInUse(MutatorThread* thread, const Type* type) : thread_(thread) {
    if (thread_ != nullptr) before_ = std::exchange(thread_->type_in_use, type);
  }
  TypeInUse(const TypeInUse&) = delete;
  TypeInUse& operator=(const TypeInUse&) = delete;
  ~TypeInUse() {
    if (thread_ != nullptr) thread_->type_in_use = before_;
  }

 private:
  MutatorThread* thread_;
  const Type* before_ = nullptr;
};

/// Any thread may call it. In a process that has released a type, or has no number left, it may
/// wait for collections. Throws std::length_error.
void add_dynamic_type(barriers::TypeKey& key, const abi::TypeDescription& description);

}  // namespace tessera::runtime
