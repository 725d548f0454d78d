#include "runtime/collectors/pretenurer.hpp"

#include "runtime/collectors/old_lanes.hpp"

namespace tessera::runtime {
namespace {

/// In one credit. Each costs as much as copying ten objects.
constexpr std::size_t most_misses = 16;
constexpr os::Duration time_to_mark_run = std::chrono::nanoseconds(30);
constexpr int pause_parts = 4;  ///< One of a pause may go on marking runs.

OldLanes* lanes_of(const MutatorThread& thread) {
  return static_cast<OldLanes*>(thread.collector_state.get());
}

}  // namespace

/// Several nodes have no runs, and a thread that is preempted may be anywhere among its
/// initialising stores.
Pretenurer::Pretenurer(Collector& collector, FreeRuns& runs)
    : collector_(collector),
      heap_(collector.parts()),
      runs_(runs),
      mode_(heap_.space.topology.is_spread() || heap_.options.preempt != os::Duration::zero()
                ? Pretenure::off
                : heap_.options.pretenure) {}

/// The threads' records outlive the runs.
Pretenurer::~Pretenurer() {
  for (MutatorThread* thread : heap_.safepoints.threads()) {
    thread->old_lanes = nullptr;
    thread->collector_state.reset();
  }
}

/// Null unless the type may be pretenured now.
std::atomic<bool>* Pretenurer::room_flag_of(TypeIndex type) {
  if (allowed_bytes_ == 0 || is_suspended_) return nullptr;
  const std::span<const TypeIndex> chosen = policy_.chosen();
  const auto found = std::ranges::lower_bound(chosen, type);
  if (mode_ != Pretenure::all && (found == chosen.end() || *found != type)) return nullptr;
  std::atomic<bool>& flag = is_out_of_room_[static_cast<std::size_t>(found - chosen.begin())];
  return flag ? nullptr : &flag;
}

bool Pretenurer::advise(MutatorThread& thread, TypeIndex type, std::size_t bytes) {
  std::atomic<bool>* const is_out_of_room = room_flag_of(type);
  if (is_out_of_room == nullptr || thread.no_move.depth != 0 || thread.unfinished != 0)
    return false;
  if (!thread.collector_state) {
    thread.collector_state =
        std::make_unique<OldLanes>(thread, heap_.space, runs_, heap_.remembered);
  }
  OldLanes& lanes = *lanes_of(thread);
  if (lanes.take_misses() > most_misses) {
    *is_out_of_room = true;
    return false;
  }
  if (lanes.credit() >= bytes) return true;

  if (unmarked_runs_ >= allowed_runs_) return false;
  if (bytes_ >= allowed_bytes_) collector_.collect(thread, Effort::usual, "allocation");
  const std::size_t credit =
      heap_.allocator.admit_old(thread, bytes, std::max(bytes, lanes.wanted_credit()));
  if (room_flag_of(type) == nullptr) return false;  // That was the last safepoint.
  bytes_ += credit;
  unmarked_runs_ += lanes.open(credit);
  return true;
}

void Pretenurer::sample(Address object, TypeIndex type) {
  // The earliest are kept, since they have the longest to survive.
  if (mode_ == Pretenure::all || !policy_.is_probing() || sampled_ >= most_samples) return;
  if (const std::size_t at = sampled_++; at < most_samples) {
    sample_objects_[at] = object.raw();
    sample_types_[at] = type;
  }
}

void Pretenurer::suspend(const Safepoints::Turn& turn) {
  if (allowed_bytes_ == 0) return;
  is_suspended_ = true;
  heap_.safepoints.handshake_all(turn, [](MutatorThread& thread) {
    if (thread.old_lanes != nullptr) thread.old_lanes->close();
  });
}

void Pretenurer::settle() {
  allowed_bytes_ = 0;
  unmarked_runs_ = 0;
  is_suspended_ = false;
  for (const MutatorThread* thread : heap_.safepoints.threads()) {
    if (OldLanes* const lanes = lanes_of(*thread)) bytes_ -= lanes->settle();
  }
}

std::span<Word> Pretenurer::samples() {
  return std::span(sample_objects_).first(std::min(sampled_.load(), most_samples));
}

std::size_t Pretenurer::learn(PauseAccount& pause, bool pays) {
  os::Vector<Pretenuring<TypeIndex>::Sample> found;
  for (const Word object : samples()) found.push_back({sample_types_[found.size()], object != 0});
  policy_.learn(found, pays);
  const std::size_t bytes = restart();
  pause.add({.pretenured_bytes = bytes + std::exchange(unreported_, 0)});
  return bytes;
}

void Pretenurer::forget() {
  policy_ = {};
  unreported_ += restart();
}

std::size_t Pretenurer::restart() {
  is_out_of_room_ =
      os::Vector<std::atomic<bool>>(mode_ == Pretenure::all ? 1 : policy_.chosen().size());
  sampled_ = 0;
  return bytes_.exchange(0);
}

void Pretenurer::allow(std::size_t bytes, os::Duration target) {
  allowed_bytes_ = is_out_of_room_.empty() ? 0 : bytes;
  allowed_runs_ = static_cast<std::size_t>(target / pause_parts / time_to_mark_run) + 1;
}

}  // namespace tessera::runtime
