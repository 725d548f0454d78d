#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "tessera/telemetry.hpp"

namespace tessera::inline v1 {

/// Counts performance events on the thread that makes it, for as long as it lasts. It needs no
/// heap, and includes whatever work the thread does for a collector.
class CounterScope {
 public:
  /// `events` is written as for the option `counters`. Throws OptionError for a name that libpfm4
  /// does not know.
  explicit CounterScope(std::string_view events = "on");
  CounterScope(const CounterScope&) = delete;
  CounterScope& operator=(const CounterScope&) = delete;
  ~CounterScope();

  /// The counts so far. Any thread may ask.
  [[nodiscard]] std::vector<Count> counts() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tessera::inline v1
