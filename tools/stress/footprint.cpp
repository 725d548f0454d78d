#include "tools/stress/footprint.hpp"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

namespace tessera::stress {
namespace {

struct Measure {
  std::string_view name;
  std::size_t Footprint::*member;
  std::size_t slack;  ///< How far above its early peak a measure may end.
};

constexpr std::array measures{
    Measure{"private_bytes", &Footprint::private_bytes, std::size_t{4} << 20},
    Measure{"metadata_bytes", &Footprint::metadata_bytes, std::size_t{512} << 10},
    Measure{"descriptors", &Footprint::descriptors, 2},
    Measure{"mappings", &Footprint::mappings, 32},
    Measure{"threads", &Footprint::threads, 4},
};

std::size_t entries_in(const char* folder) {
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator(folder), {}));
}

}  // namespace

// malloc_trim leaves the top of every arena but the first, and each creeps up to its peak.
void Footprint::prepare() { ::mallopt(M_ARENA_MAX, 1); }  // NOLINT(concurrency-mt-unsafe)

Footprint Footprint::measure(const Heap& heap) {
  ::malloc_trim(0);  // The model's own garbage.
  Footprint footprint{.metadata_bytes = heap.statistics().metadata_bytes,
                      .descriptors = entries_in("/proc/self/fd"),
                      .threads = entries_in("/proc/self/task")};
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (word == "RssAnon:") status >> footprint.private_bytes;
  }
  footprint.private_bytes <<= 10;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) ++footprint.mappings;
  return footprint;
}

std::vector<Trend> trends_of(std::span<const Footprint> samples) {
  constexpr std::size_t fewest_in_quarter = 8;
  const std::size_t quarter = samples.size() / 4;
  if (quarter < fewest_in_quarter) return {};
  std::vector<Trend> trends;
  for (const Measure& measure : measures) {
    const auto sorted = [&](std::span<const Footprint> part) {
      std::vector<std::size_t> values;
      for (const Footprint& sample : part) values.push_back(sample.*measure.member);
      std::ranges::sort(values);
      return values;
    };
    const auto early = sorted(samples.subspan(quarter, quarter));
    const std::size_t late = sorted(samples.last(quarter))[quarter / 2];
    trends.push_back(
        {measure.name, early[quarter / 2], late, late <= early.back() + measure.slack});
  }
  return trends;
}

}  // namespace tessera::stress
