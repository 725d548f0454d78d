#include "os/perf_events.hpp"

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <stdexcept>

#include "os/error.hpp"

namespace tessera::os {
namespace {

/// libpfm4 is loaded on first use. Its tables take 41,000 relocations, which would cost every
/// program that links it 1 MiB of private memory and a slower start.
class Pfm {
 public:
  /// Returns what is wrong with `name`, or null.
  static const char* encode(const char* name, perf_event_attr& attributes) {
    static constinit std::mutex mutex;  // libpfm4 does not promise to be thread-safe.
    const std::scoped_lock lock(mutex);
    static const Pfm pfm;
    attributes = {};
    pfm_perf_encode_arg_t request{};
    request.attr = &attributes;
    request.size = sizeof request;
    const int result = pfm.encode_(name, PFM_PLM3, PFM_OS_PERF_EVENT, &request);
    attributes.size = result == PFM_SUCCESS ? sizeof attributes : 0;
    return result == PFM_SUCCESS ? nullptr : pfm.describe_(result);
  }

 private:
  Pfm() { find<decltype(pfm_initialize)>("pfm_initialize")(); }  // If it fails, encoding says so.

  template <class Function>
  Function* find(const char* name) const {
    void* const symbol = library_ != nullptr ? ::dlsym(library_, name) : nullptr;
    if (symbol == nullptr) throw_error("tessera: counters need libpfm.so.4", ELIBACC);
    return reinterpret_cast<Function*>(symbol);
  }

  void* library_ = ::dlopen("libpfm.so.4", RTLD_NOW | RTLD_LOCAL);
  decltype(pfm_get_os_event_encoding)* encode_ =
      find<decltype(pfm_get_os_event_encoding)>("pfm_get_os_event_encoding");
  decltype(pfm_strerror)* describe_ = find<decltype(pfm_strerror)>("pfm_strerror");
};

struct DefaultEvent {
  std::string_view name;
  std::array<const char*, 4> spellings;  ///< The first that this CPU has is used.
};

constexpr std::array default_events{
    DefaultEvent{"task-clock", {"perf::task-clock"}},
    DefaultEvent{"page-faults", {"perf::page-faults"}},
    DefaultEvent{"cycles", {"perf::cycles"}},
    DefaultEvent{"instructions", {"perf::instructions"}},
    DefaultEvent{"branch-misses", {"perf::branch-misses"}},
    DefaultEvent{"llc-misses", {"perf::cache-misses"}},
    DefaultEvent{"dtlb-misses", {"perf::dtlb-load-misses"}},
    // Intel's from Skylake on, Intel's before that, and AMD's Zen 4 and Zen 3.
    DefaultEvent{
        "remote-accesses",
        {"MEM_LOAD_L3_MISS_RETIRED:REMOTE_DRAM", "MEM_LOAD_UOPS_L3_MISS_RETIRED:REMOTE_DRAM",
         "DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:DRAM_IO_FAR",
         "DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:MEM_IO_RMT"}},
};

void add_event(std::vector<PerfEvent>& events, std::string_view name) {
  if (std::ranges::find(events, name, &PerfEvent::name) != events.end()) return;
  if (events.size() == max_events) {
    throw std::invalid_argument("more than " + std::to_string(max_events) + " events are named");
  }
  PerfEvent& event = events.emplace_back(PerfEvent{std::string(name)});
  const auto* const known = std::ranges::find(default_events, name, &DefaultEvent::name);
  if (known != default_events.end()) {
    for (const char* spelling : known->spellings) {
      if (spelling == nullptr || Pfm::encode(spelling, event.attributes) == nullptr) break;
    }
  } else if (const char* problem = Pfm::encode(event.name.c_str(), event.attributes)) {
    throw std::invalid_argument("libpfm4 cannot encode '" + event.name + "': " + problem);
  }
}

}  // namespace

std::vector<PerfEvent> encode_events(std::string_view names) {
  std::vector<PerfEvent> events;
  for (std::size_t at = 0, end = 0; at <= names.size(); at = end + 1) {
    end = std::min(names.find('+', at), names.size());
    const std::string_view name = names.substr(at, end - at);
    if (name != "on") {
      add_event(events, name);
    } else {
      for (const DefaultEvent& each : default_events) add_event(events, each.name);
    }
  }
  return events;
}

}  // namespace tessera::os
