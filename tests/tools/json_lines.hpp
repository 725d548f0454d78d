#pragma once

#include <nlohmann/json.hpp>

#include "tests/tools/run_tessera.hpp"

namespace tessera::test {

/// The records that `command` prints with --json. It must succeed, and have nothing else to say.
inline std::vector<nlohmann::json> json_of(const std::string& command,
                                           std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {command, "--json"});
  const cli::ProcessResult result = run_tessera(arguments);
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.err, "");
  std::vector<nlohmann::json> records;
  for (const std::string& line : lines_of(result.out))
    records.push_back(nlohmann::json::parse(line));
  return records;
}

}  // namespace tessera::test
