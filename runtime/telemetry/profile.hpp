#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "os/metadata.hpp"
#include "runtime/events/units.hpp"

namespace tessera::runtime {

/// The bytes that each sampled stack is estimated to have allocated, by type.
class Profile {
 public:
  static constexpr std::size_t max_frames = 64;
  /// Further stacks are counted by type alone.
  static constexpr std::size_t max_stacks = 1 << 15;

  /// Charges `bytes` to the calling thread's stack. The type's name lasts for good.
  void add_sample(std::string_view type, double bytes) noexcept;

  /// A line for each stack: "outermost;...;innermost;type bytes".
  [[nodiscard]] std::string folded() const;

 private:
  /// The type, and the frames from the innermost.
  using Key = std::pair<std::string_view, os::Vector<std::uintptr_t>>;

  mutable std::mutex mutex_;  ///< Running threads take it, so its holder waits for nothing.
  std::map<Key, double, std::less<>, os::MetadataAllocator<std::pair<const Key, double>>> bytes_;
};

}  // namespace tessera::runtime
