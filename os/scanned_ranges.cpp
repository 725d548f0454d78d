#include "os/scanned_ranges.hpp"

#include <map>
#include <mutex>

#include "os/fork_lock.hpp"
#include "os/in_library.hpp"
#include "os/metadata.hpp"

namespace tessera::os {
namespace {

/// Its holder waits for nothing, and `fork` takes it too.
constinit std::mutex mutex;

/// From each range's end to its beginning.
using Ranges = std::multimap<std::uintptr_t, std::uintptr_t, std::less<>,
                             MetadataAllocator<std::pair<const std::uintptr_t, std::uintptr_t>>>;
struct Registry : Metadata, Ranges {};
constinit Registry* registry = nullptr;  // Never destroyed, since a static may hold a range.

}  // namespace

ScannedRange::ScannedRange(Range range) : range_(range) {
  hold_across_forks<mutex>();
  const InLibrary inside;
  const std::scoped_lock lock(mutex);
  if (registry == nullptr) registry = new Registry;
  registry->emplace(range.begin + range.bytes, range.begin);
}

ScannedRange::~ScannedRange() {
  const InLibrary inside;
  const std::scoped_lock lock(mutex);
  auto own = registry->lower_bound(range_.begin + range_.bytes);
  while (own->second != range_.begin) ++own;
  registry->erase(own);
}

void ScannedRange::for_each(FunctionRef<void(Range)> visit) {
  const InLibrary inside;
  const std::scoped_lock lock(mutex);
  if (registry == nullptr) return;
  for (const auto& [end, begin] : *registry) visit({begin, end - begin});
}

bool ScannedRange::contains(const void* address) {
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  const InLibrary inside;
  const std::scoped_lock lock(mutex);
  if (registry == nullptr) return false;
  const auto next = registry->upper_bound(at);
  return next != registry->end() && next->second <= at;
}

}  // namespace tessera::os
