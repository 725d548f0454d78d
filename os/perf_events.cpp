#include "os/perf_events.hpp"

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <strings.h>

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
    attributes.size = sizeof attributes;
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

// The raw events here are a unit mask and an event's number. libpfm4 has names for them too, but
// only on the processors that are older than the installed library.

bool is_amd(const Processor& cpu) {
  return cpu.vendor == "AuthenticAMD" || cpu.vendor == "HygonGenuine";
}

/// Whether event 0x43 counts demand fills of the data cache by their source: Zen 2 to Zen 6.
bool counts_fills(const Processor& cpu) {
  return is_amd(cpu) &&
         ((cpu.family == 0x17 && cpu.model >= 0x30) || cpu.family == 0x19 || cpu.family == 0x1A);
}

/// The kernel's generic event counts misses of the second level on AMD's processors.
const char* last_level_misses(const Processor& cpu) {
  if (!is_amd(cpu)) return "perf::cache-misses";
  if (!counts_fills(cpu)) return nullptr;
  // Every source beyond the core's own complex. Zen 3 adds another complex on the same node, and
  // Zen 4 extension memory.
  if (cpu.family == 0x17) return "perf_raw::r5843";
  const bool is_zen3 =
      cpu.family == 0x19 && (cpu.model < 0x10 || (cpu.model >= 0x20 && cpu.model < 0x60));
  return is_zen3 ? "perf_raw::r5c43" : "perf_raw::rdc43";
}

const char* remote_accesses(const Processor& cpu) {
  if (counts_fills(cpu)) return "perf_raw::r4043";
  if (cpu.vendor != "GenuineIntel" || cpu.family != 6) return nullptr;
  switch (cpu.model) {  // Retired loads that missed the last level, and came from remote memory.
    case 0x3E:          // Ivy Bridge EP
      return "perf_raw::r0cd3";
    case 0x2D:  // Sandy Bridge EP
    case 0x3F:  // Haswell EP
    case 0x4F:  // Broadwell EP
    case 0x56:  // Broadwell DE
      return "perf_raw::r04d3";
    case 0x55:  // Skylake SP, Cascade Lake and Cooper Lake
    case 0x6A:  // Ice Lake SP
    case 0x6C:  // Ice Lake D
    case 0x8F:  // Sapphire Rapids
    case 0xCF:  // Emerald Rapids
    case 0xAD:  // Granite Rapids
    case 0xAE:  // Granite Rapids D
    case 0xAF:  // Sierra Forest
    case 0xDD:  // Clearwater Forest
      return "perf_raw::r02d3";
    default:
      return nullptr;
  }
}

struct DefaultEvent {
  const char* name;
  const char* spelling;  ///< Null if the processor has no such event.
};

/// Neighbours share a group, in threes.
std::array<DefaultEvent, 8> default_events(const Processor& cpu) {
  return {{{"task-clock", "perf::task-clock"},
           {"page-faults", "perf::page-faults"},
           {"cycles", "perf::cycles"},
           {"instructions", "perf::instructions"},
           {"branch-misses", "perf::branch-misses"},
           {"llc-misses", last_level_misses(cpu)},
           {"dtlb-misses", "perf::dtlb-load-misses"},
           {"remote-accesses", remote_accesses(cpu)}}};
}

void add_event(std::vector<PerfEvent>& events, std::string name, const Processor& cpu) {
  const auto defaults = default_events(cpu);
  const auto* const known = std::ranges::find_if(
      defaults, [&](DefaultEvent each) { return ::strcasecmp(each.name, name.c_str()) == 0; });
  if (known != defaults.end()) name = known->name;
  if (std::ranges::find(events, name, &PerfEvent::name) != events.end()) return;
  if (events.size() == max_events) {
    throw std::invalid_argument("more than " + std::to_string(max_events) + " events are named");
  }
  PerfEvent& event = events.emplace_back(PerfEvent{name});
  const char* const spelling = known != defaults.end() ? known->spelling : name.c_str();
  if (spelling == nullptr) return;
  perf_event_attr attributes{};
  if (const char* problem = Pfm::encode(spelling, attributes))
    throw std::invalid_argument("libpfm4 cannot encode '" + name + "': " + problem);

  if (cpu.hybrid_pmus.empty() || !is_generic(attributes) || attributes.config >> pmu_shift != 0) {
    event.encodings = {attributes};
    return;
  }
  // Left as it is, it would count only on the big cores.
  for (const std::uint64_t pmu : cpu.hybrid_pmus)
    event.encodings.emplace_back(attributes).config |= pmu << pmu_shift;
}

}  // namespace

std::vector<PerfEvent> encode_events(std::string_view names, const Processor& processor) {
  std::vector<PerfEvent> events;
  for (std::size_t at = 0, end = 0; at <= names.size(); at = end + 1) {
    end = std::min(names.find('+', at), names.size());
    const std::string_view name = names.substr(at, end - at);
    if (name != "on") {
      add_event(events, std::string(name), processor);
    } else {
      for (const DefaultEvent& each : default_events(processor))
        add_event(events, each.name, processor);
    }
  }
  return events;
}

}  // namespace tessera::os
