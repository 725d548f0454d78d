#include "tools/stress/soak.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <thread>

#include "tools/cli/output.hpp"
#include "tools/stress/random.hpp"

namespace tessera::stress {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_threads = 6;

/// Counts the time for which the process runs, in ticks, and ends it if a round takes too many.
class Timekeeper {
 public:
  [[nodiscard]] std::chrono::nanoseconds elapsed() const { return elapsed_; }
  void begin_round() { round_began_ = elapsed(); }

 private:
  void tick(const std::stop_token& stop) {
    for (auto last = std::chrono::steady_clock::now(); !stop.stop_requested();) {
      std::this_thread::sleep_for(50ms);
      const auto now = std::chrono::steady_clock::now();
      elapsed_ = elapsed() + std::min<std::chrono::nanoseconds>(now - last, 1s);
      last = now;
      if (elapsed() - round_began_.load() < 5min) continue;
      cli::print_diagnostic("a round of the soak has not ended in 5 minutes");
      std::abort();
    }
  }

  std::atomic<std::chrono::nanoseconds> elapsed_{};
  std::atomic<std::chrono::nanoseconds> round_began_{};
  std::jthread thread_{[this](const std::stop_token& stop) { tick(stop); }};
};

Plan draw_plan(Random& random) {
  return {random.next(), random.between(1, most_threads), random.between(10'000, 400'000), 3s};
}

Options draw_options(Random& random, CollectorKind collector, std::size_t graphs) {
  static constexpr std::array<std::size_t, 8> region_shifts{16, 16, 16, 17, 17, 18, 19, 21};
  static constexpr std::array<std::chrono::nanoseconds, 4> pauses{100us, 1ms, 10ms, 200ms};
  static constexpr std::array<std::chrono::nanoseconds, 3> delays{1ms, 20ms, 5s};
  Options options{.collector = collector};
  options.region = std::size_t{1} << random.among(region_shifts);
  const std::size_t regions = graphs * random.between(24, 40);
  options.heap = regions * options.region;
  if (random.one_in(4)) options.soft_heap = random.between(8, regions) * options.region;
  if (random.one_in(3)) options.young = random.between(1, regions / 2) * options.region;
  options.pause = random.among(pauses);
  options.workers = random.below(5);
  options.tenuring = random.one_in(2) ? random.below(3) : random.below(16);
  if (random.one_in(2)) options.pretenure = Pretenure::all;
  options.pretouch = random.one_in(8);
  if (random.one_in(3)) options.spare = random.between(10, 400);
  options.huge_pages = !random.one_in(3);
  options.uncommit_delay = random.among(delays);
  options.explicit_gc = !random.one_in(8);
  if (random.one_in(4)) options.finalizers = Finalizers::manual;
  if (random.one_in(4)) options.stacks = Stacks::precise;
  if (options.stacks == Stacks::scanned && random.one_in(3)) options.preempt = 10us;
  if (random.one_in(3)) options.verify = random.one_in(4) ? Verify::stress : Verify::on;
  if (options.verify == Verify::stress) options.stress_interval = random.between(200, 5000);
  if (random.one_in(4)) options.log = "/dev/null";
  if (random.one_in(6)) options.trace = "/dev/null";
  options.sampling = random.one_in(6);
  if (options.sampling) options.sample_interval = random.between(16, 1024) << 10;
  return options;
}

}  // namespace

SoakOutcome soak(CollectorKind collector, std::uint64_t seed, std::chrono::duration<double> time,
                 const std::function<void(const Plan&, const Options&)>& on_round) {
  Footprint::prepare();
  Random random(seed);
  Timekeeper keeper;
  SoakOutcome outcome;
  const auto play = [&](Heap& heap, const Plan& plan, const Options& options) {
    keeper.begin_round();
    on_round(plan, options);
    const std::uint64_t pauses = heap.statistics().pauses;
    Outcome round = run(heap, plan, [](std::uint64_t /*operations*/) {});
    outcome.operations += round.operations;
    outcome.pauses += heap.statistics().pauses - pauses;
    ++outcome.rounds;
    return round;
  };

  Options lasting_options =
      Options::parse("heap=24M,region=128K,uncommit-delay=20ms,log=/dev/null");
  lasting_options.collector = collector;
  Heap lasting(lasting_options);
  std::vector<Footprint> samples;
  while (samples.empty() || keeper.elapsed() < time) {
    {
      const Plan plan = draw_plan(random);
      const Options options = draw_options(random, collector, plan.graphs());
      std::optional<Heap> fresh(std::in_place, options);
      const Outcome round = play(*fresh, plan, options);
      fresh.reset();
      round.audit_after_heap();
    }
    play(lasting, draw_plan(random), lasting_options);
    samples.push_back(Footprint::measure(lasting));
  }
  outcome.time = keeper.elapsed();
  outcome.trends = trends_of(samples);
  return outcome;
}

}  // namespace tessera::stress
