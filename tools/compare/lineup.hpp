// Who runs, and who is set beside whom.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/compare/go.hpp"
#include "tools/compare/jdk.hpp"
#include "tools/compare/results.hpp"

namespace tessera::compare {

/// Tessera under each chosen collector, and each chosen peer that is present. A peer runs once in a
/// round, however many collectors it is set beside.
class Lineup {
 public:
  using OnAbsent = std::function<void(const std::string& peer, const Absent& why)>;

  /// The peer "jdk" stands, beside each collector, for the JDK's that matches it.
  Lineup(std::span<const CollectorKind> collectors, std::span<const std::string> peers,
         std::chrono::milliseconds pause_goal, const OnAbsent& on_absent);

  /// Takes a case for each collector, alike in all else, and gives a result for each. Names the
  /// runs that fail on standard error.
  [[nodiscard]] std::vector<CaseResult> run(std::span<const Case> cases, std::size_t rounds) const;

 private:
  Contender peer(const std::string& name, std::chrono::milliseconds pause_goal);

  std::optional<Jdk> jdk_;
  std::optional<Go> go_;
  /// Tessera once for each collector, then the peers.
  std::vector<Contender> contenders_;
  /// For each collector, the indices of Tessera and then of its peers.
  std::vector<std::vector<std::size_t>> beside_;
};

}  // namespace tessera::compare
