// The variables that tune the collector, with their setters and getters, and its messages.
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "os/error.hpp"
#include "os/system_call.hpp"
#include "runtime/libgc/library.hpp"

namespace tessera::libgc {
namespace {

struct TimeLimit {
  unsigned long milliseconds;
  unsigned long nanoseconds;
};

// A getter returns these, and nothing else reads them: docs/libgc.md says why.
constinit int suspend_signal = SIGPWR;
constinit int restart_signal = SIGXCPU;
constinit int allows_manual_barriers = 0;
constinit int rate = 10;

/// It takes no lock of the C library's, which a stopped thread might hold.
[[gnu::format(printf, 2, 0)]] void print_to(int descriptor, const char* format, va_list arguments) {
  const os::SavedErrno saved;
  std::array<char, 1024> text;
  const int length = std::vsnprintf(text.data(), text.size(), format, arguments);
  std::string_view left(text.data(),
                        std::min(static_cast<std::size_t>(std::max(length, 0)), text.size() - 1));
  while (!left.empty()) {
    const long written = os::system_call(SYS_write, descriptor, left.data(), left.size());
    if (written < 0 && errno != EINTR) return;
    left.remove_prefix(static_cast<std::size_t>(std::max(written, 0L)));
  }
}

void print_warning(char* format, Word argument) { GC_err_printf(format, argument); }

void print_failure(const char* message) {
  if (message != nullptr) GC_err_printf("tessera: %s\n", message);
}

void* no_memory(std::size_t /*bytes*/) { return nullptr; }
int never_gives_up() { return 0; }

}  // namespace

void fail(const char* message) {
  GC_on_abort(message);
  std::abort();
}

void warn(const char* format, Word argument) {
  const WarnFunction function = settings.warn;
  (function != nullptr ? function : print_warning)(const_cast<char*>(format), argument);
}

}  // namespace tessera::libgc

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)
using namespace tessera::libgc;
TESSERA_BEGIN_EXPORTS

Word GC_gc_no = 0;
OomFunction GC_oom_fn = no_memory;
void (*GC_on_heap_resize)(Word) = nullptr;
AbortFunction GC_on_abort = print_failure;
int GC_find_leak = 0;
int GC_all_interior_pointers = 1;
int GC_finalize_on_demand = 0;
int GC_java_finalization = 1;
void (*GC_finalizer_notifier)() = nullptr;
int GC_dont_gc = 0;
int GC_dont_expand = 0;
int GC_use_entire_heap = 0;
int GC_full_freq = 19;
Word GC_non_gc_bytes = 0;
int GC_no_dls = 0;
Word GC_free_space_divisor = 3;
Word GC_max_retries = 0;
int GC_dont_precollect = 0;
unsigned long GC_time_limit = unlimited_time;

#define TESSERA_SETTING(name, variable)                              \
  void GC_set_##name(decltype(variable) value) { variable = value; } \
  decltype(variable) GC_get_##name() { return variable; }

TESSERA_SETTING(oom_fn, GC_oom_fn)
TESSERA_SETTING(on_heap_resize, GC_on_heap_resize)
TESSERA_SETTING(abort_func, GC_on_abort)
TESSERA_SETTING(find_leak, GC_find_leak)
TESSERA_SETTING(finalize_on_demand, GC_finalize_on_demand)
TESSERA_SETTING(java_finalization, GC_java_finalization)
TESSERA_SETTING(finalizer_notifier, GC_finalizer_notifier)
TESSERA_SETTING(dont_expand, GC_dont_expand)
TESSERA_SETTING(full_freq, GC_full_freq)
TESSERA_SETTING(non_gc_bytes, GC_non_gc_bytes)
TESSERA_SETTING(no_dls, GC_no_dls)
TESSERA_SETTING(free_space_divisor, GC_free_space_divisor)
TESSERA_SETTING(max_retries, GC_max_retries)
TESSERA_SETTING(dont_precollect, GC_dont_precollect)
TESSERA_SETTING(time_limit, GC_time_limit)
TESSERA_SETTING(push_other_roots, GC_push_other_roots)
TESSERA_SETTING(on_collection_event, settings.on_step)
TESSERA_SETTING(on_thread_event, settings.on_thread_step)
TESSERA_SETTING(start_callback, settings.on_start)
TESSERA_SETTING(await_finalize_proc, settings.on_due)
TESSERA_SETTING(toggleref_func, settings.toggle)
TESSERA_SETTING(pages_executable, settings.pages_are_executable)
TESSERA_SETTING(force_unmap_on_gcollect, settings.unmaps_on_request)
TESSERA_SETTING(disable_automatic_collection, settings.is_automatic_disabled)
TESSERA_SETTING(allocd_bytes_per_finalizer, settings.wishes.bytes_per_finalizer)
TESSERA_SETTING(min_bytes_allocd, settings.wishes.least_budget)
TESSERA_SETTING(suspend_signal, suspend_signal)
TESSERA_SETTING(thr_restart_signal, restart_signal)
TESSERA_SETTING(manual_vdb_allowed, allows_manual_barriers)

void GC_set_rate(int pages) {
  if (std::exchange(rate, pages) != pages)
    warn("GC Warning: GC_set_rate has no effect, since Tessera marks on a thread of its own\n");
}
int GC_get_rate() { return rate; }

void GC_set_all_interior_pointers(int value) {
  GC_all_interior_pointers = value != 0 ? 1 : 0;
  if (!Library::is_started() || value == 0) return;  // Objects may rely on them already.
  const Locked library;
  extra_bytes = 1;
  library->collector.recognise_interior_pointers();
}
int GC_get_all_interior_pointers() { return GC_all_interior_pointers; }

void GC_set_time_limit_tv(TimeLimit limit) {
  GC_time_limit = limit.milliseconds;
  settings.time_limit_nanoseconds = limit.nanoseconds;
}
TimeLimit GC_get_time_limit_tv() { return {GC_time_limit, settings.time_limit_nanoseconds}; }

void GC_set_max_prior_attempts(int attempts) {
  settings.wishes.most_attempts = static_cast<std::size_t>(std::max(attempts, 0));
}
int GC_get_max_prior_attempts() {
  return static_cast<int>(std::min<std::size_t>(settings.wishes.most_attempts, INT32_MAX));
}

void GC_set_stop_func(StopFunction function) {
  settings.gives_up = function != never_gives_up ? function : nullptr;
}
StopFunction GC_get_stop_func() {
  return settings.gives_up != nullptr ? settings.gives_up : never_gives_up;
}

void GC_set_warn_proc(WarnFunction function) { settings.warn = function; }
WarnFunction GC_get_warn_proc() { return settings.warn != nullptr ? settings.warn : print_warning; }
void GC_ignore_warn_proc(char* /*format*/, Word /*argument*/) {}

void GC_set_max_heap_size(Word bytes) {
  settings.wishes.most_bytes = bytes != 0 ? bytes : SIZE_MAX;
}
void GC_set_markers_count(unsigned count) {
  if (!Library::is_started()) settings.wishes.workers = std::min<std::size_t>(count, most_workers);
}
void GC_set_handle_fork(int mode) {
  if (!Library::is_started()) settings.handles_fork = mode;
}
void GC_set_log_fd(int descriptor) { settings.log_descriptor = descriptor; }

int GC_is_incremental_mode() { return settings.is_incremental ? 1 : 0; }
/// The kernel resolves its own write protection, so neither the host nor a system call can tell.
int GC_incremental_protection_needs() { return 0; }

void GC_abort_on_oom() {
  GC_err_printf("tessera: the program is out of memory\n");
  GC_on_abort(nullptr);
  std::exit(1);  // NOLINT(concurrency-mt-unsafe): it is what the host has asked for.
}

#define TESSERA_PRINTER(name, descriptor)                            \
  [[gnu::format(printf, 1, 2)]] void name(const char* format, ...) { \
    va_list arguments;                                               \
    va_start(arguments, format);                                     \
    print_to(descriptor, format, arguments);                         \
    va_end(arguments);                                               \
  }

TESSERA_PRINTER(GC_printf, settings.output_descriptor)
TESSERA_PRINTER(GC_err_printf, settings.error_descriptor)
TESSERA_PRINTER(GC_log_printf, settings.log_descriptor)

TESSERA_END_EXPORTS
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
