#pragma once

#include <optional>

#include "os/function_ref.hpp"
#include "runtime/threads/roots/root_table.hpp"
#include "runtime/trace/references/awaited.hpp"
#include "runtime/trace/references/cleaner.hpp"

namespace tessera::runtime {

class Space;

/// One thread's part in a trace of the heap, as reference processing sees it.
struct Tracer {
  /// True too of whatever the trace does not cover, null included.
  os::FunctionRef<bool(Word)> has_reached;
  /// Makes a slot a root of the trace.
  os::FunctionRef<void(Word&)> keep;
  /// The trace moves objects, and `keep` has a slot follow one that it has reached.
  bool moves = false;
  /// Reads a slot, if the trace must heal it.
  std::optional<os::FunctionRef<Word(Word&)>> heal{};

  Word load(Word& slot) const { return heal ? (*heal)(slot) : RootTable::load(&slot); }
};

/// Decides the fate of weak entries at the end of one generation's trace. Each time the trace runs
/// dry, its owner calls `advance` with the world stopped, and goes on if that found more to do:
///
/// 1. retain  Trace what entries hold: ephemerons' values, soft referents, and due finalizers'
/// keys.
/// 2. judge   Clear the entries whose keys are still unreached, and note the finalizers among them.
/// 3. revive  Trace from those finalizers' keys, and queue them.
/// 4. sweep   Drop what is dead, queue its cleanups, and update the rest.
///
/// A stage is a pass over the table that any thread in the trace may join, in a pause or beside the
/// program. Stages 2 and 3 are left out when they have nothing to do.
class ReferenceProcessor {
 public:
  /// Only a trace of the old generation asks whether an entry's key and owner are alive before it
  /// traces the value. The others take that for granted.
  enum class Scope : std::uint8_t { young, mixed, old };

  ReferenceProcessor(Space& space, WeakTable& table, Cleaner& cleaner, Generation generation)
      : space_(space), table_(table), cleaner_(cleaner), generation_(generation) {}

  // In a pause.
  /// Soft entries last read before `keeps_soft_from` count as weak.
  void begin(Scope scope, std::uint32_t keeps_soft_from);
  bool advance();
  /// Ends it early. A verdict that has been given for some entries is first given for the rest.
  void abandon(const Tracer& tracer);
  /// How many entries the last trace swept.
  [[nodiscard]] std::size_t swept() const { return swept_; }
  /// How many of those still have a young reference.
  [[nodiscard]] std::size_t left_young() const { return left_young_; }

  // For a thread in the trace.
  [[nodiscard]] bool has_work() const { return next_ < tasks_ || awaited_.any_ready(); }
  /// Does some microseconds of work. Returns false if there was none.
  bool work(const Tracer& tracer);
  void work_while(const Tracer& tracer, os::FunctionRef<bool()> go_on) {
    while (go_on() && work(tracer)) {
    }
  }
  void on_awaited_marked(Offset object) {
    if (scope_ == Scope::old && (stage_ == Stage::retain || stage_ == Stage::revive))
      awaited_.on_marked(object);
  }

  /// Whether entries are being compared with the marks.
  [[nodiscard]] bool is_passing() const { return stage_ > Stage::tracing; }
  /// Whether the marks are final, so that an entry with an unmarked key is as good as cleared.
  [[nodiscard]] bool is_deciding() const {
    return stage_ == Stage::judge || stage_ == Stage::sweep;
  }

 private:
  enum class Stage : std::uint8_t { idle, tracing, retain, judge, revive, sweep };

  void enter(Stage stage);
  void pass_over(WeakChunk& chunk, const Tracer& tracer);
  void retain(WeakEntry& entry, const Tracer& tracer);
  bool waits_for(Word object, WeakEntry& entry, const Tracer& tracer);
  void sweep(WeakChunk& chunk, SlotMask entries, const Tracer& tracer, Cleaner::Batch& due);
  bool survives(WeakEntry& entry, const Tracer& tracer, Cleaner::Batch& due) const;

  Space& space_;
  WeakTable& table_;
  Cleaner& cleaner_;
  const Generation generation_;

  // These change only in pauses.
  Scope scope_ = Scope::young;
  Stage stage_ = Stage::idle;
  std::uint32_t keeps_soft_from_ = 0;
  ChunkTable<WeakChunk>::List young_chunks_;
  std::size_t chunks_ = 0;  ///< Those, or in a trace that is not only young, all of them.
  std::size_t chunk_tasks_ = 0;

  std::atomic<std::size_t> tasks_{0};
  std::atomic<std::size_t> next_{0};
  std::atomic<bool> any_doomed_{false};
  std::atomic<std::size_t> swept_{0};
  std::atomic<std::size_t> left_young_{0};
  Awaited awaited_;
};

}  // namespace tessera::runtime
