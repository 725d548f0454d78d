#include "tools/stress/model.hpp"

#include <fmt/core.h>
#include <array>
#include <string>

namespace tessera::stress {

std::string describe(Kind kind, Contents contents) {
  constexpr std::array names{"node", "wide object", "array of structs", "array of references",
                             "array of bytes"};
  return fmt::format("the {} {:x} ({} bytes)", names[static_cast<std::size_t>(kind)],
                     contents.stamp, size_of(kind, contents.length));
}

namespace {

std::string describe(const Shadow& object) { return describe(object.kind, object.contents); }

std::string describe(Expected expected) {
  if (expected.object != nullptr) return describe(*expected.object);
  return expected.integer != 0 ? fmt::format("the integer {}", expected.integer) : "null";
}

}  // namespace

void mismatch(Expected expected, Origin origin, const char* problem) {
  const std::string where = origin.owner != nullptr
                                ? fmt::format("slot {} of {}", origin.slot, describe(*origin.owner))
                                : "a root";
  throw Mismatch(fmt::format("{} should hold {}, but {}", where, describe(expected), problem));
}

void compare(Value value, Expected expected, Origin origin, Depth depth) {
  const Shadow* const object = expected.object;
  const bool same =
      object != nullptr
          ? matches(object->kind, value, object->contents, depth == Depth::whole ? SIZE_MAX : 8)
          : value == (expected.integer != 0 ? Tagged<>::integer(expected.integer) : nullptr);
  if (same) return;
  mismatch(expected, origin,
           !value               ? "holds null"
           : value.is_integer() ? "holds a wrong integer"
                                : "holds an object of another type or with other contents");
}

}  // namespace tessera::stress
