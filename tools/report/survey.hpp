// Finds how a file's lines are arranged: in which direction, and from how many processes.
//
// A prefix may name a process, or may be output that lacked its newline; a number may be a
// process's or a thread's. So nothing is taken to name a process unless dividing the lines by it
// leaves fewer breaks in the series of collections than there were.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/report/continuity.hpp"
#include "tools/report/sieve.hpp"
#include "tools/report/spool.hpp"

namespace tessera::report {

/// What lines are divided by, from the coarsest to the finest.
enum class Division { none, first_word, place, pid, start_time };

/// Names the process that wrote a line. The files of a rotated set share one.
class ProcessNames {
 public:
  static constexpr std::size_t most = 1000;

  /// Valid until the next call.
  std::string_view of(const Line& line, Division division);

 private:
  std::string name_;
  /// The wall clock less the uptime, as it last was for each process.
  std::vector<double> starts_;
};

struct Arrangement {
  Division division = Division::none;
  Direction direction = Direction::oldest_first;
  /// What is left of Continuity's returns.
  std::uint64_t returns = 0;
};

class Survey {
 public:
  explicit Survey(ProcessNames& names) : names_(names) {}

  void add(const Line& line);
  [[nodiscard]] Arrangement arrangement() const;

 private:
  struct Stream {
    Continuity forwards;
    Continuity backwards;
    std::optional<double> last;
    std::int64_t rises_less_falls = 0;
    bool has_header = false;
    bool has_first_collection = false;

    void add(const Line& line);
  };
  using Streams = std::map<std::string, Stream, std::less<>>;

  struct Verdict {
    Arrangement arrangement;
    /// The breaks, and one for each stream after the first.
    std::uint64_t cost = 0;
    bool plausible = true;
  };
  [[nodiscard]] Verdict judge(Division division) const;

  ProcessNames& names_;
  std::array<Streams, static_cast<std::size_t>(Division::start_time) + 1> divisions_;
  std::optional<double> last_;
  std::uint64_t lines_ = 0;
  bool has_names_ = false;
  bool opens_with_header_ = false;
  bool has_header_ = false;
};

}  // namespace tessera::report
