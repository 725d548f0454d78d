#include "runtime/telemetry/profile.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "os/symbols.hpp"
#include "runtime/telemetry/text.hpp"

namespace tessera::runtime {
namespace {

/// Whether a mangled name is of the frames between the program's call and the sample.
bool is_ours(std::string_view symbol) {
  return symbol.starts_with("_ZN7tessera2v1") || symbol.starts_with("_ZN7tessera7runtime") ||
         symbol.starts_with("_ZN7tessera2os");
}

text::Escaped frame(std::string_view name) { return {name, ";"}; }

}  // namespace

void Profile::add_sample(std::string_view type, double bytes) noexcept {
  std::array<std::uintptr_t, max_frames> room{};
  const auto frames = os::capture_stack(room);
  try {
    Key key{type, {frames.begin(), frames.end()}};
    const std::scoped_lock lock(mutex_);
    if (bytes_.size() >= max_stacks && !bytes_.contains(key)) key.second.clear();
    bytes_[std::move(key)] += bytes;
  } catch (const std::bad_alloc&) {
    // The program has its object, and a lost sample is no reason to take that away.
  }
}

std::string Profile::folded() const {
  // A key is never changed or removed, so it can be read without the lock.
  os::Vector<std::pair<const Key*, double>> samples;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [key, bytes] : bytes_) samples.emplace_back(&key, bytes);
  }
  if (samples.empty()) return {};

  struct Name {
    bool is_ours;
    std::string text;
  };
  const os::Symbols symbols;
  std::map<std::uintptr_t, Name> names;
  const auto name_of = [&](std::uintptr_t address) -> const Name& {
    const auto [place, fresh] = names.try_emplace(address);
    if (fresh) {
      const std::string symbol = symbols.name_of(address);
      place->second = {is_ours(symbol), os::demangled(symbol)};
    }
    return place->second;
  };

  std::map<std::string, double> stacks;  // Calls from one function are merged.
  for (const auto& [key, bytes] : samples) {
    const auto& [type, frames] = *key;
    std::string stack = frames.empty()                ? "[other stacks];"
                        : frames.size() == max_frames ? "[deeper];"
                                                      : "";
    const auto innermost =
        std::ranges::find_if(frames, [&](std::uintptr_t each) { return !name_of(each).is_ours; });
    for (auto at = frames.end(); at != innermost;)
      text::append(stack, frame(name_of(*--at).text), ";");
    text::append(stack, frame(type));
    stacks[stack] += bytes;
  }
  std::string out;
  for (const auto& [stack, bytes] : stacks) {
    text::append(out, stack, " ", static_cast<std::uint64_t>(std::llround(bytes)), "\n");
  }
  return out;
}

}  // namespace tessera::runtime
