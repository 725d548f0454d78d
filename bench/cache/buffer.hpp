// A connection's bytes, outside the heap and within limits.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string_view>

namespace tessera::cache {

/// A buffer would pass its own limit, or that of all buffers together.
struct Overflow {};

struct BufferLimits {
  std::size_t each;
  std::size_t all;
  std::atomic<std::size_t> taken{0};  ///< By the buffers that are not small.
};

class Buffer {
 public:
  /// Any buffer may be this long, so that greedy clients cannot starve the others.
  static constexpr std::size_t small = std::size_t{16} << 10;

  explicit Buffer(BufferLimits& limits) noexcept : limits_(limits) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { release(); }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::string_view view() const noexcept { return {bytes_.get(), size_}; }

  /// At least `count` bytes after the contents. Throws Overflow.
  std::span<char> room(std::size_t count) {
    if (count > capacity_ - size_) [[unlikely]] {
      grow(size_ + count);
    }
    return {bytes_.get() + size_, capacity_ - size_};
  }
  /// Takes in bytes that were written to the room, or drops the last ones.
  void resize(std::size_t size) noexcept { size_ = size; }

  void append(std::string_view text) { size_ += text.copy(room(text.size()).data(), text.size()); }

  void insert(std::size_t at, std::string_view text) {
    append(text);
    std::memmove(bytes_.get() + at + text.size(), bytes_.get() + at, size_ - text.size() - at);
    text.copy(bytes_.get() + at, text.size());
  }

  void drop_front(std::size_t count) noexcept {
    size_ -= count;
    if (size_ != 0 && count != 0) std::memmove(bytes_.get(), bytes_.get() + count, size_);
    if (size_ == 0 && capacity_ > small) release();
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

  static std::size_t charge(std::size_t capacity) noexcept {
    return capacity > small ? capacity : 0;
  }

  [[gnu::noinline]] void grow(std::size_t wanted) {
    if (wanted > limits_.each) throw Overflow();
    const std::size_t capacity = std::min(limits_.each, std::max({small, wanted, 2 * capacity_}));
    const std::size_t extra = charge(capacity) - charge(capacity_);
    const bool allowed = (limits_.taken += extra) <= limits_.all || extra == 0;
    std::unique_ptr<char, Free> bytes(
        allowed ? static_cast<char*>(::operator new(capacity, std::nothrow)) : nullptr);
    if (!bytes) {
      limits_.taken -= extra;
      throw Overflow();
    }
    view().copy(bytes.get(), size_);
    bytes_ = std::move(bytes);
    capacity_ = capacity;
  }

  void release() noexcept {
    limits_.taken -= charge(capacity_);
    bytes_.reset();
    capacity_ = 0;
  }

  BufferLimits& limits_;
  std::unique_ptr<char, Free> bytes_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace tessera::cache
