// What a graph should look like, kept outside the heap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tools/stress/objects.hpp"

namespace tessera::stress {

struct Shadow;

/// What a slot or a root should hold: an object, or else an integer, or null if that is zero.
struct Expected {
  Shadow* object = nullptr;
  std::int64_t integer = 0;
};

/// The model of one object.
struct Shadow {
  Kind kind;
  Contents contents;
  std::vector<Expected> slots;

  bool doomed = false;      ///< The next audit cuts every reference to it.
  std::uint64_t audit = 0;  ///< The last audit that reached it,
  Value found{};            ///< and where that one found it.
};

/// Where a value was read: a slot of `owner`, or if there is none, a root.
struct Origin {
  const Shadow* owner = nullptr;
  std::size_t slot = 0;
};

enum class Depth : bool { glance, whole };

/// Throws Mismatch unless `value` is what is expected. Does not follow its slots.
void compare(Value value, Expected expected, Origin origin, Depth depth);

std::string describe(Kind kind, Contents contents);
[[noreturn]] void mismatch(Expected expected, Origin origin, const char* problem);

}  // namespace tessera::stress
