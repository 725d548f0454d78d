// The log's lines, which docs/log.md lists. GCViewer reads the tags gc, gc,start, gc,heap and
// gc,phases, and complains of anything new there, so whatever the JDK does not say has a tag of its
// own. GCToolKit ignores tags, and looks for its patterns anywhere in a line.
#include <unistd.h>

#include <algorithm>

#include "runtime/telemetry/dialects.hpp"
#include "runtime/telemetry/format.hpp"
#include "runtime/telemetry/log_lines.hpp"
#include "runtime/telemetry/paths.hpp"
#include "runtime/telemetry/tracking_lines.hpp"

namespace tessera::runtime {
namespace {

using namespace std::chrono_literals;

/// Rises when a line changes its form or meaning. New lines do not change it.
constexpr std::uint64_t format_version = 2;

text::Fixed ms(os::Duration time) { return text::in_units(time, 1ms, 3); }
text::Fixed ns(os::Duration time) { return text::in_units(time, 1ns, 0); }
text::Fixed seconds(os::Duration time) { return text::in_units(time, 1s, 6); }

/// Readers search a whole line for their patterns, each of which needs one of these marks, or the
/// end of the line. So the host's text has none, and never comes last.
text::Escaped without_marks(std::string_view host) { return {host, "[]():\"\\"}; }
text::Escaped without_words(std::string_view host) { return {host, " []():\"\\"}; }

std::uint64_t id_of(const os::ThreadName& thread) { return static_cast<std::uint64_t>(thread.id); }

/// A size, and its share of the heap.
struct Share {
  std::size_t amount;
  std::string_view unit;
  std::string_view gap;
  std::size_t percent;
};

void put(std::string& out, const Share& size) {
  text::append(out, size.amount, size.unit, size.gap, "(", size.percent, "%)");
}

class LogFormat final : public Format {
 public:
  LogFormat(const Options& options, os::Instant origin, std::string unavailable,
            std::string_view collector)
      : options_(options),
        collector_(collector.empty() ? to_string(options.collector) : collector),
        unavailable_(std::move(unavailable)),
        dialect_(dialect_of(options.collector)),
        unit_(options.region < mib ? kib : mib),
        unit_name_(options.region < mib ? "K" : "M"),
        timeline_{origin} {}

  void begin_file(std::string& out, const Record* first) override {
    LogLines lines(out, timeline_);
    const auto* const pause = std::get_if<PauseRecord>(first);
    lines.at(pause != nullptr ? pause->pause.start : timeline_.latest);
    lines.add({dialect_.announcement.starts_with("Using") ? "gc" : "gc,init"},
              dialect_.announcement);
    lines.add({"gc,init"}, "Tessera " TESSERA_VERSION ", collector ", collector_);
    lines.add({"gc,init"}, "Log format: ", format_version);
    lines.add({"gc,init"}, "Process: ", static_cast<std::uint64_t>(::getpid()));
    std::string options = to_string(options_);
    options.replace(0, options.find(','), "collector=" + std::string(collector_));
    lines.add({"gc,init"}, "Options: ", without_words(options));
    lines.add({"gc,init"}, "Max Capacity: ", options_.heap / unit_, unit_name_);
    if (!unavailable_.empty()) {
      lines.add({"counters", "warning"}, "Unavailable: ", without_marks(unavailable_), ".");
    }
    // GCToolKit takes the number in the JDK's line for megabytes, whatever its unit.
    if (dialect_.sizes == Dialect::Sizes::regions && unit_ == mib) {
      lines.add({"gc,heap"}, "Heap region size: ", options_.region / mib, "M");
    }
  }

  void write(std::string& out, const Record& record) override {
    LogLines lines(out, timeline_);
    std::visit([&](const auto& each) { describe(lines, each); }, record);
  }

  void note_dropped(std::string& out, std::uint64_t dropped) override {
    LogLines lines(out, timeline_);
    lines.at(timeline_.latest);
    lines.add({"gc,log", "warning"}, "Dropped lines: ", dropped, " (the disk was slow or full)");
  }

  void end_file(std::string& out, Ending ending) override {
    if (ending != Ending::exit) return;
    LogLines lines(out, timeline_);
    lines.at(os::Clock::now());
    list_paths(lines);
    lines.add({"gc,heap,exit"}, "Heap");
  }

  [[nodiscard]] std::size_t lines_in(const Record& record) const override {
    LogLines lines;
    std::visit([&](const auto& each) { describe(lines, each); }, record);
    return lines.count();
  }

 private:
  void describe(LogLines& lines, const PauseRecord& record) const {
    const Event& pause = record.pause;
    const std::optional<Dialect::Pause> known = dialect_.pause(pause.name);
    if (!known) return describe_other(lines, record);
    const Dialect::Pause words = *known;
    const std::string_view cause = words.allocation.empty() || pause.cause == "allocation"
                                       ? words.allocation
                                       : Dialect::cause(pause.cause);
    const auto add_titled = [&](LogLines::Kind kind, const auto&... rest) {
      lines.add(kind, "Pause ", words.title, cause.empty() ? "" : " (", cause,
                cause.empty() ? "" : ")", rest...);
    };
    lines.of_collection(record.number);
    lines.at(pause.start);
    const bool is_phase = dialect_.sizes == Dialect::Sizes::none;
    if (!is_phase) add_titled({"gc,start"});

    lines.at(record.end);
    list_work(lines, record);
    if (record.survival) describe(lines, *record.survival);
    if (record.pinned && record.pinned->objects != 0) {
      lines.add({"gc,pin"}, "Pinned: ", record.pinned->objects, " objects, ", record.pinned->bytes,
                " bytes");
    }
    list_tracking(lines, record.judged, options_.region);
    if (record.live_bytes) describe_live_set(lines, *record.live_bytes);
    // The JDK gives no sizes by generation for the pauses inside a cycle.
    if (!cause.empty() && dialect_.sizes == Dialect::Sizes::regions) list_regions(lines, record);
    if (dialect_.sizes == Dialect::Sizes::generations) list_generations(lines, record);
    if (is_phase) {
      add_titled({"gc,phases"}, " ", ms(pause.duration), "ms");
    } else {
      add_titled({"gc"}, " ", pause.used_before / unit_, unit_name_, "->", pause.used_after / unit_,
                 unit_name_, "(", pause.committed / unit_, unit_name_, ") ", ms(pause.duration),
                 "ms");
    }
    const os::Duration system = std::min(record.cpu.system, record.cpu.total);
    lines.add({"gc,cpu"}, "User=", seconds(record.cpu.total - system), "s Sys=", seconds(system),
              "s Real=", seconds(pause.duration), "s");
    describe_safepoint(lines, record, words.operation);
  }

  /// Other tools pass over it, as they do a JVM's safepoint that is no collection.
  void describe_other(LogLines& lines, const PauseRecord& record) const {
    const Event& pause = record.pause;
    lines.of_collection(record.number);
    lines.at(record.end);
    list_work(lines, record);
    lines.add({"gc,other"}, "Pause ", pause.name, " ", ms(pause.duration), "ms");
    describe_safepoint(lines, record, pause.name);
  }

  void list_work(LogLines& lines, const PauseRecord& record) const {
    std::size_t workers = 1;
    for (const WorkerSpan& span : record.worker_spans)
      workers = std::max(workers, index(span.worker) + 1);
    lines.add({"gc,task"}, "Workers: ", workers, " of ", options_.workers);
    for (const Event& phase : record.phases) {
      lines.add({"gc,steps"}, "  ", phase.name, ": ", ms(phase.duration), "ms");
    }
  }

  [[nodiscard]] Share share(std::size_t bytes, std::string_view gap) const {
    return {bytes / unit_, unit_name_, gap, bytes * 100 / options_.heap};
  }

  void describe_live_set(LogLines& lines, std::size_t bytes) const {
    lines.add({"gc,live"}, "Live: ", share(bytes + unit_ / 2, " "));
  }

  static void describe_safepoint(LogLines& lines, const PauseRecord& record,
                                 std::string_view operation) {
    const Event& pause = record.pause;
    const auto add = [&](const auto&... rest) {
      lines.add({"safepoint"}, "Safepoint \"", operation,
                "\", Time since last: ", ns(record.since_last),
                " ns, Reaching safepoint: ", ns(pause.time_to_stop),
                " ns, At safepoint: ", ns(pause.duration - pause.time_to_stop),
                " ns, Total: ", ns(pause.duration), " ns", rest...);
    };
    lines.of_collection(std::nullopt);
    const auto& last = record.last_thread;
    last ? add(", Last thread: ", without_marks(last->text()), " (tid ", id_of(*last), ")") : add();
  }

  void describe(LogLines& lines, const Survival& survival) const {
    lines.add({"gc,age", "debug"}, "Desired survivor size ", survival.room,
              " bytes, new threshold ", survival.threshold, " (max threshold ", options_.tenuring,
              ")");
    std::size_t total = 0;
    for (std::size_t age = 1; age < survival.ages.size(); ++age) {
      const std::size_t bytes = survival.ages[age];
      total += bytes;
      if (bytes == 0) continue;
      lines.add({"gc,age", "trace"}, "- age ", age, ": ", bytes, " bytes, ", total, " total");
    }
    lines.add({"gc,promotion"}, "Evacuation: ", survival.copied_bytes, " bytes copied, ",
              survival.promoted_bytes, " bytes promoted");
    if (survival.pretenured_bytes != 0)
      lines.add({"gc,promotion"}, "Pretenured: ", survival.pretenured_bytes, " bytes");
    if (survival.failed) {
      lines.add({dialect_.sizes == Dialect::Sizes::regions ? "gc" : "gc,promotion"},
                "To-space exhausted");
    }
  }

  static void list_regions(LogLines& lines, const PauseRecord& record) {
    const RegionCounts& from = record.before;
    const RegionCounts& to = record.after;
    lines.add({"gc,heap"}, "Eden regions: ", from.eden, "->", to.eden, "(",
              to.eden + record.eden_budget, ")");
    lines.add({"gc,heap"}, "Survivor regions: ", from.survivor, "->", to.survivor, "(", to.survivor,
              ")");
    lines.add({"gc,heap"}, "Old regions: ", from.old, "->", to.old);
    lines.add({"gc,heap"}, "Humongous regions: ", from.large_young + from.large_old, "->",
              to.large_young + to.large_old);
  }

  /// The generations have no fixed boundary. Their capacities add up to what is committed.
  void list_generations(LogLines& lines, const PauseRecord& record) const {
    const RegionCounts& from = record.before;
    const RegionCounts& to = record.after;
    const std::size_t used = to.all_young() + to.all_old();
    const std::size_t free = std::max(record.pause.committed / options_.region, used) - used;
    const std::size_t for_eden = std::min(free, record.eden_budget);
    const auto add = [&](std::string_view name, std::size_t before, std::size_t after,
                         std::size_t room) {
      const std::size_t each = options_.region / kib;
      lines.add({"gc,heap"}, name, ": ", before * each, "K->", after * each, "K(",
                (after + room) * each, "K)");
    };
    add("PSYoungGen", from.all_young(), to.all_young(), for_eden);
    add("ParOldGen", from.all_old(), to.all_old(), free - for_eden);
  }

  void describe(LogLines& lines, const CycleRecord& record) const {
    const std::string_view phase = dialect_.concurrent_phase(record.phase);
    const text::Fixed length = ms(record.end - record.start);
    const text::Fixed start = lines.uptime(record.start);
    // GCToolKit takes "Concurrent Mark" without its times for the start of a cycle.
    const bool has_times = phase == "Mark";
    lines.of_collection(record.number);
    lines.at(record.end);
    if (record.collected) return describe_generation(lines, record);
    switch (record.step) {
      case CycleRecord::Step::begins:
        return lines.add({"gc"}, "Concurrent Cycle");
      case CycleRecord::Step::phase_begins:
        return has_times ? lines.add({"gc,marking"}, "Concurrent Mark (", start, "s)")
                         : lines.add({"gc,marking"}, "Concurrent ", phase);
      case CycleRecord::Step::phase_ends:
        return has_times ? lines.add({"gc,marking"}, "Concurrent Mark (", start, "s, ",
                                     lines.uptime(record.end), "s) ", length, "ms")
                         : lines.add({"gc,marking"}, "Concurrent ", phase, " ", length, "ms");
      case CycleRecord::Step::is_aborted:
        lines.add({"gc,marking"}, "Concurrent Mark Abort");
        [[fallthrough]];
      case CycleRecord::Step::ends:
        return lines.add({"gc"}, "Concurrent Cycle ", length, "ms");
    }
  }

  void describe_generation(LogLines& lines, const CycleRecord& record) const {
    const Collected& cycle = *record.collected;
    const std::string_view cause = Dialect::cause(cycle.cause);
    if (record.step == CycleRecord::Step::begins) {
      lines.add({"gc,start"}, "Garbage Collection (", cause, ")");
      lines.add({"gc,cycle"},
                "Generation: ", cycle.generation == Generation::young ? "young" : "old");
    } else if (record.step == CycleRecord::Step::phase_ends) {
      lines.add({"gc,phases"}, "Concurrent ", dialect_.concurrent_phase(record.phase), " ",
                ms(record.end - record.start), "ms");
    } else {
      recap(lines, record);
      if (cycle.live_bytes) describe_live_set(lines, *cycle.live_bytes);
      lines.add({"gc,heap"}, "Capacity: ", share(cycle.committed, " "));
      lines.add({"gc,cycle"}, "Reclaimed: ", share(cycle.reclaimed + unit_ / 2, " "));
      lines.add({"gc"}, "Garbage Collection (", cause, ") ", share(cycle.used_before, ""), "->",
                share(cycle.used_after, ""), cycle.is_unfinished ? " unfinished" : "");
    }
  }

  /// GCToolKit keeps one cycle in mind, with one pause of each kind: a start clears it, and an end
  /// counts it. So a cycle that did not have it to itself is told again just before its end, and a
  /// pause that was repeated is told as a cycle of its own. Other readers skip these lines.
  void recap(LogLines& lines, const CycleRecord& record) const {
    if (!record.recap) return;
    const os::Vector<CyclePart>& told = *record.recap;
    const auto add = [&](const auto&... parts) {
      lines.add({"gc,recap"}, "Recap: GC(", record.number, ") ", parts...);
    };
    const auto add_title = [&](const auto&... rest) {
      add("Garbage Collection (", Dialect::cause(record.collected->cause), ")", rest...);
    };
    const auto add_part = [&](const CyclePart& part) {
      const std::optional<Dialect::Pause> pause = dialect_.pause(part.name);
      add(pause ? "Pause " : "Concurrent ",
          pause ? pause->title : dialect_.concurrent_phase(part.name), " ", ms(part.duration),
          "ms");
    };
    const auto is_repeated = [&](const CyclePart& part) {
      const std::span later(&part + 1, told.data() + told.size());
      return std::ranges::find(later, part.name, &CyclePart::name) != later.end();
    };
    const Share used = share(record.collected->used_before, "");
    lines.of_collection(std::nullopt);
    for (const CyclePart& part : told) {
      if (!is_repeated(part)) continue;
      add_title();
      add_part(part);
      add_title(" ", used, "->", used);
    }
    add_title();
    for (const CyclePart& part : told) {
      if (!is_repeated(part)) add_part(part);
    }
    lines.of_collection(record.number);
  }

  static void describe(LogLines& lines, const DelayRecord& record) {
    lines.at(record.end);
    if (record.is_stall()) {
      lines.add({"gc,pacing"}, "Allocation Stall (", without_marks(record.thread.text()), ") ",
                ms(total_of(record.lost)), "ms");
    } else {
      lines.add({"gc,pacing"}, "Pacing: ", record.count, " delays, longest ", ms(record.longest),
                "ms, total ", ms(total_of(record.lost)), "ms");
    }
    std::string parts;
    for (const auto& [member, name] : delay_causes) {
      if (record.lost.*member != os::Duration())
        text::append(parts, parts.empty() ? "" : ", ", name, " ", ms(record.lost.*member), "ms");
    }
    lines.add({"gc,pacing"}, "Lost to: ", parts);
  }

  static void describe(LogLines& lines, const CountersRecord& record) {
    lines.at(record.end);
    for (const auto& [phase, counts] : record.phases) {
      std::string list;
      for (const auto& [event, value, scaled] : counts) {
        text::append(list, " ", without_words(event), scaled ? "=~" : "=");
        value ? text::append(list, *value) : text::append(list, "unavailable");
      }
      lines.add({"counters"}, record.is_total ? "Total for " : "Counted for ", phase, ":", list);
    }
  }

  /// Only code built with TESSERA_COUNT_PATHS takes any.
  static void list_paths(LogLines& lines) {
    const PathCounts paths = paths_so_far();
    if (paths == PathCounts{}) return;
    std::string list;
    for (std::size_t i = 0; i < paths.size(); ++i)
      text::append(list, " ", path_names[i], "=", paths[i]);
    lines.add({"counters"}, "Paths:", list);
  }

  /// Only the trace shows workers.
  static void describe(LogLines& /*lines*/, const WorkRecord& /*record*/) {}

  const Options options_;
  const std::string_view collector_;
  const std::string unavailable_;
  const Dialect& dialect_;
  const std::size_t unit_;  ///< Of sizes that are whole regions, which it keeps exact.
  const std::string_view unit_name_;
  LogLines::Timeline timeline_;
};

}  // namespace

std::unique_ptr<Format> make_log_format(const Options& options, os::Instant origin,
                                        std::string unavailable, std::string_view collector) {
  return std::make_unique<LogFormat>(options, origin, std::move(unavailable), collector);
}

}  // namespace tessera::runtime
