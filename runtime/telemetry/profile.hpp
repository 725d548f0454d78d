#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>

#include "os/metadata.hpp"
#include "runtime/events/units.hpp"

namespace tessera::runtime {

/// What each sampled stack is estimated to have allocated, by type.
class Profile {
 public:
  static constexpr std::size_t max_frames = 64;
  /// Further stacks are counted by type alone.
  static constexpr std::size_t max_stacks = 1 << 15;

  /// Never changed or removed, so it can be read without the lock.
  struct Site {
    auto operator<=>(const Site&) const = default;

    std::string_view type;
    os::Vector<std::uintptr_t> frames;  ///< From the innermost.
  };

  struct Amount {
    Amount& operator+=(const Amount& more) {
      objects += more.objects;
      bytes += more.bytes;
      return *this;
    }

    double objects = 0;
    double bytes = 0;
  };

  struct Share {
    const Site* site;
    Amount amount;
  };

  /// Charges `amount` to the calling thread's stack. The type's name lasts for good. Throws
  /// std::bad_alloc.
  const Site& add_sample(std::string_view type, Amount amount);

  /// One for each site.
  [[nodiscard]] os::Vector<Share> allocated() const;
  /// A line for each stack: "outermost;...;innermost;type bytes".
  [[nodiscard]] std::string folded() const;

 private:
  mutable std::mutex mutex_;  ///< Running threads take it, so its holder waits for nothing.
  std::map<Site, Amount, std::less<>, os::MetadataAllocator<std::pair<const Site, Amount>>> sites_;
};

/// Whether a mangled name is the library's, as are the frames between a program's call and a
/// sample.
bool is_librarys(std::string_view symbol);

}  // namespace tessera::runtime
