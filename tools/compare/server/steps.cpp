#include "tools/compare/server/steps.hpp"

#include <fmt/core.h>

#include "bench/harness/measure.hpp"
#include "tools/compare/contender.hpp"

namespace tessera::compare {
namespace {

struct StepHeap {
  const char* name;
  /// The most that the worst step aims to be above the baseline's.
  double target_ms;
};

constexpr std::array step_heaps{StepHeap{"roomy", 1}, StepHeap{"tight", 3}};

/// Each step only spins, so whatever makes one long is the machine's doing.
class Spinning final : public bench::Workload {
 public:
  Spinning(bench::Seconds step, int warm_up) : step_(step), warm_up_(warm_up) {}

  void step(int index) override {
    if (index < warm_up_) return;
    const auto start = std::chrono::steady_clock::now();
    while (std::chrono::steady_clock::now() - start < step_) {
    }
  }

 private:
  bench::Seconds step_;
  int warm_up_;
};

/// The worst of the plan's steps, if they allocated nothing and took `time` in all.
double baseline_ms(const bench::Plan& plan, bench::Seconds time) {
  const bench::Port port{[&](bench::Copy& copy) {
    Spinning workload(time / plan.timed_steps(), plan.warm_up_steps());
    copy.run(workload, [](const auto& wait) { wait(); });
  }};
  return bench::measure(plan, port).step_max.count();
}

/// Each list has a figure for each round.
struct HeapSteps {
  StepHeap heap;
  std::vector<Case> cases{};
  std::vector<std::vector<double>> worst_ms{};  ///< For each case.
  std::vector<double> baseline_ms{};
};

/// One baseline serves all the workloads. It lasts as long as they do on average, since a longer
/// run meets worse stalls.
void run_step_round(HeapSteps& steps, std::size_t round, cli::Progress& progress) {
  bench::Seconds total{};
  for (std::size_t i = 0; i < steps.cases.size(); ++i) {
    const std::string name =
        fmt::format("{} in a {} heap", steps.cases[i].plan.spec().name, steps.heap.name);
    progress.show(fmt::format("round {}: {}", round + 1, name));
    try {
      const Sample sample = run_once(tessera_launch(steps.cases[i]));
      steps.worst_ms[i].push_back(sample.step_max_ms);
      total += bench::Seconds(sample.seconds);
    } catch (const RunFailed& error) {
      throw RunFailed(name + ": " + error.what());
    }
  }
  steps.baseline_ms.push_back(baseline_ms(steps.cases.front().plan, total / steps.cases.size()));
}

void report_steps(std::span<const HeapSteps> all, ServerReport& report) {
  const std::string collector(to_string(all.front().cases.front().options.collector));
  ServerReport::Rows rows;
  for (const HeapSteps& steps : all) {
    const Spread baseline(steps.baseline_ms);
    for (std::size_t i = 0; i < steps.cases.size(); ++i) {
      std::vector<double> differences = steps.worst_ms[i];
      for (std::size_t round = 0; round < differences.size(); ++round)
        differences[round] -= steps.baseline_ms[round];
      const Spread worst(steps.worst_ms[i]);
      const Spread above(differences);
      const std::string workload(steps.cases[i].plan.spec().name);
      const double target = steps.heap.target_ms;
      rows.push_back({workload, steps.heap.name, worst.text(2), baseline.text(2), above.text(2),
                      fmt::format("{:.0f} {}", target, above.median <= target ? "met" : "missed")});
      cli::Record record{{"kind", "steps"},
                         {"workload", workload},
                         {"heap", steps.heap.name},
                         {"collector", collector}};
      worst.add_to(record, "step_max_ms");
      baseline.add_to(record, "baseline_ms");
      above.add_to(record, "above_ms");
      report.record(record);
    }
  }
  report.table("The worst step under " + collector + ", in ms",
               {{"workload", cli::Align::left},
                {"heap", cli::Align::left},
                {"worst step"},
                {"no allocation"},
                {"above it"},
                {"target", cli::Align::left}},
               rows);
}

}  // namespace

void compare_steps(const bench::Selection& selection, std::size_t rounds, ServerReport& report) {
  std::vector<HeapSteps> all;
  for (const StepHeap& heap : step_heaps) {
    HeapSteps& steps = all.emplace_back(HeapSteps{heap});
    for (const bench::Plan& plan : selection.plans())
      steps.cases.push_back({plan, heap.name, selection.heap_options(plan, heap.name)});
    steps.worst_ms.resize(steps.cases.size());
  }
  cli::Progress progress;
  for (std::size_t round = 0; round < rounds; ++round) {
    for (HeapSteps& steps : all) run_step_round(steps, round, progress);
  }
  progress.clear();
  report_steps(all, report);
}

}  // namespace tessera::compare
