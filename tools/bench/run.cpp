#include "tools/bench/run.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "bench/embedding/ports.hpp"
#include "bench/harness/resident.hpp"
#include "bench/workloads/workloads.hpp"

namespace tessera::bench {
namespace {

using std::chrono::nanoseconds;

Pauses summarise(std::vector<nanoseconds> pauses) {
  std::ranges::sort(pauses);
  return {pauses.size(), std::accumulate(pauses.begin(), pauses.end(), nanoseconds()),
          percentile(pauses, 990), percentile(pauses, 1000)};
}

}  // namespace

HeapRun run_in_heap(const Plan& plan, const Options& options, Api api, const Hooks& hooks) {
  const auto run = api == Api::cpp ? heap_ports.at(plan.workload)
                   : api == Api::c ? run_trees_in_c
                                   : run_trees_compiled;
  const bool peak_is_ours = reset_peak_resident();
  Heap heap(options);
  const Setting setting{heap, static_cast<std::uint32_t>(plan.live)};

  std::vector<nanoseconds> pauses;
  Heap::Subscription subscription;
  std::size_t remembered = 0;
  Statistics before;
  Statistics after;
  const Port port{
      .run_copy = [&](Copy& copy) { hooks.around_copy(heap, [&] { run(copy, setting); }); },
      .timing_starts =
          [&] {
            hooks.before(heap);
            before = heap.statistics();
            remembered = before.remembered_bytes;
            subscription =
                heap.listen([&, start = std::chrono::steady_clock::now()](const Event& event) {
                  if (event.kind == Event::Kind::pause && event.start >= start) {
                    pauses.push_back(event.duration);
                  }
                  remembered = std::max(remembered, heap.statistics().remembered_bytes);
                });
          },
      .timing_ends =
          [&] {
            subscription = {};
            after = heap.statistics();
            hooks.after(heap);
          },
  };
  const Measurement measurement = measure(plan, port);

  const bool saw_every_event = after.dropped_events == before.dropped_events;
  return {heap.options(),
          measurement,
          saw_every_event ? std::optional(summarise(pauses)) : std::nullopt,
          after.full_collections - before.full_collections,
          after.marking_cycles - before.marking_cycles,
          after.paced - before.paced,
          remembered,
          peak_is_ours ? std::optional(peak_resident_bytes()) : std::nullopt};
}

}  // namespace tessera::bench
