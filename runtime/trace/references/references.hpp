#pragma once

#include "os/function_ref.hpp"
#include "runtime/events/events.hpp"
#include "runtime/threads/mutator/mutator_thread.hpp"
#include "runtime/trace/references/native_budget.hpp"
#include "runtime/trace/references/processor.hpp"

namespace tessera::runtime {

/// A heap's weak, soft and phantom references, ephemerons and finalizers. docs/references.md has
/// their rules.
class References {
 public:
  References(const Options& options, Space& space, const Events& events, Cleaner::Host& host);

  // For a running thread.
  WeakEntry& add(MutatorThread& thread, WeakEntry::Kind kind, Word owner, Word key, Word value,
                 abi::Cleanup* cleanup);
  // The caller keeps what these return alive for any marking that is under way.
  /// Reads a slot of an entry, with the load barrier.
  Word load_slot(const MutatorThread& thread, Word& slot) const;
  /// Null once the entry is cleared.
  Word load_key(MutatorThread& thread, WeakEntry& entry) const;
  /// Ends the entry of a finalizer that is about to run, and returns its object.
  Word take_finalized(MutatorThread& thread, WeakEntry& entry);
  /// Ends an entry that has no owner.
  void remove(WeakEntry& entry);
  /// How many free regions a thread that is not in a cleanup must leave for finalizers.
  [[nodiscard]] std::size_t regions_for_finalizers() const;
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

  const Space& space_;
  const Events& events_;
  const std::size_t soft_heap_;
  ReferenceProcessor young_;
  ReferenceProcessor old_;
  std::uint32_t old_traces_ = 0;  ///< The clock of soft references. It ticks in pauses.
  std::atomic<std::size_t> threads_out_of_memory_{0};
};

}  // namespace tessera::runtime
