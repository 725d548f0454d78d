#include "tools/launch/summary.hpp"

#include <fmt/core.h>
#include <sys/wait.h>
#include <algorithm>

namespace tessera::launch {
namespace {

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void add_to(report::Tally& sum, const report::Tally& part) {
  sum = {sum.count + part.count, sum.total_ms + part.total_ms, std::max(sum.max_ms, part.max_ms)};
}

std::string line_for(const report::Tally& tally, std::string_view noun) {
  if (tally.count == 0) return counted(0, noun);
  return fmt::format("{}, {:.1f} ms in all, longest {:.2f} ms", counted(tally.count, noun),
                     tally.total_ms, tally.max_ms);
}

}  // namespace

std::vector<std::string> summary_of(std::span<const report::Figures> logs, const Ending& ending) {
  std::uint64_t collections = 0;
  std::uint64_t dropped_lines = 0;
  report::Tally pauses;
  report::Tally stalls;
  for (const report::Figures& log : logs) {
    collections += log.collections;
    dropped_lines += log.dropped_lines;
    add_to(pauses, log.pauses);
    add_to(stalls, log.stalls);
  }
  std::vector<std::string> lines{
      fmt::format("{} in {:.2f} s", counted(collections, "collection"), ending.seconds),
      line_for(pauses, "pause")};
  if (stalls.count > 0) lines.push_back(line_for(stalls, "allocation stall"));
  lines.push_back(
      fmt::format("peak memory {:.1f} MiB", static_cast<double>(ending.peak_bytes) / (1 << 20)));
  if (dropped_lines > 0 || WIFSIGNALED(ending.status)) {
    lines.emplace_back("the log is cut short, so some collections may be missing");
  }
  return lines;
}

}  // namespace tessera::launch
