#include "tools/compare/jdk.hpp"
#include "tools/compare/toolchain.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <array>

namespace tessera::compare {
namespace {

struct JdkCollector {
  std::string_view peer;
  std::string_view flag;
  std::string_view model_for;
};

constexpr std::array<JdkCollector, 5> collectors{{
    {"jdk-parallel", "-XX:+UseParallelGC", "parallel"},
    {"jdk-g1", "-XX:+UseG1GC", "regional"},
    {"jdk-zgc", "-XX:+UseZGC", "concurrent"},
    {"jdk-shenandoah", "-XX:+UseShenandoahGC", ""},
    {"jdk-epsilon", "-XX:+UseEpsilonGC", "none"},
}};

const JdkCollector& collector_with(std::string_view JdkCollector::*key, std::string_view value) {
  const auto* found = std::ranges::find(collectors, value, key);
  if (found == collectors.end()) throw Absent(fmt::format("the JDK has nothing like {}", value));
  return *found;
}

}  // namespace

std::vector<std::string> jdk_peer_names() {
  std::vector<std::string> names;
  names.reserve(collectors.size());
  for (const JdkCollector& collector : collectors) names.emplace_back(collector.peer);
  return names;
}

std::string matching_jdk_peer(std::string_view collector) {
  return std::string(collector_with(&JdkCollector::model_for, collector).peer);
}

Jdk::Jdk() : tools_(canonical(find_program("java", "JAVA_HOME")).parent_path()) {
  const std::filesystem::path sources = peers_folder() / "java";
  try {
    output_of({tools_ / "javac", "-d", classes_.path(), "-cp", classes_.path(), "-sourcepath",
               sources, sources / "Harness.java"});
  } catch (const RunFailed& error) {
    throw Absent(fmt::format("cannot compile the Java port: {}", error.what()));
  }
}

Contender Jdk::contender(const std::string& name, std::chrono::milliseconds pause_goal) const {
  std::vector<std::string> start{tools_ / "java", "-cp", classes_.path(), "-XX:+AlwaysPreTouch",
                                 "-XX:+UseTransparentHugePages"};
  if (name == "jdk-epsilon") start.emplace_back("-XX:+UnlockExperimentalVMOptions");
  start.emplace_back(collector_with(&JdkCollector::peer, name).flag);
  // Parallel would obey a goal too, by shrinking its young generation.
  if (name == "jdk-g1") start.push_back(fmt::format("-XX:MaxGCPauseMillis={}", pause_goal.count()));

  return {name, [start](const Case& work) {
            const bench::Plan& plan = work.plan;
            std::vector<std::string> line = start;
            line.insert(
                line.end(),
                {fmt::format("-Xms{}", work.options.heap), fmt::format("-Xmx{}", work.options.heap),
                 fmt::format("-Dlive={}", plan.live), fmt::format("-Dthreads={}", plan.threads),
                 "Harness", std::string(plan.spec().name), fmt::to_string(plan.scale)});
            return line;
          }};
}

}  // namespace tessera::compare
