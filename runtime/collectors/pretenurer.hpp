#pragma once

#include <array>
#include <atomic>

#include "runtime/collectors/collector.hpp"
#include "runtime/policy/pretenuring.hpp"
#include "runtime/trace/evacuation/free_runs.hpp"

namespace tessera::runtime {

/// Has the objects of long-lived types be born in the old generation's free runs. They are then
/// never copied, and stores of references to them dirty no cards. It takes no new region, so a
/// wrong guess costs time but no memory.
class Pretenurer {
 public:
  Pretenurer(Collector& collector, FreeRuns& runs);
  ~Pretenurer();

  [[nodiscard]] bool is_used() const { return mode_ != Pretenure::off; }

  // For a running thread, on the slow path of a small object. That is taken every so many bytes.
  /// Returns whether the type's next objects should be born old, and if so opens the thread's
  /// lanes. It may collect.
  bool advise(MutatorThread& thread, TypeIndex type, std::size_t bytes);
  /// Takes a new young object as a sample of its type.
  void sample(Address object, TypeIndex type);
  /// Since the last collection.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// The share of what may be pretenured before a collection that has been.
  [[nodiscard]] double spent() const {
    return allowed_bytes_ == 0 ? 0 : real(bytes_.load()) / real(allowed_bytes_);
  }

  // For whoever scans cards beside the program, which must not meet an open lane.
  void suspend(const Safepoints::Turn& turn);
  void resume() { is_suspended_ = false; }

  // In a pause.
  /// At its start. Nothing is pretenured again until `allow` is called.
  void settle();
  /// For the evacuation to leave only those that survive.
  [[nodiscard]] std::span<Word> samples();
  /// After that. Returns the bytes that were pretenured since the last.
  std::size_t learn(PauseAccount& pause, bool pays);
  /// After a full collection.
  void forget();
  /// Lets so much be pretenured between two collections, with a pause of `target` in mind.
  void allow(std::size_t bytes, os::Duration target);

 private:
  static constexpr std::size_t most_samples = 512;

  [[nodiscard]] std::atomic<bool>* room_flag_of(TypeIndex type);
  std::size_t restart();

  Collector& collector_;
  const HeapParts heap_;
  FreeRuns& runs_;
  const Pretenure mode_;

  // These change only in pauses.
  Pretenuring<TypeIndex> policy_;
  std::size_t allowed_bytes_ = 0;
  std::size_t allowed_runs_ = 0;
  std::size_t unreported_ = 0;                    ///< Bytes from before a full collection.
  os::Vector<std::atomic<bool>> is_out_of_room_;  ///< For each type that is chosen, or one for all.

  std::atomic<bool> is_suspended_{false};
  std::atomic<std::size_t> bytes_{0};
  std::atomic<std::size_t> unmarked_runs_{0};
  std::atomic<std::size_t> sampled_{0};  ///< May pass `most_samples`.
  std::array<Word, most_samples> sample_objects_;
  std::array<TypeIndex, most_samples> sample_types_;
};

}  // namespace tessera::runtime
