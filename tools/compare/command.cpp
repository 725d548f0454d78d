#include "tools/compare/command.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <memory>
#include <system_error>

#include "tools/bench/selection.hpp"
#include "tools/cli/output.hpp"
#include "tools/compare/heaps.hpp"
#include "tools/compare/libgc/comparison.hpp"
#include "tools/compare/lineup.hpp"
#include "tools/compare/native.hpp"
#include "tools/compare/plot.hpp"
#include "tools/compare/records.hpp"
#include "tools/compare/rounds.hpp"
#include "tools/compare/server/comparison.hpp"
#include "tools/compare/tables.hpp"
#include "tools/html/page.hpp"

namespace tessera::compare {
namespace {

struct Request {
  /// Its collector, heap and threads are unused: here they are the three lists.
  bench::Selection selection;
  std::vector<std::string> collectors;
  std::vector<std::string> heaps;
  std::vector<std::string> threads;
  int repeat = 0;  ///< Zero for the usual number.
  std::string pause;
  std::string pages;
  std::vector<std::string> peers;
  bool sweep = false;
  std::string html;
  std::string svg;
  ServerRequest server;
  bool libgc = false;
  std::vector<std::string> programs;
};

/// In heaps of a fixed size, so that G1 and `regional` aim at the same.
constexpr std::chrono::milliseconds usual_pause_goal{10};

std::vector<std::string> peers_of(const Request& request) {
  if (!request.peers.empty()) return request.peers;
  // A plot has room for few lines.
  if (request.sweep) return {"jdk", "go", "boehm", "jemalloc"};
  std::vector<std::string> peers = native_peer_names();
  peers.insert(peers.end(), {"go", "jdk-parallel", "jdk-g1", "jdk-zgc", "jdk-shenandoah"});
  return peers;
}

std::size_t rounds_of(const Request& request) {
  if (request.repeat != 0) return static_cast<std::size_t>(request.repeat);
  return request.server.chosen ? 5 : 3;
}

std::optional<std::chrono::milliseconds> pause_goal(std::string_view text) {
  if (text.empty()) return std::nullopt;
  int count = 0;
  const char* const end = text.data() + text.size();
  const char* const unit = std::from_chars(text.data(), end, count).ptr;
  if (count < 1 || std::string_view(unit, end) != "ms") {
    throw cli::UsageError(
        fmt::format("--pause: '{}' is not whole milliseconds, such as 10ms", text));
  }
  return std::chrono::milliseconds(count);
}

std::vector<int> thread_counts(const Request& request) {
  std::vector<int> counts;
  for (const std::string& text : request.threads) {
    const char* const end = text.data() + text.size();
    if (text.empty() || std::from_chars(text.data(), end, counts.emplace_back()).ptr != end) {
      throw cli::UsageError(fmt::format("--threads: '{}' is not a whole number", text));
    }
  }
  if (counts.empty()) counts.push_back(1);
  return counts;
}

/// Those that will run, which TESSERA_OPTIONS may have overridden, once each.
std::vector<CollectorKind> collectors_of(const Request& request) {
  std::vector<CollectorKind> kinds;
  bench::Selection selection = request.selection;
  for (std::size_t i = 0; i == 0 || i < request.collectors.size(); ++i) {
    if (!request.collectors.empty()) selection.collector = request.collectors[i];
    const CollectorKind kind = selection.heap_options({}, "").collector;
    if (std::ranges::count(kinds, kind) == 0) kinds.push_back(kind);
  }
  return kinds;
}

/// The two tables, unless --options or TESSERA_OPTIONS names a heap.
std::vector<HeapSize> usual_heap_sizes(const bench::Selection& selection) {
  // Only a heap that is named is the same for any number of copies.
  const std::size_t bytes = selection.heap_options({}, "").heap;
  if (bytes != selection.heap_options({.threads = 2}, "").heap) return {{"auto"}, {"tight"}};
  return {{bytes == 0 ? "auto" : ""}};
}

std::vector<HeapSize> heap_sizes_of(const Request& request) {
  if (request.sweep && !request.heaps.empty()) throw cli::UsageError("--sweep takes no --heap");
  std::vector<HeapSize> sizes = request.sweep           ? swept_heap_sizes()
                                : request.heaps.empty() ? usual_heap_sizes(request.selection)
                                                        : parse_heap_sizes(request.heaps);
  for (const HeapSize& size : sizes) {
    const Options options = request.selection.heap_options({}, size.multiple ? "tight" : size.name);
    if ((options.heap == 0) != (size.name == "auto")) {
      throw cli::UsageError(fmt::format("--heap: '{}' disagrees with the option heap=", size.name));
    }
    if (!size.multiple && !(request.html.empty() && request.svg.empty())) {
      throw cli::UsageError("--html and --svg need --sweep, or heaps such as 2x,4x");
    }
  }
  return sizes;
}

Case case_of(const Request& request, const bench::Plan& plan, const HeapSize& size,
             CollectorKind collector, LiveSets& live_sets) {
  const std::string heap =
      size.multiple ? std::to_string(live_sets.heap_bytes(plan, *size.multiple)) : size.name;
  Case work{plan, size.name.empty() ? "custom" : size.name,
            request.selection.heap_options(plan, heap), size.multiple, pause_goal(request.pause)};
  work.options.collector = collector;
  if (!work.pause_goal && !work.is_at_defaults()) work.pause_goal = usual_pause_goal;
  if (work.pause_goal && matching_jdk_peer(to_string(collector)) == "jdk-g1") {
    work.options =
        Options::parse(fmt::format("pause={}ms", work.pause_goal->count()), work.options);
  }
  return request.pages == "small" ? work.in_small_pages() : work;
}

/// A sweep is meant to find the heaps that are too small.
bool tessera_failed(const CaseResult& result) {
  const auto failed = [&](const Series& ours) {
    const bool ran_out = ours.failure.find("out of memory") != std::string::npos;
    return ours.samples.empty() && !(ran_out && result.work.heap_multiple);
  };
  return failed(result.series.front()) || (result.small_pages && failed(*result.small_pages));
}

/// So that a long run does not end in a file that cannot be written.
void check_writable(const std::string& path) {
  if (!path.empty() && !std::ofstream(path, std::ios::app)) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + path);
  }
}

/// Runs every workload, and returns a group for each heap size and collector.
std::vector<Group> run_groups(const Request& request, const Lineup& lineup,
                              const std::vector<std::vector<Case>>& workloads) {
  std::vector<Group> groups(workloads.front().size());
  for (const std::vector<Case>& cases : workloads) {
    std::vector<Match> matches;
    matches.reserve(cases.size());
    for (const Case& work : cases) matches.push_back({work, lineup.beside(work.options.collector)});
    const std::vector results =
        run_rounds(matches, rounds_of(request),
                   fmt::format("workload {} of {}", groups.front().size() + 1, workloads.size()));
    for (std::size_t i = 0; i < results.size(); ++i) {
      // Times of different work must not be set side by side.
      if (const auto conflict = checksum_conflict(results[i])) throw std::runtime_error(*conflict);
      if (request.selection.json) print_case_json(results[i]);
      groups[i].push_back(results[i]);
    }
  }
  return groups;
}

cli::ExitStatus compare_workloads(const Request& request) {
  const bool json = request.selection.json;
  pause_goal(request.pause);  // Refuses a wrong one before the ports are compiled.
  const std::vector<int> counts = thread_counts(request);
  const std::vector<CollectorKind> collectors = collectors_of(request);
  const std::vector<HeapSize> sizes = heap_sizes_of(request);
  check_writable(request.html);
  check_writable(request.svg);
  const Lineup lineup(
      collectors, peers_of(request), [&](const std::string& peer, const Absent& why) {
        cli::print_diagnostic(fmt::format("skipping {}: {}", peer, why.what()));
        if (!json) return;
        cli::print_json_line({{"kind", "absent"}, {"contender", peer}, {"reason", why.what()}});
      });

  LiveSets live_sets;
  std::vector<Group> groups;
  for (const int threads : counts) {
    std::vector<std::vector<Case>> workloads;
    for (bench::Plan plan : request.selection.plans()) {
      plan.threads = threads;
      std::vector<Case>& cases = workloads.emplace_back();
      for (const HeapSize& size : sizes) {
        for (const CollectorKind collector : collectors)
          cases.push_back(case_of(request, plan, size, collector, live_sets));
      }
    }
    for (const Group& group : run_groups(request, lineup, workloads)) {
      if (json) {
        print_means_json(group);
      } else {
        fmt::print("{}{}", groups.empty() ? "" : "\n", tables_of(group));
        cli::flush_output();
      }
      groups.push_back(group);
    }
  }
  if (!request.html.empty()) html::save(request.html, sweep_page(groups));
  if (!request.svg.empty()) html::save(request.svg, sweep_picture(groups));
  const bool failed = std::ranges::any_of(
      groups, [](const Group& group) { return std::ranges::any_of(group, tessera_failed); });
  return failed ? cli::ExitStatus::failure : cli::ExitStatus::success;
}

bool suits_libgc(const Request& request) {
  const bench::Selection& selection = request.selection;
  return request.collectors.empty() && request.heaps.empty() && request.threads.empty() &&
         request.peers.empty() && request.pause.empty() && request.pages.empty() &&
         !request.sweep && request.html.empty() && request.svg.empty() &&
         request.server == ServerRequest() && selection.names.empty() &&
         selection.options.empty() && selection.scale == 1 && selection.live == 1;
}

cli::ExitStatus run_request(const Request& request) {
  if (request.libgc) {
    if (!suits_libgc(request))
      throw cli::UsageError("--libgc takes only --programs, --repeat and --json");
    return libgc::compare(request.programs, rounds_of(request), request.selection.json);
  }
  if (!request.programs.empty()) throw cli::UsageError("--programs needs --libgc");
  if (!request.server.chosen) {
    if (request.server != ServerRequest())
      throw cli::UsageError(
          "--measures, --only, --keys, --seconds, --rate, --requests, --idle and --share-cpus need "
          "--server");
    return compare_workloads(request);
  }
  if (!request.peers.empty() || !request.pause.empty() || !request.pages.empty()) {
    throw cli::UsageError("--server takes no --peers, --pause or --pages");
  }
  if (request.sweep) throw cli::UsageError("--server takes no --sweep");
  if (request.collectors.size() > 1 || request.heaps.size() > 1 || request.threads.size() > 1) {
    throw cli::UsageError("--server takes one value each for --collector, --heap and --threads");
  }
  bench::Selection selection = request.selection;
  if (!request.collectors.empty()) selection.collector = request.collectors.front();
  if (!request.heaps.empty()) selection.heap = request.heaps.front();
  selection.threads = request.threads.empty() ? 0 : thread_counts(request).front();
  if (!request.threads.empty() && selection.threads < 1)
    throw cli::UsageError("--threads: the server needs at least 1");
  check_writable(request.html);
  check_writable(request.svg);
  return compare_servers(request.server, selection, rounds_of(request), request.html, request.svg);
}

}  // namespace

cli::Command command() {
  const auto request = std::make_shared<Request>();
  std::vector<cli::Argument> arguments = request->selection.arguments(
      "auto (each manager's defaults), tight, roomy, both, a size such as 2G, or live sets, such "
      "as 2.5x (default: auto,tight)");
  const auto take_list = [&](std::string_view name, std::vector<std::string>& list) {
    cli::Argument& argument = *std::ranges::find(arguments, name, &cli::Argument::name);
    argument.target = &list;
    argument.help += "; takes a list";
  };
  take_list("--collector", request->collectors);
  take_list("--heap", request->heaps);
  take_list("--threads", request->threads);

  std::vector<std::string> peers = native_peer_names();
  peers.insert(peers.end(), {"go", "jdk"});
  std::ranges::move(jdk_peer_names(), std::back_inserter(peers));
  arguments.insert(
      arguments.end(),
      {{"--repeat", &request->repeat,
        "Rounds; every contender runs once in each (default: 3, or 5 with --server)",
        cli::Range{1, 1000}},
       {"--pause", &request->pause,
        "The pause goal, for each collector that has one (default: its own, or 10ms in a fixed "
        "heap)"},
       {"--pages",
        &request->pages,
        "The pages that every contender asks for (default: huge)",
        {},
        {"huge", "small"}},
       {"--peers",
        &request->peers,
        "jdk is the JDK's collector that matches Tessera's (default: all but jdk-epsilon)",
        {},
        peers},
       {"--sweep", &request->sweep, "Run in heaps of 1.5 to 6 times each workload's live set"},
       {"--html", &request->html,
        "Also write a page that plots the sweep, or the servers, to this file"},
       {"--svg", &request->svg,
        "Also write a picture of the sweep's mean time, or the servers' latency, to this file"},
       {"--libgc", &request->libgc,
        "Run programs for Guile, ECL, Neko and w3m on Tessera's libgc and the system's instead"},
       {"--programs", &request->programs,
        "With --libgc: those to run, such as guile,neko-routes (default: all)"}});
  std::ranges::move(request->server.arguments(), std::back_inserter(arguments));
  return {"compare",
          "Run the workloads beside malloc, Boehm, Go and the JDK, or the cache beside Redis",
          arguments, [request] { return run_request(*request); }};
}

}  // namespace tessera::compare
