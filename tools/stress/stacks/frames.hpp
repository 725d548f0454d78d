// Holds plain pointers, and integers that look like them, in frames and registers.
//
// The model is in malloc'ed memory, which the heap does not scan, and dead frames are wiped after
// each use of an object. So the word under test is often all that keeps its object alive.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <tessera/weak.hpp>
#include <vector>

#include "os/function_ref.hpp"
#include "runtime/objects/header.hpp"
#include "tools/stress/stacks/bystander.hpp"
#include "tools/stress/stacks/decoys.hpp"
#include "tools/stress/stacks/stock.hpp"

namespace tessera::stress::stacks {

struct Tally {
  std::uint64_t pointers = 0;
  std::uint64_t decoys = 0;
  std::uint64_t undeclared_waits = 0;

  Tally& operator+=(const Tally& other);
};

/// One thread at a time may use it. Its functions throw Mismatch.
class Frames {
 public:
  Frames(Heap& heap, Mutator& mutator, Ballast& ballast, const Root<Showcase>& showcase,
         std::uint64_t seed);

  /// Holds a few words in a frame during `meanwhile`, which may call `hold` and `step`.
  void hold(Mutator& mutator, os::FunctionRef<void()> meanwhile);

  /// Holds some briefly, in a frame, in registers or in deep recursion, or uses those of a `hold`.
  void step(Mutator& mutator);

  void audit() const { stock_.audit(); }
  [[nodiscard]] const Tally& tally() const { return tally_; }

 private:
  static constexpr std::size_t callee_saved_registers = 6;

  /// The model of one word: a pointer, or with no specimen a decoy.
  struct Held {
    Word word = 0;
    std::shared_ptr<Specimen> specimen;
    Word reference = 0;
    runtime::TypeIndex type{};
    bool needs_root = false;
    // Any of these may be empty.
    Root<Weak<Any>> weak;
    Root<Tagged<>> root;
    Pin pin;
    std::optional<std::uint32_t> hash;

    [[nodiscard]] Item item() const { return {detail::Raw::ref<Tagged<>>(reference), specimen}; }
  };

  /// Lives in a frame.
  struct Group {
    std::array<volatile Word, callee_saved_registers> words{};
    std::vector<Held> model;
  };

  /// What a thread does while it holds its words.
  struct Pastime {
    enum class Way : std::uint8_t { allocate, collect, poll, block, wait };
    Way way = Way::allocate;
    Collection extent = Collection::young;
    Wait wait = Wait::future;
  };

  // held.cpp
  void fill(Mutator& mutator, Group& group, std::size_t count);
  void take(Mutator& mutator, Held& held, volatile Word& word);
  void check(const Group& group, Depth depth) const;
  void check_address(const Held& held) const;
  void use(Mutator& mutator, Group& group);
  void use(Mutator& mutator, const Group& group, Held& held);
  void release(Group& group);

  // frames.cpp
  void hold(Mutator& mutator, std::size_t count, os::FunctionRef<void(Group&)> meanwhile);
  Pastime draw_pastime(std::size_t collects_one_in);
  void pass(Mutator& mutator, Pastime pastime);
  void pass_in_registers(Mutator& mutator, Group& group, Pastime pastime);
  void descend(Mutator& mutator, std::size_t depth);

  Heap& heap_;
  Ballast& ballast_;
  const bool waits_undeclared_;  ///< With `stacks=precise`, that would be a deadlock.
  Random random_;
  Stock stock_;
  Decoys decoys_;
  std::vector<Group*> groups_;  ///< From the outermost frame.
  Tally tally_;
};

}  // namespace tessera::stress::stacks
