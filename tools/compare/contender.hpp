// Tessera and its peers, as programs that each run one workload and print one line of JSON.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <tessera/options.hpp>
#include <vector>

#include "bench/harness/plan.hpp"

namespace tessera::compare {

/// One workload in one heap.
struct Case {
  bench::Plan plan;
  std::string heap_name;
  Options options;
  /// If the heap was sized as a multiple of the live set.
  std::optional<double> heap_multiple{};
};

/// Such as "tessera regional".
std::string tessera_title(const Case& work);

struct Contender {
  std::string name;
  std::function<std::vector<std::string>(const Case&)> command_line;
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
  std::string version;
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
};

/// Where the build puts the peers: beside this program.
std::filesystem::path peers_folder();

Contender tessera_contender();
/// A program that takes WORKLOAD SCALE LIVE THREADS HEAP_BYTES.
Contender program_contender(const std::string& name, const std::filesystem::path& program);
/// "boehm" or "jemalloc". Throws Absent.
Contender native_contender(const std::string& name);

/// Runs a program in a fresh process and returns what it printed. Throws RunFailed.
std::string output_of(const std::vector<std::string>& command_line);

/// Throws RunFailed.
Sample run_once(const Contender& contender, const Case& work);

}  // namespace tessera::compare
