#pragma once

#include <array>

#include "runtime/collectors/collector.hpp"
#include "runtime/collectors/concurrent/relocation/table_builder.hpp"
#include "runtime/collectors/concurrent/selector.hpp"
#include "runtime/collectors/pause.hpp"
#include "runtime/trace/marking/termination.hpp"

namespace tessera::runtime::concurrent {

/// What a generation's cycle does next.
enum class Step : std::uint8_t { idle, marking, mark_end, selecting, relocate_start, relocating };

/// The steps of the young and the old cycle. One thread takes them, and any may do their work.
class Cycles {
 public:
  explicit Cycles(Collector& collector);

  // For the thread that drives the cycles.
  /// Starts a young cycle, and with `major` an old one too.
  void start(std::string_view cause, bool major, Selector::Aim aim);
  /// Takes the generation's next step, if its work allows, and returns whether it did.
  bool advance(Generation generation);
  [[nodiscard]] bool can_advance(Generation generation) const;
  /// As of the generation's last marking.
  [[nodiscard]] std::size_t live_bytes(Generation generation) const {
    return of(generation).live_bytes;
  }
  [[nodiscard]] std::size_t live_at_major() const { return live_at_major_; }

  // For a running mutator, or a member of the suspension.
  [[nodiscard]] Step step(Generation generation) const { return of(generation).step; }
  [[nodiscard]] bool has_work(Generation generation) const;
  void work(Generation generation, CopyBuffers& buffers, GoOn go_on);
  void keep_alive(std::span<Word> overwritten) { marking_.keep_alive(overwritten); }
  Relocator& relocator() { return relocator_; }
  [[nodiscard]] const Relocator& relocator() const { return relocator_; }

 private:
  /// Threads' snapshot buffers are collected by handshake up to this often before a try at ending.
  static constexpr std::size_t most_flushes = 2;

  struct Cycle {
    std::atomic<Step> step{Step::idle};
    std::string_view cause;
    Selector::Aim aim = Selector::Aim::usual;
    bool is_in_survey = false;  ///< It is half of a major cycle, and has yet to end.
    std::uint64_t id = 0;
    os::Instant step_start;
    MarkTermination termination{most_flushes};
    std::size_t live_bytes = 0;
    bool adds_to_major =
        false;  ///< It is half of a major cycle, and has yet to count what is live.
    Selector::Selection selection;
    bool has_selected = false;  ///< In the step of selecting, which then waits for its tables.
  };

  Cycle& of(Generation generation) { return cycles_[index(generation)]; }
  [[nodiscard]] const Cycle& of(Generation generation) const { return cycles_[index(generation)]; }

  void flush(Generation generation);
  void end_marking(Generation generation);
  void select(Generation generation);
  void start_relocation(Generation generation);
  void leave_survey(Generation generation);
  void pause(Generation generation, std::string_view name, os::FunctionRef<void()> flip,
             std::optional<Safepoints::Handshake> on_locals,
             std::optional<os::FunctionRef<void()>> just_before = {});
  void set_masks();
  void enter(Generation generation, Step next, std::string_view ended = {});

  Collector& collector_;
  const HeapParts& heap_;
  Space& space_;
  Relocator relocator_;
  Marking marking_;
  Selector selector_;
  std::array<TableBuilder, 2> tables_;
  std::array<Cycle, 2> cycles_;
  std::size_t live_at_major_ = 0;  ///< In both generations, when the last major cycle began.
};

}  // namespace tessera::runtime::concurrent
