#include "runtime/threads/mutator/thread_stack.hpp"

#include <algorithm>
#include <cstring>
#include <thread>

#include "os/stacks.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): the sanitizer's
extern "C" [[gnu::weak]] void* __asan_get_current_fake_stack();

namespace tessera::runtime {
namespace {

/// Below the stack pointer, which a function that calls no other may use.
constexpr std::size_t red_zone_bytes = 128;

/// The frame of `save`, and those of its callers in the library, are at least this large together.
constexpr std::size_t own_frame_bytes = 128;

/// The size of the floating-point and vector state in a signal frame. The kernel notes it in bytes
/// that the processor's own legacy area leaves to software (see asm/sigcontext.h).
std::size_t vector_state_bytes(const _libc_fpstate& state) {
  constexpr std::size_t note_offset = 464;
  constexpr std::uint32_t magic = 0x46505853;
  std::array<std::uint32_t, 2> note{};
  std::memcpy(&note, reinterpret_cast<const char*>(&state) + note_offset, sizeof note);
  return note[0] == magic ? note[1] : sizeof state;
}

}  // namespace

void ThreadStack::open() {
  whole_ = os::below_thread_locals(os::stack_of_this_thread());
  capacity_ = whole_.bytes;
  ++tenant_;
  save();
  state_ = State::open;
}

void ThreadStack::close() {
  for (State seen = State::open;
       !state_.compare_exchange_strong(seen, State::closed) && seen != State::closed;
       seen = State::open) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  ++tenant_;
}

bool ThreadStack::begin_reading() {
  State open = State::open;
  return state_.compare_exchange_strong(open, State::being_read);
}

void ThreadStack::end_reading() { state_ = State::open; }

/// Not by memcpy, which a sanitizer would check: a stack has guard zones between its variables.
void ThreadStack::append(Word begin, std::size_t bytes) {
  std::size_t count = std::min(bytes / word_bytes, saved_.size() - saved_count_);
  Word* to = &saved_[saved_count_];
  saved_count_ += count;
  asm volatile("rep movsq" : "+S"(begin), "+D"(to), "+c"(count) : : "memory");
}

[[gnu::noinline]] void ThreadStack::save() {
  __builtin_unwind_init();  // Puts every callee-saved register in this frame.
  Word pointer = 0;
  asm volatile("{movq %%rsp, %0|mov %0, rsp}" : "=r"(pointer));
  pointer_.store(pointer, std::memory_order_relaxed);  // Becoming safe publishes it.
  alternate_ = {};
  if (&__asan_get_current_fake_stack != nullptr) fake_stack_ = __asan_get_current_fake_stack();
  // Nothing is known of the end of another stack, but a page is readable as a whole.
  const Word end = whole_.contains(pointer) ? whole_.begin + whole_.bytes
                                            : round_up(pointer + own_frame_bytes, os::page_bytes);
  saved_count_ = 0;
  append(pointer, std::min(copied_bytes, end - pointer));
  asm volatile("" : : : "memory");  // No tail call, which would give up the frame first.
}

void ThreadStack::save(const ucontext_t& interrupted) {
  const mcontext_t& machine = interrupted.uc_mcontext;
  const Word pointer =
      (static_cast<Word>(machine.gregs[REG_RSP]) - red_zone_bytes) / word_bytes * word_bytes;
  pointer_.store(pointer, std::memory_order_relaxed);
  const os::Range alternate{reinterpret_cast<Word>(interrupted.uc_stack.ss_sp),
                            interrupted.uc_stack.ss_size};
  alternate_ = alternate.contains(pointer)
                   ? os::Range{pointer, alternate.begin + alternate.bytes - pointer}
                   : os::Range();
  if (&__asan_get_current_fake_stack != nullptr) fake_stack_ = __asan_get_current_fake_stack();
  saved_count_ = 0;
  append(reinterpret_cast<Word>(machine.gregs), sizeof machine.gregs);
  if (machine.fpregs != nullptr)
    append(reinterpret_cast<Word>(machine.fpregs), vector_state_bytes(*machine.fpregs));
}

[[gnu::noinline]] [[gnu::no_sanitize_address]] void ThreadStack::wipe_dead_frames() {
  std::array<std::byte, 2 * kib> dead;  // More than the frames that lead to a safepoint.
  ::explicit_bzero(dead.data(), dead.size());
}

void ThreadStack::prefetch() const {
  const auto* const frames =
      reinterpret_cast<const char*>(pointer_.load(std::memory_order_relaxed));
  for (std::size_t at = 0; at < copied_bytes; at += os::cache_line_bytes) {
    __builtin_prefetch(&saved_[at / word_bytes]);
    __builtin_prefetch(frames + at);
  }
}

os::Range ThreadStack::frames() const {
  const Word pointer = pointer_.load(std::memory_order_relaxed);
  if (!whole_.contains(pointer)) return os::readable_part(whole_);
  return {pointer, whole_.begin + whole_.bytes - pointer};
}

}  // namespace tessera::runtime
