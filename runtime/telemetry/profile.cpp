#include "runtime/telemetry/profile.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "os/symbols.hpp"
#include "runtime/telemetry/text.hpp"

namespace tessera::runtime {
namespace {

text::Escaped frame(std::string_view name) { return {name, ";"}; }

}  // namespace

bool is_librarys(std::string_view symbol) {
  // The shared library's own functions have no symbols once it is stripped.
  if (symbol.starts_with("tessera_") || symbol.starts_with("libtessera.so")) return true;
  if (!symbol.starts_with("_Z")) return false;
  // Past the marks of a local, nested or const name, and the length of the outermost.
  symbol.remove_prefix(std::min(symbol.size(), symbol.find_first_not_of("_ZNKL0123456789")));
  return std::ranges::any_of(
      std::array{"tessera2v1", "tessera7runtime", "tessera2os", "tessera1c", "tessera_detail_"},
      [&](const char* scope) { return symbol.starts_with(scope); });
}

const Profile::Site& Profile::add_sample(std::string_view type, Amount amount) {
  const os::MayFail may_fail;
  std::array<std::uintptr_t, max_frames> room{};
  const auto frames = os::capture_stack(room);
  Site site{type, {frames.begin(), frames.end()}};
  const std::scoped_lock lock(mutex_);
  if (sites_.size() >= max_stacks && !sites_.contains(site)) site.frames.clear();
  auto& [kept, total] = *sites_.try_emplace(std::move(site)).first;
  total += amount;
  return kept;
}

os::Vector<Profile::Share> Profile::allocated() const {
  os::Vector<Share> shares;
  const std::scoped_lock lock(mutex_);
  for (const auto& [site, amount] : sites_) shares.push_back({&site, amount});
  return shares;
}

std::string Profile::folded() const {
  const os::Vector<Share> samples = allocated();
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
      place->second = {is_librarys(symbol), os::demangled(symbol)};
    }
    return place->second;
  };

  std::map<std::string, double> stacks;  // Calls from one function are merged.
  for (const auto& [site, amount] : samples) {
    const auto& frames = site->frames;
    std::string stack = frames.empty()                ? "[other stacks];"
                        : frames.size() == max_frames ? "[deeper];"
                                                      : "";
    const auto innermost =
        std::ranges::find_if(frames, [&](std::uintptr_t each) { return !name_of(each).is_ours; });
    for (auto at = frames.end(); at != innermost;)
      text::append(stack, frame(name_of(*--at).text), ";");
    text::append(stack, frame(site->type));
    stacks[stack] += amount.bytes;
  }
  std::string out;
  for (const auto& [stack, bytes] : stacks) {
    text::append(out, stack, " ", static_cast<std::uint64_t>(std::llround(bytes)), "\n");
  }
  return out;
}

}  // namespace tessera::runtime
