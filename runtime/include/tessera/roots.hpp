// References held outside the heap. They keep their objects alive and follow them when they move.
#pragma once

#include <cstddef>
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

  // Resetting the top, not decrementing it, also drops the Locals that a longjmp skipped.
  [[gnu::always_inline]] ~Local() {
    detail::Word* const slot = this->slot();
    block_->locals_top = slot;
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
    if constexpr (detail::checked) {
      if (block_ != barriers::current_block()) {
        abi::misuse("a Local was used off its own thread, or while that thread was blocked");
      }
      if (slot_ >= block_->locals_top) abi::misuse("a Local outlived one that was made before it");
    }
    return slot_;
  }

  barriers::ThreadBlock* block_;
  detail::Word* slot_;
};

/// A long-lived root, for containers, globals and coroutine frames. Any thread may move or destroy
/// one, before its heap is destroyed; reading or assigning it needs a thread running in that heap.
template <class T>
class Root : public detail::Reads<Root<T>, T> {
 public:
  Root() noexcept = default;
  explicit Root(Mutator& mutator, Ref<T> value = {}) {
    mutator.block();
    *this = value;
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
  requires(!std::is_same_v<S, Root>) Root& operator=(const S& source) {
    if (slot_ == nullptr) slot_ = abi::acquire_root();
    abi::store_root(slot_, detail::storable(source));
    return *this;
  }

  [[nodiscard]] Ref<T> get() const noexcept {
    return slot_ != nullptr ? detail::load<T>(slot_) : Ref<T>();
  }

 private:
  friend Handle<T>;

  detail::Word* slot_ = nullptr;
};

/// The parameter that borrows a Local or a Root, and so stays valid across calls that move objects.
template <class T>
class Handle : public detail::Reads<Handle<T>, T> {
 public:
  Handle(std::nullptr_t) noexcept {}
  Handle(const Local<T>& local) noexcept : slot_(local.slot()) {}
  Handle(const Root<T>& root) noexcept : slot_(root.slot_ != nullptr ? root.slot_ : &null_) {}

  [[gnu::always_inline]] [[nodiscard]] Ref<T> get() const noexcept {
    return detail::load<T>(slot_);
  }

 private:
  static inline detail::Word null_ = 0;  // Never written.
  detail::Word* slot_ = &null_;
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
