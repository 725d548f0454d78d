// What the entry points share.
//
// The host's functions may throw, or leave by `longjmp`. So those that run without the lock, such
// as finalizers and the handler of a full heap, are called from frames that have nothing to undo.
#pragma once

#include <array>
#include <atomic>
#include <new>

#include "os/waits/interruption.hpp"
#include "runtime/collectors/marksweep/collector.hpp"
#include "runtime/libgc/abi.hpp"

namespace tessera::libgc {

namespace ms = runtime::marksweep;

inline constexpr std::size_t most_workers = 1024;

/// What setters keep that is not in an exported variable. Any of it can be set before the start.
struct Settings {
  void (*on_step)(int step) = nullptr;
  void (*on_thread_step)(int step, void* thread) = nullptr;
  void (*on_start)() = nullptr;
  void (*on_due)(void* object) = nullptr;
  int (*toggle)(void* object) = nullptr;
  StopFunction gives_up = nullptr;
  WarnFunction warn = nullptr;

  int handles_fork = 0;  ///< Negative if the host calls the handlers itself.
  int pages_are_executable = 0;
  int unmaps_on_request = 0;
  int is_automatic_disabled = 0;
  bool is_incremental = false;
  bool ignores_gcj_descriptors = false;
  bool aborts_on_leak = false;
  bool dumps_regularly = false;
  bool honours_requests = true;
  unsigned long time_limit_nanoseconds = 0;
  int log_descriptor = 2;
  int output_descriptor = 1;
  int error_descriptor = 2;
  std::size_t limit_of_options = SIZE_MAX;  ///< Which the program cannot raise.
  ms::Wishes wishes{.least_budget = 1, .bytes_per_finalizer = 10'000};
};
extern constinit Settings settings;

/// libgc's allocation lock. A waiter that is stopped by a signal holds no other waiter up.
class HeapLock {
 public:
  void lock() noexcept {
    if (is_locked_.exchange(true)) [[unlikely]] {
      const auto take = [&] { return !is_locked_ && !is_locked_.exchange(true); };
      if (os::spin_until(take, os::Notifier::default_spin)) return;
      os::allow_stops();  // The holder may be waiting for this thread, if it has been cancelled.
      unlocked_.await(take, os::Duration::zero());
    }
  }
  bool try_lock_until(os::Instant deadline) noexcept {
    return unlocked_.await_until([&] { return !is_locked_.exchange(true); }, deadline);
  }
  void unlock() noexcept {
    is_locked_ = false;
    unlocked_.notify_one();
  }

 private:
  std::atomic<bool> is_locked_{false};
  os::Notifier unlocked_;
};
extern constinit HeapLock heap_lock;

/// The calling thread's cursors, or ones that are always empty.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local const ms::Cursors* own_cursors;
extern constinit const ms::Cursors no_cursors;
/// What it has freed into them, and so allocates again, that the heap's counts do not have yet.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local std::size_t uncounted_freed;
/// What is added to each size, so that a pointer just past an object is still inside it.
extern constinit std::size_t extra_bytes;

class Library final : public ms::Host {
 public:
  /// With the lock. It is built on first use, and never destroyed.
  static Library& get();
  /// Only once it is known to be built.
  static Library& existing() { return *std::launder(reinterpret_cast<Library*>(storage())); }
  static bool is_started() { return is_started_; }

  /// Reads the environment, maps the heap and registers the calling thread, unless that is done.
  void start() {
    if (!is_started_) start_now();
  }
  /// Each of these takes the lock.
  static void after_collecting();
  static void finish();

  /// Lets the calling thread allocate without the lock, if it may.
  void open_cursors() const;
  ms::Cursors* cursors_of_caller() const;
  ms::Thread& register_caller();
  void count_own_frees();
  void note_size();
  [[nodiscard]] std::size_t heap_bytes() const;

  [[nodiscard]] ms::Wishes wishes() const override;

  ms::Collector collector{*this};
  std::size_t kinds = 4;
  std::array<MarkProcedure, ms::descriptor::procedures> procedures{};
  std::size_t next_procedure = 8;  ///< Those below are for hosts to choose themselves.
  std::array<DescribeFunction, ms::most_kinds> describers{};
  std::size_t bytes_at_collection = 0;  ///< In use, before the last.
  std::size_t reclaimed_before = 0;

  /// A thread that GC_pthread_create has started, until it is joined or detached.
  struct Joinable {
    pthread_t handle;
    std::uint64_t serial;    ///< A later thread may get the same handle.
    void* result = nullptr;  ///< A root.
    bool is_suspended = false;
  };
  os::Vector<Joinable> joinable;

  /// Found by a collection, and to be reported without the lock.
  os::Vector<Word> leaked;
  bool checks_guards = false;  ///< The debugging allocator has been used.
  /// `after_collecting` may have something to do.
  static inline constinit std::atomic<bool> needs_attention{false};

 private:
  static std::byte* storage();
  void start_now();
  void update_toggles();

  runtime::Events& events() override;
  runtime::Events::WorkObserver pause_observer() override;
  void on(ms::Step step) override;
  void on(ms::Step step, const ms::Thread& thread) override;
  void on_due(Word object) override;
  void on_forked() override;
  void push_roots() override;
  void call_procedure(Word object, Word descriptor) override;

  static inline constinit std::atomic<bool> is_started_{false};

  runtime::Events unheard_;
  std::size_t noted_size_ = 0;
};

alignas(Library) inline std::byte library_storage[sizeof(Library)];
inline std::byte* Library::storage() { return library_storage; }

/// Holds the lock, over a library that is started unless it is asked not to be.
class Locked {
 public:
  enum class Start : bool { not_yet, now };

  explicit Locked(Start start = Start::now) {
    heap_lock.lock();
    if (!Library::is_started()) [[unlikely]] {
      Library& library = Library::get();
      if (start == Start::now) library.start();
    }
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { heap_lock.unlock(); }

  Library* operator->() const { return &Library::existing(); }
};

/// The slot that `pointer` is in. It needs no lock.
inline ms::Object find_object(const void* pointer) {
  if (!Library::is_started()) return {};
  return Library::existing().collector.space.layout().find(address_of(pointer));
}

/// Tells the host's handler, and aborts.
[[noreturn]] void fail(const char* message);
/// `format` has at most one conversion, for a word.
void warn(const char* format, Word argument = 0);

/// A full collection and all that follows it. Returns whether it took place.
bool collect_now(StopFunction gives_up, bool unmaps);

/// With the lock.
ms::KindIndex add_kind(Word word, bool adds_size, bool is_cleared);

}  // namespace tessera::libgc
