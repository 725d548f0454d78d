// Objects with several owners. Freed by hand, they have intrusive counts that are not atomic.
#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "bench/native/objects.hpp"

namespace tessera::bench::native {

struct ReferenceCount {
  std::uint32_t references = 1;
};

/// A class that has subclasses frees itself, in a static `drop`.
template <class Memory, class T>
[[gnu::noinline]] void drop_unreferenced(T* object) {
  if constexpr (requires { T::drop(object); }) {
    T::drop(object);
  } else {
    Objects<Memory>::drop(object);
  }
}

template <class Memory, class T>
class Counted {
 public:
  Counted() = default;
  Counted(std::nullptr_t) {}
  /// Takes over a reference.
  explicit Counted(T* object) : object_(object) {}
  Counted(const Counted& other) : object_(other.object_) {
    if (object_ != nullptr) ++object_->references;
  }
  Counted(Counted&& other) noexcept : object_(other.release()) {}
  Counted& operator=(Counted other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Counted() {
    if (object_ != nullptr && --object_->references == 0) drop_unreferenced<Memory>(object_);
  }

  T* release() { return std::exchange(object_, nullptr); }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }
  bool operator==(const Counted&) const = default;

 private:
  T* object_ = nullptr;
};

/// An interpreter's value in one word: nil, an integer with its low bit set, or an object.
template <class T>
class TaggedWord {
 public:
  TaggedWord() = default;
  explicit TaggedWord(std::int64_t integer)
      : word_(static_cast<std::uintptr_t>(integer) << 1 | 1) {}
  explicit TaggedWord(T* object) : word_(reinterpret_cast<std::uintptr_t>(object)) {}

  [[nodiscard]] bool is_nil() const { return word_ == 0; }
  [[nodiscard]] bool is_integer() const { return (word_ & 1) != 0; }
  [[nodiscard]] std::int64_t integer() const { return static_cast<std::int64_t>(word_) >> 1; }
  /// Null for any other value.
  [[nodiscard]] T* object() const { return is_integer() ? nullptr : reinterpret_cast<T*>(word_); }

 protected:
  std::uintptr_t word_ = 0;
};

/// The same, with a count in the object.
template <class Memory, class T>
class CountedWord : public TaggedWord<T> {
 public:
  CountedWord() = default;
  explicit CountedWord(std::int64_t integer) : TaggedWord<T>(integer) {}
  template <class U>
  explicit CountedWord(Counted<Memory, U> object) : TaggedWord<T>(object.release()) {}
  CountedWord(const CountedWord& other) : TaggedWord<T>(other) {
    if (T* held = this->object()) ++held->references;
  }
  CountedWord(CountedWord&& other) noexcept { std::swap(this->word_, other.word_); }
  [[gnu::always_inline]] CountedWord& operator=(CountedWord other) noexcept {
    std::swap(this->word_, other.word_);
    return *this;
  }
  [[gnu::always_inline]] ~CountedWord() {
    T* held = this->object();
    if (held != nullptr && --held->references == 0) drop_unreferenced<Memory>(held);
  }
};

/// The same, for std::shared_ptr, which has no bit to spare.
template <class T>
class SharedOrInteger {
 public:
  SharedOrInteger() = default;
  explicit SharedOrInteger(std::int64_t integer) : integer_(integer) {}
  explicit SharedOrInteger(std::shared_ptr<T> object) : object_(std::move(object)) {}

  [[nodiscard]] bool is_nil() const { return !object_ && !is_integer(); }
  [[nodiscard]] bool is_integer() const { return integer_ != no_integer; }
  [[nodiscard]] std::int64_t integer() const { return integer_; }
  [[nodiscard]] T* object() const { return object_.get(); }

 private:
  static constexpr std::int64_t no_integer = INT64_MIN;

  std::shared_ptr<T> object_;
  std::int64_t integer_ = no_integer;
};

template <class Memory>
struct Sharing {
  /// The base of every shared object.
  using Header = std::conditional_t<manual<Memory>, ReferenceCount, Nothing>;

  template <class T>
  using Ptr = std::conditional_t<manual<Memory>, Counted<Memory, T>, Owner<Memory, T>>;

  template <class T>
  using Value =
      std::conditional_t<manual<Memory>, CountedWord<Memory, T>,
                         std::conditional_t<collected<Memory>, TaggedWord<T>, SharedOrInteger<T>>>;

  /// The first of the fields is the base.
  template <class T, class... Fields>
  static Ptr<T> make(Fields&&... fields) {
    return Ptr<T>(Objects<Memory>::template make<T>(std::forward<Fields>(fields)...));
  }

  template <class A>
  static Ptr<A> make_unfilled(std::uint32_t size) {
    return Ptr<A>(Objects<Memory>::template make_unfilled<A>(size));
  }

  template <class A>
  static Ptr<A> make_nulls(std::uint32_t size) {
    return Ptr<A>(Objects<Memory>::template make_nulls<A>(size));
  }
};

}  // namespace tessera::bench::native
