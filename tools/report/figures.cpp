#include "tools/report/figures.hpp"

#include <algorithm>

#include "tools/report/tessera_names.hpp"

namespace tessera::report {

Cause& Figures::cause(std::string_view logged) {
  Cause& entry = causes[name_of_cause(logged)];
  entry.origin = origin_of(logged);
  return entry;
}

std::string_view Figures::name_of_cause(std::string_view logged) const {
  return is_tessera ? tessera_names::cause(logged) : logged;
}

std::string Figures::collector() const {
  if (!tessera_collector.empty()) return tessera_collector;
  if (is_tessera) return std::string(tessera_names::collector(grammar));
  switch (grammar) {
    case Collector::serial:
      return "Serial";
    case Collector::parallel:
      return "Parallel";
    case Collector::g1:
      return "G1";
    case Collector::cms:
      return "CMS";
    case Collector::zgc:
      return "ZGC";
    case Collector::generational_zgc:
      return "Generational ZGC";
    case Collector::shenandoah:
      return "Shenandoah";
    case Collector::unknown:
      break;
  }
  return "unknown";
}

std::optional<double> Figures::elapsed_seconds() const {
  if (timeline.elapsed() <= 0) return {};
  return timeline.elapsed();
}

std::optional<double> Figures::pause_percentile(double percent) const {
  if (pauses.count == 0) return {};
  return pause_lengths.percentile(percent);
}

std::optional<double> Figures::throughput_percent() const {
  const auto seconds = elapsed_seconds();
  if (!seconds || lacks_pauses()) return {};
  return std::max(0.0, 100 * (1 - pauses.total_ms / 1e3 / *seconds));
}

std::optional<double> Figures::allocation_mib_per_s() const {
  return timeline.timed() ? heap.allocation_rate() : std::nullopt;
}

std::optional<double> Figures::promotion_mib_per_s() const {
  const auto seconds = elapsed_seconds();
  const auto promoted = heap.promoted();
  if (!seconds || !promoted) return {};
  return *promoted / *seconds;
}

std::optional<double> Figures::live_trend_mib_per_min() const {
  const auto live = heap.live_set();
  if (!timeline.timed() || !live || !live->slope) return {};
  return *live->slope * 60;
}

std::vector<Point> Figures::utilisation_curve() const {
  std::vector<Point> curve;
  for (const MinimumUtilisation& window : utilisation) {
    if (!lacks_pauses() && window.window_ms() <= timeline.elapsed() * 1e3) {
      curve.push_back({window.window_ms(), window.percent()});
    }
  }
  return curve;
}

Origin origin_of(std::string_view cause) {
  if (cause == "System.gc()" || cause.starts_with("Explicit")) return Origin::program;
  if (cause == "Diagnostic Command" || cause.starts_with("Heap Dump") ||
      cause.starts_with("Heap Inspection") || cause.starts_with("JvmtiEnv")) {
    return Origin::tool;
  }
  if (cause.starts_with("Metadata GC")) return Origin::metadata;
  return cause == "G1 Humongous Allocation" ? Origin::humongous : Origin::heap;
}

}  // namespace tessera::report
