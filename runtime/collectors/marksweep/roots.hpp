#pragma once

#include <sys/types.h>

#include <span>

#include "os/function_ref.hpp"
#include "runtime/collectors/marksweep/layout.hpp"

namespace tessera::runtime::marksweep {

/// Runs `action` while no library can be loaded or unloaded. So no thread that it stops holds the
/// lock on their list, and none is half gone.
void with_libraries_still(os::FunctionRef<void()> action);

/// The memory outside the heap and the stacks that is scanned.
class StaticRoots {
 public:
  using Filter = int (*)(const char* library, void* begin, std::size_t bytes);

  void add(os::Range range);
  /// Removes those added ranges that lie wholly in `range`.
  void remove(os::Range range);
  void clear();
  void exclude(os::Range range);
  void clear_exclusions() { excluded_.clear(); }

  /// The writable data of the program, and of its libraries if they are wanted.
  void for_each_segment(bool has_libraries, os::FunctionRef<void(os::Range)> visit) const;
  /// Those and the added ranges, less the excluded ones.
  void for_each(bool has_libraries, os::FunctionRef<void(os::Range)> visit) const;

  Filter filter = nullptr;  ///< Returns zero for a segment that is not to be scanned.

 private:
  os::Vector<os::Range> added_;
  os::Vector<os::Range> excluded_;  ///< By their starts.
  bool is_cleared_ = false;
};

/// The words that one pause has found pointing into the heap from outside it.
class RootWords {
 public:
  enum class Source : std::uint8_t { statics, host, stack, finalizers };
  struct Group {
    Source source;
    pid_t thread;
    std::size_t first;  ///< Word.
  };

  explicit RootWords(const Layout& layout) : layout_(layout) {}

  void clear();
  /// Says where the next words come from.
  void begin_group(Source source, pid_t thread = 0) {
    groups_.push_back({source, thread, words_.size()});
  }
  void add(Word value) {
    if (layout_.contains(value)) words_.push_back(value);
  }
  void scan(os::Range range);

  [[nodiscard]] std::span<const Word> words() const { return words_; }
  [[nodiscard]] std::span<const Group> groups() const { return groups_; }
  [[nodiscard]] std::size_t scanned_bytes() const { return scanned_bytes_; }

 private:
  const Layout& layout_;
  os::Vector<Word> words_;
  os::Vector<Group> groups_;
  std::size_t scanned_bytes_ = 0;
};

}  // namespace tessera::runtime::marksweep
