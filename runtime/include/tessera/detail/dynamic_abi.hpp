// The library's entry points behind dynamic.hpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "tessera/detail/abi.hpp"

namespace tessera::inline v1 {

/// A type that is known only at run time. Offsets and sizes are in bytes, and slots are
/// word-aligned.
struct Layout {
  std::string_view name;
  /// Of the fixed part. With a tail this is a multiple of 8, and its first word is the length.
  std::size_t bytes = 0;
  std::span<const std::size_t> slots{};
  std::size_t element_bytes = 0;  ///< Zero for no tail.
  std::span<const std::size_t> element_slots{};
  const DynamicType* base = nullptr;  ///< Whose fixed part, with its slots, this one begins with.
  void* data = nullptr;               ///< For the program's own use.
  /// What heap snapshots call the slots: no names, or one for each.
  std::span<const std::string_view> slot_names{};
  std::span<const std::string_view> element_slot_names{};
};

/// Serves every heap, and lasts until it has been released and has no objects.
class DynamicType {
 public:
  /// Copies `layout`. Throws std::invalid_argument, or std::length_error if 262,144 types are
  /// still loaded after collecting. Once the process has released a type, or has that many, this
  /// may move objects as a call that takes the Mutator does.
  static const DynamicType& define(const Layout& layout);
  /// How many have been defined, and not yet unloaded.
  static std::size_t count() noexcept;

  /// Lets the type be unloaded once no heap has an object of it, and no type derives from it. From
  /// now on it may be used only in a heap in which the caller keeps such an object alive. Any
  /// thread may call this, once. `on_unload` then gets `data()`, on any thread; it must not wait
  /// for another, or call anything of Tessera's but `release`.
  void release(void (*on_unload)(void* data) = nullptr) const noexcept;

  DynamicType(const DynamicType&) = delete;
  DynamicType& operator=(const DynamicType&) = delete;

  [[nodiscard]] void* data() const noexcept { return data_; }
  [[nodiscard]] const barriers::TypeKey& key() const noexcept { return key_; }

 private:
  DynamicType() = default;

  // These are tessera_type, in inline.h.
  barriers::TypeKey key_;
  std::size_t inline_bytes_ = barriers::TypeKey::unregistered;
  std::size_t element_bytes_ = 0;
  std::size_t inline_lengths_ = 0;

  void* data_ = nullptr;
};

namespace abi {

/// Returns a zeroed object. Throws OutOfMemory, or std::invalid_argument for a length with no tail.
Word make_dynamic(ThreadBlock& block, const DynamicType& type, std::size_t length,
                  barriers::Birth birth);
const DynamicType* dynamic_type_of(Word value) noexcept;

using VisitRoots = void (*)(void* visitor, Word* slots, std::size_t count);
using ListRoots = void (*)(void* data, VisitRoots visit, void* visitor);
void add_root_callback(ThreadBlock& block, ListRoots list, void* data);
void remove_root_callback(ThreadBlock& block, ListRoots list, void* data) noexcept;

}  // namespace abi
}  // namespace tessera::inline v1
