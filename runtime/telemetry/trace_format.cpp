// One event a line, each complete in itself. The trace format lets the array's closing bracket be
// missing, so a file that was cut short opens too.
#include <unistd.h>

#include <algorithm>
#include <set>

#include "runtime/telemetry/format.hpp"
#include "runtime/telemetry/text.hpp"

namespace tessera::runtime {
namespace {

using namespace std::chrono_literals;

/// Tracks that are no one thread's have numbers above the kernel's for threads.
constexpr std::uint64_t pause_track = (1 << 22) + 1;
constexpr std::uint64_t safepoint_track = pause_track + 1;
constexpr std::uint64_t cycle_track = pause_track + 2;
constexpr std::uint64_t old_cycle_track = pause_track + 3;
constexpr std::uint64_t first_worker_track = pause_track + 4;

text::Fixed microseconds(os::Duration time) { return text::in_units(time, 1us, 3); }

/// A thread's name is bytes, which the kernel may have cut inside a character.
text::InJson json_name_of(const os::ThreadName& thread) { return {thread.text()}; }

std::string_view phase_at(const PauseRecord& record, os::Instant time) {
  const auto phase = std::ranges::find_if(record.phases, [&](const Event& each) {
    return each.start <= time && time < each.start + each.duration;
  });
  return phase != record.phases.end() ? phase->name : record.pause.name;
}

class TraceFormat final : public Format {
 public:
  TraceFormat(std::string_view collector, os::Instant origin)
      : collector_(collector), origin_(origin), latest_(origin) {}

  void begin_file(std::string& out, const Record* /*first*/) override {
    named_.clear();
    text::append(out, R"([{"ph":"M","name":"process_name","pid":)", process_,
                 R"(,"args":{"name":"Tessera )", collector_, "\"}}");
  }

  void write(std::string& out, const Record& record) override {
    latest_ = std::max(latest_, time_of(record));
    std::visit([&](const auto& each) { describe(out, each); }, record);
  }

  void note_dropped(std::string& out, std::uint64_t lines) override {
    named_.clear();  // The names may have been lost too.
    event(out, "i", "dropped events", pause_track, latest_, R"(,"s":"p","args":{"count":)", lines,
          "}");
  }

  void end_file(std::string& out, Ending /*ending*/) override { out += "\n]\n"; }

  [[nodiscard]] std::size_t lines_in(const Record& record) const override {
    if (const auto* pause = std::get_if<PauseRecord>(&record)) {
      return events_of_any_pause + pause->phases.size() + pause->worker_spans.size();
    }
    const auto* cycle = std::get_if<CycleRecord>(&record);
    return cycle == nullptr || is_shown(*cycle) ? 1 : 0;
  }

 private:
  static constexpr std::size_t events_of_any_pause = 4;

  static bool is_shown(const CycleRecord& record) {
    return record.step >= CycleRecord::Step::phase_ends;
  }

  template <class... Rest>
  void event(std::string& out, std::string_view type, std::string_view name, std::uint64_t track,
             os::Instant time, const Rest&... rest) const {
    text::append(out, ",\n{\"ph\":\"", type, R"(","name":")", name, R"(","pid":)", process_,
                 R"(,"tid":)", track, R"(,"ts":)", microseconds(time - origin_), rest..., "}");
  }

  template <class... Arguments>
  void slice(std::string& out, std::string_view name, std::uint64_t track, os::Instant start,
             os::Duration length, const Arguments&... arguments) const {
    event(out, "X", name, track, start, R"(,"dur":)", microseconds(length), R"(,"args":{)",
          arguments..., "}");
  }

  /// Returns `track`, which is named the first time that a file uses it.
  template <class... Name>
  std::uint64_t named(std::string& out, std::uint64_t track, const Name&... name) {
    if (named_.insert(track).second) {
      event(out, "M", "thread_name", track, origin_, R"(,"args":{"name":")", name..., "\"}");
    }
    return track;
  }

  std::uint64_t track_of(std::string& out, const os::ThreadName& thread) {
    return named(out, static_cast<std::uint64_t>(thread.id), json_name_of(thread));
  }

  void describe(std::string& out, const PauseRecord& record) {
    const Event& pause = record.pause;
    slice(out, pause.name, named(out, pause_track, "pauses"), pause.start, pause.duration,
          R"("gc":)", record.number, R"(,"cause":")", pause.cause, R"(","cpu_us":)",
          microseconds(record.cpu.total));
    for (const Event& phase : record.phases) {
      slice(out, phase.name, pause_track, phase.start, phase.duration);
    }
    for (const WorkerSpan& span : record.worker_spans) {
      const std::size_t worker = index(span.worker);
      slice(out, phase_at(record, span.start),
            named(out, first_worker_track + worker, "worker ", worker), span.start,
            span.end - span.start);
    }
    std::string last_thread;
    if (const auto& last = record.last_thread) {
      text::append(last_thread, R"("last_thread":")", json_name_of(*last), R"(","last_tid":)",
                   static_cast<std::uint64_t>(last->id));
    }
    slice(out, "stopping threads", named(out, safepoint_track, "safepoints"), pause.start,
          pause.time_to_stop, last_thread);
    event(out, "C", "heap", pause_track, pause.start, R"(,"args":{"used":)", pause.used_before,
          "}");
    event(out, "C", "heap", pause_track, record.end, R"(,"args":{"used":)", pause.used_after, "}");
  }

  void describe(std::string& out, const CycleRecord& record) {
    if (!is_shown(record)) return;
    const bool is_whole = record.step == CycleRecord::Step::ends &&
                          !(record.collected && record.collected->is_unfinished);
    const std::string_view name = record.step == CycleRecord::Step::phase_ends ? record.phase
                                  : is_whole                                   ? "cycle"
                                                                               : "aborted cycle";
    const bool is_old = record.collected && record.collected->generation == Generation::old;
    slice(out, name,
          is_old ? named(out, old_cycle_track, "concurrent phases, old")
                 : named(out, cycle_track, "concurrent phases"),
          record.start, record.end - record.start, R"("gc":)", record.number);
  }

  void describe(std::string& out, const DelayRecord& record) {
    std::string parts;
    for (const auto& [member, name] : delay_causes) {
      text::append(parts, parts.empty() ? "\"" : ",\"", name, R"(_us":)",
                   microseconds(record.lost.*member));
    }
    const DelayCause chief = std::ranges::max(
        delay_causes, {}, [&](const DelayCause& each) { return record.lost.*each.member; });
    // Small delays are gathered into one slice, and an estimate must not overlap the one before.
    const os::Instant start = std::max(record.since, record.end - total_of(record.lost));
    slice(out, record.is_stall() ? "allocation stall" : chief.name, track_of(out, record.thread),
          start, record.end - start, parts);
  }

  /// Only the log has counters.
  static void describe(std::string& /*out*/, const CountersRecord& /*record*/) {}

  void describe(std::string& out, const WorkRecord& record) {
    slice(out, record.name, track_of(out, record.thread), record.start, record.end - record.start);
  }

  const std::string_view collector_;
  const os::Instant origin_;
  const std::uint64_t process_ = static_cast<std::uint64_t>(::getpid());
  os::Instant latest_;
  std::set<std::uint64_t> named_;
};

}  // namespace

std::unique_ptr<Format> make_trace_format(const Options& options, os::Instant origin,
                                          std::string_view collector) {
  return std::make_unique<TraceFormat>(collector.empty() ? to_string(options.collector) : collector,
                                       origin);
}

}  // namespace tessera::runtime
