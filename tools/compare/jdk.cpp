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

constexpr const char* compact_headers = "-XX:+UseCompactObjectHeaders";

bool jvm_accepts(const std::filesystem::path& java, const std::string& flag) try {
  output_of({java, flag, "-version"});
  return true;
} catch (const RunFailed&) {
  return false;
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

Jdk::Jdk()
    : tools_(canonical(find_program("java", "JAVA_HOME")).parent_path()),
      has_compact_headers_(jvm_accepts(tools_ / "java", compact_headers)) {
  const std::filesystem::path sources = peers_folder() / "java";
  try {
    output_of({tools_ / "javac", "-d", classes_.path(), "-cp", classes_.path(), "-sourcepath",
               sources, sources / "Harness.java"});
  } catch (const RunFailed& error) {
    throw Absent(fmt::format("cannot compile the Java port: {}", error.what()));
  }
}

Contender Jdk::contender(const std::string& name) const {
  std::vector<std::string> start{tools_ / "java", "-cp", classes_.path()};
  if (name == "jdk-epsilon") start.emplace_back("-XX:+UnlockExperimentalVMOptions");
  start.emplace_back(collector_with(&JdkCollector::peer, name).flag);
  if (has_compact_headers_) start.emplace_back(compact_headers);

  const auto launch = [start, name](const Case& work) -> Launch {
    const bench::Plan& plan = work.plan;
    std::vector<std::string> line = start;
    if (work.pages == Pages::huge) line.emplace_back("-XX:+UseTransparentHugePages");
    // Parallel would obey a goal too, by shrinking its young generation.
    if (name == "jdk-g1" && work.pause_goal) {
      line.push_back(fmt::format("-XX:MaxGCPauseMillis={}", work.pause_goal->count()));
    }
    if (!work.is_at_defaults()) {
      line.insert(line.end(), {fmt::format("-Xms{}", work.options.heap),
                               fmt::format("-Xmx{}", work.options.heap), "-XX:+AlwaysPreTouch"});
    }
    line.insert(line.end(),
                {fmt::format("-Dlive={}", plan.live), fmt::format("-Dthreads={}", plan.threads),
                 "Harness", std::string(plan.spec().name), fmt::to_string(plan.scale)});
    return {line, {}, work.pages};
  };
  return {name, launch, has_compact_headers_ ? "compact headers" : "full headers"};
}

}  // namespace tessera::compare
