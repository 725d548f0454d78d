#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "runtime/collectors/marksweep/space.hpp"
#include "runtime/workers/gang.hpp"
#include "runtime/workers/shared_work.hpp"

namespace tessera::runtime::marksweep {

/// Which objects a trace looks at, and which bit it gives those that it reaches.
enum class Aim : std::uint8_t {
  young,  ///< The allocated ones become old.
  full,   ///< The allocated ones are traced.
  cycle,  ///< The old ones are traced. No others are touched, so this can run beside the program.
};
constexpr Field candidates_of(Aim aim) { return aim == Aim::cycle ? &Bits::old : &Bits::allocated; }
constexpr Field mark_of(Aim aim) { return aim == Aim::young ? &Bits::old : &Bits::traced; }

/// The threads that a trace may use.
struct Markers {
  Gang& gang;
  std::size_t count;
};

/// One marking, with the work that it has left. One thread drives it at a time.
class Trace {
 public:
  /// Calls the host's procedure that `descriptor` names, which calls `shade`.
  using Procedure = os::FunctionRef<void(Word object, Word descriptor)>;

  explicit Trace(const Space& space) : space_(space) {}

  /// Drops whatever was left of the last.
  void begin(Aim aim);
  [[nodiscard]] Aim present_aim() const { return aim_; }
  [[nodiscard]] bool is_marked(const Object& object) const { return object.is(mark_of(aim_)); }
  [[nodiscard]] Amount marked() const { return marked_; }

  // Each of these adds to the work.
  /// For a word that is in the heap, and so is held to the registered displacements.
  void shade(Word value);
  /// For words that keep an object wherever in it they point.
  void shade_roots(std::span<const Word> values);
  void shade_root(Word value) { shade_roots({&value, 1}); }
  /// Follows an object's pointers, and leaves it unmarked.
  void add_contents(const Object& object);
  /// Follows again the pointers in `run` of the objects that are marked. Returns their bytes.
  std::size_t rescan(PageRun run);
  /// In a pause: adds the objects that are roots because of their kind, and the marked ones whose
  /// procedures may now find something else.
  void add_special_kinds();

  /// Does the work, but for the host's procedures. Returns false if `go_on`, which any worker may
  /// call, stopped it first.
  bool drain(Markers markers, GoOn go_on);
  /// In a pause: the same, and this thread runs the procedures.
  bool finish(Markers markers, GoOn go_on, Procedure procedure);

  /// The free pages that words have pointed at, as far as there was room to note them.
  [[nodiscard]] os::Vector<PageNumber> suspects() const;

 private:
  template <Aim aim, bool shared>
  class Scanner;
  struct Call {
    Word object;
    Word descriptor;
  };

  template <bool shared, class Use>
  void with_scanner(TaskStack& stack, Use&& use);
  bool drain_together(Markers markers, GoOn go_on);

  const Space& space_;
  Aim aim_ = Aim::full;
  std::mutex mutex_;  ///< Between workers, for the next three.
  TaskStack tasks_;
  os::Vector<Call> calls_;
  Amount marked_;
  std::array<std::atomic<PageNumber>, 512> suspects_{};  ///< By their remainders. Relaxed: hints.
};

}  // namespace tessera::runtime::marksweep
