#include "tools/report/analysis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <variant>

#include "tools/report/continuity.hpp"
#include "tools/report/tessera_names.hpp"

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
  if (seconds.has_value() != figures_.timeline.timed()) return false;
  if (seconds && figures_.timeline.steps_back(*seconds)) return false;
  const std::int64_t highest = highest_gc_id_.value_or(-1);
  return !gc_id || (*gc_id <= highest + 1 && *gc_id >= highest - Continuity::most_overlap);
}

void Analysis::begin_file(const std::string& name, std::optional<std::int64_t> first_gc_id,
                          bool is_tessera) {
  figures_.is_tessera |= is_tessera;
  figures_.files.push_back(name);
  if (highest_gc_id_ && first_gc_id && *first_gc_id > *highest_gc_id_ + 1) {
    note(fmt::format("Collections {} to {} are missing before {}.", *highest_gc_id_ + 1,
                     *first_gc_id - 1, name));
    end_stretch();
  }
}

void Analysis::end_stretch() {
  stops_.flush(figures_);
  ++figures_.stretches;
  figures_.timeline.end_stretch();
  figures_.heap.end_stretch();
  highest_gc_id_ = failed_gc_id_ = std::nullopt;
  cycle_causes_.clear();
  major_cause_.clear();
  minor_cause_.clear();
}

void Analysis::keep_time(const Decorations& line, const Message& message) {
  Timeline& timeline = figures_.timeline;
  const auto stamp = line.seconds();
  // A JVM names its collector once. Tessera does so in every file.
  const bool restarted = message.is<UsingCollector>() && highest_gc_id_ &&
                         (!figures_.is_tessera || (stamp && timeline.is_after(*stamp)));
  const bool other_clock = stamp && timeline.timed() && on_uptime_ != line.uptime.has_value();
  if (restarted || other_clock || (stamp && timeline.steps_back(*stamp))) end_stretch();
  if (!stamp) return;
  on_uptime_ = line.uptime.has_value();
  timeline.begin(*stamp, on_uptime_);
  // Other lines may be the next run's preamble, with hours of downtime before them.
  if (message.gc_id || message.is<SafepointBegins, Safepoint, Stall, Pacing, Losses, Exit>())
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
  ++figures_.cause(cause).collections;
}

std::string_view Analysis::cause_of(const Pause& pause) const {
  if (!pause.cause.empty()) return pause.cause;
  if (pause.name == "Remark" || pause.name == "Cleanup") return "Concurrent marking";
  if (const auto cycle = cycle_causes_.find(gc_id_); cycle != cycle_causes_.end()) {
    return cycle->second;
  }
  const std::string& cause =
      pause.generation == Generation::minor_young ? minor_cause_ : major_cause_;
  return cause.empty() ? std::string_view("(not logged)") : cause;
}

void Analysis::on(const Pause& pause) {
  const bool starts_cycle = pause.name.starts_with("Init Mark");
  if (starts_cycle) infer(Collector::shenandoah);
  if (pause.cause.starts_with("G1 ") || pause.name == "Remark") infer(Collector::g1);
  if (pause.name == "Mark Start" || pause.name == "Mark End" || pause.name == "Relocate Start") {
    infer(Collector::zgc);
  }
  std::string name(label(pause.name));
  if (pause.generation != Generation::whole_heap) {
    name.insert(0, pause.generation == Generation::old ? "Old " : "Young ");
  }
  const std::string_view cause = label(cause_of(pause));
  if (pause.kind != Pause::Kind::phase || starts_cycle) count_collection(cause);
  if (pause.evacuation_failed || failed_gc_id_ == gc_id_) ++figures_.evacuation_failures;
  failed_gc_id_.reset();
  figures_.timeline.include(pause.ms / 1e3);
  const bool encloses = stops_.add(
      {{pause.ms, moment(), gc_id_, std::move(name), std::string(cause)}, pause.kind, x()},
      figures_);
  // Then its sizes are those of the full collection again.
  if (!encloses) figures_.heap.on(pause, x());
}

void Analysis::on(const Cycle& cycle) {
  infer(cycle.kind == Cycle::Kind::single ? Collector::zgc : Collector::generational_zgc);
  if (cycle.heap) count_collection(cycle.cause);
  if (!figures_.is_tessera) {
    (cycle.kind == Cycle::Kind::minor ? minor_cause_ : major_cause_) = label(cycle.cause);
    return figures_.heap.on(cycle, x());
  }
  constexpr std::size_t generations = 2;
  if (cycle.heap) {
    cycle_causes_.erase(gc_id_);
  } else {
    cycle_causes_[gc_id_] = label(cycle.cause);
    if (cycle_causes_.size() > generations) cycle_causes_.erase(cycle_causes_.begin());
  }
  figures_.heap.on(cycle, gc_id_, x());
}

void Analysis::on(const Phase& phase) {
  if (!figures_.is_tessera || phase.name == "Cycle") return;
  if (phase.concurrent) {
    figures_.concurrent_phases[tessera_names::concurrent_phase(phase.name)].add(phase.ms);
  } else {
    figures_.pause_phases[phase.name].add(phase.ms);
  }
}

void Analysis::on(Safepoint safepoint) {
  if (safepoint.operation.empty()) safepoint.operation = operation_;
  figures_.timeline.include(safepoint.total_ms / 1e3);
  stops_.add(safepoint, moment(), x(), figures_);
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

void Analysis::on(const Losses& losses) {
  std::ranges::transform(figures_.lost_ms, losses.ms, figures_.lost_ms.begin(), std::plus());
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
  f.is_tessera |= message.is_only_tesseras();
  std::visit(Overloaded{
                 [](std::monostate) {},
                 [](Exit) {},
                 [](Workers) {},
                 [&](const CycleGeneration& e) { f.heap.on(e, gc_id_); },
                 [&](const UsingCollector& e) { f.grammar = e.collector; },
                 [&](const TesseraBanner& e) {
                   f.version = label(e.version);
                   f.tessera_collector = label(e.collector);
                 },
                 [&](const JdkVersion& e) {
                   if (!f.is_tessera) f.version = label(e.version);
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
                 [&](const Pretenured& e) { f.heap.on(e); },
                 [&](const RegionSize& e) { f.heap.on(e); },
                 [&](const MaxCapacity& e) { f.heap.on(e); },
                 [&](const HeapRow& e) { f.heap.on(e, x()); },
                 [&](const Cleanup& e) { f.heap.on(e, x()); },
                 [this](const auto& e) { this->on(e); },
             },
             message.event);
}

Figures Analysis::finish() && {
  stops_.flush(figures_);
  figures_.heap.end_stretch();
  if (!figures_.timeline.timed()) {
    note(fmt::format("The log has no time stamps, so there are no rates.{}",
                     figures_.is_tessera ? "" : " Add the uptime decorator."));
  }
  if (figures_.lacks_pauses()) {
    note(fmt::format("The log leaves out the pauses of its collections.{}",
                     figures_.is_tessera ? "" : " Run with -Xlog:gc*,safepoint."));
  }
  if (figures_.stretches > 1) {
    note(fmt::format("Restarts or gaps cut the log into {} stretches, laid end to end here.",
                     figures_.stretches));
  }
  return std::move(figures_);
}

}  // namespace tessera::report
