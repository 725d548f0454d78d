#include "runtime/telemetry/tracking_lines.hpp"

#include <algorithm>
#include <array>

namespace tessera::runtime {
namespace {

struct VerdictWords {
  std::string_view action;
  std::string_view reason;
};

/// By SetVerdict.
constexpr std::array<VerdictWords, set_verdicts> verdict_words{{
    {"Rebuild", "their room is needed"},
    {"Rebuild", "their garbage repays the time"},
    {"Skip", "too full"},
    {"Skip", "still being filled"},
    {"Skip", "their garbage would not repay the time"},
    {"Skip", "no room for more sets"},
    {"Skip", "too little garbage in all"},
    {"Keep", "the sets are complete"},
    {"Drop", "too little garbage in all"},
    {"Drop", "too slow for the pause goal"},
    {"Drop", "the sets grew too large"},
}};

/// " 3-7 12"
std::string runs_of(std::span<std::size_t> numbers) {
  std::ranges::sort(numbers);
  std::string runs;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text::append(runs, " ", numbers[first]);
    if (last != first) text::append(runs, "-", numbers[last]);
  }
  return runs;
}

}  // namespace

void list_tracking(LogLines& lines, std::span<const JudgedRegion> judged,
                   std::size_t region_bytes) {
  for (std::size_t verdict = 0; verdict < set_verdicts; ++verdict) {
    os::Vector<std::size_t> regions;
    std::size_t live = 0;
    for (const JudgedRegion& each : judged) {
      if (static_cast<std::size_t>(each.verdict) != verdict) continue;
      regions.push_back(each.region);
      live += each.live_bytes;
    }
    if (regions.empty()) continue;
    const auto [action, reason] = verdict_words[verdict];
    lines.add({"gc,remset,tracking", "debug"}, action, " ", regions.size(), " regions (", reason,
              "), ", live / kib, "K live of ", regions.size() * region_bytes / kib,
              "K:", runs_of(regions));
  }
}

}  // namespace tessera::runtime
