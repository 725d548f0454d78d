#include "tools/report/analysis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <variant>

namespace tessera::report {
namespace {

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

}  // namespace

Analysis::Analysis() {
  for (const double window_ms : {1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10'000}) {
    figures_.utilisation.emplace_back(window_ms);
  }
}

bool Analysis::is_continued_by(std::optional<double> seconds,
                               std::optional<std::int64_t> gc_id) const {
  // A concurrent cycle keeps its number while young collections take later ones.
  constexpr std::int64_t most_overlap = 16;
  if (seconds.has_value() != figures_.timeline.timed()) return false;
  if (seconds && figures_.timeline.steps_back(*seconds)) return false;
  const std::int64_t highest = highest_gc_id_.value_or(-1);
  return !gc_id || (*gc_id <= highest + 1 && *gc_id >= highest - most_overlap);
}

void Analysis::begin_file(const std::string& name, std::optional<std::int64_t> first_gc_id) {
  figures_.files.push_back(name);
  if (highest_gc_id_ && first_gc_id && *first_gc_id > *highest_gc_id_ + 1) {
    note(fmt::format("Collections {} to {} are missing before {}.", *highest_gc_id_ + 1,
                     *first_gc_id - 1, name));
    end_stretch();
  }
}

void Analysis::end_stretch() {
  ++figures_.stretches;
  figures_.timeline.end_stretch();
  figures_.heap.end_stretch();
  highest_gc_id_ = failed_gc_id_ = std::nullopt;
  last_full_.reset();
  major_cause_.clear();
  minor_cause_.clear();
}

void Analysis::keep_time(const Decorations& line, const Message& message) {
  Timeline& timeline = figures_.timeline;
  const auto stamp = line.seconds();
  // A JVM names its collector once. Tessera does so in every file.
  const bool restarted = message.is<UsingCollector>() && highest_gc_id_ &&
                         (!figures_.is_tessera() || (stamp && timeline.is_after(*stamp)));
  const bool other_clock = stamp && timeline.timed() && on_uptime_ != line.uptime.has_value();
  if (restarted || other_clock || (stamp && timeline.steps_back(*stamp))) end_stretch();
  if (!stamp) return;
  on_uptime_ = line.uptime.has_value();
  timeline.begin(*stamp, on_uptime_);
  // Other lines may be the next run's preamble, with hours of downtime before them.
  if (message.gc_id || message.is<SafepointBegins, Safepoint, Stall, Pacing, Exit>())
    timeline.advance(*stamp);
}

Moment Analysis::moment() const {
  const Timeline& timeline = figures_.timeline;
  return {timeline.timed() ? std::optional(timeline.now()) : std::nullopt, std::string(date_)};
}

double Analysis::x() const {
  return figures_.timeline.timed() ? figures_.timeline.now() : static_cast<double>(gc_id_);
}

/// For a log whose header was rotated away.
void Analysis::infer(Collector collector) {
  if (figures_.grammar == Collector::unknown || collector == Collector::generational_zgc) {
    figures_.grammar = collector;
  }
}

void Analysis::count_collection(std::string_view cause) {
  ++figures_.collections;
  ++figures_.causes[cause].collections;
}

std::string_view Analysis::cause_of(const Pause& pause) const {
  if (!pause.cause.empty()) return pause.cause;
  if (pause.name == "Remark" || pause.name == "Cleanup") return "Concurrent marking";
  const std::string& cause =
      pause.generation == Generation::minor_young ? minor_cause_ : major_cause_;
  return cause.empty() ? std::string_view("(not logged)") : cause;
}

void Analysis::rank(const Pause& pause, std::string_view name, std::string_view cause) {
  constexpr std::size_t kept = 5;
  auto& longest = figures_.longest;
  if (longest.size() == kept && pause.ms <= longest.back().ms) return;
  longest.insert(std::ranges::upper_bound(longest, pause.ms, std::greater(), &LongPause::ms),
                 {pause.ms, moment(), gc_id_, std::string(label(name)), std::string(label(cause))});
  if (longest.size() > kept) longest.pop_back();
}

void Analysis::on(Pause pause) {
  using Kind = Pause::Kind;
  // JDK 11's Serial logs a full collection inside the young one that led to it.
  if (pause.kind == Kind::young && last_full_ && last_full_->first == gc_id_ + 1) {
    pause.ms = std::max(0.0, pause.ms - last_full_->second);
    pause.heap.reset();
  }
  if (pause.kind == Kind::full) last_full_ = {gc_id_, pause.ms};

  const bool starts_cycle = pause.name.starts_with("Init Mark");
  if (starts_cycle) infer(Collector::shenandoah);
  if (pause.cause.starts_with("G1 ")) infer(Collector::g1);
  std::string name(pause.name);
  if (pause.generation != Generation::whole_heap) {
    name.insert(0, pause.generation == Generation::old ? "Old " : "Young ");
  }
  const std::string_view cause = cause_of(pause);
  if (pause.kind != Kind::phase || starts_cycle) count_collection(cause);

  Figures& f = figures_;
  f.pauses.add(pause.ms);
  f.pause_lengths.add(pause.ms);
  f.pause_series.add({x(), pause.ms});
  f.kinds[name].add(pause.ms);
  f.causes[cause].pauses.add(pause.ms);
  rank(pause, name, cause);
  if (pause.kind == Kind::young || pause.kind == Kind::mixed) f.young.add(pause.ms);
  if (pause.kind == Kind::degenerated) f.degenerated.add(pause.ms);
  if (pause.kind == Kind::full) {
    f.full.add(pause.ms);
    const Origin origin = origin_of(cause);
    if (origin == Origin::heap || origin == Origin::humongous) f.forced_full.add(pause.ms);
  }
  if (pause.evacuation_failed || failed_gc_id_ == gc_id_) ++f.evacuation_failures;
  failed_gc_id_.reset();
  if (f.timeline.timed()) {
    f.timeline.include(pause.ms / 1e3);
    for (MinimumUtilisation& window : f.utilisation) window.add(x() * 1e3, pause.ms);
  }
  f.heap.on(pause, x());
}

void Analysis::on(const Cycle& cycle) {
  infer(cycle.kind == Cycle::Kind::single ? Collector::zgc : Collector::generational_zgc);
  (cycle.kind == Cycle::Kind::minor ? minor_cause_ : major_cause_) = label(cycle.cause);
  if (cycle.heap) count_collection(cycle.cause);
  figures_.heap.on(cycle, x());
}

void Analysis::on(const Safepoint& safepoint) {
  Safepoints& all = figures_.safepoints;
  if (safepoint.reaching_ms > all.reaching.max_ms) {
    all.slowest = moment();
    all.slowest_operation = safepoint.operation.empty() ? operation_ : label(safepoint.operation);
    all.slowest_thread = label(safepoint.last_thread);
  }
  if (safepoint.reaching_ms >= Safepoints::slow_ms) ++all.slow;
  all.reaching.add(safepoint.reaching_ms);
  all.stopped.add(safepoint.total_ms);
}

void Analysis::on(const Stall& stall) {
  figures_.stalls.add(stall.ms);
  figures_.stall_kinds[stall.kind].add(stall.ms);
}

void Analysis::on(const Pacing& pacing) {
  for (Tally* tally : {&figures_.stalls, &figures_.stall_kinds["Pacing"]}) {
    *tally = {tally->count + pacing.count, tally->total_ms + pacing.total_ms,
              std::max(tally->max_ms, pacing.max_ms)};
  }
}

void Analysis::on(const FormatVersion& format) {
  if (format.version <= FormatVersion::newest_known) return;
  note("The log is in a newer format than this program knows, so figures may be missing.");
}

/// What was dropped may have held pauses, so the gap must not pass for time without any.
void Analysis::on(const DroppedLines& dropped) {
  figures_.dropped_lines += dropped.count;
  if (highest_gc_id_) end_stretch();
}

void Analysis::add(const Decorations& line, const Message& message) {
  keep_time(line, message);
  date_ = line.date;
  if (message.gc_id) {
    gc_id_ = *message.gc_id;
    highest_gc_id_ = std::max(gc_id_, highest_gc_id_.value_or(0));
  }
  Figures& f = figures_;
  std::visit(Overloaded{
                 [](std::monostate) {},
                 [](Exit) {},
                 [&](const UsingCollector& e) { f.grammar = e.collector; },
                 [&](const TesseraBanner& e) {
                   f.version = label(e.version);
                   f.tessera_collector = label(e.collector);
                 },
                 [&](const JdkVersion& e) {
                   if (!f.is_tessera()) f.version = label(e.version);
                 },
                 [&](const Trigger& e) { major_cause_ = label(e.cause); },
                 [&](const SafepointBegins& e) { operation_ = label(e.operation); },
                 [&](EvacuationFailure) { failed_gc_id_ = gc_id_; },
                 [&](OutOfMemory) { ++f.out_of_memory; },
                 [&](const OldSpace& e) {
                   infer(e.collector);
                   f.heap.on(e);
                 },
                 [&](const Regions& e) {
                   infer(Collector::g1);
                   f.heap.on(e);
                 },
                 [&](const Promotion& e) { f.heap.on(e); },
                 [&](const RegionSize& e) { f.heap.on(e); },
                 [&](const MaxCapacity& e) { f.heap.on(e); },
                 [&](const HeapRow& e) { f.heap.on(e, x()); },
                 [&](const Cleanup& e) { f.heap.on(e, x()); },
                 [this](const auto& e) { this->on(e); },
             },
             message.event);
}

Figures Analysis::finish() && {
  if (!figures_.timeline.timed()) {
    note("The log has no time stamps, so there are no rates. Add the uptime decorator.");
  }
  if (figures_.lacks_pauses()) {
    note("The log leaves out the pauses of its collections. Run with -Xlog:gc*,safepoint.");
  }
  if (figures_.stretches > 1) {
    note(fmt::format("Restarts or gaps cut the log into {} stretches, laid end to end here.",
                     figures_.stretches));
  }
  return std::move(figures_);
}

}  // namespace tessera::report
