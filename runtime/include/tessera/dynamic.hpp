// For language runtimes: objects of types described at run time, ways to hold values, and an
// interpreter's own stacks.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <utility>

#include "tessera/detail/dynamic_abi.hpp"
#include "tessera/field.hpp"
#include "tessera/mutator.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

/// Null, any object, a pointer to something outside the heap, or an immediate.
using Value = Tagged<Any>;

/// An object of a `DynamicType`. Offsets are those of its Layout.
class DynamicObject {
 public:
  DynamicObject() = delete;
  DynamicObject(const DynamicObject&) = delete;
  DynamicObject& operator=(const DynamicObject&) = delete;

  /// All but the length is zero. Throws OutOfMemory.
  static Ref<DynamicObject> make(Mutator& mutator, const DynamicType& type,
                                 std::size_t length = 0) {
    return detail::Raw::ref<DynamicObject>(
        abi::make_dynamic(detail::block_of(mutator), type, length, barriers::Birth::either));
  }

  /// The object, if there is one and its type is `type` or has that among its bases; otherwise
  /// null.
  static Ref<DynamicObject> cast(Ref<Value> value, const DynamicType& type) noexcept {
    const detail::Word word = detail::Raw::word(value);
    return detail::Raw::ref<DynamicObject>(abi::has_type(word, type.key()) ? word : 0);
  }

  /// Null for anything but an DynamicObject.
  static const DynamicType* type_of(Ref<Value> value) noexcept {
    return abi::dynamic_type_of(detail::Raw::word(value));
  }

  /// What lies at `offset`: `Field<Value>` for a slot, or a plain value.
  template <class T = Field<Value>>
  T& at(std::size_t offset) noexcept {
    return *reinterpret_cast<T*>(reinterpret_cast<std::byte*>(this) + offset);
  }
};

/// Doubles as immediates. The top 16 bits of a box are from 1 to 0xFFF1, so a runtime can use
/// 0xFFF2 and up, and the low three bits of a word whose top bits are zero, for its other
/// immediates.
struct NanBox {
  static Ref<Value> box(double number) noexcept {
    // NaNs have many forms, and some would wrap round.
    const double one = __builtin_isnan(number) ? std::numeric_limits<double>::quiet_NaN() : number;
    return Value::immediate(std::bit_cast<std::uint64_t>(one) + bias);
  }
  static bool is_number(Ref<Value> value) noexcept { return value.bits() - bias < 0xFFF1 * bias; }
  static double number(Ref<Value> value) noexcept {
    return std::bit_cast<double>(value.bits() - bias);
  }

 private:
  static constexpr std::uint64_t bias = std::uint64_t{1} << 48;
};

/// A tag beside a payload, which is 64 plain bits or an object. A collector's thread could not read
/// two words as one, so the first says by itself whether it is a reference, and the tag and the
/// payload change places. In a Layout it is 16 bytes whose first word is a slot.
class Variant {
  Field<Value> first_;
  std::uint64_t second_ = 0;

 public:
  static constexpr auto fields = tessera::fields<Variant>(&Variant::first_);

  void set_plain(std::uint32_t tag, std::uint64_t payload) noexcept {
    first_ = Value::integer(tag);
    second_ = payload;
  }
  void set_object(std::uint32_t tag, Ref<Any> object) noexcept {
    first_ = object;
    second_ = tag;
  }

  [[nodiscard]] std::uint32_t tag() const noexcept {
    return static_cast<std::uint32_t>(is_plain() ? first_.bits() >> 1 : second_);
  }
  /// Zero, or null, if it holds the other kind.
  [[nodiscard]] std::uint64_t plain() const noexcept { return is_plain() ? second_ : 0; }
  [[nodiscard]] Ref<Any> object() const noexcept {
    return detail::Raw::ref<Any>(is_plain() ? 0 : first_.bits());
  }

 private:
  [[nodiscard]] bool is_plain() const noexcept { return first_.is_integer(); }
};

/// A word of the program's own memory, which is a root whenever a RootCallback lists it.
class StackSlot : public detail::Reads<StackSlot, Value> {
 public:
  StackSlot() noexcept = default;
  template <detail::RefTo<Value> S>
  StackSlot(const S& source) noexcept : word_(detail::storable(source)) {}

  [[nodiscard]] Ref<Value> get() const noexcept { return detail::Raw::ref<Value>(word_); }

 private:
  detail::Word word_ = 0;
};

/// Lists roots that belong to one thread, for as long as it lasts. Only that thread may use them,
/// and not inside `blocking`. The callback is called while the thread is stopped, perhaps on
/// another, and lists each slot exactly once. It must not throw or use the heap.
class RootCallback {
 public:
  class Visitor {
   public:
    void operator()(std::span<StackSlot> slots) const {
      visit_(visitor_, reinterpret_cast<detail::Word*>(slots.data()), slots.size());
    }

   private:
    friend RootCallback;
    Visitor(abi::VisitRoots visit, void* visitor) : visit_(visit), visitor_(visitor) {}

    abi::VisitRoots visit_;
    void* visitor_;
  };

  /// Never moves objects.
  RootCallback(Mutator& mutator, std::function<void(const Visitor&)> callback)
      : block_(detail::block_of(mutator)), callback_(std::move(callback)) {
    abi::add_root_callback(block_, list, this);
  }
  RootCallback(const RootCallback&) = delete;
  RootCallback& operator=(const RootCallback&) = delete;
  ~RootCallback() { abi::remove_root_callback(block_, list, this); }

 private:
  static void list(void* self, abi::VisitRoots visit, void* visitor) noexcept {
    static_cast<RootCallback*>(self)->callback_(Visitor(visit, visitor));
  }

  barriers::ThreadBlock& block_;
  std::function<void(const Visitor&)> callback_;
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
