#include "tools/compare/heaps.hpp"

#include <fmt/core.h>
#include <charconv>
#include <cmath>

#include "tools/bench/run.hpp"
#include "tools/cli/command.hpp"

namespace tessera::compare {
namespace {

double parse_multiple(const std::string& name) {
  double multiple = 0;
  const char* const suffix = &name.back();
  const char* const end = std::from_chars(name.data(), suffix, multiple).ptr;
  if (end == suffix && multiple >= 1 && multiple <= 100) return multiple;
  throw cli::UsageError(fmt::format("--heap: '{}' is not a multiple from 1x to 100x", name));
}

}  // namespace

std::vector<HeapSize> parse_heap_sizes(const std::vector<std::string>& names) {
  std::vector<HeapSize> sizes;
  for (const std::string& name : names) {
    if (name == "both") {
      sizes.insert(sizes.end(), {{"tight"}, {"roomy"}});
    } else if (name.ends_with('x') || name.ends_with('X')) {
      sizes.push_back({name, parse_multiple(name)});
    } else {
      sizes.push_back({name});
    }
  }
  return sizes;
}

std::vector<HeapSize> swept_heap_sizes() {
  return parse_heap_sizes({"1.5x", "2x", "3x", "4x", "6x"});
}

std::size_t LiveSets::heap_bytes(const bench::Plan& plan, double multiple) {
  std::size_t& live = bytes_by_workload_[plan.workload];
  if (live == 0) live = bench::live_set_bytes(plan);
  constexpr std::size_t huge_page = 2 << 20;
  const double bytes = multiple * static_cast<double>(live) * plan.threads;
  return static_cast<std::size_t>(std::ceil(bytes / huge_page)) * huge_page;
}

}  // namespace tessera::compare
