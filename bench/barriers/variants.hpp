// The variants that `tessera barriers` compares.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tessera::trial {

/// What the heap is doing while a variant runs.
enum class State : std::uint8_t {
  idle,     ///< `parallel` with barrier=scan, which trusts no card.
  marking,  ///< The same, with the masks of a concurrent marking.
  flipped,  ///< `concurrent`, just after a cycle that has made every reference stale.
  kernel,   ///< `parallel` with barrier=kernel.
};

struct Variant {
  std::string_view name;
  std::string_view build;  ///< One of those in cmake/variants.cmake.
  State state = State::idle;

  [[nodiscard]] bool polls() const { return build.starts_with("poll"); }
  [[nodiscard]] bool checks_loads() const { return build == "load" || build == "all"; }
  [[nodiscard]] bool marks_cards() const { return build == "card" || build == "all"; }
  [[nodiscard]] bool checks_stores() const { return marks_cards() || build == "satb"; }

  /// The build that counts this one's paths.
  [[nodiscard]] std::string_view counting_build() const {
    return polls() ? "poll-counted" : build == "none" ? build : "counted";
  }
};

/// The first is the baseline.
inline constexpr std::array<Variant, 10> variants{{
    {"none", "none"},
    {"card", "card"},
    {"satb", "satb"},
    {"satb-marking", "satb", State::marking},
    {"load", "load"},
    {"load-flip", "load", State::flipped},
    {"all", "all"},
    {"kernel", "none", State::kernel},
    {"poll-page", "poll-page"},
    {"poll-flag", "poll-flag"},
}};

inline const Variant& variant_named(std::string_view name) {
  const auto* const found = std::ranges::find(variants, name, &Variant::name);
  if (found == variants.end()) throw std::invalid_argument("unknown variant " + std::string(name));
  return *found;
}

/// Every variant is timed at least this often, however little time there is.
inline constexpr int least_rounds = 6;

}  // namespace tessera::trial
