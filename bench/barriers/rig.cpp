#include "bench/barriers/rig.hpp"

#include <map>

#include "bench/harness/plan.hpp"
#include "runtime/api/runtime.hpp"
#include "runtime/collectors/parallel/card_finder.hpp"

namespace tessera::trial {
namespace {

const Code& code_named(std::string_view build) {
  static const std::map<std::string_view, const Code*> codes{{"none", &none_code},
                                                             {"card", &card_code},
                                                             {"satb", &satb_code},
                                                             {"load", &load_code},
                                                             {"all", &all_code},
                                                             {"poll-page", &poll_page_code},
                                                             {"poll-flag", &poll_flag_code},
                                                             {"counted", &counted_code},
                                                             {"poll-counted", &poll_counted_code}};
  return *codes.at(build);
}

/// Leaves so much room that no collection starts unasked.
Options options_for(std::size_t workload, State state, Options options) {
  options.heap = bench::Plan{workload}.tight_heap_bytes() + 4 * options.young;
  options.young = state == State::flipped ? options.heap : 2 * options.young + (4 << 20);
  options.collector = state == State::flipped ? CollectorKind::concurrent : CollectorKind::parallel;
  options.barrier = state == State::flipped  ? Barrier::code
                    : state == State::kernel ? Barrier::kernel
                                             : Barrier::scan;
  options.explicit_gc = true;
  options.uncommit_delay = std::chrono::hours(1);
  options.workers = 1;  // So that the heap's layout is the same in every run.
  return options;
}

}  // namespace

Rig::Rig(std::size_t workload, State state, const Options& options)
    : workload_(workload),
      state_(state),
      round_bytes_(options.young),
      heap_(options_for(workload, state, options)),
      built_(all_code.at(workload).build(heap_), all_code.at(workload).destroy) {
  Mutator(heap_).collect();
  live_bytes_ = heap_.statistics().used_bytes;
}

int Rig::calibrate() {
  // A workload that seldom allocates would take minutes to fill a round.
  constexpr std::size_t least_bytes_in_step = 4096;
  const int first = next_step_;
  const int last = first + static_cast<int>(round_bytes_ / least_bytes_in_step);
  round([&] {
    const std::uint64_t end = heap_.statistics().allocated_bytes + round_bytes_;
    while (next_step_ < last && heap_.statistics().allocated_bytes < end) run("all", 8);
  });
  return next_step_ - first;
}

void Rig::round(os::FunctionRef<void()> steps) {
  Mutator m(heap_);
  state_ == State::flipped ? flip(m) : collect(m);
  const std::uint64_t pauses = heap_.statistics().pauses;
  steps();
  if (heap_.statistics().pauses != pauses) {
    throw std::runtime_error("a collection began while the mutator was being measured");
  }
  // `concurrent` has no barrier=scan, but it is idle, so the same can be done for it from here.
  if (state_ == State::flipped) {
    runtime::parallel::CardFinder(runtime::Runtime::of(heap_).space, Barrier::scan).dirty_cards();
  }
}

void Rig::collect(Mutator& m) {
  m.collect(Collection::young);
  if (heap_.statistics().used_bytes > live_bytes_ + live_bytes_ / 2 + round_bytes_) m.collect();
}

/// A cycle flips the old colour only if it moves something, which takes some garbage.
void Rig::flip(Mutator& m) {
  const runtime::Colours& colours = runtime::Runtime::of(heap_).space.colours;
  const runtime::Colour before = colours.old;
  for (int steps = 64; colours.old == before; steps *= 2) {
    if (steps > 4096) throw std::runtime_error("`concurrent` would not flip its colours");
    run("all", steps);
    m.collect();
  }
}

void Rig::run(std::string_view build, int steps) {
  checksum_ = code_named(build)[workload_].run(built_.get(), next_step_, steps);
  next_step_ += steps;
}

// The barrier fills its buffers as it would for `regional`, and `parallel` throws them away.
void Rig::set_marking(bool is_marking) {
  using runtime::Recording;
  runtime::Runtime& runtime = runtime::Runtime::of(heap_);
  const Recording recording = is_marking ? Recording::overwritten_anywhere : Recording::nothing;
  if (runtime.space.recording == recording) return;
  const runtime::SafeScope safe(runtime.safepoints, *runtime::MutatorThread::current());
  const runtime::Safepoints::Turn turn = runtime.safepoints.take_turn();
  runtime.space.recording = recording;
  runtime.safepoints.set_masks(turn, runtime.space.barrier_masks());
}

}  // namespace tessera::trial
