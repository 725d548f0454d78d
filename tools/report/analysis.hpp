// Gathers a log's figures in one pass over its lines.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tools/report/decorations.hpp"
#include "tools/report/events.hpp"
#include "tools/report/figures.hpp"
#include "tools/report/stops.hpp"

namespace tessera::report {

class Analysis {
 public:
  Analysis();

  /// Whether a file that opens at this time and collection carries on where this log stops.
  [[nodiscard]] bool is_continued_by(std::optional<double> seconds,
                                     std::optional<std::int64_t> gc_id) const;
  void begin_file(const std::string& name, std::optional<std::int64_t> first_gc_id,
                  bool is_tessera);
  void add(const Decorations& line, const Message& message);
  void note(std::string text) { figures_.notes.insert(std::move(text)); }

  [[nodiscard]] Figures finish() &&;

 private:
  void keep_time(const Decorations& line, const Message& message);
  void end_stretch();
  void infer(Collector collector);
  void count_collection(std::string_view cause);
  [[nodiscard]] std::string_view cause_of(const Pause& pause) const;
  [[nodiscard]] Moment moment() const;
  [[nodiscard]] double x() const;

  void on(const Pause& pause);
  void on(const Cycle& cycle);
  void on(const Phase& phase);
  void on(Safepoint safepoint);
  void on(const Stall& stall);
  void on(const Pacing& pacing);
  void on(const Losses& losses);
  void on(const FormatVersion& format);
  void on(const DroppedLines& dropped);

  Figures figures_;
  // Of the line in hand.
  std::string_view date_;
  std::int64_t gc_id_ = 0;
  // Of the stretch in hand.
  std::optional<std::int64_t> highest_gc_id_;
  std::optional<std::int64_t> failed_gc_id_;
  Stops stops_;
  /// The causes of the running cycles. A minor one can run inside a major one.
  std::string major_cause_;
  std::string minor_cause_;
  /// Tessera's cycles overlap and look alike, so they are known by their numbers.
  std::map<std::int64_t, std::string> cycle_causes_;
  std::string operation_;
  bool on_uptime_ = false;
};

}  // namespace tessera::report
