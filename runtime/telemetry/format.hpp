#pragma once

#include <memory>
#include <string>

#include "runtime/telemetry/records.hpp"
#include "tessera/options.hpp"

namespace tessera::runtime {

/// Turns records into a file's text. The writing thread alone calls what is not const. A format
/// refers to nothing in its heap, because a thread stuck on a disk outlives that.
class Format {
 public:
  enum class Ending : bool { rotation, exit };

  virtual ~Format() = default;

  /// Writes what makes a file readable alone. `first` is the record that follows, if any does.
  virtual void begin_file(std::string& out, const Record* first) = 0;
  virtual void write(std::string& out, const Record& record) = 0;
  virtual void note_dropped(std::string& out, std::uint64_t lines) = 0;
  virtual void end_file(std::string& out, Ending ending) = 0;

  /// How many lines are lost with `record`.
  [[nodiscard]] virtual std::size_t lines_in(const Record& record) const = 0;
};

/// The JVM's unified logging format. Uptimes count from `origin`. The banner says which
/// counters are `unavailable`, if any are. `collector` names one that no option does.
std::unique_ptr<Format> make_log_format(const Options& options, os::Instant origin,
                                        std::string unavailable = {},
                                        std::string_view collector = {});

/// Chrome's trace events, as a JSON array.
std::unique_ptr<Format> make_trace_format(const Options& options, os::Instant origin,
                                          std::string_view collector = {});

}  // namespace tessera::runtime
