#include "runtime/libgc/environment.hpp"

#include <fcntl.h>

#include <charconv>
#include <cstdlib>
#include <string_view>

#include "runtime/libgc/library.hpp"

namespace tessera::libgc {
namespace {

bool is_set(const char* variable) { return ::secure_getenv(variable) != nullptr; }

/// For a variable that "0" turns off.
bool is_on(const char* variable) {
  const char* const value = ::secure_getenv(variable);
  return value != nullptr && std::string_view(value) != "0";
}

void open_log_file() {
  const char* const path = ::secure_getenv("GC_LOG_FILE");
  if (path == nullptr) return;
  const int descriptor = ::open(path, O_CREAT | O_WRONLY | O_APPEND | O_CLOEXEC, 0644);
  if (descriptor < 0)
    return warn("GC Warning: GC_LOG_FILE cannot be opened: error %lu\n", static_cast<Word>(errno));
  settings.log_descriptor = descriptor;
  if (!is_on("GC_ONLY_LOG_TO_FILE"))
    settings.output_descriptor = settings.error_descriptor = descriptor;
}

}  // namespace

std::size_t number_in(const char* variable, std::size_t otherwise) {
  const char* const value = ::secure_getenv(variable);
  if (value == nullptr || *value == '\0') return otherwise;
  const std::string_view text(value);
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const std::string_view suffix(end);
  constexpr std::string_view suffixes = "kKmMgG";
  const std::size_t letter = suffix.size() == 1 ? suffixes.find(suffix[0]) : suffixes.npos;
  const std::size_t shift = letter != suffixes.npos ? 10 * (letter / 2 + 1) : 0;
  if (error == std::errc() && (suffix.empty() || shift != 0) && number <= SIZE_MAX >> shift)
    return number << shift;
  warn("GC Warning: %s is not a number, and is ignored\n", address_of(variable));
  return otherwise;
}

std::size_t initial_heap_bytes() {
  return std::min(
      {number_in("GC_INITIAL_HEAP_SIZE", 0), settings.wishes.most_bytes, ms::PageHeap::most_bytes});
}

void read_environment() {
  ms::Wishes& wishes = settings.wishes;
  open_log_file();
  if (const std::size_t bytes = number_in("GC_MAXIMUM_HEAP_SIZE", 0)) wishes.most_bytes = bytes;
  if (const std::size_t divisor = number_in("GC_FREE_SPACE_DIVISOR", 0))
    GC_free_space_divisor = divisor;
  if (const std::size_t count = number_in("GC_MARKERS", number_in("GC_NPROCS", 0)))
    wishes.workers = std::min(count, most_workers);
  if (const std::size_t count = number_in("GC_FULL_FREQUENCY", 0))
    GC_full_freq = static_cast<int>(std::min<std::size_t>(count, INT32_MAX));
  if (const std::size_t milliseconds = number_in("GC_PAUSE_TIME_TARGET", 0))
    GC_time_limit = milliseconds;
  wishes.releases_memory = number_in("GC_UNMAP_THRESHOLD", 1) != 0;
  wishes.tracks_writes = !is_set("GC_DISABLE_INCREMENTAL");

  if (is_set("GC_FIND_LEAK")) GC_find_leak = 1;
  if (is_set("GC_ALL_INTERIOR_POINTERS")) GC_all_interior_pointers = 1;
  if (is_set("GC_DONT_GC")) GC_dont_gc = 1;
  if (is_set("GC_FORCE_UNMAP_ON_GCOLLECT"))
    settings.unmaps_on_request = is_on("GC_FORCE_UNMAP_ON_GCOLLECT") ? 1 : 0;
  settings.is_incremental = is_set("GC_ENABLE_INCREMENTAL") && wishes.tracks_writes;
  settings.ignores_gcj_descriptors = is_set("GC_IGNORE_GCJ_INFO");
  settings.aborts_on_leak = is_set("GC_ABORT_ON_LEAK");
  settings.dumps_regularly = is_set("GC_DUMP_REGULARLY");

  for (const char* const variable :
       {"GC_LOOP_ON_ABORT", "GC_PRINT_ADDRESS_MAP", "GC_FINDLEAK_DELAY_FREE"}) {
    if (is_set(variable)) warn("GC Warning: Tessera does not support %s\n", address_of(variable));
  }
}

}  // namespace tessera::libgc
