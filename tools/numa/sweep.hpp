// What a sweep runs, and what it finds.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <tessera/numa.hpp>
#include <vector>

#include "bench/harness/plan.hpp"
#include "tools/bench/run.hpp"
#include "tools/numa/host.hpp"

namespace tessera::scaling {

enum class Mode : std::uint8_t {
  copies,   ///< Each thread does the whole workload.
  shared,   ///< The threads divide a fixed live set and number of steps.
  program,  ///< A user's program, which decides for itself.
};
std::string to_string(Mode mode);

struct Point {
  Mode mode;
  std::string policy;
  std::size_t threads;
  std::size_t workers;  ///< Zero leaves that to the heap.
};

/// The values to try. Every combination is a point.
struct Axes {
  [[nodiscard]] std::vector<Point> points() const;

  std::vector<Mode> modes;
  std::vector<std::string> policies;
  std::vector<std::size_t> threads;  ///< Ascending.
  std::vector<std::size_t> workers;
  /// Tried as well, but only with the most threads, the first mode and the first policy.
  std::vector<std::size_t> further_workers;
};

/// 1, 2, 4 and so on, and then `most`.
std::vector<std::size_t> doubling_up_to(std::size_t most);

/// The work at a point of a sweep that goes up to `most_threads`.
bench::Plan plan_for(std::size_t workload, double scale, const Point& point,
                     std::size_t most_threads);

/// How many copies of a workload the host has room for, and the heap to give each of `copies`.
std::size_t copies_that_fit(const Host& host, const bench::WorkloadSpec& workload);
std::size_t heap_for_each(const Host& host, const bench::WorkloadSpec& workload,
                          std::size_t copies);

/// The CPUs that a point runs on: as many as it has threads or workers.
std::vector<Host::Cpu> cpus_for(const Host& host, const Point& point);

/// One run. What could not be found out is empty.
struct Sample {
  double seconds = 0;
  double steps_per_second = 0;
  std::optional<bench::Pauses> pauses{};
  std::optional<double> local_fraction{};
  std::optional<NumaStatistics> numa{};
};

struct Result {
  using Figure = std::function<std::optional<double>(const Sample&)>;
  /// Over the samples that have the figure.
  [[nodiscard]] std::optional<double> median(const Figure& figure) const;
  [[nodiscard]] double steps_per_second() const;

  std::string workload;
  Point point;
  // In force. For a program they are as far as is known, and may be empty or zero.
  std::string options{};
  std::string collector{};
  std::size_t workers = 0;
  std::vector<Sample> samples{};
  /// Against the first point of the same mode and policy.
  double speed_up = 1;
  double efficiency = 1;
};

/// Sets the speed-up and efficiency of one workload's results.
void relate(std::span<Result> results);

}  // namespace tessera::scaling
