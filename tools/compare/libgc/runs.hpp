// Runs one program on both libraries.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tools/compare/libgc/programs.hpp"

namespace tessera::compare::libgc {

struct Run {
  double seconds = 0;
  // An idle program has none of the rest.
  double cpu_seconds = 0;
  double longest_stop_ms = 0;
  double peak_mib = 0;
  /// Only a large program has this.
  double longest_step_ms = 0;
};

struct Round {
  Run boehm;
  Run tessera;
};

class Runner {
 public:
  /// `library` is Tessera's. Throws as `prepare` does.
  Runner(const Program& program, const std::filesystem::path& folder,
         std::filesystem::path library);

  /// The libraries take turns to go first. Throws RunFailed if a run fails, uses the wrong
  /// library, or prints anything but what the first run did.
  void run_round();

  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] const std::vector<Round>& rounds() const { return rounds_; }

 private:
  Round run_both(bool tessera_first);
  Run run(bool on_tessera);

  Program program_;
  std::vector<std::string> command_line_;
  std::filesystem::path library_;
  std::optional<std::string> output_;
  std::vector<Round> rounds_;
};

}  // namespace tessera::compare::libgc
