#include "tools/report/stops.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>

#include "tools/report/scanner.hpp"
#include "tools/report/tessera_names.hpp"

namespace tessera::report {
namespace {

using Kind = Pause::Kind;

/// A failed promotion can be followed by an ordinary full collection and then a thorough one.
constexpr std::size_t most_nested = 2;

/// What time stamps are rounded to.
constexpr double stamp_seconds = 0.001;

void rank(LongPause pause, std::vector<LongPause>& longest) {
  constexpr std::size_t kept = 5;
  if (longest.size() == kept && pause.ms <= longest.back().ms) return;
  const auto place = std::ranges::upper_bound(longest, pause.ms, std::greater(), &LongPause::ms);
  longest.insert(place, std::move(pause));
  if (longest.size() > kept) longest.pop_back();
}

void count(Stop stop, Figures& f) {
  LongPause& pause = stop.pause;
  const double ms = pause.ms;
  Cause& cause = f.cause(pause.cause);
  if (f.is_tessera) {
    pause.name = std::string(tessera_names::pause(pause.name, {}));
    pause.cause = std::string(f.name_of_cause(pause.cause));
  }
  f.pauses.add(ms);
  f.pause_lengths.add(ms);
  f.pause_series[pause.name].add({stop.x, ms});
  f.kinds[pause.name].add(ms);
  cause.pauses.add(ms);
  if (stop.kind == Kind::young || stop.kind == Kind::mixed) f.young.add(ms);
  if (stop.kind == Kind::degenerated) f.degenerated.add(ms);
  if (stop.kind == Kind::full) {
    f.full.add(ms);
    if (cause.origin == Origin::heap || cause.origin == Origin::humongous) f.forced_full.add(ms);
  }
  if (pause.end.seconds) {
    for (MinimumUtilisation& window : f.utilisation) window.add(stop.x * 1e3, ms);
  }
  rank(std::move(pause), f.longest);
}

/// By name, since a log may have the safepoints of collections and not their pauses.
bool is_collectors(std::string_view operation) {
  for (const char* prefix : {"G1", "CGC_", "CMS_", "Parallel", "Serial", "Shenandoah", "ZMark",
                             "ZRelocate", "ZOperation", "XMark", "XRelocate"}) {
    if (operation.starts_with(prefix)) return true;
  }
  return contains(operation, "Collect");
}

}  // namespace

bool Stops::add(Stop stop, Figures& figures) {
  // The young collection began first, and so has the lower number, but ends last.
  bool encloses = false;
  while (stop.kind != Kind::phase && !held_.empty() && held_.back().kind == Kind::full &&
         held_.back().pause.gc_id > stop.pause.gc_id && held_.back().pause.ms <= stop.pause.ms &&
         held_.back().pause.gc_id <= stop.pause.gc_id + std::int64_t{most_nested}) {
    stop.kind = Kind::full;
    stop.pause.name = held_.back().pause.name;
    held_.pop_back();
    encloses = true;
  }
  held_.push_back(std::move(stop));
  for (; held_.size() > most_nested; held_.pop_front()) count(std::move(held_.front()), figures);
  return encloses;
}

void Stops::add(const Safepoint& safepoint, const Moment& end, double x, Figures& figures) {
  std::string name(label(safepoint.operation));
  if (figures.is_tessera) {
    const std::string title = held_.empty() ? "" : held_.back().pause.name;
    name = tessera_names::pause(title, safepoint.operation);
    if (!held_.empty()) held_.back().pause.name = name;
    if (!name.empty()) name = "the " + name + " pause";
  }
  const std::string_view operation = name;
  Safepoints& all = figures.safepoints;
  if (safepoint.reaching_ms > all.reaching.max_ms) {
    all.slowest = end;
    all.slowest_operation = operation;
    all.slowest_thread = label(safepoint.last_thread);
  }
  if (safepoint.reaching_ms >= Safepoints::slow_ms) ++all.slow;
  all.reaching.add(safepoint.reaching_ms);
  all.stopped.add(safepoint.total_ms);

  // A heap dump collects first, in the same safepoint.
  const double began = x - safepoint.total_ms / 1e3;
  double paused_ms = 0;
  for (const Stop& stop : held_) paused_ms += stop.x >= began - stamp_seconds ? stop.pause.ms : 0;
  const double other_ms = safepoint.total_ms - safepoint.reaching_ms - paused_ms;
  const bool nameless_pause = operation.empty() && paused_ms > 0;
  flush(figures);
  if (figures.is_tessera || is_collectors(operation) || nameless_pause || other_ms <= 0) return;
  all.other_operations[operation.empty() ? "(not logged)" : operation].add(other_ms);
  if (other_ms < Safepoints::slow_ms) return;
  if (other_ms > all.long_other.max_ms) {
    all.longest_other = end;
    all.longest_other_operation = operation;
  }
  all.long_other.add(other_ms);
  all.long_other_series.add({x, other_ms});
}

void Stops::flush(Figures& figures) {
  for (; !held_.empty(); held_.pop_front()) count(std::move(held_.front()), figures);
}

}  // namespace tessera::report
