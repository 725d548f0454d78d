// The C API's errors, heaps and threads.
#include <array>
#include <cstdio>

#include "runtime/api/c/boundary.hpp"
#include "tessera/mutex.hpp"
#include "tessera/signals.hpp"

namespace tessera::c {
namespace {

constinit thread_local tessera_status last_status = TESSERA_OK;
constinit thread_local std::array<char, 256> last_message{};

tessera_status note(tessera_status status, const char* message) {
  std::snprintf(last_message.data(), last_message.size(), "%s", message);
  return last_status = status;
}

constexpr barriers::Build build_of(unsigned set) {
  return {.load = (set & TESSERA_DETAIL_LOAD) != 0,
          .card = (set & TESSERA_DETAIL_CARD) != 0,
          .snapshot = (set & TESSERA_DETAIL_SNAPSHOT) != 0};
}

tessera_status enter(tessera_heap* heap, tessera_scope* scope, abi::Stay stay, bool polls_page,
                     unsigned set) {
  return in_library([&] {
    require(heap != nullptr, "the heap is null");
    const abi::Entry entry =
        abi::enter(*reinterpret_cast<Heap*>(heap), stay, polls_page, build_of(set));
    *scope = {handle(entry.block), handle(entry.previous)};
  });
}

}  // namespace

tessera_status note_failure() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc& error) {
    return note(TESSERA_OUT_OF_MEMORY, error.what());
  } catch (const OptionError& error) {
    return note(TESSERA_BAD_OPTION, error.what());
  } catch (const std::logic_error& error) {
    return note(TESSERA_INVALID, error.what());
  } catch (const std::exception& error) {
    return note(TESSERA_SYSTEM, error.what());
  }
}

}  // namespace tessera::c

using namespace tessera;

tessera_status tessera_last_error() { return c::last_status; }
const char* tessera_last_message() { return c::last_message.data(); }

#undef tessera_heap_new  // TESSERA_BARRIERS may be defined for a whole build.
tessera_heap* tessera_heap_new(const char* options) {
  return tessera_detail_heap_new(options, TESSERA_DETAIL_SET_all);
}

tessera_heap* tessera_detail_heap_new(const char* options, unsigned set) {
  return c::guarded([&] {
    return reinterpret_cast<tessera_heap*>(
        new Heap(Options::parse(options != nullptr ? options : ""), c::build_of(set)));
  });
}

void tessera_heap_free(tessera_heap* heap) { delete reinterpret_cast<Heap*>(heap); }

size_t tessera_heap_options(const tessera_heap* heap, char* text, size_t size) {
  return c::in_library(
      [&] { return c::write_text(to_string(c::heap(heap).options()), text, size); });
}

size_t tessera_parse_options(const char* options, char* text, size_t size) {
  return c::in_library([&] {
    return c::write_text(to_string(Options::parse(options != nullptr ? options : "")), text, size);
  });
}

size_t tessera_heap_metrics(const tessera_heap* heap, char* text, size_t size) {
  return c::guarded(
      [&] { return c::write_text(to_prometheus(c::heap(heap).statistics()), text, size); });
}

bool tessera_handle_fault(int signal, const void* info, void* context) {
  return handle_fault(signal, static_cast<const siginfo_t*>(info), context);
}

tessera_status tessera_detail_enter(tessera_heap* heap, tessera_scope* scope, bool polls_page) {
  return c::enter(heap, scope, abi::Stay::attached, polls_page, TESSERA_DETAIL_SET_all);
}

tessera_status tessera_detail_enter_once(tessera_heap* heap, tessera_scope* scope,
                                         bool polls_page) {
  return c::enter(heap, scope, abi::Stay::until_left, polls_page, TESSERA_DETAIL_SET_all);
}

tessera_status tessera_detail_enter_with(tessera_heap* heap, tessera_scope* scope, bool polls_page,
                                         bool once, unsigned set) {
  return c::enter(heap, scope, once ? abi::Stay::until_left : abi::Stay::attached, polls_page, set);
}

void tessera_leave(tessera_scope scope) {
  abi::leave({&c::block(scope.mutator), reinterpret_cast<barriers::ThreadBlock*>(scope.previous)});
}

tessera_mutator* tessera_current() { return c::handle(barriers::current_block()); }

void tessera_begin_blocking(tessera_mutator* m) { abi::begin_blocking(c::block(m)); }
void tessera_end_blocking(tessera_mutator* m) { abi::end_blocking(c::block(m)); }

tessera_status tessera_begin_no_move(tessera_mutator* m, size_t bytes) {
  return c::guarded([&] { abi::begin_no_move(c::block(m), bytes); });
}
void tessera_end_no_move(tessera_mutator* m) { abi::end_no_move(c::block(m)); }

void tessera_collect(tessera_mutator* m, bool full) {
  c::guarded([&] { abi::collect(c::block(m), full ? Collection::full : Collection::young); });
}

tessera_status tessera_write_snapshot(tessera_mutator* m, const char* path) {
  return c::guarded([&] {
    c::require(path != nullptr, "the path is null");
    abi::write_snapshot(c::block(m), path);
  });
}

bool tessera_help_for(tessera_mutator* m, int64_t nanoseconds) {
  return abi::help_for(c::block(m), std::chrono::nanoseconds(nanoseconds));
}

tessera_helped tessera_help_until(tessera_mutator* m, int64_t deadline_nanoseconds,
                                  int descriptor) {
  static_assert(static_cast<int>(Helped::out_of_work) == TESSERA_HELPED_OUT_OF_WORK &&
                static_cast<int>(Helped::deadline) == TESSERA_HELPED_DEADLINE &&
                static_cast<int>(Helped::readable) == TESSERA_HELPED_READABLE);
  const os::Instant deadline{os::Duration(deadline_nanoseconds)};
  return static_cast<tessera_helped>(abi::help_until(c::block(m), deadline, descriptor));
}

void tessera_set_paced(tessera_mutator* m, bool paced) { abi::set_paced(c::block(m), paced); }

tessera_checkpoint tessera_save(tessera_mutator* m) {
  const runtime::MutatorThread& thread = c::thread(m);
  return {thread.locals_top, thread.compiled_exit, thread.no_move.depth};
}

void tessera_unwind(tessera_mutator* m, tessera_checkpoint checkpoint) {
  runtime::MutatorThread& thread = c::thread(m);
  if (checkpoint.locals > thread.locals_top || checkpoint.locals < thread.locals().data()) {
    os::fatal("a checkpoint is another thread's, or is later than the place unwound from");
  }
  thread.locals_top = checkpoint.locals;
  thread.compiled_exit = checkpoint.frames;
  while (thread.no_move.depth > checkpoint.no_move) abi::end_no_move(thread);
}

struct tessera_mutex : Mutex {};                  // NOLINT(readability-identifier-naming)
struct tessera_condition : ConditionVariable {};  // NOLINT(readability-identifier-naming)

tessera_mutex* tessera_mutex_new() {
  return c::guarded([] { return new tessera_mutex; });
}
void tessera_mutex_lock(tessera_mutator* m, tessera_mutex* mutex) {
  c::with_mutator(m, [&](Mutator& mutator) { mutex->lock(mutator); });
}
bool tessera_mutex_try_lock(tessera_mutex* mutex) { return mutex->try_lock(); }
void tessera_mutex_unlock(tessera_mutex* mutex) { mutex->unlock(); }
void tessera_mutex_free(tessera_mutex* mutex) { delete mutex; }

tessera_condition* tessera_condition_new() {
  return c::guarded([] { return new tessera_condition; });
}

bool tessera_condition_wait(tessera_mutator* m, tessera_condition* condition, tessera_mutex* mutex,
                            int64_t nanoseconds) {
  const os::Instant now = os::Clock::now();
  const os::Duration most = os::Instant::max() - now;
  const os::Instant deadline =
      now + (nanoseconds < 0 ? most : std::min(most, os::Duration(nanoseconds)));
  // Not guarded, so that a cancelled thread can unwind through it.
  detail::Borrowed mutator(c::block(m));
  bool has_waited = false;
  condition->wait_until(mutator, *mutex, deadline, [&] { return std::exchange(has_waited, true); });
  return os::Clock::now() < deadline;
}

void tessera_condition_notify(tessera_condition* condition, bool all) {
  all ? condition->notify_all() : condition->notify_one();
}
void tessera_condition_free(tessera_condition* condition) { delete condition; }
