#include "runtime/api/options/table.hpp"

#include <array>

#include "runtime/objects/header.hpp"

namespace tessera::runtime {
namespace {

using namespace std::chrono_literals;
using Names = std::string_view;

constexpr std::array<Names, 4> collector_names{"regional", "parallel", "concurrent", "none"};
constexpr std::array<Names, 2> switch_names{"off", "on"};
constexpr std::array<Names, 2> finalizers_names{"thread", "manual"};
constexpr std::array<Names, 2> stacks_names{"scanned", "precise"};
constexpr std::array<Names, 3> pretenure_names{"off", "auto", "all"};
constexpr std::array<Names, 3> verify_names{"off", "on", "stress"};
constexpr std::array<Names, 5> barrier_names{"code", "kernel", "scan", "scan-marking",
                                             "scan-flipping"};
constexpr std::array<Names, 4> numa_names{"local", "follow", "interleave", "off"};

template <auto member>
constexpr OptionSpec::Choice choice(std::span<const Names> names) {
  return {[](const Options& options) { return static_cast<std::size_t>(options.*member); },
          [](Options& options, std::size_t value) {
            options.*member =
                static_cast<std::remove_reference_t<decltype(options.*member)>>(value);
          },
          names};
}

constexpr OptionSpec::Number size(std::size_t Options::*member, std::size_t least,
                                  std::size_t most) {
  return {member, OptionSpec::Number::Of::bytes, least, most};
}

constexpr OptionSpec::Number count(std::size_t Options::*member, std::size_t least,
                                   std::size_t most) {
  return {member, OptionSpec::Number::Of::things, least, most};
}

constexpr std::size_t largest_heap = 1024 * gib;

constexpr std::array table{
    OptionSpec{"collector", choice<&Options::collector>(collector_names),
               "Which collector runs: `regional` keeps a pause goal, `parallel` is for throughput, "
               "`concurrent` for latency, "
               "and `none` never collects."},
    OptionSpec{"heap", size(&Options::heap, 512 * kib, largest_heap),
               "The most memory that objects may take, rounded down to whole regions. By default a "
               "quarter of the machine's memory or of the cgroup's limit, but at least 512M or "
               "half of it."},
    OptionSpec{"soft-heap", size(&Options::soft_heap, 512 * kib, largest_heap),
               "A size that the heap works to stay under, and passes only while the live set needs "
               "it to. By default the same as `heap`."},
    OptionSpec{"spare",
               OptionSpec::Number{&Options::spare, OptionSpec::Number::Of::percent, 10, 10'000},
               "Trades memory for time. It scales the room that a heap takes beyond its live data, "
               "so `200%` has about twice the room and half the collections. It does nothing with "
               "`pretouch=on`."},
    OptionSpec{"pause", OptionSpec::Time{&Options::pause, 100us, 1min},
               "The pause goal of `regional`. It spaces the pauses of a marking cycle so as to "
               "take at most half of any time twice this long."},
    OptionSpec{"young", size(&Options::young, 64 * kib, largest_heap),
               "Fixes how much is allocated between young collections, rounded up to whole "
               "regions. By default this adapts."},
    OptionSpec{"region", size(&Options::region, 64 * kib, 512 * mib),
               "The size of a region, a power of two. Objects over half of it are large. By "
               "default 2M; less in a heap under 64M and more in one over 16G."},
    OptionSpec{
        "workers", count(&Options::workers, 1, 1024),
        "Threads that work in a pause, counting the one that asked for it. By default as "
        "many as the job merits, up to one for each of the first 8 CPUs and 5 for each 8 more."},
    OptionSpec{"gc-cpus", OptionSpec::Cpus{&Options::gc_cpus},
               "The CPUs that the heap's own threads run on. By default those of the thread that "
               "makes the heap."},
    OptionSpec{
        "numa", choice<&Options::numa>(numa_names),
        "Where survivors go on a machine with several nodes: they stay on theirs, go to that of "
        "the thread that reaches them, are spread over all, or are left to the kernel."},
    OptionSpec{"tenuring", count(&Options::tenuring, 0, Header::max_age),
               "The most young collections that a small object survives before it is promoted."},
    OptionSpec{
        "pretenure", choice<&Options::pretenure>(pretenure_names),
        "Which small objects `regional` makes in the old generation, where dead ones have left "
        "room: none, those of types that nearly always survive, or, for testing, all."},
    OptionSpec{"pretouch", choice<&Options::pretouch>(switch_names),
               "Commits the whole heap at start, uses all of it, and never gives any back."},
    OptionSpec{"huge-pages", choice<&Options::huge_pages>(switch_names),
               "Uses huge pages where the kernel allows and regions are at least 2M."},
    OptionSpec{"uncommit-delay", OptionSpec::Time{&Options::uncommit_delay, 1ms, 24h},
               "How long a region stays free before its memory goes back to the kernel."},
    OptionSpec{"explicit-gc", choice<&Options::explicit_gc>(switch_names),
               "When off, `Mutator::collect` does nothing."},
    OptionSpec{"stacks", choice<&Options::stacks>(stacks_names),
               "With `scanned`, whatever a stack, a register or a standard container of `Ref`s "
               "points at stays alive and in place. With `precise`, only `Local`s, `Root`s and "
               "stack maps are roots, and any call that takes the `Mutator` can move any object."},
    OptionSpec{"preempt", OptionSpec::Time{&Options::preempt, 10us, 24h},
               "Stops a thread by a signal once it has kept a collection waiting by computing this "
               "long without a poll. Objects may then move at any instruction."},
    OptionSpec{"finalizers", choice<&Options::finalizers>(finalizers_names),
               "Where finalizers, phantoms and destructors run: on a thread of the heap's, or only "
               "in `run_cleanups`."},
    OptionSpec{"watchdog", OptionSpec::Time{&Options::watchdog, 1ms, 24h},
               "How long the collector waits for a thread to poll before it names that thread on "
               "standard error."},
    OptionSpec{"verify", choice<&Options::verify>(verify_names),
               "`on` checks the heap around every collection. `stress` also collects at every "
               "chance, and makes stale addresses fault."},
    OptionSpec{"stress-interval", count(&Options::stress_interval, 1, 1'000'000'000),
               "Under `verify=stress`, collects only at every Nth chance."},
    OptionSpec{"log", OptionSpec::Path{&Options::log, os::standard_error},
               "Writes a GC log here, in the JVM's unified format. `on` is `stderr`."},
    OptionSpec{"trace", OptionSpec::Path{&Options::trace, "tessera-%p.trace.json"},
               "Writes pauses, safepoints and each worker's phases here, for Perfetto. `on` is "
               "`tessera-%p.trace.json`."},
    OptionSpec{"log-size", size(&Options::log_size, 16 * kib, largest_heap),
               "The size at which the log, or the trace, moves on to a new file."},
    OptionSpec{"log-files", count(&Options::log_files, 1, 1000),
               "How many earlier files of the log, and of the trace, are kept."},
    OptionSpec{"sampling", choice<&Options::sampling>(switch_names),
               "Samples the call stacks of allocations, for allocation profiles."},
    OptionSpec{"sample-interval", size(&Options::sample_interval, kib, gib),
               "How much a thread allocates between samples, on average."},
    OptionSpec{
        "oom-snapshot", OptionSpec::Path{&Options::oom_snapshot, "tessera-%p.heapsnapshot", false},
        "Writes a heap snapshot here before the first `OutOfMemory` that a full heap causes. "
        "`on` is `tessera-%p.heapsnapshot`."},
    OptionSpec{"barrier", choice<&Options::barrier>(barrier_names),
               "How `parallel` finds the old objects that point to young ones: by the barrier in "
               "the program's `code`, by the `kernel`'s record of written pages, or by a `scan` of "
               "them all. The three scans are for measuring barriers."},
    OptionSpec{"counters", OptionSpec::Events{&Options::counters},
               "Counts performance events for the mutators and for each phase. The names are "
               "libpfm4's, and `on` is the default set."},
};

}  // namespace

std::span<const OptionSpec> option_table() { return table; }

}  // namespace tessera::runtime

std::string_view tessera::to_string(CollectorKind collector) noexcept {
  return runtime::collector_names[static_cast<std::size_t>(collector)];
}
