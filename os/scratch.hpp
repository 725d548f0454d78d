#pragma once

#include <optional>
#include <utility>

#include "os/mapping.hpp"
#include "os/metadata.hpp"

namespace tessera::os {

/// Room for work that cannot fail. It is mapped, so that it takes only what is used and all goes
/// back at once, and is metadata if the kernel refuses that.
class Scratch {
 public:
  /// No room.
  Scratch() = default;
  explicit Scratch(std::size_t bytes) {
    std::optional<Mapping> mapping = Mapping::try_map(bytes);
    is_mapped_ = mapping.has_value();
    range_ =
        mapping
            ? mapping->release()
            : Range{reinterpret_cast<std::uintptr_t>(allocate_metadata(bytes, cache_line_bytes)),
                    bytes};
  }
  Scratch(Scratch&& other) noexcept { *this = std::move(other); }
  Scratch& operator=(Scratch&& other) noexcept {
    std::swap(range_, other.range_);
    std::swap(is_mapped_, other.is_mapped_);
    return *this;
  }
  ~Scratch() {
    if (is_mapped_) {
      Mapping::adopt(range_);
    } else if (range_.bytes != 0) {
      free_metadata(range_.data());
    }
  }

  [[nodiscard]] Range range() const { return range_; }

 private:
  Range range_;
  bool is_mapped_ = false;
};

}  // namespace tessera::os
