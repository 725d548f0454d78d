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

/// Why `Mutator::help_until` has returned.
enum class Helped : std::uint8_t { out_of_work, deadline, readable };
}  // namespace tessera::inline v1

namespace tessera::inline v1::abi {

using barriers::ThreadBlock;
using barriers::TypeKey;
using barriers::Word;

/// The name of a member that holds slots. One inside another comes after it.
struct FieldName {
  std::size_t offset;  ///< As the program knows it: a tail's length is at zero.
  std::size_t bytes;
  std::string_view name;
};

struct TypeDescription {
  std::string_view name;
  std::size_t bytes;  ///< Of the fixed part, without the header and the length.
  std::span<const std::size_t> slots;
  std::size_t element_bytes;  ///< Zero for a type with no tail.
  std::span<const std::size_t> element_slots;
  const TypeKey* base = nullptr;
  const DynamicType* dynamic = nullptr;
  std::span<const FieldName> field_names{};
  std::span<const FieldName> element_field_names{};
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
Helped help_until(ThreadBlock& block, std::chrono::steady_clock::time_point deadline,
                  int descriptor) noexcept;
void set_paced(ThreadBlock& block, bool paced) noexcept;
std::vector<TypeCount> census(ThreadBlock& block);
void write_snapshot(ThreadBlock& block, std::string_view path);
Placement placement(ThreadBlock& block);
void place_large_on(ThreadBlock& block, std::optional<int> node);

/// Whether an address lies in the heap that the thread is running in.
bool is_in_heap(const void* address) noexcept;

/// Takes a root slot, which holds null, in the heap that the thread is running in.
Word* acquire_root();
void store_root(Word* slot, Word value) noexcept;
void release_root(Word* slot) noexcept;
/// Any thread may call it. Copies to `to` if that is a slot of the same heap's, and otherwise to a
/// new slot, and returns which. One of the two may be null.
Word* copy_root(Word* from, Word* to);

/// Ends a Local that is not the last word of its thread's Locals.
[[gnu::cold]] void end_buried_local(ThreadBlock& block, Word* slot) noexcept;
/// A Handle is the address of a slot. If that is one of this thread's Locals, this makes it
/// negative, with a note of which Local is there.
std::intptr_t watch_local(std::intptr_t handle) noexcept;
/// Loads through a negative Handle, or aborts if its Local has ended.
[[gnu::cold, gnu::pure]] Word load_watched(std::intptr_t handle) noexcept;

/// Any thread may call these. Throws std::bad_alloc.
[[nodiscard]] void* allocate_scanned(std::size_t bytes, std::size_t alignment);
void free_scanned(void* memory) noexcept;

struct Pinned {
  Word* root = nullptr;
  std::atomic<std::uint32_t>* count = nullptr;
  std::span<std::byte> bytes;
};
Pinned pin(ThreadBlock& block, Word object, std::size_t offset, std::size_t bytes);
void unpin(const Pinned& pinned) noexcept;

// Each of these names what is wrong and aborts.
[[noreturn]] void misuse(const char* what) noexcept;
[[noreturn]] void name_misplaced_base(std::string_view type, std::string_view base) noexcept;
void check_relocatable(Word object) noexcept;
void check_field_copy(const Word* slot) noexcept;

/// A type of its own, so that the compiler knows that a constructor's stores leave it alone.
enum class Auditing : bool { no, yes };
extern "C" [[gnu::visibility("default"),
             gnu::tls_model("initial-exec")]] constinit thread_local Auditing tessera_auditing_v1;
void begin_audit(Word object) noexcept;
/// Pure, so that the compiler need not take a Field's constructor to write anything else.
[[gnu::cold, gnu::pure]] bool is_forgotten(const Word* slot) noexcept;
[[noreturn]] void name_forgotten(const Word* slot) noexcept;
void end_audit() noexcept;

// The same for checked builds.
void check_new_field(const Word* slot) noexcept;
void check_moved_field(const Word* slot) noexcept;
void check_field(const Word* slot) noexcept;
void check_local(const ThreadBlock& block, const Word* slot) noexcept;
void check_whole_object(Word object) noexcept;
void check_same_heap(Word value) noexcept;
void check_stacks_are_scanned() noexcept;
[[noreturn]] void name_stale_ref(Word value) noexcept;

// These only answer.
bool is_in_any_heap(Word value) noexcept;
inline constexpr std::uint64_t never_good = ~std::uint64_t{0};
/// For a Ref at `place` that was good when some thread's `calls` was `good_at`.
bool is_ref_good(const void* place, Word value, std::uint64_t good_at) noexcept;

}  // namespace tessera::inline v1::abi
