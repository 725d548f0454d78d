// The managed types, and one way to reach the slots and the contents of them all.
//
// An object's plain contents are a pattern made from its stamp, a random number. So the stamp says
// both which object this is and what was last written to it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <tessera/tessera.hpp>
#include "os/in_library.hpp"

namespace tessera::stress {

/// The heap does not hold what the model says it should.
class Mismatch : public std::runtime_error {
 public:
  explicit Mismatch(const std::string& what) : std::runtime_error("mismatch: " + what) {}
};

using Value = Ref<Tagged<>>;

/// For while a model keeps plain references in memory that is not scanned. Unlike a NoMove scope it
/// needs no reserve, which a full heap does not have.
using NotPreempted = os::InLibrary;
using Stamp = std::int64_t;  ///< Positive, and fits a tagged integer.

struct Node {
  Field<Tagged<>> tagged;
  AtomicField<Tagged<>> atomic;
  Field<Any> plain;
  Stamp stamp;
  static constexpr auto fields = tessera::fields<Node>(&Node::tagged, &Node::atomic, &Node::plain);
};

/// Too large to be sure of being born young, so its constructor's stores may need remembering.
struct Wide {
  Field<Tagged<>> first;
  Field<Tagged<>> second;
  std::array<std::byte, 40'000> bytes;
  Field<Tagged<>> last;
  static constexpr auto fields = tessera::fields<Wide>(&Wide::first, &Wide::second, &Wide::last);
};

struct Entry {
  Stamp stamp;
  Field<Tagged<>> value;
  Stamp inverse;
  static constexpr auto fields = tessera::fields<Entry>(&Entry::value);
};

using Entries = Array<Entry>;
using References = Array<Field<Tagged<>>>;  ///< The first element is the stamp.
using Bytes = Array<std::byte>;

enum class Kind : std::uint8_t { node, wide, entries, references, bytes };

/// Calls `use` with `value` as the type that `kind` names, or with null if it is anything else.
template <class Use>
decltype(auto) as_kind(Kind kind, Value value, Use use) {
  switch (kind) {
    case Kind::node:
      return use(value.as<Node>());
    case Kind::wide:
      return use(value.as<Wide>());
    case Kind::entries:
      return use(value.as<Entries>());
    case Kind::references:
      return use(value.as<References>());
    case Kind::bytes:
      break;
  }
  return use(value.as<Bytes>());
}

inline std::byte pattern(Stamp stamp, std::size_t index) {
  return static_cast<std::byte>(static_cast<std::size_t>(stamp >> index % 8 * 8) + index / 8);
}

inline void paint(std::span<std::byte> bytes, Stamp stamp) {
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = pattern(stamp, i);
}

/// Looks at no more than `limit` elements.
inline bool is_painted(std::span<const std::byte> bytes, Stamp stamp,
                       std::size_t limit = SIZE_MAX) {
  for (std::size_t i = 0; i < bytes.size() && i < limit; ++i) {
    if (bytes[i] != pattern(stamp, i)) return false;
  }
  return true;
}

/// What an object holds beside its slots.
struct Contents {
  Stamp stamp = 0;
  std::size_t length = 0;  ///< Of an array.
};

/// Its slots are null, and it has yet to be painted. Throws OutOfMemory.
Value make_object(Mutator& mutator, Kind kind, std::size_t length);
/// Null unless `value` is an object of one of the kinds.
Ref<Any> untagged(Value value);

void paint(Kind kind, Value object, Stamp stamp);
/// Whether `object` is of this kind and has these contents, in its first `limit` elements.
bool matches(Kind kind, Value object, Contents contents, std::size_t limit);

std::size_t slot_count(Kind kind, std::size_t length);
std::size_t size_of(Kind kind, std::size_t length);
/// Of the longest array that takes no more than `bytes`.
std::size_t length_for(Kind kind, std::size_t bytes);
bool takes_integers(Kind kind, std::size_t slot);
Value load(Kind kind, Value object, std::size_t slot);
/// Returns what the slot held.
Value exchange(Kind kind, Value object, std::size_t slot, Value value);

}  // namespace tessera::stress
