#include "tools/compare/server/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tessera/errors.hpp>

#include "tools/cli/output.hpp"
#include "tools/compare/contender.hpp"
#include "tools/compare/server/load.hpp"
#include "tools/compare/server/server_process.hpp"

namespace tessera::compare {
namespace {

constexpr std::size_t pipeline_depth = 16;

struct ServerRun {
  double rate;
  double pipelined_rate;
  double p50;
  double p99;
  double p999;
  double max;
  double collections;  ///< While the rate was fixed.
  double peak_mebibytes;
};

struct Measure {
  const char* key;
  const char* title;
  int decimals;
  double ServerRun::*figure;
};

constexpr std::array measures{
    Measure{"requests_per_second", "requests/s", 0, &ServerRun::rate},
    Measure{"pipelined_per_second", "pipelined/s", 0, &ServerRun::pipelined_rate},
    Measure{"p50_ms", "p50 ms", 3, &ServerRun::p50},
    Measure{"p99_ms", "p99 ms", 3, &ServerRun::p99},
    Measure{"p999_ms", "p99.9 ms", 3, &ServerRun::p999},
    Measure{"max_ms", "max ms", 3, &ServerRun::max},
    Measure{"collections", "collections", 0, &ServerRun::collections},
    Measure{"peak_mib", "peak MiB", 0, &ServerRun::peak_mebibytes},
};

struct Side {
  std::string name;
  ServerCommand command;
  std::vector<ServerRun> runs{};
};

ServerCommand cache_command(const bench::Selection& selection) {
  if (!selection.names.empty() || selection.scale != bench::Selection().scale ||
      selection.live != bench::Selection().live) {
    throw cli::UsageError("--server takes no WORKLOAD, --scale or --live");
  }
  std::string options = "collector=concurrent," + selection.options;
  if (!selection.collector.empty()) options += ",collector=" + selection.collector;
  if (!selection.heap.empty()) options += ",heap=" + selection.heap;
  try {
    Options::parse(options);
  } catch (const OptionError& error) {
    throw cli::UsageError(error.what());
  }
  return {peers_folder().parent_path() / "tessera-cache",
          {"tessera-cache", "--threads", std::to_string(selection.threads), "--maxmemory", "0",
           "--options", options}};
}

/// Confines this thread to its last CPU, and returns the others, if there are any.
cpu_set_t split_cpus() {
  cpu_set_t others{};
  ::sched_getaffinity(0, sizeof others, &others);
  if (CPU_COUNT(&others) < 2) return others;
  std::size_t last = CPU_SETSIZE - 1;
  while (!CPU_ISSET(last, &others)) --last;
  cpu_set_t own{};
  CPU_SET(last, &own);
  CPU_CLR(last, &others);
  ::sched_setaffinity(0, sizeof own, &own);
  return others;
}

/// A `fixed_rate` of zero is set to half this server's peak.
ServerRun run_server(const Side& side, const ServerRequest& request, const cpu_set_t& cpus,
                     double& fixed_rate) {
  const auto time = std::chrono::duration_cast<Load::Clock::duration>(
      std::chrono::duration<double>(request.seconds));
  const ServerProcess server(side.command, &cpus);
  Client control(server.port());
  const auto collections = [&] { return std::stod('0' + control.info("gc_young_collections")); };
  Load load(server.port(), static_cast<std::size_t>(request.keys));
  load.fill();
  const auto burst = std::min<Load::Clock::duration>(time / 5, std::chrono::seconds(3));
  const double pipelined_rate = load.peak_rate(pipeline_depth, burst);
  const double rate = load.peak_rate(1, burst);
  if (fixed_rate == 0) fixed_rate = rate / 2;
  const double before = collections();
  const Latency latency = load.at_rate(fixed_rate, time);
  if (control.call({"DBSIZE"}) != fmt::format(":{}\r\n", request.keys)) {
    throw std::runtime_error(side.name + " does not hold every key");
  }
  return {rate,
          pipelined_rate,
          latency.p50,
          latency.p99,
          latency.p999,
          latency.max,
          collections() - before,
          static_cast<double>(server.peak_bytes() >> 20)};
}

/// Over the rounds, of a figure, or of its ratio to `base`'s.
double median_of(const Side& side, const Measure& measure, const Side* base) {
  std::vector<double> values(side.runs.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] =
        side.runs[i].*measure.figure / (base != nullptr ? base->runs[i].*measure.figure : 1);
  }
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

void print_servers(const Side& ours, const Side& redis, double fixed_rate, bool json) {
  std::vector<cli::Column> columns{{"server", cli::Align::left}};
  for (const Measure& measure : measures) columns.push_back({measure.title});
  cli::Table table(columns);
  const auto add = [&](const Side& side, const Side* base) {
    cli::Record record{{"kind", base != nullptr ? "server_ratio" : "server"},
                       {"contender", side.name},
                       {"fixed_rate", fixed_rate}};
    std::vector<std::string> cells{base != nullptr ? "ratio" : side.name};
    for (const Measure& measure : measures) {
      cells.emplace_back();
      if (measure.figure == &ServerRun::collections && (base != nullptr || &side == &redis))
        continue;
      const double value = median_of(side, measure, base);
      record.emplace_back(measure.key, value);
      cells.back() = fmt::format("{:.{}f}", value, base != nullptr ? 2 : measure.decimals);
    }
    json ? cli::print_json_line(record) : table.add_row(cells);
  };
  add(ours, nullptr);
  add(redis, nullptr);
  add(ours, &redis);
  if (json) return;
  table.print();
  fmt::print("Latency and collections are at {:.0f} requests/s.\n", fixed_rate);
}

}  // namespace

std::vector<cli::Argument> ServerRequest::arguments() {
  return {{"--server", &chosen, "Compare tessera-cache with redis-server instead"},
          {"--keys", &keys, "With --server: the keys that are overwritten", cli::Range{1, 1e9}},
          {"--seconds", cli::Seconds{&seconds},
           "With --server: how long the rate is fixed in each run", cli::Range{0.01, 3600}},
          {"--rate", &rate, "With --server: that rate (default: half redis-server's peak)",
           cli::Range{1, 1e7}}};
}

cli::ExitStatus compare_servers(const ServerRequest& request, const bench::Selection& selection,
                                int rounds) {
  Side ours{"tessera-cache", cache_command(selection)};
  const auto found = find_redis();
  if (!found) throw std::runtime_error("no redis-server in PATH; Debian's redis-tools will do");
  Side redis{"redis-server", *found};

  const cpu_set_t cpus = split_cpus();
  double fixed_rate = request.rate;
  cli::Progress progress;
  for (int round = 0; round < rounds; ++round) {
    for (Side* side : round % 2 == 0 ? std::array{&redis, &ours} : std::array{&ours, &redis}) {
      progress.show(fmt::format("round {} of {}: {}", round + 1, rounds, side->name));
      side->runs.push_back(run_server(*side, request, cpus, fixed_rate));
      if (!selection.json) continue;
      cli::Record record{{"kind", "server_run"}, {"contender", side->name}};
      for (const Measure& each : measures)
        record.emplace_back(each.key, side->runs.back().*each.figure);
      progress.clear();
      cli::print_json_line(record);
    }
  }
  progress.clear();
  print_servers(ours, redis, fixed_rate, selection.json);
  return cli::ExitStatus::success;
}

}  // namespace tessera::compare
