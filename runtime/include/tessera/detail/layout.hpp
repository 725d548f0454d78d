// Turns a C++ type into the description that the collector traces by.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "tessera/array.hpp"
#include "tessera/detail/abi.hpp"
#include "tessera/detail/variant.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT::detail {

template <class Owner, class Extended, class... Members>
struct FieldList {
  using Class = Owner;
  using Base = Extended;  ///< Or void.
  std::tuple<Members...> members;
};

template <class T>
concept Slot = std::is_same_v<typename T::SlotType, T>;

template <class T>
concept ListsFields = requires {
  typename decltype(T::fields)::Class;
};

template <class T>
struct BaseOf {
  using Class = void;
};
template <ListsFields T>
struct BaseOf<T> {
  using Class = typename decltype(T::fields)::Base;
};

template <class From, class To>
consteval bool is_extension() {
  if constexpr (std::is_void_v<typename BaseOf<From>::Class>) {
    return false;
  } else {
    return std::is_same_v<typename BaseOf<From>::Class, To> ||
           is_extension<typename BaseOf<From>::Class, To>();
  }
}

template <class From, class To>
concept Extends =
    !std::is_same_v<From, To> && std::is_convertible_v<From*, To*> && is_extension<From, To>();

template <class T>
concept SaysRelocatable = std::is_same_v<typename T::Relocatable, T>;

template <class T>
concept Destructs = !std::is_trivially_destructible_v<T> && ListsFields<T> &&
                    (SaysRelocatable<T> || std::has_virtual_destructor_v<T>);

template <class T, class Source>
concept DeclaresAssignment = requires {
  static_cast<T& (T::*)(Source)>(&T::operator=);
};
template <class T, class Source>
concept DeclaresNoexceptAssignment = requires {
  static_cast<T& (T::*)(Source) noexcept>(&T::operator=);
};

/// Only a Ref, and what inherits its assignments, may throw when moved but not when copied. The
/// standard traits would not do, since GCC takes whatever is trivial to throw nothing.
template <class T>
concept HasRefMember = std::is_class_v<T> && DeclaresNoexceptAssignment<T, const T&> &&
    DeclaresAssignment<T, T&&> && !DeclaresNoexceptAssignment<T, T&&>;

template <class T>
struct Repeated {};
template <class E, std::size_t count>
struct Repeated<E[count]> {  // NOLINT(modernize-avoid-c-arrays): describes the user's arrays
  using Element = E;
};
template <class E, std::size_t count>
struct Repeated<std::array<E, count>> {
  using Element = E;
};

template <class T>
concept Repeats = requires {
  typename Repeated<T>::Element;
};

template <class T>
consteval bool has_slots() {
  if constexpr (Repeats<T>) {
    return has_slots<std::remove_cv_t<typename Repeated<T>::Element>>();
  } else if constexpr (ListsFields<T>) {
    return std::tuple_size_v<decltype(T::fields.members)> != 0;
  } else {
    return Slot<T>;
  }
}

template <class T>
void list_slots(std::size_t offset, std::vector<std::size_t>& slots);

template <class T, class Member, class Base>
void list_member_slots(Member Base::*member, std::size_t offset, std::vector<std::size_t>& slots) {
  static_assert(has_slots<std::remove_cv_t<Member>>(),
                "`fields` lists only Fields, and arrays and structs that hold Fields");
  // In the Itanium C++ ABI a pointer to a data member is that member's offset.
  const auto position = std::bit_cast<std::size_t>(static_cast<Member T::*>(member));
  list_slots<std::remove_cv_t<Member>>(offset + position, slots);
}

template <class T>
void list_slots(std::size_t offset, std::vector<std::size_t>& slots) {
  static_assert(alignof(T) <= barriers::word_bytes, "a managed type is aligned to 8 bytes at most");
  if constexpr (Slot<T>) {
    slots.push_back(offset);
  } else if constexpr (Repeats<T>) {
    using Element = std::remove_cv_t<typename Repeated<T>::Element>;
    const std::size_t end = has_slots<Element>() ? sizeof(T) : 0;
    for (std::size_t at = 0; at < end; at += sizeof(Element)) {
      list_slots<Element>(offset + at, slots);
    }
  } else if constexpr (ListsFields<T>) {
    static_assert(std::is_same_v<typename decltype(T::fields)::Class, T>,
                  "`fields` names another class: a subclass has its own, made by `extends`");
    std::apply([&](auto... members) { (list_member_slots<T>(members, offset, slots), ...); },
               T::fields.members);
  } else {
    static_assert(std::is_trivially_copy_constructible_v<T> || HasRefMember<T> ||
                      !(std::is_trivially_destructible_v<T> || std::has_virtual_destructor_v<T>),
                  "this type may hold Fields: list them in `static constexpr auto fields = "
                  "tessera::fields<T>(...)`, which may be empty");
  }
}

template <auto member>
const char* signature_with() {
  return __PRETTY_FUNCTION__;
}

/// From a signature that ends in "&Node::left]".
inline std::string_view member_in(std::string_view signature) {
  signature.remove_suffix(1);
  return signature.ends_with(')') ? "" : signature.substr(signature.rfind(':') + 1);
}

template <auto>
struct Constant;

template <class T>
void list_names(std::size_t offset, std::vector<abi::FieldName>& names);

/// A member has no name if the compiler cannot take the pointer to it as a template's argument.
template <class T, std::size_t index, class Member, class Base>
void list_member_names(Member Base::*member, std::size_t offset,
                       std::vector<abi::FieldName>& names) {
  offset += std::bit_cast<std::size_t>(static_cast<Member T::*>(member));
  if constexpr (requires { typename Constant<std::get<index>(T::fields.members)>; }) {
    names.push_back(
        {offset, sizeof(Member), member_in(signature_with<std::get<index>(T::fields.members)>())});
  }
  list_names<std::remove_cv_t<Member>>(offset, names);
}

template <class T>
void list_names([[maybe_unused]] std::size_t offset, std::vector<abi::FieldName>& names) {
  if constexpr (ListsFields<T>) {
    [&]<std::size_t... index>(std::index_sequence<index...>) {
      (list_member_names<T, index>(std::get<index>(T::fields.members), offset, names), ...);
    }
    (std::make_index_sequence<std::tuple_size_v<decltype(T::fields.members)>>());
  }
}

template <class T>
inline constinit barriers::TypeKey type_key;

template <class T>
std::string_view name_of() {
  std::string_view signature = __PRETTY_FUNCTION__;
  signature.remove_prefix(signature.find("T = ") + 4);
  return signature.substr(0, std::min(signature.find(';'), signature.size() - 1));
}

template <class T>
const barriers::TypeKey& registered_key();

/// Its cast is of an address where there is no object, only to learn an offset.
template <class T>
__attribute__((no_sanitize("undefined"))) const barriers::TypeKey* base_key() {
  using Base = typename BaseOf<T>::Class;
  if constexpr (std::is_void_v<Base>) {
    return nullptr;
  } else {
    static_assert(!std::is_polymorphic_v<T> || std::is_polymorphic_v<Base> || std::is_empty_v<Base>,
                  "a subclass cannot be the first to have virtual functions, since it would not "
                  "begin with its base: give the base `virtual ~Base() = default;`");
    // The cast does not compile for a virtual base.
    const auto* const base = reinterpret_cast<const Base*>(&type_key<T>);
    if (static_cast<const void*>(static_cast<const T*>(base)) != base) {
      abi::name_misplaced_base(name_of<T>(), name_of<Base>());
    }
    return &registered_key<Base>();
  }
}

template <class T>
[[gnu::cold]] void register_type() {
  std::vector<std::size_t> slots;
  std::vector<abi::FieldName> names;
  if constexpr (IsArray<T>) {
    using Element = typename T::value_type;
    static_assert(
        std::is_trivially_destructible_v<Element>,
        "an array's elements are never destroyed, so they cannot own anything outside the heap");
    static_assert(!HasRefMember<Element>,
                  "a Ref cannot be an element of a managed array or container: write Field<T>");
    list_slots<Element>(0, slots);
    list_names<Element>(0, names);
    abi::register_type(type_key<T>, {.name = name_of<T>(),
                                     .bytes = 0,
                                     .slots = {},
                                     .element_bytes = sizeof(Element),
                                     .element_slots = slots,
                                     .element_field_names = names});
  } else {
    static_assert(
        std::is_trivially_destructible_v<T> || Destructs<T> || std::has_virtual_destructor_v<T>,
        "a managed type is moved as bytes, so it cannot own anything outside the heap: "
        "hold a std::string or a standard container through a Field<Native<T>>, or, if "
        "its bytes can be moved, add `fields` and `using Relocatable = ItsOwnName;`");
    static_assert(!HasRefMember<T>,
                  "a Ref cannot be a member of a managed type: write Field<T>, and list it in "
                  "`static constexpr auto fields = tessera::fields<Type>(&Type::member)`");
    list_slots<T>(0, slots);
    list_names<T>(0, names);
    abi::register_type(type_key<T>, {.name = name_of<T>(),
                                     .bytes = sizeof(T),
                                     .slots = slots,
                                     .element_bytes = 0,
                                     .element_slots = {},
                                     .base = base_key<T>(),
                                     .field_names = names});
  }
}

template <class T>
const barriers::TypeKey& registered_key() {
  if (type_key<T>.bytes.load() == barriers::TypeKey::unregistered) register_type<T>();
  return type_key<T>;
}

}  // namespace tessera::inline v1::inline TESSERA_VARIANT::detail
