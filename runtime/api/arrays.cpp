// Copying between arrays, in slices with a poll between them.
#include <array>
#include <cstring>
#include <stdexcept>
#include <string>

#include "runtime/api/running.hpp"
#include "tessera/barriers/fast_paths.hpp"
#include "tessera/detail/abi.hpp"

namespace tessera::runtime {
namespace {

/// A load barrier may have to move the object that it finds, so slots go in smaller slices.
constexpr std::size_t plain_slice_bytes = 64 * kib;
constexpr std::size_t slot_slice_bytes = 4 * kib;

void check_elements(Word array, std::size_t first, std::size_t count) {
  if (array != 0 && type_of(Header::of(Address(array))).element_bytes == 0) {
    throw std::invalid_argument("tessera: copying elements of an object that is not an array");
  }
  const std::size_t length = array != 0 ? load_word(Address(array) + word_bytes) : 0;
  if (first > length || count > length - first) {
    throw std::out_of_range("tessera: copying " + std::to_string(count) + " elements at index " +
                            std::to_string(first) + " of an array of " + std::to_string(length));
  }
}

void copy_slot(Word* from, Word* to) {
  constexpr auto kind = barriers::SlotKind::tagged;
  // Acquire and release, so that an AtomicField's object is whole for whoever finds the copy.
  const Word value = barriers::after_load<kind>(from, __atomic_load_n(from, __ATOMIC_ACQUIRE));
  barriers::store<kind, __ATOMIC_RELEASE>(to, value);
}

/// Copies the bytes [begin, end) of a run of elements, which are whole words if they have slots.
void copy_slice(const Type& type, Address from, Address to, std::size_t begin, std::size_t end,
                bool backwards) {
  const std::span<const std::size_t> slots = type.details->element_slots;
  if (slots.empty()) {
    std::memmove(memory_at(to + begin), memory_at(from + begin), end - begin);
    return;
  }
  const bool only_slots = slots.size() * word_bytes == type.element_bytes;
  for (std::size_t done = 0; done < end - begin; done += word_bytes) {
    const std::size_t at = backwards ? end - word_bytes - done : begin + done;
    if (only_slots || std::ranges::binary_search(slots, at % type.element_bytes)) {
      copy_slot(memory_at(from + at), memory_at(to + at));
    } else {
      std::memcpy(memory_at(to + at), memory_at(from + at), word_bytes);
    }
  }
}

}  // namespace
}  // namespace tessera::runtime

void tessera::abi::copy_elements(ThreadBlock& block, Word from, std::size_t from_index, Word to,
                                 std::size_t to_index, std::size_t count) {
  using namespace runtime;
  MutatorThread& thread = running_thread(block);
  ++thread.calls;
  check_elements(from, from_index, count);
  check_elements(to, to_index, count);
  if (count == 0) return;
  const Type& type = type_of(Header::of(Address(from)));
  const Type& to_type = type_of(Header::of(Address(to)));
  if (type.element_bytes != to_type.element_bytes ||
      !std::ranges::equal(type.details->element_slots, to_type.details->element_slots)) {
    throw std::invalid_argument("tessera: copying between arrays of different elements");
  }

  const std::size_t from_offset = type.fixed_bytes + from_index * type.element_bytes;
  const std::size_t to_offset = to_type.fixed_bytes + to_index * type.element_bytes;
  const std::size_t bytes = count * type.element_bytes;
  const std::size_t slice =
      type.details->element_slots.empty() ? plain_slice_bytes : slot_slice_bytes;
  const bool backwards = from == to && to_index > from_index;
  std::array arrays{from, to};
  for (std::size_t done = 0; done < bytes; done += slice) {
    if (barriers::poll_flag(block)) {
      const Rooted rooted(thread, arrays);
      barriers::poll_slow(block);
    }
    const std::size_t size = std::min(slice, bytes - done);
    const std::size_t begin = backwards ? bytes - done - size : done;
    copy_slice(type, Address(arrays[0]) + from_offset, Address(arrays[1]) + to_offset, begin,
               begin + size, backwards);
  }
}
