// What a young collection costs for each object that it copies.
#include <fmt/core.h>

#include <ctime>
#include <tessera/tessera.hpp>

#include "tools/barriers/measure.hpp"

namespace tessera::costs {
namespace {

using Blob = Array<std::uint64_t>;

constexpr std::size_t surviving_bytes = std::size_t{4} << 20;
constexpr int warm_up_collections = 3;

double process_nanoseconds() {
  timespec now{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return 1e9 * static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec);
}

/// What the collector's phases have counted between two moments, for each object copied.
std::vector<Rate> collector_rates(const Statistics& before, const Statistics& after,
                                  double objects) {
  std::vector<Rate> rates(after.counters.front().counts.size(), {0});
  for (const auto& [statistics, sign] : {std::pair(&after, 1), {&before, -1}}) {
    for (const auto& [phase, counts] : statistics->counters) {
      if (phase == "mutator" || phase == "safepoint") continue;
      for (std::size_t i = 0; i < counts.size(); ++i) {
        if (!counts[i].value) rates[i].value.reset();
        if (rates[i].value)
          *rates[i].value += sign * static_cast<double>(counts[i].value.value_or(0)) / objects;
        rates[i].scaled |= counts[i].scaled;
      }
    }
  }
  return rates;
}

CopyCost copy_cost(CollectorKind collector, std::size_t bytes, int collections, Options options) {
  options.collector = collector;
  options.heap = 16 * surviving_bytes;
  options.young = 8 * surviving_bytes;
  options.pretouch = options.explicit_gc = true;
  options.workers = 1;
  Heap heap(options);
  Mutator m(heap);
  const Local<Array<Field<Blob>>> table(m, m.make_array<Field<Blob>>(surviving_bytes / bytes));
  m.collect();

  // Half of each region is garbage, so that no collector would rather leave it in place.
  const auto refill = [&] {
    const std::size_t length = bytes / sizeof(std::uint64_t) - 2;
    for (std::size_t i = 0; i < 2 * table->size(); ++i)
      table[i / 2] = m.make_array<std::uint64_t>(length, i);
  };
  std::vector<double> times;
  Statistics first;
  Statistics last;
  const auto objects_since = [&](const Statistics& earlier) {
    return static_cast<double>(last.copied_bytes - earlier.copied_bytes) /
           static_cast<double>(bytes);
  };
  for (int i = -warm_up_collections; i < collections; ++i) {
    refill();
    const Statistics before = heap.statistics();
    if (i == 0) first = before;
    const double start = process_nanoseconds();
    m.collect(Collection::young);
    const double time = process_nanoseconds() - start;
    last = heap.statistics();
    if (i >= 0 && objects_since(before) > 0) times.push_back(time / objects_since(before));
  }
  if (times.size() < 2) {
    throw std::runtime_error(
        fmt::format("{} copied no objects of {} bytes", to_string(collector), bytes));
  }
  return {std::string(to_string(collector)), bytes, trimmed_mean(times).mean,
          collector_rates(first, last, objects_since(first))};
}

}  // namespace

std::vector<CopyCost> measure_copying(const Request& request) {
  const int collections = std::max(2, static_cast<int>(std::min(2 * request.seconds, 1000.0)));
  std::vector<CopyCost> costs;
  for (const CollectorKind collector :
       {CollectorKind::parallel, CollectorKind::regional, CollectorKind::concurrent}) {
    for (std::size_t bytes = 16; bytes <= 65'536; bytes *= 4) {
      request.progress.show(fmt::format("copying: {}, {} bytes", to_string(collector), bytes));
      costs.push_back(copy_cost(collector, bytes, collections, request.options));
    }
  }
  return costs;
}

}  // namespace tessera::costs
