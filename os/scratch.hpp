#pragma once

#include <memory>
#include <optional>

#include "os/mapping.hpp"
#include "os/metadata.hpp"

namespace tessera::os {

/// Room for work that cannot fail. It is mapped, so that it takes only what is used and all goes
/// back at once, and is metadata if the kernel refuses that.
class Scratch {
 public:
  explicit Scratch(std::size_t bytes) : bytes_(bytes), mapping_(Mapping::try_map(bytes)) {
    if (!mapping_) metadata_.reset(allocate_metadata(bytes, cache_line_bytes));
  }

  [[nodiscard]] Range range() const {
    return mapping_ ? mapping_->range()
                    : Range{reinterpret_cast<std::uintptr_t>(metadata_.get()), bytes_};
  }

 private:
  struct Free {
    void operator()(void* memory) const { free_metadata(memory); }
  };

  std::size_t bytes_;
  std::optional<Mapping> mapping_;
  std::unique_ptr<void, Free> metadata_;
};

}  // namespace tessera::os
