#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "tessera/detail/variant.hpp"
#include "tessera/errors.hpp"
#include "tessera/numa.hpp"
#include "tessera/options.hpp"
#include "tessera/telemetry.hpp"

namespace tessera::runtime {
class Runtime;
}

namespace tessera::inline v1 {

inline namespace TESSERA_VARIANT {
namespace detail {
class Enter;
}
}  // namespace TESSERA_VARIANT

/// A garbage-collected heap. Its members may be called from any thread, attached or not.
class Heap {
 public:
  using Enter = detail::Enter;

  /// Keeps a listener called. Destroying it first delivers the events that have already happened,
  /// so it must not be destroyed by a listener. A thread with a Mutator destroys it inside
  /// `blocking` if the listener is slow or enters the heap.
  class [[nodiscard]] Subscription {
   public:
    Subscription() noexcept = default;
    Subscription(Subscription&& other) noexcept
        : runtime_(std::exchange(other.runtime_, nullptr)), id_(other.id_) {}
    Subscription& operator=(Subscription&& other) noexcept;
    ~Subscription();

   private:
    friend Heap;
    runtime::Runtime* runtime_ = nullptr;
    std::uint64_t id_ = 0;
  };

  /// The environment variable TESSERA_OPTIONS overrides `options`. Throws OptionError, or
  /// std::system_error when the kernel refuses something that the heap cannot do without, or a file
  /// that the options name. Leave `compiled` alone: it says which barriers the caller has.
  explicit Heap(const Options& options = {}, barriers::Build compiled = detail::build);
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  /// Every Mutator, Enter, Root, Pin and Subscription of this heap must have ended, unless
  /// the thread is inside `exit`.
  ~Heap();

  /// The options in force, with the heap's own choices for `heap`, `region` and `workers`.
  [[nodiscard]] const Options& options() const noexcept;

  /// Never pauses the program, and does not wait for a pause to end.
  [[nodiscard]] Statistics statistics() const;
  [[nodiscard]] NumaStatistics numa_statistics() const;

  /// Calls `listener` with each later event, in order, on a thread of the heap's and outside
  /// pauses. A listener must not throw. It may enter the heap, with Heap::Enter.
  Subscription listen(std::function<void(const Event&)> listener);

  /// The bytes allocated so far by each call stack and type, estimated from samples, in the folded
  /// format of flame graphs. Empty unless the option `sampling` is on. It reads the program's files
  /// for names, so a thread with a Mutator calls it inside `blocking`.
  [[nodiscard]] std::string allocation_profile() const;
  /// The same samples as the bytes of a file for pprof, which also says how much of each stack's
  /// allocation no collection has yet found dead. Call it inside `blocking` too.
  [[nodiscard]] std::string pprof_profile() const;

 private:
  friend runtime::Runtime;
  runtime::Runtime* runtime_;  ///< Owned, but left to other threads if the process is exiting.
};

}  // namespace tessera::inline v1
