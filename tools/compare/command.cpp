#include "tools/compare/command.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <charconv>
#include <memory>
#include <optional>

#include "tools/bench/selection.hpp"
#include "tools/cli/output.hpp"
#include "tools/compare/jdk.hpp"
#include "tools/compare/print.hpp"
#include "tools/compare/server/comparison.hpp"

namespace tessera::compare {
namespace {

struct Request {
  bench::Selection selection;
  int repeat = 3;
  std::string pause = "10ms";
  std::vector<std::string> peers;
  ServerRequest server;
};

std::chrono::milliseconds pause_goal(std::string_view text) {
  int count = 0;
  const char* const end = text.data() + text.size();
  const char* const unit = std::from_chars(text.data(), end, count).ptr;
  if (count < 1 || std::string_view(unit, end) != "ms") {
    throw cli::UsageError(
        fmt::format("--pause: '{}' is not whole milliseconds, such as 10ms", text));
  }
  return std::chrono::milliseconds(count);
}

/// A list of cases for each heap size.
std::vector<std::vector<Case>> cases_of(const Request& request) {
  const bench::Selection& selection = request.selection;
  std::vector<std::string> sizes{selection.heap};
  if (selection.heap == "both") sizes = {"tight", "roomy"};

  std::vector<std::vector<Case>> groups;
  for (const std::string& size : sizes) {
    std::vector<Case>& cases = groups.emplace_back();
    for (const bench::Plan& plan : selection.plans()) {
      Options options = selection.heap_options(plan, size);
      if (options.heap == 0) throw cli::UsageError("--heap: the peers need a fixed size");
      if (matching_jdk_peer(to_string(options.collector)) == "jdk-g1") {
        options = Options::parse("pause=" + request.pause, options);
      }
      const bool roomy = options.heap == plan.roomy_heap_bytes();
      cases.push_back({plan, !size.empty() ? size : roomy ? "roomy" : "custom", options});
    }
  }
  return groups;
}

/// Tessera, then each chosen peer that is present. Names the others.
std::vector<Contender> contenders_of(const Request& request, CollectorKind collector,
                                     std::optional<Jdk>& jdk) {
  std::vector<Contender> contenders{tessera_contender()};
  const std::vector<std::string> usual{"jdk", "boehm", "jemalloc"};
  for (std::string name : request.peers.empty() ? usual : request.peers) {
    if (name == "jdk") name = matching_jdk_peer(to_string(collector));
    if (std::ranges::count(contenders, name, &Contender::name) > 0) continue;
    try {
      if (name.starts_with("jdk")) {
        if (!jdk) jdk.emplace();
        contenders.push_back(jdk->contender(name, pause_goal(request.pause)));
      } else {
        contenders.push_back(native_contender(name));
      }
    } catch (const Absent& absent) {
      cli::print_diagnostic(fmt::format("skipping {}: {}", name, absent.what()));
      if (request.selection.json) {
        cli::print_json_line({{"kind", "absent"}, {"contender", name}, {"reason", absent.what()}});
      }
    }
  }
  return contenders;
}

/// Each round starts with the next contender, so that none always follows the same other.
CaseResult run_case(const Case& work, std::span<const Contender> contenders, std::size_t rounds) {
  CaseResult result{work, {}};
  for (const Contender& contender : contenders) result.series.push_back({contender.name});
  const std::string title = fmt::format("{}, heap {}", work.plan.spec().name, work.heap_name);
  cli::Progress progress;
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < contenders.size(); ++turn) {
      const std::size_t index = (round + turn) % contenders.size();
      Series& series = result.series[index];
      if (!series.failure.empty()) continue;
      progress.show(
          fmt::format("{}, round {} of {}: {}", title, round + 1, rounds, series.contender));
      try {
        series.samples.push_back(run_once(contenders[index], work));
      } catch (const RunFailed& failure) {
        series.samples.clear();
        series.failure = failure.what();
        progress.clear();
        cli::print_diagnostic(
            fmt::format("{} fails on {}: {}", series.contender, title, series.failure));
      }
    }
  }
  return result;
}

cli::ExitStatus run_request(const Request& request) {
  if (request.server.chosen) {
    if (!request.peers.empty() || request.pause != Request().pause) {
      throw cli::UsageError("--server takes no --peers or --pause");
    }
    return compare_servers(request.server, request.selection, request.repeat);
  }
  if (request.server != ServerRequest())
    throw cli::UsageError("--keys, --seconds and --rate need --server");
  pause_goal(request.pause);
  const std::vector<std::vector<Case>> groups = cases_of(request);
  std::optional<Jdk> jdk;
  const std::vector<Contender> contenders =
      contenders_of(request, groups.front().front().options.collector, jdk);

  cli::ExitStatus status = cli::ExitStatus::success;
  for (const std::vector<Case>& cases : groups) {
    std::vector<CaseResult> results;
    for (const Case& work : cases) {
      const CaseResult& result = results.emplace_back(
          run_case(work, contenders, static_cast<std::size_t>(request.repeat)));
      // Times of different work must not be set side by side.
      if (const auto conflict = checksum_conflict(result)) throw std::runtime_error(*conflict);
      if (result.series.front().samples.empty()) status = cli::ExitStatus::failure;
      if (request.selection.json) print_case_json(result);
    }
    if (request.selection.json) {
      print_means_json(results);
    } else {
      if (&cases != &groups.front()) fmt::print("\n");
      print_table(results);
    }
  }
  return status;
}

}  // namespace

cli::Command command() {
  const auto request = std::make_shared<Request>();
  std::vector<std::string> peers = jdk_peer_names();
  peers.insert(peers.begin(), {"jdk", "boehm", "jemalloc"});
  std::vector<cli::Argument> arguments =
      request->selection.arguments("tight, roomy (the default), both, or a size such as 2G");
  arguments.insert(arguments.end(),
                   {{"--repeat", &request->repeat, "Rounds; every contender runs once in each",
                     cli::Range{1, 1000}},
                    {"--pause", &request->pause, "The pause goal, for each collector that has one"},
                    {"--peers",
                     &request->peers,
                     "Default: jdk (with the collector that matches Tessera's), boehm and jemalloc",
                     {},
                     peers}});
  std::ranges::move(request->server.arguments(), std::back_inserter(arguments));
  return {"compare",
          "Run the workloads beside the JDK, Boehm and jemalloc, or the cache beside Redis",
          arguments, [request] { return run_request(*request); }};
}

}  // namespace tessera::compare
