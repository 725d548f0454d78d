// Who runs, and who is set beside whom.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/compare/go.hpp"
#include "tools/compare/jdk.hpp"

namespace tessera::compare {

/// The chosen peers that are present, with their ports compiled.
class Lineup {
 public:
  using OnAbsent = std::function<void(const std::string& peer, const Absent& why)>;

  /// The peer "jdk" stands, beside each collector, for the JDK's that matches it.
  Lineup(std::span<const CollectorKind> collectors, std::span<const std::string> peers,
         const OnAbsent& on_absent);

  /// Usable while this Lineup lasts.
  [[nodiscard]] const std::vector<Contender>& beside(CollectorKind collector) const {
    return beside_.at(collector);
  }

 private:
  Contender peer(const std::string& name);

  std::optional<Jdk> jdk_;
  std::optional<Go> go_;
  std::map<CollectorKind, std::vector<Contender>> beside_;
};

}  // namespace tessera::compare
