// A connection's bytes, outside the heap and within limits.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>

namespace tessera::cache {

/// A buffer would pass its own limit, or that of all buffers together.
struct Overflow {};

struct BufferLimits {
  /// Anything may be this long, so that greedy clients cannot starve the others.
  static constexpr std::size_t small = std::size_t{16} << 10;

  /// Notes that something of a client's grows. Returns false, and does not, if it may not.
  [[nodiscard]] bool grow(std::size_t from, std::size_t to) noexcept {
    if (to > each) return false;
    const std::size_t extra = charge(to) - charge(from);
    if (extra == 0 || (taken += extra) <= all) return true;
    taken -= extra;
    return false;
  }
  void shrink(std::size_t from, std::size_t to) noexcept {
    if (from > small) taken -= charge(from) - charge(to);
  }
  static std::size_t charge(std::size_t bytes) noexcept { return bytes > small ? bytes : 0; }

  std::size_t each;
  std::size_t all;
  std::atomic<std::size_t> taken{0};  ///< By what is not small.
};

class Buffer {
 public:
  explicit Buffer(BufferLimits& limits) noexcept : limits_(limits) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { release(); }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::string_view view() const noexcept { return {bytes_.get(), size_}; }

  /// At least `count` bytes after the contents. Throws Overflow.
  std::span<char> room(std::size_t count) {
    if (!reserve(count)) throw Overflow();
    return {bytes_.get() + size_, capacity_ - size_};
  }
  /// Takes in bytes that were written to the room, or drops the last ones.
  void resize(std::size_t size) noexcept { size_ = size; }

  /// Appends all of the string_views, or returns false.
  template <class... Views>
  [[nodiscard, gnu::always_inline]] bool try_append(Views... parts) noexcept {
    if (!reserve((parts.size() + ...))) return false;
    char* end = bytes_.get() + size_;
    ((end += parts.copy(end, parts.size())), ...);
    size_ = static_cast<std::size_t>(end - bytes_.get());
    return true;
  }

  /// Moves the few bytes from `from` on so that they start at `to`, which is before them.
  void move_back(std::size_t from, std::size_t to) {
    if (from == to) return;
    const std::string moved(view().substr(from));
    std::memmove(bytes_.get() + to + moved.size(), bytes_.get() + to, from - to);
    moved.copy(bytes_.get() + to, moved.size());
  }

  void drop_front(std::size_t count) noexcept {
    size_ -= count;
    if (size_ != 0 && count != 0) std::memmove(bytes_.get(), bytes_.get() + count, size_);
    if (size_ == 0 && capacity_ > BufferLimits::small) release();
  }

  void swap(Buffer& other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

 private:
  struct Free {
    void operator()(char* bytes) const noexcept { ::operator delete(bytes); }
  };

  bool reserve(std::size_t count) noexcept {
    return count <= capacity_ - size_ || grow(size_ + count);
  }

  [[gnu::noinline, gnu::cold]] bool grow(std::size_t wanted) noexcept {
    const std::size_t capacity =
        std::max(wanted, std::min(limits_.each, std::max(BufferLimits::small, 2 * capacity_)));
    if (!limits_.grow(capacity_, capacity)) return false;
    std::unique_ptr<char, Free> bytes(static_cast<char*>(::operator new(capacity, std::nothrow)));
    if (!bytes) {
      limits_.shrink(capacity, capacity_);
      return false;
    }
    view().copy(bytes.get(), size_);
    bytes_ = std::move(bytes);
    capacity_ = capacity;
    return true;
  }

  void release() noexcept {
    limits_.shrink(capacity_, 0);
    bytes_.reset();
    capacity_ = 0;
  }

  BufferLimits& limits_;
  std::unique_ptr<char, Free> bytes_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace tessera::cache
