// The C API's statistics, performance counters, events and census.
#include <cstdlib>
#include <deque>
#include <string>
#include <vector>

#include "os/in_library.hpp"
#include "runtime/api/c/boundary.hpp"
#include "tessera/counters.hpp"

namespace tessera::c {
namespace {

// Each of these owns what its base points to.

struct CountsCopy : tessera_counts {
  CountsCopy(std::string_view name, std::vector<Count> from)
      : tessera_counts{}, own_phase(name), source(std::move(from)) {
    for (const Count& count : source) {
      own_events.push_back(
          {count.event.c_str(), count.value.value_or(0), count.value.has_value(), count.scaled});
    }
    phase = own_phase.c_str();
    events = own_events.data();
    event_count = own_events.size();
  }

  std::string own_phase;
  std::vector<Count> source;
  std::vector<tessera_count> own_events;
};

struct StatisticsCopy : tessera_statistics {
  explicit StatisticsCopy(const Statistics& from) : tessera_statistics{} {
    young_collections = from.young_collections;
    mixed_collections = from.mixed_collections;
    marking_cycles = from.marking_cycles;
    full_collections = from.full_collections;
    pauses = from.pauses;
    allocated_bytes = from.allocated_bytes;
    copied_bytes = from.copied_bytes;
    promoted_bytes = from.promoted_bytes;
    pretenured_bytes = from.pretenured_bytes;
    live_bytes = from.live_bytes;
    used_bytes = from.used_bytes;
    committed_bytes = from.committed_bytes;
    huge_page_bytes = from.huge_page_bytes;
    max_bytes = from.max_bytes;
    metadata_bytes = from.metadata_bytes;
    remembered_bytes = from.remembered_bytes;
    native_bytes = from.native_bytes;
    threads = from.threads;
    pending_cleanups = from.pending_cleanups;
    dropped_events = from.dropped_events;
    dropped_lines = from.dropped_lines;
    pinned_objects = from.pinned_objects;
    pinned_bytes = from.pinned_bytes;
    pause_total_nanoseconds = from.pause_total.count();
    pause_max_nanoseconds = from.pause_max.count();
    paced_nanoseconds = from.paced.count();
    const Delays& lost = from.delays;
    delays = {lost.pacing.count(),     lost.helping.count(),  lost.waiting.count(),
              lost.committing.count(), lost.barriers.count(), lost.safepoints.count()};
    for (const PhaseCounts& each : from.counters) {
      const tessera_counts& counts = own_counts.emplace_back(each.phase, each.counts);
      own_phases.push_back(counts);
    }
    phases = own_phases.data();
    phase_count = own_phases.size();
  }

  std::deque<CountsCopy> own_counts;  ///< Which never moves them.
  std::vector<tessera_counts> own_phases;
};

struct CensusCopy : tessera_census {
  explicit CensusCopy(const std::vector<TypeCount>& from) : tessera_census{} {
    for (const TypeCount& row : from)
      own_rows.push_back({own_names.emplace_back(row.type).c_str(), row.objects, row.bytes});
    rows = own_rows.data();
    row_count = own_rows.size();
  }

  std::deque<std::string> own_names;
  std::vector<tessera_census_row> own_rows;
};

static_assert(static_cast<int>(Event::Kind::pause) == TESSERA_EVENT_PAUSE &&
              static_cast<int>(Event::Kind::phase) == TESSERA_EVENT_PHASE &&
              static_cast<int>(Event::Kind::concurrent) == TESSERA_EVENT_CONCURRENT);

void deliver(const Event& event, tessera_listener listener, void* data) {
  // Terminated without allocating, since a listener must not throw.
  const auto terminated = [](std::string_view word) {
    constexpr std::size_t longest_word = 127;
    std::array<char, longest_word + 1> text{};
    word.copy(text.data(), longest_word);
    return text;
  };
  const auto name = terminated(event.name);
  const auto cause = terminated(event.cause);
  const tessera_event plain{static_cast<tessera_event_kind>(event.kind),
                            name.data(),
                            cause.data(),
                            event.id,
                            std::chrono::nanoseconds(event.start.time_since_epoch()).count(),
                            event.duration.count(),
                            event.time_to_stop.count(),
                            event.used_before,
                            event.used_after,
                            event.committed};
  listener(&plain, data);
}

}  // namespace
}  // namespace tessera::c

using namespace tessera;

struct tessera_counter_scope : CounterScope {  // NOLINT(readability-identifier-naming)
  using CounterScope::CounterScope;
};

tessera_counter_scope* tessera_counter_scope_new(const char* events) {
  return c::in_library(
      [&] { return new tessera_counter_scope(events != nullptr ? events : "on"); });
}

void tessera_counter_scope_free(tessera_counter_scope* scope) {
  c::destroy<tessera_counter_scope>(scope);
}

const tessera_counts* tessera_counts_new(const tessera_counter_scope* scope) {
  return c::in_library([&] {
    c::require(scope != nullptr, "the counter scope is null");
    return new c::CountsCopy("mutator", scope->counts());
  });
}

void tessera_counts_free(const tessera_counts* counts) { c::destroy<c::CountsCopy>(counts); }

const tessera_statistics* tessera_statistics_new(const tessera_heap* heap) {
  return c::in_library([&] { return new c::StatisticsCopy(c::heap(heap).statistics()); });
}

void tessera_statistics_free(const tessera_statistics* statistics) {
  c::destroy<c::StatisticsCopy>(statistics);
}

struct tessera_subscription : Heap::Subscription {};  // NOLINT(readability-identifier-naming)

tessera_subscription* tessera_subscription_new(tessera_heap* heap, tessera_listener listener,
                                               void* data) {
  return c::in_library([&] {
    c::require(heap != nullptr && listener != nullptr, "the heap or the listener is null");
    return new tessera_subscription{reinterpret_cast<Heap*>(heap)->listen(
        [listener, data](const Event& event) { c::deliver(event, listener, data); })};
  });
}

void tessera_subscription_free(tessera_subscription* subscription) {
  c::destroy<tessera_subscription>(subscription);
}

const tessera_census* tessera_census_new(tessera_mutator* m) {
  return c::in_library([&] { return new c::CensusCopy(abi::census(c::block(m))); });
}

void tessera_census_free(const tessera_census* census) { c::destroy<c::CensusCopy>(census); }

size_t tessera_heap_folded_profile(const tessera_heap* heap, char* text, size_t size) {
  return c::in_library(
      [&] { return c::write_text(c::heap(heap).allocation_profile(), text, size); });
}

void* tessera_heap_pprof_profile(const tessera_heap* heap, size_t* size) {
  const os::InLibrary inside;
  return c::guarded([&] {
    c::require(size != nullptr, "the size is null");
    const std::string profile = c::heap(heap).pprof_profile();
    void* const bytes = std::malloc(profile.size());
    if (bytes == nullptr) throw std::bad_alloc();
    *size = profile.copy(static_cast<char*>(bytes), profile.size());
    return bytes;
  });
}
