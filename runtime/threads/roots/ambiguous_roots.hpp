#pragma once

#include "runtime/threads/roots/deep_stacks.hpp"

namespace tessera::runtime {

/// A word that may be a pointer, and in its spare bits the node of the thread that has it, if any.
class AmbiguousRoot {
 public:
  AmbiguousRoot() = default;
  AmbiguousRoot(Address word, std::optional<numa::Node> node)
      : bits_(word.raw() | (node ? numa::index(*node) + 1 : 0) << node_shift) {}

  [[nodiscard]] Address word() const { return Address(bits_ % (Word{1} << node_shift)); }
  [[nodiscard]] std::optional<numa::Node> node() const {
    const Word number = bits_ >> node_shift;
    return number != 0 ? std::optional(static_cast<numa::Node>(number - 1)) : std::nullopt;
  }
  bool operator==(const AmbiguousRoot&) const = default;

 private:
  static constexpr unsigned node_shift = 48;
  Word bits_ = 0;
};

enum class ScannedMemory : bool { left_out, included };

/// The words of a stopped program that may be pointers into a heap: those in the registers and
/// stacks of `threads`, and in the memory that it has asked to have scanned. They come in the order
/// of their offsets.
///
/// All are as they were in one pause. No barrier watches such memory, so a thread that ran
/// meanwhile could move a pointer from a part that had yet to be read to a part that had been.
os::Vector<AmbiguousRoot> read_ambiguous_roots(std::span<MutatorThread* const> threads,
                                               ScannedMemory memory, const Geometry& geometry,
                                               const numa::Topology& topology,
                                               const DeepStacks& deep);

}  // namespace tessera::runtime
