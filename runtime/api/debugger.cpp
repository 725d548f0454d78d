#include "runtime/api/debugger.hpp"

#include <cstddef>

#include "runtime/api/runtime.hpp"
#include "runtime/collectors/concurrent/concurrent_collector.hpp"
#include "runtime/objects/types.hpp"

namespace tessera::runtime {

extern "C" [[gnu::visibility("hidden")]] const char tessera_gdb_script;

struct DebuggerIndex {
  DebuggerRecord* heaps = nullptr;
  const void* types = &type_table;
  std::size_t type_bytes = sizeof(Type);
  std::size_t fixed_bytes = offsetof(Type, fixed_bytes);
  std::size_t element_bytes = offsetof(Type, element_bytes);
  std::size_t details = offsetof(Type, details);
  std::size_t name = offsetof(TypeDetails, name);
  std::size_t slots = offsetof(TypeDetails, slots);
  std::size_t element_slots = offsetof(TypeDetails, element_slots);
  const char* script = &tessera_gdb_script;  ///< So that the linker keeps it.
};

extern "C" {
[[gnu::used]] constinit DebuggerIndex tessera_debugger_v1;
}

void show_to_debugger(const os::ProcessLock& /*lock*/, Runtime& runtime) noexcept {
  const Space& space = runtime.space;
  DebuggerRecord& record = runtime.debugger;
  record = {.next = tessera_debugger_v1.heaps,
            .runtime = &runtime,
            .max_bytes = runtime.options.heap,
            .collector = &record.collector_name,
            .base = space.geometry.base,
            .offset_mask = space.geometry.offset_mask,
            .region_shift = space.geometry.region_shift,
            .colours = &space.colours,
            .collector_name = to_string(runtime.options.collector)};
  for (const Generation generation : {Generation::young, Generation::old}) {
    const std::size_t at = index(generation);
    record.off_colour[at] = &space.off_colour[at];
    if (runtime.options.collector != CollectorKind::concurrent) continue;
    const Relocator& relocator =
        static_cast<ConcurrentCollector&>(*runtime.collector).cycles().relocator();
    record.has_stale[at] = &relocator.stale_flag(generation);
    record.moves_by_region[at] = &relocator.moves_by_region(generation);
  }
  tessera_debugger_v1.heaps = &record;
}

void hide_from_debugger(const os::ProcessLock& /*lock*/, Runtime& runtime) noexcept {
  DebuggerRecord** link = &tessera_debugger_v1.heaps;
  while (*link != &runtime.debugger) link = &(*link)->next;
  *link = runtime.debugger.next;
}

}  // namespace tessera::runtime
