#pragma once

#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "tessera/detail/destruction.hpp"
#include "tessera/detail/make.hpp"
#include "tessera/heap.hpp"
#include "tessera/ref.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

class Mutator;

namespace detail {
inline barriers::ThreadBlock& block_of(Mutator& mutator) noexcept;
}

/// A thread's right to use a heap, from construction to destruction.
///
/// Objects move only inside calls that take the Mutator, and collections wait for every running
/// Mutator to make one. So call `poll` in long loops, and wait for anything inside `blocking`.
///
/// A thread runs in one heap at a time: a Mutator made while another is running suspends that one,
/// as `blocking` would, until it is destroyed.
class Mutator {
 public:
  explicit Mutator(Heap& heap) : Mutator(heap, abi::Stay::until_left) {}
  Mutator(const Mutator&) = delete;
  Mutator& operator=(const Mutator&) = delete;
  ~Mutator() { abi::leave(entry_); }

  /// Makes a T from copies of the arguments. References among them, in any form, reach the
  /// constructor as Refs that are valid even if the allocation moved their objects.
  /// Throws OutOfMemory.
  template <class T, class... A>
  [[gnu::always_inline]] Ref<T> make(A&&... arguments) {
    return make_or<T, detail::OnFailure::throws>(std::forward<A>(arguments)...);
  }

  /// Makes an array whose elements are null, zero or default-constructed. Throws OutOfMemory.
  template <class E>
  [[gnu::always_inline]] Ref<Array<E>> make_array(std::size_t length) {
    return detail::make_array<E, detail::OnFailure::throws>(moving(), length);
  }

  /// Makes an array of copies of a reference-free `value`. Throws OutOfMemory.
  template <class E>
  [[gnu::always_inline]] Ref<Array<E>> make_array(std::size_t length,
                                                  std::type_identity_t<E> value) {
    static_assert(!detail::has_slots<E>(), "only a reference-free element can be repeated");
    return detail::make_array<E, detail::OnFailure::throws>(moving(), length, value);
  }

  /// Like `make`, but returns null when memory has run out.
  template <class T, class... A>
  [[gnu::always_inline]] [[nodiscard]] Ref<T> try_make(A&&... arguments) {
    return make_or<T, detail::OnFailure::returns_null>(std::forward<A>(arguments)...);
  }

  /// Like `make_array`, but returns null when memory has run out.
  template <class E>
  [[gnu::always_inline]] [[nodiscard]] Ref<Array<E>> try_make_array(std::size_t length) {
    return detail::make_array<E, detail::OnFailure::returns_null>(moving(), length);
  }

  /// Copies `count` elements between two arrays of one type, or within one as `memmove` would. It
  /// polls as it goes, so a long copy holds up no collection. Throws std::out_of_range, with
  /// nothing copied; a null array has no elements.
  template <detail::Holder From, detail::Holder To>
  void copy(const From& from, std::size_t from_index, const To& to, std::size_t to_index,
            std::size_t count) {
    static_assert(detail::IsArray<typename From::HeldTarget> &&
                      std::is_same_v<typename From::HeldTarget, typename To::HeldTarget>,
                  "copy takes two arrays of one type");
    abi::copy_elements(moving(), detail::storable(from), from_index, detail::storable(to), to_index,
                       count);
  }

  /// Lets a pending collection go ahead.
  [[gnu::always_inline]] void poll() noexcept {
    barriers::ThreadBlock& block = moving();
    if constexpr (detail::checked) ++block.calls;
    if (detail::polls_page ? barriers::poll_page(block) : barriers::poll_flag(block)) [[unlikely]] {
      barriers::count<detail::build>(barriers::Path::poll_slow);
      return detail::polls_page ? barriers::poll_trapped(block) : barriers::poll_slow(block);
    }
    barriers::count<detail::build>(barriers::Path::poll_fast);
  }

  /// Runs `action`, which must not touch the heap except through a Pin or a new Heap::Enter, and
  /// returns its result. Collections go ahead without this thread meanwhile.
  template <class F>
  decltype(auto) blocking(F&& action) {
    const Blocked scope(moving());
    return std::forward<F>(action)();
  }

  /// Collects now, unless the option `explicit-gc` is off.
  void collect(Collection extent = Collection::full) { abi::collect(moving(), extent); }

  /// Does the collector's work, if it has any, for up to `time`: for a thread that would otherwise
  /// be idle. Returns whether all of that time was used.
  bool help_for(std::chrono::nanoseconds time) noexcept { return abi::help_for(moving(), time); }

  /// Gives the heap this thread's idle time: works until `deadline`, until `descriptor` is readable
  /// or in error, or until there is nothing to do. It never waits for either. A young pause that is
  /// nearly due is made now if it should end by the deadline. A negative descriptor is none.
  Helped help_until(std::chrono::steady_clock::time_point deadline, int descriptor = -1) noexcept {
    return abi::help_until(moving(), deadline, descriptor);
  }

  /// Whether this thread may be delayed, or made to help, when the program is outrunning the
  /// collector. One that is not paced waits only when memory is really gone. The default is true.
  void set_paced(bool paced) noexcept { abi::set_paced(block(), paced); }

  /// Counts the live objects of each type, most bytes first. They are those of one moment, but
  /// other threads run on while this one counts. Collections wait for it.
  [[nodiscard]] std::vector<TypeCount> census() { return abi::census(moving()); }

  /// Writes the live objects and their references, taken as a census is, in the .heapsnapshot
  /// format of Chrome's DevTools. Only the file's owner can read it. Throws std::system_error or
  /// std::bad_alloc, and then leaves `path` as it was.
  void write_snapshot(std::string_view path) { abi::write_snapshot(moving(), path); }

  /// Asks the kernel where each live object is. It stops the program for as long as one thread
  /// takes to trace the heap, and does not collect.
  [[nodiscard]] Placement placement() { return abi::placement(moving()); }

  /// Has the large objects that this thread makes from now on put on the kernel's node `node`, or
  /// with none interleaved, as by default. Throws std::invalid_argument if there is no such node.
  void place_large_on(std::optional<int> node) { abi::place_large_on(block(), node); }

 protected:
  Mutator(Heap& heap, abi::Stay stay)
      : entry_(abi::enter(heap, stay, detail::polls_page, detail::build)) {}
  explicit Mutator(abi::Entry entry) noexcept : entry_(entry) {}

 private:
  friend barriers::ThreadBlock& detail::block_of(Mutator& mutator) noexcept;
  template <class T>
  friend class Local;
  template <class T>
  friend class Root;
  friend class Pin;
  friend class String;

  class Blocked {
   public:
    explicit Blocked(barriers::ThreadBlock& block) noexcept : block_(block) {
      abi::begin_blocking(block_);
    }
    Blocked(const Blocked&) = delete;
    Blocked& operator=(const Blocked&) = delete;
    ~Blocked() { abi::end_blocking(block_); }

   private:
    barriers::ThreadBlock& block_;
  };

  template <class T, detail::OnFailure on_failure, class... A>
  [[gnu::always_inline]] Ref<T> make_or(A&&... arguments) {
    if constexpr (detail::IsArray<T>) {
      static_assert(!detail::IsArray<T>, "write make_array<E>(length), or String::make(m, text)");
      return nullptr;
    } else {
      return detail::with_destructor(
          detail::make<T, on_failure>(moving(), detail::hold(std::forward<A>(arguments))...));
    }
  }

  // NOLINTNEXTLINE(modernize-use-nodiscard): also called for its check alone
  [[gnu::always_inline]] barriers::ThreadBlock& block() const noexcept {
    if (detail::checked && entry_.block != barriers::current_block()) {
      abi::misuse("a Mutator was used off its own thread, or while blocked or suspended");
    }
    return *entry_.block;
  }

  /// The block, for a call that may move objects.
  [[gnu::always_inline]] [[nodiscard]] barriers::ThreadBlock& moving() const noexcept {
    if (detail::checked && block().constructing != 0) {
      abi::misuse("the constructor of a managed object used the Mutator");
    }
    return *entry_.block;
  }

  abi::Entry entry_;
};

/// Heap::Enter. A Mutator for a thread that the caller does not own, such as a pool's: the thread
/// stays attached, and safe, after the scope ends, so the next Enter is cheap. Scopes nest.
class detail::Enter : public Mutator {
 public:
  explicit Enter(Heap& heap) : Mutator(heap, abi::Stay::attached) {}
};

namespace detail {

inline barriers::ThreadBlock& block_of(Mutator& mutator) noexcept { return mutator.block(); }

/// A Mutator for a thread that is running already.
class Borrowed : public Mutator {
 public:
  explicit Borrowed(barriers::ThreadBlock& block) noexcept : Mutator(abi::borrow(block)) {}
};

}  // namespace detail

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
