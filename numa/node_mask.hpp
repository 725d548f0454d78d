#pragma once

#include <array>
#include <climits>
#include <cstddef>

namespace tessera::numa {

/// A set of the kernel's node numbers, as its memory policy calls take it.
class NodeMask {
 public:
  static constexpr int limit = 1024;  ///< The kernel's own.
  /// What those calls want as `maxnode`.
  static constexpr unsigned long length = limit + 1;

  void add(int node) { words_[word(node)] |= bit(node); }
  [[nodiscard]] bool has(int node) const { return (words_[word(node)] & bit(node)) != 0; }
  unsigned long* data() { return words_.data(); }

 private:
  static constexpr int word_bits = sizeof(unsigned long) * CHAR_BIT;
  static std::size_t word(int node) { return static_cast<std::size_t>(node / word_bits); }
  static unsigned long bit(int node) { return 1UL << node % word_bits; }

  std::array<unsigned long, limit / word_bits> words_{};
};

}  // namespace tessera::numa
