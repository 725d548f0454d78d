#include <cmath>
#include <nlohmann/json.hpp>

#include "tools/report/findings.hpp"
#include "tools/report/render.hpp"

namespace tessera::report {
namespace {

using Json = nlohmann::ordered_json;

/// Logs give microseconds, so further digits are the noise of summing.
Json number(std::optional<double> value) {
  return value ? Json(std::round(*value * 1e3) / 1e3) : Json();
}

Json to_json(const Tally& tally) {
  return {{"count", tally.count},
          {"total_ms", number(tally.total_ms)},
          {"max_ms", number(tally.max_ms)}};
}

Json to_json(const Cause& cause) {
  return {{"collections", cause.collections}, {"pauses", to_json(cause.pauses)}};
}

template <typename Value>
Json to_json(const Named<Value>& values) {
  Json object = Json::object();
  for (const auto& [name, value] : values) object[name] = to_json(value);
  return object;
}

Json text(const std::string& value) { return value.empty() ? Json() : Json(value); }

Json to_json(const Figures& f) {
  const auto live = f.heap.live_set();
  Json json{
      {"files", f.files},
      {"process", text(f.process)},
      {"runtime", f.is_tessera ? "Tessera" : "JDK"},
      {"version", text(f.version)},
      {"collector", f.collector()},
      {"elapsed_s", number(f.elapsed_seconds())},
      {"collections", f.collections},
      {"full_collections", f.full.count},
      {"evacuation_failures", f.evacuation_failures},
      {"pauses", f.pauses.count},
      {"pause_total_ms", number(f.pauses.total_ms)},
      {"pause_max_ms", number(f.pauses.max_ms)},
      {"pause_p50_ms", number(f.pause_percentile(50))},
      {"pause_p90_ms", number(f.pause_percentile(90))},
      {"pause_p99_ms", number(f.pause_percentile(99))},
      {"pause_p999_ms", number(f.pause_percentile(99.9))},
      {"throughput_percent", number(f.throughput_percent())},
      {"allocation_mib_per_s", number(f.allocation_mib_per_s())},
      {"promotion_mib_per_s", number(f.promotion_mib_per_s())},
      {"heap_capacity_mib", number(f.heap.capacity())},
      {"live_first_mib", live ? number(live->first) : Json()},
      {"live_last_mib", live ? number(live->last) : Json()},
      {"live_max_mib", live ? number(live->peak) : Json()},
      {"live_measured", live ? Json(live->measured) : Json()},
      {"live_trend_mib_per_min", number(f.live_trend_mib_per_min())},
      {"stalls", f.stalls.count},
      {"stall_total_ms", number(f.stalls.total_ms)},
      {"stall_max_ms", number(f.stalls.max_ms)},
      {"safepoints", f.safepoints.stopped.count},
      {"safepoint_total_ms", number(f.safepoints.stopped.total_ms)},
      {"time_to_safepoint_max_ms", number(f.safepoints.reaching.max_ms)},
      {"other_safepoints", to_json(f.safepoints.other_operations)},
      {"dropped_lines", f.dropped_lines},
      {"pause_kinds", to_json(f.kinds)},
      {"pause_phases", to_json(f.pause_phases)},
      {"concurrent_phases", to_json(f.concurrent_phases)},
      {"causes", to_json(f.causes)},
      {"stall_kinds", to_json(f.stall_kinds)},
      {"lost_ms", Json::object()},
      {"mmu", Json::array()},
      {"longest_pauses", Json::array()},
      {"findings", Json::array()},
      {"notes", f.notes},
  };
  for (std::size_t i = 0; i < f.lost_ms.size(); ++i) {
    if (f.lost_ms[i] != 0) json["lost_ms"][runtime::delay_causes[i].name] = number(f.lost_ms[i]);
  }
  for (const auto [window_ms, percent] : f.utilisation_curve()) {
    json["mmu"].push_back({{"window_ms", window_ms}, {"percent", number(percent)}});
  }
  for (const LongPause& pause : f.longest) {
    json["longest_pauses"].push_back({{"ms", number(pause.ms)},
                                      {"end_s", number(pause.end.seconds)},
                                      {"end_time", text(pause.end.date)},
                                      {"gc", pause.gc_id},
                                      {"kind", pause.name},
                                      {"cause", pause.cause}});
  }
  for (const auto& [id, evidence, advice] : findings_of(f)) {
    json["findings"].push_back({{"id", id}, {"evidence", evidence}, {"advice", advice}});
  }
  return json;
}

}  // namespace

std::string render_json(std::span<const Figures> logs) {
  std::string lines;
  for (const Figures& log : logs) {
    lines += to_json(log).dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
  }
  return lines;
}

}  // namespace tessera::report
