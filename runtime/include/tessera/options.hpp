#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tessera::inline v1 {

enum class CollectorKind : std::uint8_t { regional, parallel, concurrent, none };
enum class Finalizers : std::uint8_t { thread, manual };
enum class Stacks : std::uint8_t { scanned, precise };
enum class Pretenure : std::uint8_t { off, automatic, all };
enum class Verify : std::uint8_t { off, on, stress };
enum class Barrier : std::uint8_t { code, kernel, scan, scan_marking, scan_flipping };
enum class NumaPolicy : std::uint8_t { local, follow, interleave, off };

/// The name that `collector=` knows a collector by.
std::string_view to_string(CollectorKind collector) noexcept;

/// How a heap is set up; docs/options.md describes each option. Sizes are in bytes, and a size or
/// count of zero is chosen by the heap.
struct Options {
  CollectorKind collector = CollectorKind::regional;
  std::size_t heap = 0;
  std::size_t soft_heap = 0;
  std::chrono::nanoseconds pause = std::chrono::milliseconds(10);
  std::size_t young = 0;
  std::size_t region = 0;
  std::size_t workers = 0;
  std::vector<unsigned> gc_cpus{};  ///< Empty for those of the thread that makes the heap.
  NumaPolicy numa = NumaPolicy::local;
  std::size_t tenuring = 7;
  bool pretouch = false;
  bool huge_pages = true;
  std::chrono::nanoseconds uncommit_delay = std::chrono::seconds(5);
  bool explicit_gc = true;
  Finalizers finalizers = Finalizers::thread;
  std::chrono::nanoseconds watchdog = std::chrono::seconds(10);
  Verify verify = Verify::off;
  std::size_t stress_interval = 1;
  std::string log{};  ///< Empty for none, as is `trace`.
  std::string trace{};
  std::size_t log_size = std::size_t{20} << 20;
  std::size_t log_files = 5;
  bool sampling = false;
  std::size_t sample_interval = std::size_t{8} << 20;
  Barrier barrier = Barrier::code;
  std::string counters{};  ///< Empty for none.
  Stacks stacks = Stacks::scanned;
  std::chrono::nanoseconds preempt{};  ///< Zero for off.
  std::string oom_snapshot{};          ///< Empty for none.
  std::size_t spare = 100;             ///< In percent.
  Pretenure pretenure = Pretenure::automatic;

  /// Reads a string such as "heap=2G,pretouch=on". Throws OptionError.
  static Options parse(std::string_view text);

  /// The same, with `base` in place of the defaults.
  static Options parse(std::string_view text, Options base);

  friend bool operator==(const Options&, const Options&) = default;
};

/// Every option, in the form that `Options::parse` reads.
std::string to_string(const Options& options);

}  // namespace tessera::inline v1
