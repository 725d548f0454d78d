#pragma once

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>

#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// Tells that a thread which a signal has interrupted is in none of the inline sequences.
///
/// Each sequence begins by testing the thread's masks or its limit. While the tripwire is set,
/// those send it to a slow path, so none can begin unseen. And none has a loop in it, so a thread
/// that is then seen to go round a loop has left any that it was in. Only the thread itself uses
/// this.
class Tripwire {
 public:
  [[nodiscard]] bool is_set() const { return is_set_; }
  void lift() { is_set_ = false; }

  /// The caller changes the masks and the limit.
  void set() {
    if (!std::exchange(is_set_, true)) samples_ = 0;
  }
  /// After the thread has been stopped, when it has got no further.
  void set_again() { is_set_ = true; }

  /// Takes a sample, and returns whether the thread has left every sequence that it began before
  /// the tripwire was set.
  bool shows_progress(const mcontext_t& machine) {
    if (samples_ >= longest_sequence) return true;
    Word state = 0;
    for (int name = 0; name <= REG_RIP; ++name)
      state = std::rotl((state ^ static_cast<Word>(machine.gregs[name])) * golden_ratio, 29);
    // A thread that is waiting for a CPU or a page may not have got anywhere.
    if (std::exchange(last_state_, state) == state && samples_ != 0) return false;

    const greg_t instruction = machine.gregs[REG_RIP];
    const auto seen = std::span(recent_).first(std::min(samples_, recent_.size()));
    const bool has_looped = std::ranges::find(seen, instruction) != seen.end();
    recent_[samples_ % recent_.size()] = instruction;
    samples_ = has_looped ? longest_sequence : samples_ + 1;
    return samples_ >= longest_sequence;
  }

 private:
  /// In instructions. An unoptimised store barrier, with a sanitizer's checks, has about a hundred.
  static constexpr std::size_t longest_sequence = 256;
  static constexpr Word golden_ratio = 0x9E37'79B9'7F4A'7C15;

  bool is_set_ = false;
  std::size_t samples_ = 0;
  Word last_state_ = 0;
  std::array<greg_t, 32> recent_{};
};

}  // namespace tessera::runtime
