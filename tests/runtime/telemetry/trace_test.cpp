#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/runtime/telemetry/files.hpp"

namespace tessera::test {
namespace {

using Json = nlohmann::json;
using testing::Contains;
using testing::IsSupersetOf;
using Tracks = std::map<std::string, std::vector<Json>>;

/// The slices, by the name of their track. Every track must have one.
Tracks tracks_of(const std::string& trace) {
  std::map<int, std::string> names;
  Tracks tracks;
  for (const Json& event : Json::parse(trace)) {
    if (event["name"] == "thread_name") names[event["tid"]] = event["args"]["name"];
    if (event["ph"] == "X") tracks[names.at(event["tid"])].push_back(event);
  }
  return tracks;
}

std::multiset<std::string> names_in(const std::vector<Json>& slices) {
  std::multiset<std::string> names;
  for (const Json& slice : slices) names.insert(slice["name"].get<std::string>());
  return names;
}

bool encloses(const Json& outer, const Json& inner) {
  const auto end = [](const Json& slice) {
    return slice["ts"].get<double>() + slice["dur"].get<double>();
  };
  return outer["ts"] <= inner["ts"] && end(inner) <= end(outer) + 1e-4;
}

TEST(Trace, AThreadsNameReadsAsItWasWritten) {
  // The kernel cuts a name at 15 bytes, even inside a character.
  const std::map<std::string, std::string> names{
      {"\u5DE5\u4F5C-\u00E9\U0001F9F5", "\u5DE5\u4F5C-\u00E9\U0001F9F5"},
      {"\"a\\\n", "\"a\\\n"},
      {"caf\xE9 1", "caf\uFFFD 1"},
      {"cut \xD0", "cut \uFFFD"},
      {"\xF0\x9F\xA7", "\uFFFD\uFFFD\uFFFD"}};
  const Folder folder;
  run_heap("trace=" + folder / "t", [&](Heap& heap, Mutator& /*m*/) {
    for (const auto& name : names) {
      std::thread([&] {
        ::pthread_setname_np(::pthread_self(), name.first.c_str());
        runtime::Runtime::of(heap).recorder.on_delayed({.pacing = std::chrono::milliseconds(12)},
                                                       {});
      }).join();
    }
  });
  const Tracks tracks = tracks_of(text_of(folder / "t"));
  for (const auto& [bytes, text] : names) EXPECT_TRUE(tracks.contains(text)) << text;
}

TEST(Trace, ShowsAllThatAThreadLostInSlicesThatDoNotOverlap) {
  const Folder folder;
  const Statistics totals =
      run_heap("collector=concurrent,trace=" + folder / "t", [](Heap& heap, Mutator& m) {
        m.blocking([&] {
          std::thread([&] {
            ::pthread_setname_np(::pthread_self(), "loser");
            Mutator own(heap);
            make_garbage(own, 64 * mib);
          }).join();
        });
      });
  Tracks tracks = tracks_of(text_of(folder / "t"));
  double committing = 0;
  double end = 0;
  for (const Json& slice : tracks["loser"]) {
    EXPECT_GE(slice["ts"].get<double>(), end - 1e-3) << slice;
    end = slice["ts"].get<double>() + slice["dur"].get<double>();
    committing += slice["args"]["committing_us"].get<double>();
  }
  EXPECT_GT(committing, 0);
  EXPECT_NEAR(committing, 1e6 * os::seconds(totals.delays.committing), 0.01);
}

TEST(Trace, ShowsEachWorkerInsideItsPhase) {
  const Folder folder;
  const Statistics totals = run_heap("workers=2,trace=" + folder / "t", [&](Heap&, Mutator& m) {
    const Local<Node> list(m, make_list(m, 100'000));
    // A helper works only if it wakes in time.
    EXPECT_TRUE(eventually([&] {
      m.collect();
      return !lines_with(text_of(folder / "t"), "worker 1").empty();
    }));
  });
  Tracks tracks = tracks_of(text_of(folder / "t"));
  EXPECT_EQ(tracks["safepoints"].size(), totals.pauses);
  EXPECT_EQ(names_in(tracks["pauses"]).count("full"), totals.full_collections);
  EXPECT_THAT(names_in(tracks["worker 0"]), IsSupersetOf({"mark", "compact"}));
  ASSERT_FALSE(tracks["worker 1"].empty());
  for (const Json& work : tracks["worker 1"]) {
    EXPECT_TRUE(std::ranges::any_of(tracks["pauses"], [&](const Json& phase) {
      return phase["name"] == work["name"] && encloses(phase, work);
    })) << work;
  }
}

TEST(Trace, ShowsACycleAndTheLastThread) {
  const Folder folder;
  run_heap("trace=" + folder / "t", [](Heap& heap, Mutator& m) {
    pause_behind(heap, m, "\"},\\\n\xe9");
    hold_cycle(heap, m, runtime::regional::Phase::marking);
    finish_cycle(heap, m);
  });
  Tracks tracks = tracks_of(text_of(folder / "t"));
  EXPECT_EQ(tracks["safepoints"].at(0)["args"]["last_thread"], "\"},\\\n\uFFFD");
  EXPECT_THAT(names_in(tracks["concurrent phases"]),
              testing::ElementsAre("clear marks", "cycle", "mark", "scan root regions",
                                   "scrub and rebuild"));
  EXPECT_THAT(names_in(tracks["tessera-cycle"]), Contains("cycle work"));
}

TEST(Trace, EachRotatedFileIsWholeAndALiveOneLacksOnlyItsBracket) {
  const Folder folder;
  run_heap("log-size=16K,log-files=9,trace=" + folder / "t", [&](Heap& heap, Mutator& m) {
    m.collect(Collection::young);
    std::string live;
    EXPECT_TRUE(eventually([&] {
      live = text_of(folder / "t");
      return lines_with(live, R"("name":"heap")").size() == 2 && live.ends_with("}}");
    }));
    EXPECT_EQ(tracks_of(live + "]")["safepoints"].size(), 1U);
    collecting(49)(heap, m);
  });
  std::size_t pauses = 0;
  for (const std::string& name : folder.names()) {
    pauses += tracks_of(text_of(folder / name))["safepoints"].size();
  }
  EXPECT_GT(folder.names().size(), 2U);
  EXPECT_EQ(pauses, 50U);
}

}  // namespace
}  // namespace tessera::test
