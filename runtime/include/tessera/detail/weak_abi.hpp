// The library's entry points behind weak.hpp and cleanup.hpp.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>

#include "tessera/barriers/thread_block.hpp"

namespace tessera::runtime {
class Runtime;
}

namespace tessera::inline v1::abi {

using barriers::ThreadBlock;
using barriers::Word;

struct WeakEntry;

/// What is to be done about an object that has become unreachable.
class Cleanup {
 public:
  Cleanup() = default;
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;
  virtual ~Cleanup() = default;

  /// A finalizer gets the thread, running, and its object. Any other gets neither.
  virtual void run(ThreadBlock* block, Word object) noexcept = 0;

  std::span<std::byte> remains;  ///< Receives the object's first bytes before `run`.
  bool polls_page = false;
};

enum class Strength : bool { weak, soft };

/// The entry lasts as long as the object `owner`.
WeakEntry* add_weak(Strength strength, Word owner, Word key, Word value);
Word load_weak(WeakEntry& entry) noexcept;
/// For a thread that holds the key.
Word load_ephemeron(WeakEntry& entry) noexcept;
/// Whether the key has gone for good, or is `key`. Neither keeps it alive.
bool has_expired(const WeakEntry& entry) noexcept;
bool has_key(WeakEntry& entry, Word key) noexcept;

enum class Timing : bool { finalizer, phantom };

void add_cleanup(Timing timing, Word object, std::unique_ptr<Cleanup> cleanup);
std::size_t run_cleanups(ThreadBlock& block, std::chrono::nanoseconds wait);

/// May collect.
runtime::Runtime* add_native(ThreadBlock& block, std::size_t bytes) noexcept;
void remove_native(runtime::Runtime& runtime, std::size_t bytes) noexcept;

}  // namespace tessera::inline v1::abi
