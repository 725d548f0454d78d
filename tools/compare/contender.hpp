// Tessera and its peers, as programs that each run one workload and print one line of JSON.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <tessera/options.hpp>
#include <vector>

#include "bench/harness/plan.hpp"
#include "tools/cli/process.hpp"
#include "tools/compare/memory_gauge.hpp"

namespace tessera::compare {

enum class Pages : std::uint8_t { huge, small };

std::string to_string(Pages pages);

/// One workload in one heap.
struct Case {
  bench::Plan plan{};
  std::string heap_name{};
  Options options{};
  /// If the heap was sized as a multiple of the live set.
  std::optional<double> heap_multiple{};
  /// For each collector that has one. Empty leaves each its own.
  std::optional<std::chrono::milliseconds> pause_goal{};
  /// What every contender asks for.
  Pages pages = Pages::huge;

  /// Whether each contender sizes its own heap.
  [[nodiscard]] bool is_at_defaults() const { return options.heap == 0; }
  [[nodiscard]] Case in_small_pages() const;
};

/// Such as "tessera regional".
std::string tessera_title(const Case& work);

/// Such as "2 threads".
std::string threads_text(int threads);

/// All that decides what a run does.
struct Launch {
  std::vector<std::string> command_line;
  cli::Environment environment{};
  Pages pages = Pages::huge;

  bool operator==(const Launch&) const = default;
};

struct Contender {
  std::string name;
  std::function<Launch(const Case&)> launch;
  /// What a reader should know of how it is run, such as "compact headers".
  std::string setup{};
};

/// Says why a peer cannot run on this machine.
class Absent : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Says why a run gave no figures.
class RunFailed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Sample {
  std::string version{};
  std::int64_t checksum = 0;
  double seconds = 0;
  double cpu_seconds = 0;
  double step_p999_ms = 0;
  double step_max_ms = 0;
  // Empty where a contender cannot tell.
  std::optional<double> mutator_cpu_seconds{};
  std::optional<double> collector_cpu_seconds{};
  std::optional<double> pause_total_ms{};
  std::optional<double> peak_rss_mib{};
  /// Unlike the rest, not what the contender said of itself.
  std::optional<Footprint> footprint{};
};

/// Where the build puts the peers: beside this program.
std::filesystem::path peers_folder();

Launch tessera_launch(const Case& work);
/// A program that takes WORKLOAD SCALE LIVE THREADS HEAP_BYTES.
Contender program_contender(const std::string& name, const std::filesystem::path& program);

/// Runs a program in a fresh process and returns what it printed. Throws RunFailed.
std::string output_of(const std::vector<std::string>& command_line,
                      const cli::Environment& environment = {}, const cli::Watcher& watcher = {});

/// Throws RunFailed.
Sample run_once(const Launch& launch, const cli::Watcher& watcher = {});
/// The same, with the footprint.
Sample run_gauged(const Launch& launch);

}  // namespace tessera::compare
