#include "tools/compare/server/trial.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>
#include <thread>

#include "tools/compare/spread.hpp"

namespace tessera::compare {
namespace {

// The most that Tessera aims for, as ratios to Redis.
constexpr double tail_target = 1.0;
constexpr double worst_target = 1.5;
constexpr double peak_memory_target = 1.5;
constexpr double idle_memory_target = 0.3;
constexpr double pipelined_target = 0.9;

Load::Clock::duration duration_of(double seconds) {
  return std::chrono::duration_cast<Load::Clock::duration>(std::chrono::duration<double>(seconds));
}

using InfoLine = std::pair<std::string, double>;

/// The lines of INFO that give a number about the collector.
std::vector<InfoLine> collector_lines(const std::string& info) {
  std::vector<InfoLine> found;
  std::istringstream lines(info);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t colon = line.find(':');
    double value = 0;
    if (line.starts_with("gc_") && colon != std::string::npos &&
        std::from_chars(line.data() + colon + 1, line.data() + line.size(), value).ec ==
            std::errc()) {
      found.emplace_back(line.substr(0, colon), value);
    }
  }
  return found;
}

}  // namespace

Placement::Placement(bool shares_cpus) {
  cache::must(::sched_getaffinity(0, sizeof all_, &all_), "sched_getaffinity");
  servers_ = all_;
  if (shares_cpus || CPU_COUNT(&all_) < 2) return;
  std::size_t last = CPU_SETSIZE - 1;
  while (!CPU_ISSET(last, &all_)) --last;
  cpu_set_t own{};
  CPU_SET(last, &own);
  if (::sched_setaffinity(0, sizeof own, &own) == 0) CPU_CLR(last, &servers_);
}

Placement::~Placement() { ::sched_setaffinity(0, sizeof all_, &all_); }

Trial::Trial(const ServerCommand& command, const Placement& placement, std::size_t keys)
    : server_(command, placement.is_shared() ? nullptr : &placement.servers()),
      control_(server_.port()),
      load_(server_.port(), keys,
            placement.is_shared() ? Load::Waiting::sleep : Load::Waiting::spin),
      keys_(keys) {
  load_.fill();
  filled_pss_mib_ = sample_pss();
  expect_keys(keys_);
}

double Trial::sample_pss() {
  const double now = server_.pss_mib();
  peak_pss_mib_ = std::max(peak_pss_mib_, now);
  return now;
}

void Trial::expect_keys(std::size_t count) {
  if (control_.call({"DBSIZE"}) != ':' + std::to_string(count) + "\r\n") {
    throw std::runtime_error("the server does not hold " + std::to_string(count) + " keys");
  }
}

/// Times and counts of collections, as their growth; but a maximum can only be since the start.
void Trial::add_account(const std::string& measure, const std::string& info_before) {
  const std::vector<InfoLine> before = collector_lines(info_before);
  for (const auto& [name, value] : collector_lines(control_.call({"INFO"}))) {
    const auto earlier = std::ranges::find(before, name, &InfoLine::first);
    const bool is_total = earlier != before.end() && name.find("_max") == std::string::npos;
    const double amount = is_total ? value - earlier->second : value;
    if (name.ends_with("_usec")) {
      readings_.push_back({measure, name.substr(0, name.rfind('_')) + "_ms", amount / 1e3, "", 1});
    } else if (name.ends_with("_collections") || name.ends_with("_cycles") || name == "gc_pauses") {
      readings_.push_back({measure, name, amount});
    } else if (name == "gc_committed_bytes") {
      readings_.push_back({measure, "gc_committed_mib", value / (1 << 20)});
    }
  }
}

double Trial::peak_rate(const Mix& mix, double seconds) {
  load_.set_write_share(mix.write_share);
  std::vector<double> rates(3);
  for (double& rate : rates) rate = load_.peak_rate(duration_of(seconds / 3));
  return median_of(rates);
}

void Trial::measure_latency(const Mix& mix, double rate, double seconds) {
  load_.set_write_share(mix.write_share);
  const std::string before = control_.call({"INFO"});
  const Latency latency = load_.at_rate(rate, duration_of(seconds), [&] { sample_pss(); });
  const auto add = [&](const char* key, const char* title, double value,
                       std::optional<double> target = {}) {
    readings_.push_back({mix.name, key, value, std::string(mix.title) + ": " + title, 3, target});
  };
  add("p50_ms", "p50 ms", latency.p50);
  add("p90_ms", "p90 ms", latency.p90);
  add("p99_ms", "p99 ms", latency.p99, tail_target);
  add("p999_ms", "p99.9 ms", latency.p999, tail_target);
  add("p9999_ms", "p99.99 ms", latency.p9999);
  add("max_ms", "worst ms", latency.max, worst_target);
  add("client_late_p999_ms", "client late, p99.9 ms", latency.late_p999);
  add("client_late_max_ms", "client late, worst ms", latency.late_max);
  add_account(mix.name, before);
  sample_pss();
  expect_keys(keys_);
}

void Trial::measure_pipelined(const Mix& mix, std::size_t requests) {
  load_.set_write_share(mix.write_share);
  const std::string measure = std::string("pipelined_") + mix.name;
  const std::string before = control_.call({"INFO"});
  readings_.push_back({measure, "seconds", load_.pipelined(requests),
                       std::string(mix.title) + ": pipelined s", 3, pipelined_target});
  add_account(measure, before);
  sample_pss();
  expect_keys(keys_);
}

void Trial::delete_most() {
  info_before_deletion_ = control_.call({"INFO"});
  kept_ = load_.delete_all_but(keys_ / 10);
  deleted_ = Load::Clock::now();
}

void Trial::measure_idle(double seconds) {
  const Load::Clock::time_point end = deleted_ + duration_of(seconds);
  double pss = 0;
  do {
    std::this_thread::sleep_until(std::min(end, Load::Clock::now() + std::chrono::seconds(1)));
    pss = sample_pss();
  } while (Load::Clock::now() < end);
  readings_.push_back(
      {"deletion", "pss_mib", pss, "after deletion: PSS MiB", 0, idle_memory_target});
  readings_.push_back({"deletion", "rss_mib", server_.rss_mib(), "after deletion: RSS MiB"});
  add_account("deletion", info_before_deletion_);
  expect_keys(kept_.size());
  load_.read(kept_);
}

Round Trial::finish() {
  Round all = readings_;
  all.push_back({"memory", "filled_pss_mib", filled_pss_mib_, "once filled: PSS MiB"});
  all.push_back({"memory", "peak_pss_mib", peak_pss_mib_, "peak: PSS MiB", 0, peak_memory_target});
  all.push_back({"memory", "peak_rss_mib", server_.peak_rss_mib(), "peak: RSS MiB"});
  return all;
}

}  // namespace tessera::compare
