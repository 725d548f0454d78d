// Work to be done when objects die, and what they own outside the heap. docs/references.md has the
// rules. No cleanup may throw.
#pragma once

#include <chrono>
#include <memory>
#include <utility>

#include "tessera/detail/weak_abi.hpp"
#include "tessera/field.hpp"
#include "tessera/roots.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

namespace detail {

template <class T, class F>
class Finalizer final : public abi::Cleanup {
 public:
  explicit Finalizer(F action) : action_(std::move(action)) { polls_page = detail::polls_page; }

  void run(ThreadBlock* block, Word object) noexcept override {
    Borrowed mutator(*block);
    const Local<T> held(mutator, Raw::ref<T>(object));
    action_(static_cast<Mutator&>(mutator), Handle<T>(held));
  }

 private:
  F action_;
};

template <class F>
class Phantom final : public abi::Cleanup {
 public:
  explicit Phantom(F action) : action_(std::move(action)) {}
  void run(ThreadBlock* /*block*/, Word /*object*/) noexcept override { action_(); }

 private:
  F action_;
};

}  // namespace detail

/// Has `action(Mutator&, Handle<T>)` called once, when `object` is no longer strongly reachable.
/// Never moves objects. Throws std::invalid_argument if there is no object.
template <detail::Holder S, class F>
void add_finalizer(Mutator& mutator, const S& object, F action) {
  detail::block_of(mutator);
  abi::add_cleanup(
      abi::Timing::finalizer, detail::storable(object),
      std::make_unique<detail::Finalizer<typename S::HeldTarget, F>>(std::move(action)));
}

/// Has `action()` called once, outside the heap, when `object` has gone for good or its heap ends.
/// Never moves objects. Throws std::invalid_argument if there is no object.
template <detail::Holder S, class F>
void add_phantom(Mutator& mutator, const S& object, F action) {
  detail::block_of(mutator);
  abi::add_cleanup(abi::Timing::phantom, detail::storable(object),
                   std::make_unique<detail::Phantom<F>>(std::move(action)));
}

/// Runs, on this thread, the finalizers, phantoms and destructors that are due, after waiting up to
/// `wait` for there to be any. Returns how many.
inline std::size_t run_cleanups(Mutator& mutator, std::chrono::nanoseconds wait = {}) {
  return abi::run_cleanups(detail::block_of(mutator), wait);
}

/// A managed object that owns a T outside the heap, and destroys it when it dies. The T never
/// moves, and may be used inside `blocking` while a Local or a Root holds its owner.
template <class T>
class Native {
 public:
  using Relocatable = Native;
  static constexpr auto fields = tessera::fields<Native>();

  template <class... A>
  explicit Native(A&&... arguments) : value_(std::make_unique<T>(std::forward<A>(arguments)...)) {}

  [[nodiscard]] T& get() const noexcept { return *value_; }

 private:
  std::unique_ptr<T> value_;
};

/// Declares, for as long as it lasts, memory outside the heap that only a collection will release.
/// Keep it beside that memory. Any thread may move or destroy one, before its heap has ended.
class NativeMemory {
 public:
  NativeMemory() noexcept = default;
  /// May start a collection, and so move objects.
  NativeMemory(Mutator& mutator, std::size_t bytes) noexcept
      : runtime_(abi::add_native(detail::block_of(mutator), bytes)), bytes_(bytes) {}
  NativeMemory(NativeMemory&& other) noexcept
      : runtime_(std::exchange(other.runtime_, nullptr)), bytes_(other.bytes_) {}
  NativeMemory& operator=(NativeMemory&& other) noexcept {
    NativeMemory taken(std::move(other));
    std::swap(runtime_, taken.runtime_);
    std::swap(bytes_, taken.bytes_);
    return *this;
  }
  ~NativeMemory() {
    if (runtime_ != nullptr) abi::remove_native(*runtime_, bytes_);
  }

 private:
  runtime::Runtime* runtime_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
