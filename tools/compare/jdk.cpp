#include "tools/compare/jdk.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <sstream>
#include <system_error>

namespace tessera::compare {
namespace {

namespace fs = std::filesystem;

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

std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): there is one thread
  return value != nullptr ? value : "";
}

bool is_program(const fs::path& path) { return ::access(path.c_str(), X_OK) == 0; }

fs::path find_java() {
  if (const fs::path home = variable("JAVA_HOME"); !home.empty()) {
    if (is_program(home / "bin/java")) return home / "bin/java";
    throw Absent(fmt::format("JAVA_HOME is {}, which has no bin/java", home.string()));
  }
  std::istringstream folders(variable("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_program(fs::path(folder) / "java")) return fs::path(folder) / "java";
  }
  throw Absent("no java on PATH, and JAVA_HOME is not set");
}

fs::path make_temporary_folder() {
  std::string path = fs::temp_directory_path() / "tessera-java-XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot make " + path);
  }
  return path;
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

Jdk::Jdk() : tools_(canonical(find_java()).parent_path()), classes_(make_temporary_folder()) {
  const fs::path sources = peers_folder() / "java";
  try {
    output_of({tools_ / "javac", "-d", classes_, "-cp", classes_, "-sourcepath", sources,
               sources / "Harness.java"});
  } catch (const RunFailed& error) {
    remove_classes();
    throw Absent(fmt::format("cannot compile the Java port: {}", error.what()));
  }
}

Jdk::~Jdk() { remove_classes(); }

void Jdk::remove_classes() noexcept {
  std::error_code ignored;
  fs::remove_all(classes_, ignored);
}

Contender Jdk::contender(const std::string& name, std::chrono::milliseconds pause_goal) const {
  std::vector<std::string> start{tools_ / "java", "-cp", classes_, "-XX:+AlwaysPreTouch",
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
