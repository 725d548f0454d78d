#include "tools/compare/server/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <tessera/errors.hpp>

#include "tools/compare/contender.hpp"
#include "tools/compare/server/latency_plot.hpp"
#include "tools/compare/server/report.hpp"
#include "tools/compare/server/steps.hpp"
#include "tools/compare/server/trial.hpp"

namespace tessera::compare {
namespace {

/// The client keeps two floats for each request that it times.
constexpr double most_timed_requests = 1e9;
/// Of --seconds, for finding a peak rate, and the most seconds for that.
constexpr double peak_share = 0.3;
constexpr double longest_peak = 3;

/// The server's defaults, but for what was asked for.
ServerCommand cache_command(const bench::Selection& selection) {
  ServerCommand command{peers_folder().parent_path() / "tessera-cache", {"tessera-cache"}};
  const auto add = [&](const std::string& flag, const std::string& value) {
    command.arguments.insert(command.arguments.end(), {flag, value});
  };
  std::string options = "collector=concurrent," + selection.options;
  if (!selection.collector.empty()) options += ",collector=" + selection.collector;
  if (!selection.heap.empty()) options += ",heap=" + selection.heap;
  try {
    // The server would evict keys at half of a small heap.
    if (Options::parse(options).heap != 0) add("--maxmemory", "0");
  } catch (const OptionError& error) {
    throw cli::UsageError(error.what());
  }
  add("--options", options);
  if (selection.threads != 0) add("--threads", std::to_string(selection.threads));
  return command;
}

/// Says which server an error is from.
template <class Action>
void on_side(const Side& side, Action action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(side.name + ": " + error.what());
  }
}

class ServerComparison {
 public:
  ServerComparison(const ServerRequest& request, const bench::Selection& selection,
                   ServerReport& report)
      : request_(request), report_(report), placement_(request.shares_cpus) {
    if (request.only != "redis") {
      sides_.push_back({"tessera-cache"});
      commands_.push_back(cache_command(selection));
    }
    if (request.only != "tessera") {
      const auto redis = find_redis();
      if (!redis) throw std::runtime_error("no redis-server in PATH; Debian's redis-tools will do");
      sides_.push_back({"redis-server"});
      commands_.push_back(*redis);
    }
    for (const Mix& mix : mixes) {
      if (request.takes(mix.name)) paces_.push_back({mix, static_cast<double>(request.rate)});
    }
  }

  std::vector<Side> run(std::size_t rounds) {
    if (request_.rate == 0 && !paces_.empty()) find_rates();
    describe(rounds);
    for (std::size_t round = 1; round <= rounds; ++round) run_round(fmt::format("round {}", round));
    report_.servers(sides_);
    return sides_;
  }

 private:
  struct Pace {
    Mix mix;
    double rate;
    std::string peaks{};
  };

  [[nodiscard]] std::size_t keys() const { return static_cast<std::size_t>(request_.keys); }
  [[nodiscard]] std::size_t pipelined_requests() const {
    return request_.requests != 0 ? static_cast<std::size_t>(request_.requests) : keys();
  }

  /// Half of the slower server's peak, for each mix.
  void find_rates() {
    const double seconds = std::min(request_.seconds * peak_share, longest_peak);
    for (std::size_t i = 0; i < sides_.size(); ++i) {
      on_side(sides_[i], [&] {
        progress_.show("the peak rate of " + sides_[i].name);
        Trial& trial = finished_.emplace_back().emplace_back(commands_[i], placement_, keys());
        progress_.clear();
        for (Pace& pace : paces_) {
          const double peak = trial.peak_rate(pace.mix, seconds);
          pace.rate = i == 0 ? peak / 2 : std::min(pace.rate, peak / 2);
          pace.peaks += fmt::format(" The peak of {} is {:.0f}.", sides_[i].name, peak);
          report_.record({{"kind", "server_peak"},
                          {"contender", sides_[i].name},
                          {"measure", pace.mix.name},
                          {"requests_per_second", peak}});
        }
      });
      put_aside();
    }
  }

  void describe(std::size_t rounds) {
    report_.note(fmt::format(
        "{} {} over {} keys. {}", rounds, rounds == 1 ? "round" : "rounds", keys(),
        placement_.is_shared() ? "The client shares the server's CPUs."
                               : fmt::format("The client has 1 CPU and the server has {}.",
                                             CPU_COUNT(&placement_.servers()))));
    for (const Pace& pace : paces_) {
      report_.note(fmt::format("With {}: {:g} s at {:.0f} requests/s.{}", pace.mix.title,
                               request_.seconds, pace.rate, pace.peaks));
      report_.record(
          {{"kind", "server_rate"}, {"measure", pace.mix.name}, {"fixed_rate", pace.rate}});
    }
    if (request_.takes("pipelined"))
      report_.note(fmt::format("Pipelined: {} requests of each mix.", pipelined_requests()));
    if (request_.takes("deletion"))
      report_.note(fmt::format("Deletion: nine keys in ten, then {:g} s idle.", request_.idle));
  }

  void take_timings(Trial& trial) const {
    for (const Pace& pace : paces_) trial.measure_latency(pace.mix, pace.rate, request_.seconds);
    if (!request_.takes("pipelined")) return;
    for (const Mix& mix : mixes) trial.measure_pipelined(mix, pipelined_requests());
  }

  /// The servers are timed one at a time, but sit out the wait after the deletion together. Redis
  /// goes first and is suspended meanwhile, because a heap would take that for idle time.
  void run_round(const std::string& title) {
    std::deque<Trial>& trials = finished_.emplace_back();
    for (std::size_t i = sides_.size(); i-- > 0;) {
      progress_.show(title + ": " + sides_[i].name);
      if (!trials.empty()) trials.front().server().suspend();
      on_side(sides_[i],
              [&] { take_timings(trials.emplace_front(commands_[i], placement_, keys())); });
    }
    const auto on_each = [&](const auto& action) {
      for (std::size_t i = 0; i < sides_.size(); ++i)
        on_side(sides_[i], [&] { action(trials[i], sides_[i]); });
    };
    if (request_.takes("deletion")) {
      progress_.show(title + ": deletion");
      on_each([](Trial& trial, Side& /*side*/) {
        trial.server().resume();
        trial.delete_most();
      });
      on_each([&](Trial& trial, Side& /*side*/) { trial.measure_idle(request_.idle); });
    }
    progress_.clear();
    on_each([&](Trial& trial, Side& side) {
      side.rounds.push_back(trial.finish());
      report_.round(side);
    });
    put_aside();
  }

  /// A virtual machine can stall for tens of milliseconds when it hands freed memory to its host,
  /// which would count against the next server. So those that are done keep theirs, within reason.
  void put_aside() {
    constexpr std::size_t most_kept_keys = 7'000'000;  // About 4 GiB for both servers.
    for (const Trial& trial : finished_.back()) trial.server().suspend();
    while (finished_.size() * keys() > most_kept_keys) finished_.pop_front();
  }

  const ServerRequest& request_;
  ServerReport& report_;
  Placement placement_;
  cli::Progress progress_;
  std::vector<Side> sides_;              ///< Tessera's is the first.
  std::vector<ServerCommand> commands_;  ///< For each side.
  std::vector<Pace> paces_;
  std::deque<std::deque<Trial>> finished_;  ///< The last may still be under way.
};

bool takes_latency(const ServerRequest& request) {
  return std::ranges::any_of(mixes, [&](const Mix& mix) { return request.takes(mix.name); });
}

/// The workloads run as one copy in heaps of their own sizes, under the server's collector.
bench::Selection for_steps(bench::Selection selection) {
  selection.threads = 1;
  selection.options = "collector=concurrent," + selection.options;
  return selection;
}

}  // namespace

std::vector<cli::Argument> ServerRequest::arguments() {
  return {{"--server", &chosen, "Compare tessera-cache with redis-server instead"},
          {"--measures",
           &measures,
           "With --server: which to take (default: all)",
           {},
           {mixes[0].name, mixes[1].name, "pipelined", "deletion", "steps"}},
          {"--only", &only, "With --server: run just this one", {}, {"tessera", "redis"}},
          {"--keys", &keys, "With --server: the number of keys", cli::Range{1, 1e9}},
          {"--seconds", cli::Seconds{&seconds},
           "With --server: how long latency is measured for each mix in each round",
           cli::Range{0.01, 3600}},
          {"--rate", &rate,
           "With --server: requests a second meanwhile (default: half the slower server's peak)",
           cli::Range{1, 1e7}},
          {"--requests", &requests,
           "With --server: pipelined requests of each mix (default: as many as keys)",
           cli::Range{1, 1e9}},
          {"--idle", cli::Seconds{&idle},
           "With --server: how long after the deletion memory is read", cli::Range{0, 3600}},
          {"--share-cpus", &shares_cpus,
           "With --server: pin nothing to a CPU, and let the client sleep between requests"}};
}

bool ServerRequest::takes(std::string_view measure) const {
  if (measures.empty()) return measure != "steps" || only != "redis";
  return std::ranges::count(measures, measure) != 0;
}

cli::ExitStatus compare_servers(const ServerRequest& request, const bench::Selection& selection,
                                std::size_t rounds, const std::string& html,
                                const std::string& svg) {
  const bench::Selection usual;
  if (!request.takes("steps") && (!selection.names.empty() || selection.scale != usual.scale ||
                                  selection.live != usual.live)) {
    throw cli::UsageError("WORKLOAD, --scale and --live need the measure steps");
  }
  if (!svg.empty() && !takes_latency(request))
    throw cli::UsageError("--svg needs the measure mixed or writes");
  if (request.rate * request.seconds > most_timed_requests)
    throw cli::UsageError("--rate times --seconds is more than a billion requests");

  ServerReport report(selection.json);
  const auto save_page = [&] {
    if (!html.empty()) html::save(html, report.page());
  };
  if (takes_latency(request) || request.takes("pipelined") || request.takes("deletion")) {
    const std::vector<Side> sides = ServerComparison(request, selection, report).run(rounds);
    if (!svg.empty()) html::save(svg, latency_picture(sides));
    save_page();  // Now too, in case a workload fails.
  }
  if (request.takes("steps")) {
    compare_steps(for_steps(selection), rounds, report);
    save_page();
  }
  return cli::ExitStatus::success;
}

}  // namespace tessera::compare
