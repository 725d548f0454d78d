// What GCViewer and GCToolKit need of the log. tools/ViewerCounts.java asks their own parsers.
#include <map>
#include <set>

#include "tests/runtime/collectors/concurrent/held_cycles.hpp"
#include "tests/runtime/telemetry/files.hpp"

namespace tessera::test {
namespace {

/// The pauses that a reader finds which, like GCToolKit's for ZGC, keeps one cycle in mind.
std::multiset<std::string> pauses_by_one_cycle_at_a_time(const std::string& log) {
  std::multiset<std::string> found;
  std::map<std::string, std::string> by_kind;
  for (const std::string& line : lines_with(log)) {
    if (line.find(") Garbage Collection (") != std::string::npos) {
      const bool is_start = line.find("->") == std::string::npos;
      if (is_start) by_kind.clear();
      for (const auto& [kind, text] : by_kind) found.insert(text);
    } else if (const std::size_t at = line.find(") Pause "); at != std::string::npos) {
      const std::string text = line.substr(line.rfind("GC(", at));
      by_kind[line.substr(at, line.rfind(' ') - at)] = text;
    }
  }
  return found;
}

std::multiset<std::string> pauses_as_they_happened(const std::string& log) {
  std::multiset<std::string> found;
  for (const std::string& line : lines_with(log, "[gc,phases   ]")) {
    if (line.find(") Pause ") != std::string::npos) found.insert(line.substr(line.find("GC(")));
  }
  return found;
}

TEST(Viewers, MeetEachPauseOnceWhenCyclesOverlapOrAreLeftUnfinished) {
  const Folder folder;
  std::uint64_t pauses = 0;
  {
    HeldCycles held("log=" + folder / "gc");
    const Local<Table> table(held.m, make_sparse(held.m, Generation::old));
    held.start(Generation::old, Step::marking);
    for (const Step step : {Step::selecting, Step::relocating}) {
      held.m.collect(Collection::young);
      held.m.collect(Collection::young);
      held.go_to(step);
    }
    held.finish();
    held.start(Generation::old, Generation::young, Step::marking);
    held.m.blocking([&] { held.collector.stop(); });
    pauses = held.heap.statistics().pauses;
  }
  const std::string log = text_of(folder / "gc");
  EXPECT_EQ(pauses_as_they_happened(log).size(), pauses);
  EXPECT_EQ(pauses_by_one_cycle_at_a_time(log), pauses_as_they_happened(log));
  EXPECT_EQ(lines_with(log, "[gc,start ").size(), lines_with(log, "[gc   ").size());
}

TEST(Viewers, MeetAPauseThatACycleRepeatsAndTheEndOfACycleThatTheHeapCutsShort) {
  using namespace std::chrono_literals;
  const Folder folder;
  {
    runtime::PhaseCounters counters({});
    runtime::Listeners listeners;
    runtime::Recorder recorder(
        Options::parse("collector=concurrent,heap=16M,region=1M,log=" + folder / "gc"), counters,
        listeners);
    runtime::Events& events = recorder;
    events.on_generation_start(Generation::young, "explicit", {mib, mib});
    os::Duration length{};
    for (const char* name :
         {"young mark start", "young mark end", "young mark end", "young mark end"}) {
      runtime::PauseRecord record;
      record.pause.name = name;
      record.pause.duration = length += 1ms;
      events.on_stopped();
      events.on_resumed(std::move(record));
    }
  }
  const std::string log = text_of(folder / "gc");
  EXPECT_EQ(pauses_as_they_happened(log).size(), 4U);
  EXPECT_EQ(pauses_by_one_cycle_at_a_time(log), pauses_as_they_happened(log));
  EXPECT_THAT(lines_with(log, "[gc   "), testing::ElementsAre(testing::EndsWith(" unfinished")));
}

TESSERA_COLLECTOR_SUITE(ViewersTags);

TEST_P(ViewersTags, HoldOnlyTheJdksWords) {
  const Folder folder;
  run_heap("collector=" + std::string(GetParam()) + ",verify=on,log=" + folder / "gc",
           [](Heap&, Mutator& m) {
             const Local<Node> list(m, make_list(m, 1000));
             shake(m);
             static_cast<void>(m.placement());
           });
  const std::string log = text_of(folder / "gc");
  EXPECT_THAT(lines_with(log, "[gc,other"), testing::ElementsAre(testing::HasSubstr(" Pause ")));
  for (const char* tag : {"[gc ", "[gc,start", "[gc,heap ", "[gc,phases"}) {
    EXPECT_THAT(
        lines_with(log, tag),
        testing::Each(testing::ContainsRegex(
            R"(] (Using |GC\([0-9]+\) (Pause (Young|Full|Remark|Cleanup|Mark|Relocate)|Concurrent [A-Z]|)"
            R"(Garbage Collection|To-space|[A-Z][a-z]+ regions:|PSYoungGen|ParOldGen|Capacity)))")));
  }
}

}  // namespace
}  // namespace tessera::test
