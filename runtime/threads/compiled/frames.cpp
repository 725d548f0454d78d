#include "runtime/threads/compiled/frames.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "os/fatal.hpp"

namespace tessera::runtime {

bool CodeRegistry::add(Word begin, CompiledCode code) {
  const std::unique_lock lock(mutex_);
  const auto after = code_.lower_bound(begin + code.bytes);
  if (after != code_.begin() && std::prev(after)->first + std::prev(after)->second.bytes > begin)
    return false;
  code_.emplace(begin, std::move(code));
  return true;
}

std::optional<os::Vector<Word*>> CodeRegistry::remove(Word begin) {
  const std::unique_lock lock(mutex_);
  auto removed = code_.extract(begin);
  return removed ? std::optional(std::move(removed.mapped().references)) : std::nullopt;
}

/// Null if the address is not in generated code.
const StackMap* CodeRegistry::map_at(Word resume_at) const {
  const auto after = code_.lower_bound(resume_at);
  if (after == code_.begin()) return nullptr;
  const auto& [begin, code] = *std::prev(after);
  if (resume_at - begin > code.bytes) return nullptr;
  const auto map = std::ranges::lower_bound(code.maps, resume_at - begin, {}, &StackMap::offset);
  if (map == code.maps.end() || map->offset != resume_at - begin) {
    os::fatal("generated code polled, or made a call that reached a safepoint, with no stack map");
  }
  return &*map;
}

void CodeRegistry::for_each_root(CompiledExit* latest, os::FunctionRef<void(Word&)> visit) const {
  const std::shared_lock lock(mutex_);
  for (CompiledExit* exit = latest; exit != nullptr; exit = exit->previous) {
    // Where each register's value is for the frame in hand, unless that place has been visited.
    std::array<Word*, 16> places{};
    std::ranges::transform(exit->registers, places.begin(), [](Word& saved) { return &saved; });
    Word stack = exit->stack;
    const StackMap* map = map_at(exit->resume_at);
    if (map == nullptr) os::fatal("generated code reached a safepoint without being registered");
    while (map != nullptr) {
      const auto at = [&](std::uint32_t offset) { return reinterpret_cast<Word*>(stack + offset); };
      for (unsigned left = map->registers; left != 0; left &= left - 1) {
        if (Word* const place =
                std::exchange(places[static_cast<unsigned>(std::countr_zero(left))], nullptr))
          visit(*place);
      }
      for (const std::uint32_t slot : map->slots) visit(*at(slot));
      for (const auto [number, offset] : map->saved) places[number] = at(offset);
      const Word return_address = *at(map->frame_bytes);
      stack += map->frame_bytes + word_bytes;
      map = map_at(return_address);
    }
  }
}

}  // namespace tessera::runtime
