// The library's entry points that the inline half of the API calls, apart from the barriers'.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tessera/barriers/build.hpp"
#include "tessera/barriers/slow_paths.hpp"

namespace tessera::inline v1 {
class Heap;
class DynamicType;
struct Placement;
struct TypeCount;

/// How much of the heap a collection covers.
enum class Collection : std::uint8_t { young, full };
}  // namespace tessera::inline v1

namespace tessera::inline v1::abi {

using barriers::ThreadBlock;
using barriers::TypeKey;
using barriers::Word;

struct TypeDescription {
  std::string_view name;
  std::size_t bytes;  ///< Of the fixed part, without the header and the length.
  std::span<const std::size_t> slots;
  std::size_t element_bytes;  ///< Zero for a type with no tail.
  std::span<const std::size_t> element_slots;
  const TypeKey* base = nullptr;
  const DynamicType* dynamic = nullptr;
};

/// Fills in `key` unless that is done already.
void register_type(TypeKey& key, const TypeDescription& description);
/// Whether `value` is an object of that type, or of one that extends it.
bool has_type(Word value, const TypeKey& key) noexcept;
[[noreturn]] void throw_out_of_memory(ThreadBlock& block, const TypeKey& type, std::size_t length);

/// What `leave` needs to put the thread back as `enter` found it.
struct Entry {
  ThreadBlock* block;
  ThreadBlock* previous;
};
enum class Stay : bool { until_left, attached };

Entry enter(Heap& heap, Stay stay, bool polls_page, barriers::Build compiled = {});
/// One more scope for a thread that is running.
Entry borrow(ThreadBlock& block) noexcept;
void leave(Entry entry) noexcept;
void begin_blocking(ThreadBlock& block) noexcept;
void end_blocking(ThreadBlock& block) noexcept;
void copy_elements(ThreadBlock& block, Word from, std::size_t from_index, Word to,
                   std::size_t to_index, std::size_t count);
void begin_no_move(ThreadBlock& block, std::size_t bytes);
void end_no_move(ThreadBlock& block) noexcept;
void collect(ThreadBlock& block, Collection extent);
bool help_for(ThreadBlock& block, std::chrono::nanoseconds time) noexcept;
void set_paced(ThreadBlock& block, bool paced) noexcept;
std::vector<TypeCount> census(ThreadBlock& block);
Placement placement(ThreadBlock& block);
void place_large_on(ThreadBlock& block, std::optional<int> node);

/// Whether an address lies in the heap that the thread is running in.
bool is_in_heap(const void* address) noexcept;

/// Takes a root slot, which holds null, in the heap that the thread is running in.
Word* acquire_root();
void store_root(Word* slot, Word value) noexcept;
void release_root(Word* slot) noexcept;

struct Pinned {
  Word* root = nullptr;
  std::atomic<std::uint32_t>* count = nullptr;
  std::span<std::byte> bytes;
};
Pinned pin(ThreadBlock& block, Word object, std::size_t offset, std::size_t bytes);
void unpin(const Pinned& pinned) noexcept;

// For checked builds. Each names what is wrong and aborts.
[[noreturn]] void misuse(const char* what) noexcept;
void check_new_field(const Word* slot) noexcept;
void check_field(const Word* slot) noexcept;
void check_same_heap(Word value) noexcept;
bool is_in_any_heap(Word value) noexcept;  ///< This one only answers.

}  // namespace tessera::inline v1::abi
