// The JDK collector that each of ours passes for in the log, and that collector's words.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "tessera/options.hpp"

namespace tessera::runtime {

struct Dialect {
  /// How a pause's `gc,heap` lines divide the heap. With none, the pause is only a phase.
  enum class Sizes : std::uint8_t { none, generations, regions };

  struct Word {
    std::string_view ours;
    std::string_view theirs;
  };
  struct Pause {
    std::string_view ours;
    std::string_view title;
    std::string_view operation;  ///< What the safepoint line calls it.
    /// What an allocation is called as its cause. Empty for a pause that the JDK gives no cause.
    std::string_view allocation;
  };

  /// None for a pause that collects nothing.
  [[nodiscard]] std::optional<Pause> pause(std::string_view name) const;
  [[nodiscard]] static std::string_view cause(std::string_view name);
  [[nodiscard]] std::string_view concurrent_phase(std::string_view name) const;

  std::string_view announcement;  ///< Picks the grammar in other tools.
  Sizes sizes;
  std::span<const Pause> pauses;
  std::span<const Word> concurrent_phases;
};

const Dialect& dialect_of(CollectorKind collector);

}  // namespace tessera::runtime
