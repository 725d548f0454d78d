#include "runtime/api/type_numbers.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>

#include "runtime/api/open_heaps.hpp"
#include "runtime/objects/unloading.hpp"

namespace tessera::runtime {
namespace {

/// A heap is surveyed no sooner than after this many new types, which take about 2 MiB.
constexpr std::size_t least_growth = 8192;
/// Or one for so many bytes of a larger heap, whose survey costs more.
constexpr std::size_t heap_bytes_per_type = 4 * kib;
/// Numbers that garbage is not left to take, since a C++ class cannot wait for one.
constexpr std::size_t reserved_numbers = 1024;
/// Surveys in a row that unload nothing, before the numbers count as run out. A class may have a
/// finalizer, and then a phantom that releases its type.
constexpr int most_fruitless_rounds = 3;
constexpr os::Duration look_interval = std::chrono::microseconds(500);

constinit std::atomic<std::uint64_t> defined_at_demand{0};
constinit std::uint64_t last_ticket = 0;  ///< Under the process's lock.

[[noreturn]] void throw_no_number() {
  throw std::length_error("tessera: more than " + std::to_string(max_types) + " managed types");
}

bool can_stop(const MutatorThread& thread) {
  return thread.no_move.depth == 0 && thread.constructing == 0 &&
         thread.building == barriers::Building::traceable;
}

void suggest_surveys() {
  const std::size_t loaded = loaded_types();
  const os::ProcessLock lock;
  for_each_open_heap(lock, [&](Runtime& heap) {
    if (heap.types.growth() < least_growth) return;
    const std::size_t worthwhile =
        std::max(heap.space.committed_bytes() / heap_bytes_per_type, loaded / 2);
    if (heap.types.growth() < std::min(worthwhile, max_types - loaded)) return;
    heap.types.forget_growth();
    heap.watch.suggest_type_survey();
  });
}

/// Whether a collection could unload a type, or run a cleanup that releases one.
bool may_collecting_help() {
  bool may_help = type_totals.waiting() != 0;
  for_each_open_heap(os::ProcessLock(), [&](const Runtime& heap) {
    may_help |= heap.references.cleaner.outstanding() != 0;
  });
  return may_help;
}

/// Has each heap's own thread do the work, so that a heap may end meanwhile.
void survey_all_heaps(MutatorThread* thread) {
  std::optional<SafeScope> safe;
  if (thread != nullptr) safe.emplace(Runtime::of(*thread).safepoints, *thread);
  defined_at_demand = type_totals.defined.load();
  std::uint64_t ticket = 0;
  {
    const os::ProcessLock lock;
    ticket = ++last_ticket;
    for_each_open_heap(lock, [&](Runtime& heap) { heap.watch.demand_type_survey(ticket); });
  }
  // Those that are not an open heap's are about to be, or to be withdrawn.
  const auto have_all_answered = [&] {
    const os::ProcessLock lock;
    std::size_t answers = 0;
    for_each_open_heap(
        lock, [&](const Runtime& heap) { answers += heap.watch.owes_type_survey(ticket) ? 0 : 1; });
    return answers >= TypeSurveys::count(lock);
  };
  while (!have_all_answered()) std::this_thread::sleep_for(look_interval);
  unload_types();
}

bool is_reserve_at_risk() {
  const std::uint64_t before = defined_at_demand;
  return max_types - loaded_types() <= reserved_numbers &&
         type_totals.defined - before > reserved_numbers && type_totals.waiting() != 0;
}

}  // namespace

void add_dynamic_type(barriers::TypeKey& key, const abi::TypeDescription& description) {
  MutatorThread* thread = MutatorThread::current();
  if (thread != nullptr && thread->is_inherited()) thread = nullptr;
  const TypeInUse base(
      thread, description.base != nullptr ? &type_of(Header(description.base->header)) : nullptr);
  const bool can_wait = thread == nullptr || can_stop(*thread);
  if (type_totals.released != 0) {
    unload_some_types();
    suggest_surveys();
    if (can_wait && thread != nullptr) {
      ++thread->calls;
      Runtime::of(*thread).safepoints.serve(*thread);
    }
    if (can_wait && is_reserve_at_risk()) survey_all_heaps(thread);
  }
  for (int fruitless = 0;;) {
    const std::uint64_t unloaded = type_totals.unloaded;
    if (add_type(key, description)) break;
    if (unload_some_types()) continue;
    if (!can_wait || fruitless == most_fruitless_rounds || !may_collecting_help()) {
      if (type_totals.unloaded != unloaded) continue;
      throw_no_number();
    }
    if (thread != nullptr) ++thread->calls;
    survey_all_heaps(thread);
    fruitless = type_totals.unloaded == unloaded ? fruitless + 1 : 0;
  }
  ++type_totals.defined;
}

}  // namespace tessera::runtime

void tessera::abi::register_type(TypeKey& key, const TypeDescription& description) {
  for (bool may_unload = true; !runtime::add_type(key, description);) {
    if (!may_unload) runtime::throw_no_number();
    may_unload = runtime::unload_some_types();
  }
}
