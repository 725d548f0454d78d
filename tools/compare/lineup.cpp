#include "tools/compare/lineup.hpp"

#include <algorithm>
#include <set>

#include "tools/compare/native.hpp"

namespace tessera::compare {

Lineup::Lineup(std::span<const CollectorKind> collectors, std::span<const std::string> peers,
               const OnAbsent& on_absent) {
  std::set<std::string> absent;
  for (const CollectorKind collector : collectors) {
    std::vector<Contender>& present = beside_[collector];
    for (std::string name : peers) {
      if (name == "jdk") name = matching_jdk_peer(to_string(collector));
      if (absent.contains(name) || std::ranges::count(present, name, &Contender::name) != 0)
        continue;
      try {
        present.push_back(peer(name));
      } catch (const Absent& why) {
        absent.insert(name);
        on_absent(name, why);
      }
    }
  }
}

Contender Lineup::peer(const std::string& name) {
  if (name == "go") return (go_ ? *go_ : go_.emplace()).contender();
  if (name.starts_with("jdk")) return (jdk_ ? *jdk_ : jdk_.emplace()).contender(name);
  return native_contender(name);
}

}  // namespace tessera::compare
