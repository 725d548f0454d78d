// tessera-trial time|instructions WORKLOAD SECONDS OPTIONS VARIANT...
//
// Runs one workload in each variant, for `tessera barriers`. In OPTIONS, `young` is what a round
// allocates and `counters` is what to count. The output is lines of these forms, for one step:
//
//   time VARIANT ROUND NANOSECONDS
//   count VARIANT IS_SCALED VALUE      for each event in turn; -1 if it is unavailable
//   paths VARIANT PAGE_FAULTS COUNT... in the order of barriers::Path
//   steps VARIANT STEPS CHECKSUM       of the stretch that callgrind was shown
#include <fmt/format.h>
#include <sys/resource.h>
#include <valgrind/callgrind.h>

#include <cstdlib>
#include <map>
#include <random>

#include "bench/barriers/rig.hpp"
#include "bench/harness/plan.hpp"
#include "os/clock.hpp"
#include "runtime/api/options/resolve.hpp"
#include "runtime/telemetry/paths.hpp"
#include "runtime/telemetry/phase_counters.hpp"
#include "runtime/telemetry/recorder.hpp"

namespace tessera::trial {
namespace {

/// "Just after a flip" is this part of a round, and so is what callgrind counts.
constexpr int stretches_in_round = 16;

double thread_nanoseconds() {
  timespec now{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return 1e9 * static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec);
}

long thread_faults() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

Options without_counters(Options options) {
  options.counters.clear();
  return options;
}

/// Variants that can share a heap take turns in it, a slice of a round at a time. So they meet the
/// same objects in the same pages, and the same noise from the rest of the machine.
class Timing {
 public:
  Timing(std::size_t workload, const Options& options, std::span<const Variant> chosen)
      : phases_(runtime::events_named(options.counters)),
        shared_(workload, State::idle, without_counters(options)),
        round_steps_(shared_.calibrate()) {
    for (const Variant& variant : chosen) {
      if (variant.state <= State::marking) {
        sharing_.push_back(variant);
      } else {
        apart_.emplace_back(
            variant, std::make_unique<Rig>(workload, variant.state, without_counters(options)));
      }
    }
  }
  Timing(const Timing&) = delete;
  Timing& operator=(const Timing&) = delete;
  ~Timing() {
    while (!apart_.empty()) apart_.pop_back();
  }

  /// This is the warm-up too: it brings the young generation and every variant's types into use.
  void count_paths() {
    shared_.round([&] {
      for (const Variant& variant : sharing_) shared_.run(variant.build, 1);
      shared_.run("all", round_steps_ / 2);
    });
    std::map<std::pair<std::string_view, State>, std::string> counted;
    for (const Variant& variant : sharing_) {
      std::string& paths = counted[{variant.counting_build(), variant.state}];
      if (paths.empty()) paths = paths_of(shared_, variant);
      fmt::print("paths {} {}\n", variant.name, paths);
    }
    for (const auto& [variant, rig] : apart_) {
      if (variant.state == State::kernel) rig->calibrate();
      fmt::print("paths {} {}\n", variant.name, paths_of(*rig, variant));
    }
  }

  void time_round(int round) {
    std::ranges::shuffle(sharing_, random_);
    const int slice = std::max(1, round_steps_ / (2 * static_cast<int>(sharing_.size()) + 1));
    std::vector<double> times(sharing_.size());
    shared_.round([&] {
      shared_.run("all", slice);  // The collection has emptied the caches.
      // There and back, which cancels the drift from one end of a round to the other.
      for (std::size_t i = 0; i < 2 * times.size(); ++i) {
        const std::size_t turn = std::min(i, 2 * times.size() - 1 - i);
        times[turn] += time(shared_, sharing_[turn], slice) / 2;
      }
      shared_.set_marking(false);
    });
    for (std::size_t i = 0; i < times.size(); ++i) print_time(sharing_[i], round, times[i]);
    // These take far longer, and their overheads need less precision.
    for (const auto& each : apart_) {
      if (round >= least_rounds && (each.first.state == State::flipped || round % 16 != 0))
        continue;
      each.second->round([&] {
        print_time(each.first, round, time(*each.second, each.first, steps_for(each.first)));
      });
    }
  }

  void print_counts() const {
    for (const auto& [name, tallies] : phases_.accounts()) {
      if (!steps_.contains(name)) continue;
      for (const Count& count : phases_.counts_of(tallies)) {
        fmt::print("count {} {:d} {}\n", name, count.scaled,
                   count.value ? static_cast<double>(*count.value) / steps_.at(name) : -1);
      }
    }
  }

 private:
  [[nodiscard]] int steps_for(const Variant& variant) const {
    return std::max(1, round_steps_ / (variant.state == State::flipped ? stretches_in_round : 1));
  }

  static void print_time(const Variant& variant, int round, double nanoseconds) {
    fmt::print("time {} {} {}\n", variant.name, round, nanoseconds);
  }

  double time(Rig& rig, const Variant& variant, int steps) {
    if (&rig == &shared_) rig.set_marking(variant.state == State::marking);
    steps_[variant.name] += steps;
    const runtime::PhaseScope counted(recorder_, variant.name);
    const double start = thread_nanoseconds();
    rig.run(variant.build, steps);
    return (thread_nanoseconds() - start) / steps;
  }

  std::string paths_of(Rig& rig, const Variant& variant) {
    const int steps = steps_for(variant);
    std::vector<double> counts;
    rig.round([&] {
      if (variant.state == State::marking) rig.set_marking(true);
      const runtime::PathCounts before = runtime::paths_so_far();
      const long faults = thread_faults();
      rig.run(variant.counting_build(), steps);
      counts.push_back(static_cast<double>(thread_faults() - faults) / steps);
      for (std::size_t i = 0; i < before.size(); ++i) {
        counts.push_back(static_cast<double>(runtime::paths_so_far()[i] - before[i]) / steps);
      }
      if (variant.state == State::marking) rig.set_marking(false);
    });
    return fmt::format("{}", fmt::join(counts, " "));
  }

  runtime::PhaseCounters phases_;
  runtime::Listeners listeners_;
  runtime::Recorder recorder_{{}, phases_, listeners_};
  Rig shared_;
  const int round_steps_;
  std::vector<Variant> sharing_;
  std::vector<std::pair<Variant, std::unique_ptr<Rig>>> apart_;
  std::map<std::string_view, double> steps_;
  std::minstd_rand random_{1};
};

void time_variants(std::size_t workload, double seconds, const Options& options,
                   std::span<const Variant> chosen) {
  Timing timing(workload, options, chosen);
  timing.count_paths();
  int round = 0;
  while (round < least_rounds) timing.time_round(round++);
  const os::Instant start = os::Clock::now();
  while (os::seconds(os::Clock::now() - start) < seconds) timing.time_round(round++);
  timing.print_counts();
}

/// Each variant starts from a new heap, so that all of them run the very same steps.
void show_to_callgrind(std::size_t workload, const Options& options,
                       std::span<const Variant> chosen) {
  const int round_steps = Rig(workload, State::idle, without_counters(options)).calibrate();
  const int steps = std::max(1, round_steps / stretches_in_round);
  for (const Variant& variant : chosen) {
    // The kernel's own instructions cannot be counted, and callgrind has no userfaultfd.
    const bool is_flipped = variant.state == State::flipped;
    Rig rig(workload, is_flipped ? variant.state : State::idle, without_counters(options));
    rig.round([&] {
      if (!is_flipped) rig.run("all", round_steps / 2);
      rig.run(variant.build, 1);  // Registers its types.
      if (!is_flipped) rig.set_marking(variant.state == State::marking);
      const std::string name(variant.name);
      CALLGRIND_START_INSTRUMENTATION;
      CALLGRIND_TOGGLE_COLLECT;
      rig.run(variant.build, steps);
      CALLGRIND_TOGGLE_COLLECT;
      CALLGRIND_DUMP_STATS_AT(name.c_str());
      CALLGRIND_STOP_INSTRUMENTATION;
    });
    fmt::print("steps {} {} {}\n", variant.name, steps, rig.checksum());
  }
}

}  // namespace
}  // namespace tessera::trial

int main(int argc, char** argv) try {
  using namespace tessera;
  const std::vector<std::string> arguments(argv, argv + argc);
  if (arguments.size() < 6) throw std::invalid_argument("this program is run by tessera barriers");
  ::unsetenv("TESSERA_OPTIONS");  // NOLINT(concurrency-mt-unsafe): it could make a rig unsound
  std::vector<trial::Variant> chosen;
  for (const std::string& name : std::span(arguments).subspan(5)) {
    chosen.push_back(trial::variant_named(name));
  }
  const std::size_t workload = bench::workload_index(arguments[2]);
  const Options options = Options::parse(arguments[4]);
  if (arguments[1] == "time") {
    trial::time_variants(workload, std::stod(arguments[3]), options, chosen);
  } else {
    trial::show_to_callgrind(workload, options, chosen);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
