#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace tessera::os {

inline constexpr std::size_t page_bytes = std::size_t{4} << 10;
inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// A run of virtual addresses.
struct Range {
  std::uintptr_t begin = 0;
  std::size_t bytes = 0;

  [[nodiscard]] Range part(std::size_t offset, std::size_t length) const {
    return {begin + offset, length};
  }
  [[nodiscard]] bool contains(std::uintptr_t address) const { return address - begin < bytes; }
  [[nodiscard]] void* data() const { return reinterpret_cast<void*>(begin); }
};

enum class Access : std::uint8_t { none, read, read_write };

enum class Advice : std::uint8_t {
  drop_pages,  ///< Zeroes private memory; of a shared mapping, drops only the page tables.
  punch,       ///< Frees the file's memory behind a shared mapping.
  populate,
  populate_to_read,  ///< Makes page tables, and counts as no write.
  huge_pages,
  no_huge_pages,
  collapse,
  no_fork,
  dump,
  no_dump,
};

// Any of these can split a mapping, and so fail when the process has too many.
[[nodiscard]] bool protect(Range range, Access access) noexcept;
bool advise(Range range, Advice advice) noexcept;

/// Under `mlockall`, the kernel fills a mapping as soon as it is writable. This has it lock the
/// pages of `range`, which has none yet, only as they are touched.
void lock_on_touch(Range range) noexcept;

/// Replaces whatever is in `range` with nothing that can be accessed, for good.
void cordon_off(Range range) noexcept;

/// Private zero-filled address space, which takes memory only where it is touched. But all that is
/// writable counts as the process's data, and a later `mlockall` fills it, so a large one is made
/// inaccessible and opened as it is needed.
class Mapping {
 public:
  /// Throws std::system_error.
  Mapping(std::size_t bytes, Access access);

  /// Readable and writable.
  static std::optional<Mapping> try_map(std::size_t bytes) noexcept;

  /// Inaccessible.
  static std::optional<Mapping> try_reserve(std::size_t bytes) noexcept;

  /// Reserves exactly `range`, inaccessible, if it is free.
  static std::optional<Mapping> reserve(Range range) noexcept;

  /// Takes charge of a mapping of any kind.
  static Mapping adopt(Range range) noexcept { return Mapping(range); }

  Mapping(Mapping&& other) noexcept : range_(std::exchange(other.range_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(range_, other.range_);
    return *this;
  }
  ~Mapping();

  [[nodiscard]] Range range() const { return range_; }

  /// Leaves it mapped for good.
  Range release() noexcept { return std::exchange(range_, {}); }

 private:
  explicit Mapping(Range range) : range_(range) {}

  Range range_;
};

}  // namespace tessera::os
