#include "runtime/api/options/resolve.hpp"

#include <algorithm>
#include <bit>

#include "runtime/api/options/table.hpp"
#include "runtime/memory/address.hpp"
#include "tessera/errors.hpp"

namespace tessera::runtime {
namespace {

constexpr std::size_t fewest_regions = 8;
constexpr std::size_t most_regions = 1 << 16;

std::size_t default_heap(const os::Resources& resources) {
  const std::size_t memory = resources.memory_bytes;
  // The five views take at least ten times the heap's size in addresses.
  const std::size_t allowed =
      std::min(resources.file_bytes, std::bit_floor(resources.address_bytes / 32));
  const std::size_t heap =
      std::min(std::max(memory / 4, std::min(memory / 2, 512 * mib)), std::max(allowed, mib));
  // A single-view build has a fixed, small range of offsets.
  return std::min(heap, barriers::single_view ? 4 * gib : 1024 * gib);
}

/// A huge page, unless that would make too few regions to work with, or so many that a pause would
/// notice them and their mappings could run out.
std::size_t default_region(std::size_t heap) {
  if (heap < 64 * mib) return std::max(64 * kib, std::bit_floor(heap / 32));
  return std::max(2 * mib, std::bit_ceil(divide_up(heap, 8192)));
}

/// Beyond eight, more workers gain less and less.
std::size_t default_workers(std::size_t cpus) {
  return cpus <= 8 ? cpus : std::min<std::size_t>(1024, 8 + (cpus - 8) * 5 / 8);
}

[[noreturn]] void conflict(const Options& options, std::string_view name, std::string_view problem,
                           std::string_view other = {}) {
  const auto setting = [&](std::string_view option) {
    return std::string(option) + '=' + find_option(option)->value(options);
  };
  throw OptionError("option " + setting(name) + ' ' + std::string(problem) +
                    (other.empty() ? "" : ' ' + setting(other)));
}

}  // namespace

Options resolve(Options options, os::Resources resources) {
  for (const OptionSpec& spec : option_table()) {
    spec.check(options);
    // A member that was set to a word such as "on" means what it would in a string of options.
    if (std::holds_alternative<OptionSpec::Path>(spec.kind))
      spec.parse(spec.value(options), options);
  }
  if (options.heap == 0) options.heap = std::max(default_heap(resources), options.soft_heap);
  if (options.soft_heap == 0) options.soft_heap = options.heap;
  if (options.region == 0) options.region = default_region(options.heap);
  if (options.workers == 0) options.workers = default_workers(resources.cpus);

  const std::size_t regions = options.heap / options.region;
  if (!std::has_single_bit(options.region)) conflict(options, "region", "is not a power of two");
  if (regions < fewest_regions) conflict(options, "heap", "holds fewer than 8 of", "region");
  if (regions > most_regions) conflict(options, "heap", "holds more than 65,536 of", "region");
  if (options.soft_heap > options.heap) conflict(options, "soft-heap", "is larger than", "heap");
  if (options.young > options.heap) conflict(options, "young", "is larger than", "heap");
  if (options.barrier != Barrier::code && options.collector != CollectorKind::parallel) {
    conflict(options, "barrier", "needs collector=parallel, not", "collector");
  }
  if (options.barrier == Barrier::scan_flipping && options.verify != Verify::off)
    conflict(options, "barrier", "cannot be checked by", "verify");
  if (options.preempt != os::Duration::zero() && options.stacks != Stacks::scanned)
    conflict(options, "preempt", "needs stacks=scanned, not", "stacks");
  if (options.trace == options.log && os::is_standard_stream(options.log))
    conflict(options, "trace", "would be mixed up with", "log");
  if (options.pretouch && options.heap > resources.memory_bytes) {
    conflict(options, "heap", "is more than the process may use, so it cannot have", "pretouch");
  }

  options.heap = regions * options.region;
  options.soft_heap = std::min(round_up(options.soft_heap, options.region), options.heap);
  options.young = std::min(round_up(options.young, options.region), options.heap);
  return options;
}

void check_barriers(const Options& options, barriers::Build compiled) {
  if (options.barrier == Barrier::scan_flipping && !compiled.load) {
    throw OptionError(
        "option barrier=scan-flipping needs the load barrier, which TESSERA_BARRIERS has left out "
        "of this code");
  }
  if (options.preempt != os::Duration::zero() && compiled.card && !compiled.snapshot) {
    throw OptionError(
        "option preempt needs the snapshot barrier, which TESSERA_BARRIERS has left out of this "
        "code");
  }
  if (options.collector == CollectorKind::none || options.barrier != Barrier::code) return;
  const char* const lacking =
      options.collector == CollectorKind::concurrent && !compiled.load     ? "load"
      : options.collector != CollectorKind::parallel && !compiled.snapshot ? "snapshot"
      : !compiled.card                                                     ? "card"
                                                                           : nullptr;
  if (lacking == nullptr) return;
  const char* const remedy = !compiled.card      ? "collector=parallel,barrier=kernel"
                             : compiled.snapshot ? "collector=regional or collector=parallel"
                                                 : "collector=parallel";
  throw OptionError(
      "option collector=" + std::string(to_string(options.collector)) + " needs the " + lacking +
      " barrier, which TESSERA_BARRIERS has left out of this code; it can run with " + remedy);
}

std::vector<os::PerfEvent> events_named(std::string_view names) try {
  if (names.empty()) return {};
  Options options;
  find_option("counters")->parse(names, options);
  return options.counters.empty() ? std::vector<os::PerfEvent>()
                                  : os::encode_events(options.counters);
} catch (const OptionError&) {
  throw;
} catch (const std::invalid_argument& error) {
  throw OptionError(std::string("option counters: ") + error.what());
}

}  // namespace tessera::runtime
