#include "runtime/events/delays.hpp"
#include "runtime/telemetry/text.hpp"
#include "tessera/telemetry.hpp"

std::string tessera::to_prometheus(const Statistics& statistics) {
  namespace text = runtime::text;
  std::string out;
  const auto add = [&](std::string_view name, auto value, std::string_view help) {
    text::append(out, "# HELP tessera_", name, " ", help, "\n# TYPE tessera_", name,
                 name.ends_with("_total") ? " counter" : " gauge", "\ntessera_", name, " ", value,
                 "\n");
  };
  const auto seconds = [](os::Duration time) {
    return text::in_units(time, std::chrono::seconds(1), 9);
  };
  const Statistics& s = statistics;
  add("young_collections_total", s.young_collections, "Young collections, mixed ones included.");
  add("mixed_collections_total", s.mixed_collections, "Those that evacuated old regions too.");
  add("marking_cycles_total", s.marking_cycles, "Concurrent markings that reached their end.");
  add("full_collections_total", s.full_collections, "Collections of the whole heap in a pause.");
  add("pauses_total", s.pauses, "Times that every thread was stopped.");
  add("pause_seconds_total", seconds(s.pause_total), "Time in pauses.");
  add("pause_max_seconds", seconds(s.pause_max), "The longest pause since the heap started.");
  add("paced_seconds_total", seconds(s.paced), "Time that threads lost outside pauses.");
  for (const auto& [member, name] : runtime::delay_causes) {
    add("paced_" + std::string(name) + "_seconds_total", seconds(s.delays.*member),
        "The part of that with this cause.");
  }
  add("allocated_bytes_total", s.allocated_bytes, "Bytes handed to threads.");
  add("copied_bytes_total", s.copied_bytes, "Bytes that collections moved.");
  add("promoted_bytes_total", s.promoted_bytes, "Bytes that became old in young collections.");
  add("pretenured_bytes_total", s.pretenured_bytes, "Bytes of small objects that were born old.");
  add("live_bytes", s.live_bytes, "Live in the old generation when it was last traced.");
  add("used_bytes", s.used_bytes, "In regions that are not free.");
  add("committed_bytes", s.committed_bytes, "Memory that the heap holds for objects.");
  add("huge_page_bytes", s.huge_page_bytes, "Committed memory that is in huge pages.");
  add("max_bytes", s.max_bytes, "The most memory that objects may take.");
  add("metadata_bytes", s.metadata_bytes, "Side tables and other memory of the collector.");
  add("remembered_bytes", s.remembered_bytes, "Metadata in card tables and remembered sets.");
  add("threads", s.threads, "Attached threads.");
  add("pinned_objects", s.pinned_objects, "Objects that stacks and Pins hold in place.");
  add("pinned_bytes", s.pinned_bytes, "The size of those objects.");
  add("native_bytes", s.native_bytes, "Declared memory outside the heap.");
  add("pending_cleanups", s.pending_cleanups, "Finalizers and destructors that are due.");
  add("dropped_events_total", s.dropped_events, "Events that listeners were too slow for.");
  add("dropped_lines_total", s.dropped_lines, "Log and trace lines lost to a slow or full disk.");
  if (!s.counters.empty()) {
    out +=
        "# HELP tessera_counted_events_total Performance events, by phase.\n"
        "# TYPE tessera_counted_events_total counter\n";
  }
  for (const auto& [phase, counts] : s.counters) {
    for (const Count& count : counts) {
      if (!count.value) continue;
      text::append(out, "tessera_counted_events_total{phase=\"", phase, "\",event=\"", count.event,
                   "\"} ", *count.value, "\n");
    }
  }
  return out;
}
