// Runs the built command as a user would.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sstream>
#include <string>
#include <vector>

#include "tools/cli/process.hpp"

namespace tessera::test {

inline cli::ProcessResult run_tessera(std::vector<std::string> arguments,
                                      const cli::Environment& environment = {}) {
  arguments.insert(arguments.begin(), TESSERA_COMMAND);
  return cli::run_process(arguments, environment);
}

inline std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// Expects `status`, nothing on standard output, and one line of diagnosis that holds `cause`.
inline void expect_error(const cli::ProcessResult& result, int status, const std::string& cause) {
  EXPECT_EQ(result.status, status) << result.err;
  EXPECT_EQ(result.out, "");
  EXPECT_THAT(lines_of(result.err), ::testing::ElementsAre(::testing::HasSubstr(cause)));
}

}  // namespace tessera::test
