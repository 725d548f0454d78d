#include "runtime/libgc/telemetry.hpp"

#include <unistd.h>

#include <cstdlib>

#include "os/fatal.hpp"
#include "os/host_state.hpp"
#include "os/standard_stream.hpp"
#include "runtime/api/options/table.hpp"
#include "runtime/libgc/library.hpp"
#include "runtime/telemetry/recorder.hpp"
#include "tessera/errors.hpp"

namespace tessera::libgc {
namespace {

struct Files : os::Metadata {
  explicit Files(const Options& options) : recorder(options, counters, listeners, "marksweep") {}

  runtime::PhaseCounters counters{{}};
  runtime::Listeners listeners;
  runtime::Recorder recorder;
  const pid_t process = ::getpid();
};

// Neither is ever destroyed, since other threads may collect while the process exits.
constinit Options* given_options = nullptr;
constinit std::atomic<Files*> files{nullptr};
constinit bool needs_reopening = false;

void name_those_that_do_not_apply(const Options& options) {
  constexpr auto applicable = std::to_array<std::string_view>(
      {"heap", "pause", "young", "workers", "huge-pages", "explicit-gc", "log", "trace", "log-size",
       "log-files", "oom-snapshot"});
  for (const runtime::OptionSpec& spec : runtime::option_table()) {
    if (std::ranges::find(applicable, spec.name) == applicable.end() &&
        spec.value(options) != spec.value(Options()))
      os::notice("option " + std::string(spec.name) + " does not apply to libgc, and is ignored");
  }
}

void apply(const Options& options) {
  ms::Wishes& wishes = settings.wishes;
  if (options.heap != 0) settings.limit_of_options = options.heap;
  if (options.workers != 0) wishes.workers = options.workers;
  wishes.fixed_budget = options.young;
  wishes.pause = options.pause;
  settings.honours_requests = options.explicit_gc;
}

/// A log that cannot be opened is no reason to end a program that never asked for one itself.
void open_files(Options options, bool is_child) {
  for (std::string* const pattern : {&options.log, &options.trace}) {
    if (is_child && pattern->find("%p") == std::string::npos && !os::is_standard_stream(*pattern))
      pattern->clear();
  }
  if (options.log.empty() && options.trace.empty()) return;
  const ms::Wishes wishes = Library::existing().wishes();
  const auto memory = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES)) * os::page_bytes;
  options.heap = std::max(ms::logged_region_bytes, std::min(wishes.most_bytes, memory));
  options.region = ms::logged_region_bytes;
  options.workers = wishes.workers != 0 ? wishes.workers : ms::Crew::usual_workers();
  options.tenuring = 0;
  options.collector = CollectorKind::regional;  // Whose words the log uses.
  try {
    files = new Files(options);
  } catch (const std::exception& error) {
    constexpr std::string_view prefix = "tessera: ";
    const std::string_view message = error.what();
    if (!is_child) os::notice(message.substr(message.starts_with(prefix) ? prefix.size() : 0));
  }
}

}  // namespace

StartOptions start_telemetry() {
  const char* const text = ::secure_getenv("TESSERA_OPTIONS");
  const bool prints_statistics = ::secure_getenv("GC_PRINT_STATS") != nullptr ||
                                 ::secure_getenv("GC_PRINT_VERBOSE_STATS") != nullptr;
  if (text == nullptr && !prints_statistics) return {};
  given_options = new Options;
  if (prints_statistics) {
    const char* const path = ::secure_getenv("GC_LOG_FILE");
    given_options->log = path != nullptr ? path : os::standard_error;
  }
  try {
    if (text != nullptr) *given_options = Options::parse(text, *given_options);
  } catch (const OptionError& error) {
    fail((std::string("TESSERA_OPTIONS: ") + error.what()).c_str());
  }
  name_those_that_do_not_apply(*given_options);
  apply(*given_options);
  open_files(*given_options, false);
  return {given_options->huge_pages};
}

runtime::Events* recorded_events() { return files != nullptr ? &files.load()->recorder : nullptr; }

runtime::Events::WorkObserver recorded_work() {
  return files != nullptr ? files.load()->recorder.pause_observer() : nullptr;
}

std::string_view oom_snapshot_pattern() {
  return given_options != nullptr ? given_options->oom_snapshot : std::string_view();
}

void leave_telemetry_to_parent() { needs_reopening |= files.exchange(nullptr) != nullptr; }

void reopen_telemetry() {
  if (std::exchange(needs_reopening, false)) open_files(*given_options, true);
}

void finish_telemetry() {
  const os::HostState host;
  if (Files* const open = files; open != nullptr && open->process == ::getpid())
    open->recorder.finish();
}

}  // namespace tessera::libgc
