// References that do not keep their objects alive. Each is itself a managed object, to be held in
// a Field, a Ref or a Root. docs/references.md has the rules.
#pragma once

#include "tessera/detail/weak_abi.hpp"
#include "tessera/field.hpp"
#include "tessera/roots.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

namespace detail {

template <class Self, class K, abi::Strength strength>
class Referrer {
 protected:
  static Ref<Self> make(Mutator& mutator, Ref<K> key, Ref<Tagged<>> value) {
    const Local<K> held_key(mutator, key);
    const Local<Tagged<>> held_value(mutator, value);
    Ref<Self> self = mutator.make<Self>();
    self->entry_ =
        abi::add_weak(strength, Raw::word(self), Raw::word(held_key), Raw::word(held_value));
    return self;
  }

  [[nodiscard]] Ref<K> key() const noexcept {
    return Raw::ref<K>(entry_ != nullptr ? abi::load_weak(*entry_) : 0);
  }
  [[nodiscard]] abi::WeakEntry* entry() const noexcept { return entry_; }

  Referrer() = default;
  ~Referrer() = default;

 public:
  Referrer(const Referrer&) = delete;
  Referrer& operator=(const Referrer&) = delete;

 private:
  abi::WeakEntry* entry_ = nullptr;
};

}  // namespace detail

/// Is cleared once its object is no longer strongly or softly reachable.
template <class T>
class Weak : public detail::Referrer<Weak<T>, T, abi::Strength::weak> {
  template <class>
  friend class InternTable;

 public:
  static constexpr auto fields = tessera::fields<Weak>();

  /// Throws OutOfMemory.
  static Ref<Weak> make(Mutator& mutator, Ref<T> object) {
    return Weak::Referrer::make(mutator, object, nullptr);
  }
  [[nodiscard]] Ref<T> get() const noexcept { return this->key(); }
};

/// Keeps its object until memory is short, and is always cleared before memory runs out.
template <class T>
class Soft : public detail::Referrer<Soft<T>, T, abi::Strength::soft> {
 public:
  static constexpr auto fields = tessera::fields<Soft>();

  /// Throws OutOfMemory.
  static Ref<Soft> make(Mutator& mutator, Ref<T> object) {
    return Soft::Referrer::make(mutator, object, nullptr);
  }
  [[nodiscard]] Ref<T> get() const noexcept { return this->key(); }
};

/// Keeps a value for as long as something else keeps its key, even if the value refers to the key.
template <class K, class V>
class Ephemeron : public detail::Referrer<Ephemeron<K, V>, K, abi::Strength::weak> {
 public:
  static constexpr auto fields = tessera::fields<Ephemeron>();

  /// Throws OutOfMemory.
  static Ref<Ephemeron> make(Mutator& mutator, Ref<K> key, Ref<V> value) {
    return Ephemeron::Referrer::make(mutator, key,
                                     detail::Raw::ref<Tagged<>>(detail::Raw::word(value)));
  }

  /// Both are null from when a Weak to the key would be.
  using Ephemeron::Referrer::key;
  [[nodiscard]] Ref<V> value() const noexcept { return key() ? held_value() : nullptr; }

  /// The value if `object` is the key. This works for a finalizer's objects too.
  [[nodiscard]] Ref<V> value_for(Ref<K> object) const noexcept {
    return has_key(object) ? held_value() : nullptr;
  }

 private:
  template <class, class>
  friend class WeakMap;

  [[nodiscard]] bool has_key(Ref<K> object) const noexcept {
    return this->entry() != nullptr && abi::has_key(*this->entry(), detail::Raw::word(object));
  }
  [[nodiscard]] bool has_expired() const noexcept { return abi::has_expired(*this->entry()); }
  [[nodiscard]] Ref<V> held_value() const noexcept {
    return detail::Raw::ref<V>(abi::load_ephemeron(*this->entry()));
  }
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
