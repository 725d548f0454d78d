#pragma once

#include <ucontext.h>
#include <array>
#include <atomic>
#include <span>

#include "os/mapping.hpp"
#include "os/metadata.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime {

/// What a collector must read of a thread that is safe, to find every pointer that it holds.
class ThreadStack : public os::Metadata {
 public:
  // For the thread itself.

  /// From the first call to the second the stack is this thread's. Throws std::system_error.
  void open();
  /// Returns when no other thread is reading the stack.
  void close();
  /// Before the thread becomes safe.
  void save();
  /// The same in a signal handler, for the code that was interrupted. Async-signal-safe.
  void save(const ucontext_t& interrupted);
  /// Clears the pointers that earlier calls have left beyond the top of the stack, where they would
  /// show through the unused parts of later frames.
  static void wipe_dead_frames();

  // For any thread.

  /// Keeps the stack from going away until `end_reading`, or returns false if it is not open.
  [[nodiscard]] bool begin_reading();
  void end_reading();
  /// The frames that were in use at the last `save`. If the thread was on some other stack then,
  /// as in a fiber, that is all of its own.
  [[nodiscard]] os::Range frames() const;
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  /// Changes whenever the record is opened or closed.
  [[nodiscard]] std::uint64_t tenant() const { return tenant_; }
  [[nodiscard]] bool contains(Word address) const { return whole_.contains(address); }

  // While the thread is safe.

  /// Its registers, and whatever else it may have changed since `save`.
  [[nodiscard]] std::span<const Word> saved() const {
    return std::span(saved_).first(saved_count_);
  }
  /// The frames of a signal handler on the alternate stack, if it was interrupted in one.
  [[nodiscard]] os::Range alternate_frames() const { return alternate_; }
  /// Where AddressSanitizer keeps the variables of its frames, or null.
  [[nodiscard]] void* fake_stack() const { return fake_stack_; }
  /// Starts to fetch the first of what is read.
  void prefetch() const;

 private:
  enum class State : std::uint8_t { closed, open, being_read };

  /// A thread goes on running inside `blocking`, where the functions that made it safe return, and
  /// their caller may move a pointer from its frame to a register. So the innermost frames are
  /// copied. Compilers put spilled registers at that end of a frame.
  static constexpr std::size_t copied_bytes = kib;
  /// Enough for those, or for the general, x87, SSE, AVX and AVX-512 registers.
  static constexpr std::size_t most_saved_bytes = 3 * kib;

  void append(Word begin, std::size_t bytes);

  os::Range whole_;
  os::Range alternate_;
  std::atomic<State> state_{State::closed};
  std::atomic<Word> pointer_{0};
  std::atomic<std::size_t> capacity_{0};
  std::atomic<std::uint64_t> tenant_{0};
  void* fake_stack_ = nullptr;
  std::size_t saved_count_ = 0;
  std::array<Word, most_saved_bytes / word_bytes> saved_;
};

}  // namespace tessera::runtime
