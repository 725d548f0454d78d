// References held outside the heap. They keep their objects alive and follow them when they move.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "tessera/mutator.hpp"
#include "tessera/ref.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

template <class T>
class Handle;

/// A scoped root. Locals end in the reverse order of their making, on the thread that made them.
/// Making one takes the Mutator but never moves objects.
template <class T>
class Local : public detail::Reads<Local<T>, T> {
 public:
  [[gnu::always_inline]] explicit Local(Mutator& mutator, Ref<T> value = {}) noexcept
      : block_(&mutator.block()), slot_(block_->locals_top++) {
    *slot_ = detail::storable(value);
  }
  Local(const Local&) = delete;

  [[gnu::always_inline]] ~Local() {
    detail::Word* const slot = this->slot();
    if (block_->locals_top == slot + 1) [[likely]] {
      block_->locals_top = slot;
    } else {
      abi::end_buried_local(*block_, slot);
    }
  }

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): a load and a store
  Local& operator=(const Local& other) noexcept {
    *slot() = detail::storable(other);
    return *this;
  }
  template <detail::RefTo<T> S>
  [[gnu::always_inline]] Local& operator=(const S& source) noexcept {
    *slot() = detail::storable(source);
    return *this;
  }

  [[gnu::always_inline]] [[nodiscard]] Ref<T> get() const noexcept {
    return detail::Raw::ref<T>(*slot());
  }

 private:
  friend Handle<T>;

  [[gnu::always_inline]] [[nodiscard]] detail::Word* slot() const noexcept {
    if constexpr (detail::checked) abi::check_local(*block_, slot_);
    return slot_;
  }

  barriers::ThreadBlock* block_;
  detail::Word* slot_;
};

/// A long-lived root, for globals, closures and anything else that the heap cannot see. Any thread
/// may copy, move or destroy one, before its heap is destroyed; reading it, or assigning it a
/// reference, needs a thread running in that heap.
template <class T>
class Root : public detail::Reads<Root<T>, T> {
 public:
  Root() noexcept = default;
  explicit Root(Mutator& mutator, Ref<T> value = {}) {
    mutator.block();
    *this = value;
  }
  template <detail::Holder S>
  requires detail::RefTo<S, T> &&(!detail::is_root<S>)explicit Root(const S& source) {
    *this = source;
  }

  Root(const Root& other) { copy(other.slot_); }
  template <class U>
  requires detail::widens<U, T> Root(const Root<U>& other) { copy(other.slot_); }
  template <class U>
  requires detail::widens<U, T> Root(Root<U>&& other)
  noexcept : slot_(std::exchange(other.slot_, nullptr)) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): a load and a store
  Root& operator=(const Root& other) {
    copy(other.slot_);
    return *this;
  }

  Root(Root&& other) noexcept : slot_(std::exchange(other.slot_, nullptr)) {}
  Root& operator=(Root&& other) noexcept {
    Root taken(std::move(other));
    std::swap(slot_, taken.slot_);
    return *this;
  }
  ~Root() {
    if (slot_ != nullptr) abi::release_root(slot_);
  }

  template <detail::RefTo<T> S>
  Root& operator=(const S& source) {
    const detail::Word word = detail::storable(source);
    if (slot_ == nullptr) slot_ = abi::acquire_root();
    abi::store_root(slot_, word);
    return *this;
  }

  [[nodiscard]] Ref<T> get() const noexcept {
    return slot_ != nullptr ? detail::load_root<T>(slot_) : Ref<T>();
  }

 private:
  friend Handle<T>;
  template <class>
  friend class Root;

  /// Keeps this Root's slot if it can, since a Handle may be borrowing that.
  void copy(detail::Word* from) {
    if (from == nullptr && slot_ == nullptr) return;
    detail::Word* const before = std::exchange(slot_, abi::copy_root(from, slot_));
    if (before != nullptr && before != slot_) abi::release_root(before);
  }

  detail::Word* slot_ = nullptr;
};

template <detail::Holder S>
Root(const S&) -> Root<typename S::HeldTarget>;
template <detail::Holder S>
Root(Mutator&, const S&) -> Root<typename S::HeldTarget>;

/// The parameter that borrows a Local or a Root, and so stays valid across calls that move objects.
template <class T>
class Handle : public detail::Reads<Handle<T>, T> {
 public:
  Handle(std::nullptr_t) noexcept : Handle(null_) {}
  Handle(const Local<T>& local) noexcept : Handle(*local.slot()) {
    if constexpr (detail::checked) bits_ = abi::watch_local(bits_);
  }
  Handle(const Root<T>& root) noexcept : Handle(root.slot_ != nullptr ? *root.slot_ : null_) {}

  Handle(const Handle&) noexcept = default;
  Handle& operator=(const Handle&) noexcept = default;
  /// A Handle is moved when it is put in a std::function, a container or a coroutine's frame, where
  /// it may outlive its Local. As a template this leaves a Handle to be passed in a register.
  template <std::same_as<Handle> Moved>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): it takes only an rvalue
  Handle(Moved&& other) noexcept : bits_(abi::watch_local(other.bits_)) {}

  [[gnu::always_inline]] [[nodiscard]] Ref<T> get() const noexcept {
    if (bits_ < 0) [[unlikely]] {
      return detail::Raw::ref<T>(abi::load_watched(bits_));
    }
    return detail::load_root<T>(reinterpret_cast<detail::Word*>(bits_));
  }

 private:
  [[gnu::always_inline]] explicit Handle(detail::Word& slot) noexcept
      : bits_(reinterpret_cast<std::intptr_t>(&slot)) {
    if (bits_ < 0) __builtin_unreachable();  // Spares `get` its test, where that is inlined.
  }

  static inline detail::Word null_ = 0;  // Never written.
  std::intptr_t bits_;
};

/// Keeps a reference-free object alive and at one address, for a system call or an io_uring
/// request. Collections go on meanwhile. Any thread may use, move or destroy a Pin.
class Pin {
 public:
  Pin() noexcept = default;

  template <detail::Holder S>
  Pin(Mutator& mutator, const S& source) {
    using T = typename S::HeldTarget;
    constexpr std::size_t word = barriers::word_bytes;
    static_assert(detail::Concrete<T>, "a Pin needs to know its object's type");
    const Ref<T> object = source;
    if (!object) return;
    if constexpr (detail::IsArray<T>) {
      using Element = typename T::value_type;
      static_assert(!detail::has_slots<Element>(), "a Pin exposes only reference-free bytes");
      pinned_ = abi::pin(mutator.block(), detail::storable(object), 2 * word,
                         object->size() * sizeof(Element));
    } else {
      static_assert(!detail::has_slots<T>(), "a Pin exposes only reference-free bytes");
      pinned_ = abi::pin(mutator.block(), detail::storable(object), word, sizeof(T));
    }
  }

  Pin(Pin&& other) noexcept : pinned_(std::exchange(other.pinned_, {})) {}
  Pin& operator=(Pin&& other) noexcept {
    Pin taken(std::move(other));
    std::swap(pinned_, taken.pinned_);
    return *this;
  }
  ~Pin() {
    if (pinned_.root != nullptr) abi::unpin(pinned_);
  }

  /// The object's bytes, or an array's elements. Empty for a Pin of null.
  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return pinned_.bytes; }

 private:
  abi::Pinned pinned_;
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
