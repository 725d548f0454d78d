#include "runtime/api/snapshot/recording.hpp"

namespace tessera::runtime::snapshot {
namespace {

/// Enough to tell what a string is. Whole ones could make the file as large as the heap.
constexpr std::size_t most_text_bytes = 128;

std::string_view start_of_string(const Object& string) {
  const std::string_view all(
      reinterpret_cast<const char*>(memory_at(string.address + string.type->fixed_bytes)),
      load_word(string.address + word_bytes));
  if (all.size() <= most_text_bytes) return all;
  constexpr std::size_t most_continuations = 3;  // Of a character in UTF-8, which is not cut.
  std::size_t size = most_text_bytes;
  while (size > most_text_bytes - most_continuations && (all[size] & 0xC0) == 0x80) --size;
  return all.substr(0, size);
}

}  // namespace

void Recording::record(const HeapWalk& walk) {
  const os::Vector<HeapWalk::Link> links = walk.links();
  auto link = links.begin();
  walk.for_each_object([&](const Object& object, Place place) {
    const TypeNames& type = names.of(Header::of(object.address).type());
    begin_node(type.node_type, type.name, object.bytes);
    if (type.node_type == NodeType::string) spool_.put_text(start_of_string(object));
    put_slots(walk, object, place, type);
    for (; link != links.end() && link->from == place; ++link) put_link(*link);
    end_node();
  });
  end_nodes();
}

void Recording::put_slots(const HeapWalk& walk, const Object& object, Place place,
                          const TypeNames& type) {
  walk.for_each_reference(object, place, [&](std::size_t slot, Place to) {
    if (slot < type.slots.size()) return put_edge(EdgeType::property, type.slots[slot], to);
    slot -= type.slots.size();
    if (type.element_slots.empty())
      return put_edge(EdgeType::element, slot / type.slots_per_element, to);
    put_edge(EdgeType::property, type.element_slots[slot % type.slots_per_element], to);
  });
}

void Recording::put_link(const HeapWalk::Link& link) {
  using enum HeapWalk::Link::Kind;
  const bool holds = link.kind == soft || link.kind == value_of_key;
  const std::string_view name = link.kind == weak             ? "(referent)"
                                : link.kind == soft           ? "(soft referent)"
                                : link.kind == value_of_owner ? "(value)"
                                                              : "(value under this weak key)";
  put_edge(holds ? EdgeType::internal : EdgeType::weak, names.number_of(name), link.to);
}

}  // namespace tessera::runtime::snapshot
