#include "runtime/api/open_heaps.hpp"

#include <algorithm>
#include <utility>

#include "os/fatal.hpp"
#include "os/host_state.hpp"
#include "runtime/api/attachments.hpp"
#include "runtime/api/traps.hpp"

namespace tessera::runtime {
namespace {

// Lists through Runtime::next. Threads may exit after static destructors have run, so they have
// none.
constinit Runtime* open_heaps = nullptr;
constinit Runtime* inherited_heaps = nullptr;  ///< Changes only while the process has one thread.

Runtime* first_heap(Runtime* list, auto matches) {
  while (list != nullptr && !matches(*list)) list = list->next;
  return list;
}

bool any_heap(Runtime* list, auto matches) { return first_heap(list, matches) != nullptr; }

/// The child has none of a heap's threads, and may have caught its locks held or a pause half done.
/// So it never runs the heap's code or frees it.
void disown_heaps(const os::ProcessLock& lock) noexcept {
  disown_attachments(lock);
  TypeSurveys::withdraw_all(lock);
  while (open_heaps != nullptr) {
    Runtime& runtime = *std::exchange(open_heaps, open_heaps->next);
    runtime.is_inherited = true;
    runtime.next = std::exchange(inherited_heaps, &runtime);
    for (const os::Mapping& view : runtime.space.views.mappings())
      trap_inherited(lock, view.range());
  }
}

/// Runs at exit, after the program's static destructors and atexit handlers.
[[gnu::destructor]] void finish_logs() {
  const os::HostState host;
  const os::ProcessLock lock;
  for (Runtime* runtime = open_heaps; runtime != nullptr; runtime = runtime->next) {
    if (runtime->process == ::getpid()) runtime->recorder.finish();
  }
}

}  // namespace

void open_to_threads(Runtime& runtime) {
  os::watch_forks(disown_heaps);
  handle_interruptions();
  const os::ProcessLock lock;
  polling_pages.add(lock, runtime.safepoints.polling_pages());
  runtime.next = std::exchange(open_heaps, &runtime);
  show_to_debugger(lock, runtime);
}

void close_to_threads(Runtime& runtime) noexcept {
  const os::ProcessLock lock;
  Runtime** link = &open_heaps;
  while (*link != &runtime) link = &(*link)->next;
  *link = runtime.next;
  hide_from_debugger(lock, runtime);
  forget_closed_heaps(lock);
  polling_pages.remove(lock, runtime.safepoints.polling_pages());
  for (const MutatorThread* thread : runtime.safepoints.threads()) {
    if (thread->scopes != 0) os::fatal("a Heap was destroyed while a Mutator was using it");
  }
}

bool is_open(const os::ProcessLock& /*lock*/, std::uint64_t id) noexcept {
  return any_heap(open_heaps, [&](const Runtime& heap) { return heap.id == id; });
}

void for_each_open_heap(const os::ProcessLock& /*lock*/, os::FunctionRef<void(Runtime&)> visit) {
  for (Runtime* runtime = open_heaps; runtime != nullptr; runtime = runtime->next) visit(*runtime);
}

Runtime* heap_of(const os::ProcessLock& /*lock*/, Word value) noexcept {
  return first_heap(open_heaps, [&](const Runtime& heap) {
    return heap.space.geometry.refers_to(value, heap.space.geometry.colour_mask());
  });
}

Runtime* heap_of_root(const os::ProcessLock& /*lock*/, const Word* slot) noexcept {
  return first_heap(open_heaps, [&](const Runtime& heap) { return heap.roots.owns(slot); });
}

bool is_in_any_heap(Word value) noexcept {
  return value != 0 && !barriers::is_immediate(value) &&
         heap_of(os::ProcessLock(), value) != nullptr;
}

bool is_inherited_address(Word address) noexcept {
  const auto holds = [&](const os::Mapping& view) { return view.range().contains(address); };
  return any_heap(inherited_heaps, [&](const Runtime& heap) {
    return std::ranges::any_of(heap.space.views.mappings(), holds);
  });
}

bool is_inherited_root(const Word* slot) noexcept {
  return any_heap(inherited_heaps, [&](const Runtime& heap) { return heap.roots.owns(slot); });
}

}  // namespace tessera::runtime
