// Where a snapshot's numbers are kept. A managed object can be 16 bytes with one reference, and the
// analysis must take less memory than the heap did. So each step holds at most 12 bytes for such an
// object, in Tables, and all that it reads or writes in order is in Columns.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <utility>
#include <vector>

#include "tools/files/scratch.hpp"

namespace tessera::leaks {

/// Large enough to hide the cost of a system call, and small enough to stay in the cache.
inline constexpr std::size_t block_bytes = std::size_t{128} << 10;

/// How many steps ahead a loop asks for what it will read at random. Most of the time for a large
/// heap is in cache misses, and this lets them overlap.
inline constexpr std::uint32_t lookahead = 16;

/// An array in a temporary file. Only its last blocks are in memory.
template <class T>
class Column {
  static constexpr std::size_t block_size = block_bytes / sizeof(T);

 public:
  /// Quick for indices that mostly rise, or mostly fall. The column must not change meanwhile.
  class Reader {
   public:
    explicit Reader(const Column& column) : column_(column) {}

    T operator[](std::uint64_t index) {
      if (index - start_ >= block_.size()) load(index - index % block_size);
      return block_[index - start_];
    }
    /// For prefetching: the value `distance` after one just read, or as near as is in memory.
    [[nodiscard]] T after(std::uint64_t index, std::uint32_t distance = lookahead) const {
      return block_[std::min<std::uint64_t>(index - start_ + distance, block_.size() - 1)];
    }

   private:
    [[gnu::noinline]] void load(std::uint64_t start) {
      start_ = start;
      block_ = column_.last_;
      if (start >= column_.stored_) {
        start_ = column_.stored_;
        return;
      }
      loaded_.resize(block_size);
      column_.file_.read(start * sizeof(T), std::as_writable_bytes(std::span(loaded_)));
      block_ = loaded_;
    }

    const Column& column_;
    std::uint64_t start_ = 0;
    std::span<const T> block_;
    std::vector<T> loaded_;
  };

  Column() = default;
  explicit Column(std::span<const T> values) {
    for (const T& value : values) push(value);
  }

  void push(const T& value) {
    if (last_.size() == 2 * block_size) store();
    last_.push_back(value);
  }
  /// A column is also a stack.
  T pop() {
    if (last_.empty()) restore();
    const T value = last_.back();
    last_.pop_back();
    return value;
  }

  /// For prefetching: a value that will soon be popped, if one is in memory.
  [[nodiscard]] const T* soon_popped() const {
    return last_.size() > lookahead ? &last_[last_.size() - lookahead] : nullptr;
  }

  [[nodiscard]] std::uint64_t size() const { return stored_ + last_.size(); }
  [[nodiscard]] Reader reader() const { return Reader(*this); }

 private:
  /// Leaves a block behind, so that pushes and pops at the boundary do not each go to the file.
  [[gnu::noinline]] void store() {
    file_.write(stored_ * sizeof(T), std::as_bytes(std::span(last_).first(block_size)));
    last_.erase(last_.begin(), last_.begin() + block_size);
    stored_ += block_size;
  }
  [[gnu::noinline]] void restore() {
    stored_ -= block_size;
    last_.resize(block_size);
    file_.read(stored_ * sizeof(T), std::as_writable_bytes(std::span(last_)));
  }

  files::Scratch file_;
  std::uint64_t stored_ = 0;
  std::vector<T> last_;
};

/// An array in memory, of zeros at first. It is mapped by itself, so that its memory goes back to
/// the kernel before the next step takes more, and in huge pages, since it is read at random.
template <class T>
class Table {
 public:
  explicit Table(std::size_t size) {
    void* const memory =
        ::mmap(nullptr, bytes(size), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    ::madvise(memory, bytes(size), MADV_HUGEPAGE);
    values_ = {static_cast<T*>(memory), size};
  }
  explicit Table(const Column<T>& column) : Table(column.size()) {
    auto reader = column.reader();
    for (std::size_t i = 0; i < size(); ++i) values_[i] = reader[i];
  }
  Table(Table&& other) noexcept : values_(std::exchange(other.values_, {})) {}
  Table& operator=(Table&&) = delete;
  ~Table() {
    if (values_.data() != nullptr) ::munmap(values_.data(), bytes(size()));
  }

  T& operator[](std::size_t index) const { return values_[index]; }
  /// Takes any index. GCC drops calls to a function that only prefetches, unless it is inlined.
  [[gnu::always_inline]] void prefetch(std::size_t index) const {
    __builtin_prefetch(values_.data() + std::min(index, size()));
  }
  [[nodiscard]] std::size_t size() const { return values_.size(); }
  [[nodiscard]] Column<T> to_column() const { return Column<T>(values_); }

 private:
  static std::size_t bytes(std::size_t size) { return std::max<std::size_t>(size, 1) * sizeof(T); }

  std::span<T> values_;
};

}  // namespace tessera::leaks
