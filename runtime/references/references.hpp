#pragma once

#include "os/function_ref.hpp"
#include "runtime/references/native_budget.hpp"
#include "runtime/references/processor.hpp"
#include "runtime/safepoints/mutator_thread.hpp"

namespace tessera::runtime {

/// A heap's weak, soft and phantom references, ephemerons and finalizers. docs/references.md has
/// their rules.
class References {
 public:
  explicit References(Runtime& runtime);

  // For a running thread.
  WeakEntry& add(MutatorThread& thread, WeakEntry::Kind kind, Word owner, Word key, Word value,
                 abi::Cleanup* cleanup);
  /// Null once the entry is cleared.
  Word load_key(MutatorThread& thread, WeakEntry& entry) const;
  /// Ends the entry of a finalizer that is about to run, and returns its object.
  Word take_finalized(WeakEntry& entry);
  /// Calls `collect`, and has the traces that begin meanwhile clear every soft reference.
  bool without_soft(os::FunctionRef<bool()> collect);

  /// In the pause that starts a trace.
  ReferenceProcessor& begin(ReferenceProcessor::Scope scope);
  ReferenceProcessor& of(Generation generation) {
    return generation == Generation::young ? young_ : old_;
  }

  WeakTable table;
  NativeBudget native;
  Cleaner cleaner;

 private:
  [[nodiscard]] bool is_condemned(Word key) const;

  Runtime& runtime_;
  ReferenceProcessor young_;
  ReferenceProcessor old_;
  std::uint32_t old_traces_ = 0;  ///< The clock of soft references. It ticks in pauses.
  std::atomic<std::size_t> threads_out_of_memory_{0};
};

/// Reads a slot of an entry, with the load barrier. The caller keeps its result alive, if need be.
Word load_entry_slot(const MutatorThread& thread, Word& slot);

}  // namespace tessera::runtime
