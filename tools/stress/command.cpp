#include "tools/stress/command.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <cstdlib>
#include <memory>
#include <random>

#include "tools/cli/output.hpp"
#include "tools/stress/run.hpp"
#include "tools/stress/soak.hpp"

namespace tessera::stress {
namespace {

constexpr double default_seconds = 10;

struct Request {
  std::optional<std::uint64_t> seed;
  std::optional<std::uint64_t> operations;
  double seconds = 0;
  int threads = 4;
  std::string collector;
  std::string options;
  std::string pointers;
  bool soak = false;
  bool json = false;
};

Plan plan_of(const Request& request) {
  Plan plan{request.seed ? *request.seed : std::random_device()(),
            static_cast<std::size_t>(request.threads), request.operations, std::nullopt};
  if (request.seconds > 0 || !request.operations) {
    plan.time.emplace(request.seconds > 0 ? request.seconds : default_seconds);
  }
  if (!request.pointers.empty()) plan.holds_pointers = request.pointers == "on";
  return plan;
}

/// By default a small heap of small regions, which collects often.
Options options_of(const Request& request, const Plan& plan) {
  Options options = Options::parse(request.options);
  if (request.collector.find(',') != std::string::npos) {
    throw cli::UsageError(fmt::format("--collector takes one value, not '{}'", request.collector));
  }
  if (!request.collector.empty())
    options = Options::parse("collector=" + request.collector, options);
  if (options.heap == 0) {
    if (options.region == 0) options.region = std::size_t{128} << 10;
    options.heap =
        std::max({plan.graphs() * 24 * options.region, options.soft_heap, options.young});
  }
  return options;
}

/// The options that are not the defaults, in the heap's own spelling, which needs no quoting.
std::string changed(const Options& options) {
  const std::string defaults = ',' + to_string(Options()) + ',';
  const std::string all = to_string(options) + ',';
  std::string text = fmt::format("collector={}", to_string(options.collector));
  for (std::size_t at = 0, end = 0; at < all.size(); at = end + 1) {
    end = all.find(',', at);
    const std::string item = ',' + all.substr(at, end - at);
    if (!item.starts_with(",collector=") && defaults.find(item + ',') == std::string::npos)
      text += item;
  }
  return text;
}

/// Printed first, since a broken heap may well end the process.
void print_replay(const Plan& plan, const Options& options) {
  cli::print_diagnostic(fmt::format(
      "to replay: tessera stress --seed {} --threads {}{}{}{} --options {}", plan.seed,
      plan.threads, plan.operations ? fmt::format(" --operations {}", *plan.operations) : "",
      plan.time ? fmt::format(" --seconds {}", plan.time->count()) : "",
      plan.holds_pointers ? fmt::format(" --pointers {}", *plan.holds_pointers ? "on" : "off") : "",
      changed(options)));
}

void print_outcome(const Plan& plan, CollectorKind kind, const Statistics& statistics,
                   const Outcome& outcome, bool json) {
  const std::string collector(to_string(kind));
  const weak::Tally& weak = outcome.weak;
  const std::string digest = fmt::format("{:016x}", outcome.digest);
  if (json) {
    cli::print_json_line({{"seed", plan.seed},
                          {"collector", collector},
                          {"threads", plan.threads},
                          {"seconds", outcome.time.count()},
                          {"operations", outcome.operations},
                          {"objects_compared", outcome.objects_compared},
                          {"pauses", statistics.pauses},
                          {"young_collections", statistics.young_collections},
                          {"mixed_collections", statistics.mixed_collections},
                          {"marking_cycles", statistics.marking_cycles},
                          {"full_collections", statistics.full_collections},
                          {"pretenured_bytes", statistics.pretenured_bytes},
                          {"squeezes", outcome.squeezes},
                          {"references_cleared", weak.cleared},
                          {"objects_revived", weak.revived},
                          {"finalizers", weak.finalized},
                          {"objects_resurrected", weak.resurrected},
                          {"phantoms_and_destructors", weak.freed},
                          {"deadlines_met", weak.overdue},
                          {"pointers_held", outcome.stacks.pointers},
                          {"integers_planted", outcome.stacks.decoys},
                          {"undeclared_waits", outcome.stacks.undeclared_waits},
                          {"digest", digest}});
    return;
  }
  cli::Table table({{"seed"},
                    {"collector", cli::Align::left},
                    {"threads"},
                    {"seconds"},
                    {"operations"},
                    {"compared"},
                    {"pauses"},
                    {"markings"},
                    {"mixed"},
                    {"full"},
                    {"squeezes"},
                    {"cleanups"},
                    {"digest"}});
  table.add_row({std::to_string(plan.seed), collector, std::to_string(plan.threads),
                 fmt::format("{:.1f}", outcome.time.count()), std::to_string(outcome.operations),
                 std::to_string(outcome.objects_compared), std::to_string(statistics.pauses),
                 std::to_string(statistics.marking_cycles),
                 std::to_string(statistics.mixed_collections),
                 std::to_string(statistics.full_collections), std::to_string(outcome.squeezes),
                 std::to_string(weak.finalized + weak.freed), digest});
  table.print();
}

void print_soak(const Plan& plan, CollectorKind collector, const SoakOutcome& outcome, bool json) {
  if (json) {
    cli::Record record{{"seed", plan.seed},
                       {"collector", std::string(to_string(collector))},
                       {"seconds", outcome.time.count()},
                       {"rounds", outcome.rounds},
                       {"operations", outcome.operations},
                       {"pauses", outcome.pauses}};
    for (const Trend& trend : outcome.trends) {
      record.emplace_back(fmt::format("early_{}", trend.name), trend.early);
      record.emplace_back(fmt::format("late_{}", trend.name), trend.late);
    }
    return cli::print_json_line(record);
  }
  fmt::print("{}, seed {}: {} rounds, {} operations and {} pauses in {:.0f} s\n",
             to_string(collector), plan.seed, outcome.rounds, outcome.operations, outcome.pauses,
             outcome.time.count());
  cli::Table table({{"measure", cli::Align::left}, {"early"}, {"late"}});
  for (const Trend& trend : outcome.trends) {
    table.add_row(
        {std::string(trend.name), std::to_string(trend.early), std::to_string(trend.late)});
  }
  if (!outcome.trends.empty()) table.print();
}

cli::ExitStatus run_soak(const Request& request) {
  if (request.operations || !request.options.empty() || !request.pointers.empty()) {
    throw cli::UsageError("--soak draws its own --operations, --options and --pointers");
  }
  const Plan plan = plan_of(request);
  const CollectorKind collector = options_of(request, plan).collector;
  if (collector == CollectorKind::none)
    throw cli::UsageError("--soak needs a collector that collects");
  const std::chrono::duration<double> time = plan.time.value_or(std::chrono::seconds(0));
  const SoakOutcome outcome = soak(collector, plan.seed, time, print_replay);
  print_soak(plan, collector, outcome, request.json);
  if (outcome.trends.empty())
    cli::print_diagnostic("too few rounds to tell whether anything grows");
  for (const Trend& trend : outcome.trends) {
    if (trend.is_flat) continue;
    throw std::runtime_error(
        fmt::format("{} grew from {} to {}", trend.name, trend.early, trend.late));
  }
  return cli::ExitStatus::success;
}

cli::ExitStatus run_request(const Request& request) try {
  if (request.soak) return run_soak(request);
  const Plan plan = plan_of(request);
  Options options = options_of(request, plan);
  std::optional<Heap> heap(std::in_place, options);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment
  if (const char* text = std::getenv("TESSERA_OPTIONS")) options = Options::parse(text, options);
  print_replay(plan, options);

  cli::Progress progress;
  const Outcome outcome = run(*heap, plan, [&](std::uint64_t operations) {
    progress.show(fmt::format("{} operations, {} pauses", operations, heap->statistics().pauses));
  });
  progress.clear();
  const Statistics statistics = heap->statistics();
  heap.reset();
  outcome.audit_after_heap();
  print_outcome(plan, options.collector, statistics, outcome, request.json);
  return cli::ExitStatus::success;
} catch (const OptionError& error) {
  throw cli::UsageError(error.what());
}

}  // namespace

cli::Command command() {
  const auto request = std::make_shared<Request>();
  return {
      "stress",
      "Mutate random object graphs and check them against a model",
      {
          {"--seed", &request->seed, "Replays the operations of an earlier run (default: random)"},
          {"--seconds", cli::Seconds{&request->seconds},
           fmt::format("How long to run (default: {}, or until --operations are done)",
                       default_seconds),
           cli::Range{0.1, 1e7}},
          {"--operations", &request->operations, "How many operations to do"},
          {"--threads", &request->threads, "Threads that share the graphs", cli::Range{1, 256}},
          {"--collector", &request->collector,
           fmt::format("The collector (default: {})", to_string(Options().collector))},
          {"--options", &request->options, "Heap options, such as heap=8M,verify=on"},
          {.name = "--pointers",
           .target = &request->pointers,
           .help =
               "Hold plain pointers in frames and registers (default: on if stacks are scanned)",
           .choices = {"on", "off"}},
          {"--soak", &request->soak,
           "Run many rounds over random options and threads, and check that nothing leaks"},
          {"--json", &request->json, "Print a JSON line"},
      },
      [request] { return run_request(*request); }};
}

}  // namespace tessera::stress
