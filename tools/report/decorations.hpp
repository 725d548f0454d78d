// The bracketed prefix of a unified log line, with any choice of the JVM's decorators.
#pragma once

#include <optional>
#include <string_view>

namespace tessera::report {

struct Decorations {
  /// All three clocks are in seconds. `monotonic` has an unknown origin.
  std::optional<double> uptime;
  std::optional<double> monotonic;
  std::optional<double> wall;
  /// The time decorator as it was written.
  std::string_view date;
  /// What came before the decorators.
  std::string_view prefix;
  std::string_view host;
  /// Or the thread's id, which looks the same, in a log that has only that.
  std::string_view pid;
  /// Tagged gc or safepoint.
  bool gc_tags = false;
  /// False if there is nothing here that only a decorator would look like.
  bool present = false;
  std::string_view message;

  /// The steadiest clock on the line.
  [[nodiscard]] std::optional<double> seconds() const {
    if (uptime) return uptime;
    return monotonic ? monotonic : wall;
  }
};

/// The decorators may follow a container's prefix, or output that lacked its newline.
Decorations split_decorations(std::string_view line);

}  // namespace tessera::report
