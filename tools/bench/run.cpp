#include "tools/bench/run.hpp"

#include <algorithm>
#include <numeric>
#include <thread>
#include <vector>

#include "bench/embedding/ports.hpp"
#include "bench/harness/resident.hpp"
#include "bench/workloads/workloads.hpp"
#include "runtime/events/delays.hpp"

namespace tessera::bench {
namespace {

using std::chrono::nanoseconds;

Pauses summarise(std::vector<nanoseconds> pauses) {
  std::ranges::sort(pauses);
  return {pauses.size(), std::accumulate(pauses.begin(), pauses.end(), nanoseconds()),
          percentile(pauses, 990), percentile(pauses, 1000)};
}

/// Whether the thread that asked for the pause, and so did its work, was one of the workload's.
bool is_run_by_a_mutator(const Event& pause, CollectorKind collector) {
  return collector != CollectorKind::concurrent && pause.cause != "marking cycle";
}

/// Paced time is part help, which the threads' clocks count, and part sleep, which they do not. So
/// it cannot be taken from their CPU time, but it does limit the time in which they could run.
Seconds mutator_cpu(const Measurement& measured, Seconds own_pauses, const Statistics& before,
                    const Statistics& after) {
  const Seconds unpaused = measured.wall - (after.pause_total - before.pause_total);
  const Seconds free_to_run =
      unpaused * static_cast<double>(std::max(before.threads, after.threads)) -
      (runtime::held_back_of(after.delays) - runtime::held_back_of(before.delays));
  return std::max(Seconds(), std::min(measured.workload_cpu - own_pauses, free_to_run));
}

}  // namespace

HeapRun run_in_heap(const Plan& plan, const Options& options, Api api, const Hooks& hooks) {
  const auto run = api == Api::cpp ? heap_ports.at(plan.workload)
                   : api == Api::c ? run_trees_in_c
                                   : run_trees_compiled;
  const bool peak_is_ours = reset_peak_resident();
  Heap heap(options);
  if (api != Api::compiled && heap.options().stacks != Stacks::scanned)
    throw OptionError("the workloads in C++ and C need stacks=scanned");
  const Setting setting{heap, static_cast<std::uint32_t>(plan.live)};

  std::vector<nanoseconds> pauses;
  nanoseconds own_pauses{};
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
                    if (is_run_by_a_mutator(event, heap.options().collector))
                      own_pauses += event.duration;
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
          saw_every_event ? std::optional(mutator_cpu(measurement, own_pauses, before, after))
                          : std::nullopt,
          after.allocated_bytes - before.allocated_bytes,
          after.full_collections - before.full_collections,
          after.marking_cycles - before.marking_cycles,
          after.paced - before.paced,
          remembered,
          peak_is_ours ? std::optional(peak_resident_bytes()) : std::nullopt};
}

std::size_t live_set_bytes(Plan plan) {
  plan.threads = 1;
  plan.scale = Plan::min_scale;
  Options options;
  options.collector = CollectorKind::parallel;
  options.heap = plan.roomy_heap_bytes();

  std::size_t bytes = 0;
  Hooks hooks;
  // The calling thread is blocked, so another takes the census.
  hooks.after = [&](Heap& heap) {
    std::thread([&] {
      for (const TypeCount& type : Mutator(heap).census()) bytes += type.bytes;
    }).join();
  };
  run_in_heap(plan, options, Api::cpp, hooks);
  return bytes;
}

}  // namespace tessera::bench
