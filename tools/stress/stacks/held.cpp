// What is done with the words of a group. None of it is inlined, so that the copies that it makes
// of an address end with its own frame.
#include <fmt/core.h>
#include <tessera/identity.hpp>

#include "runtime/objects/object.hpp"
#include "tools/stress/stacks/frames.hpp"

namespace tessera::stress::stacks {
namespace {

constexpr std::string_view by_stack = "a stack";

runtime::TypeIndex type_at(Word reference) {
  return runtime::Header::of(runtime::Address(reference)).type();
}

/// A Ref, or a plain pointer to the object's first byte, its last, any other or its end.
Word draw_pointer(Random& random, Word reference, std::size_t bytes) {
  constexpr std::size_t header = barriers::word_bytes;
  if (random.one_in(5)) return reference;
  const std::array offsets{header, bytes - 1, bytes, random.between(header, bytes)};
  return reinterpret_cast<Word>(barriers::dereference<std::byte>(reference)) +
         random.among(offsets);
}

}  // namespace

[[gnu::noinline]] void Frames::fill(Mutator& mutator, Group& group, std::size_t count) {
  group.model.resize(count);
  decoys_.aim(mutator);
  const std::size_t surely_a_pointer = random_.below(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (i == surely_a_pointer || random_.one_in(2)) {
      take(mutator, group.model[i], group.words[i]);
    } else {
      group.words[i] = group.model[i].word = decoys_.next();
      ++tally_.decoys;
    }
  }
}

[[gnu::noinline]] void Frames::take(Mutator& mutator, Held& held, volatile Word& word) {
  const Item item = stock_.draw(mutator);
  const Local<Tagged<>> object(mutator, item.value);
  if (random_.one_in(2)) {
    held.weak =
        ballast_.allocate(mutator, [&] { return Weak<Any>::make(mutator, untagged(object)); });
  }
  if (random_.one_in(8)) held.root = object;
  held.specimen = item.specimen;
  held.reference = object.bits();
  held.type = type_at(held.reference);
  word = held.word = draw_pointer(random_, held.reference, held.specimen->bytes());
  // The end of a small record with references holds it in place, but does not keep it alive.
  const runtime::Object made{runtime::Address(held.reference)};
  held.needs_root = made.type->element_bytes == 0 && made.has_slots() &&
                    held.word == reinterpret_cast<Word>(runtime::memory_at(made.end()));
  if (held.needs_root) held.root = object;
  decoys_.remember(held.reference);
  ++tally_.pointers;
}

/// Does not read the object.
void Frames::check_address(const Held& held) const {
  const Item item = held.item();
  if (held.weak) {
    const Value watched = held.weak->get();
    if (!watched) mismatch(by_stack, *held.specimen, "has had its weak reference cleared");
    if (watched != item.value)
      mismatch(by_stack, *held.specimen, "has another address in a weak reference");
  }
  if (held.root && held.root != item.value)
    mismatch(by_stack, *held.specimen, "has another address in a Root");
  stock_.check_addresses(item);
}

/// Addresses come first, since to read an object that has gone may crash.
[[gnu::noinline]] void Frames::check(const Group& group, Depth depth) const {
  for (std::size_t i = 0; i < group.model.size(); ++i) {
    const Held& held = group.model[i];
    if (const Word word = group.words[i]; word != held.word) {
      throw Mismatch(fmt::format("the {} {:#x} on a stack was rewritten as {:#x}",
                                 held.specimen ? "pointer" : "integer", held.word, word));
    }
    if (held.specimen) check_address(held);
  }
  for (const Held& held : group.model) {
    if (!held.specimen) continue;
    const Item item = held.item();
    if (type_at(held.reference) != held.type) mismatch(by_stack, *held.specimen, "has gone");
    check_contents(by_stack, item, depth);
    if (held.hash && identity_hash(item.value) != *held.hash)
      mismatch(by_stack, *held.specimen, "has another hash");
    if (!is_painted(held.pin.bytes(), held.specimen->contents.stamp, 8))
      mismatch(by_stack, *held.specimen, "has other bytes at its pinned address");
  }
}

[[gnu::noinline]] void Frames::use(Mutator& mutator, Group& group) {
  check(group, Depth::glance);
  for (Held& held : group.model) {
    if (held.specimen) use(mutator, group, held);
  }
}

void Frames::use(Mutator& mutator, const Group& group, Held& held) {
  Specimen& specimen = *held.specimen;
  switch (random_.below(8)) {
    case 0:
      if (!specimen.is_shared) stock_.repaint(held.item());
      return;
    case 1:
      if (specimen.has_slots() && !specimen.is_shared) {
        const Ref<Node> child = ballast_.allocate(mutator, [&] { return mutator.make<Node>(); });
        check(group, Depth::glance);
        stock_.adopt(held.item(), child);
      } else if (specimen.kind == Kind::bytes) {
        const std::span<std::byte> bytes = *held.item().value.as<Bytes>();
        specimen.contents.stamp = stock_.new_stamp();
        mutator.blocking([&] { paint(bytes, specimen.contents.stamp); });
        check(group, Depth::glance);
      }
      return;
    case 2:
      return random_.one_in(32) ? stock_.crowd(held.item()) : stock_.shelve(held.item());
    case 3:
      if (!held.needs_root) held.root = nullptr;
      return stock_.withdraw(held.item());
    case 4:
      if (random_.one_in(4)) stock_.show(held.item());
      return;
    case 5:
      held.hash = identity_hash(held.item().value);
      return;
    case 6:
      held.pin = random_.one_in(2) ? Pin(mutator, held.item().value.as<Bytes>()) : Pin();
      return;
    default:
      return;
  }
}

/// What goes back on the shelf is checked again once it has been free to move.
[[gnu::noinline]] void Frames::release(Group& group) {
  check(group, Depth::whole);
  for (std::size_t i = 0; i < group.model.size(); ++i) {
    if (group.model[i].specimen && random_.one_in(3)) stock_.shelve(group.model[i].item());
    group.words[i] = 0;
  }
}

}  // namespace tessera::stress::stacks
