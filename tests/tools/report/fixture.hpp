// Runs `tessera report` on recorded logs and on text that a test makes up.
#pragma once

#include <unistd.h>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "tests/tools/run_tessera.hpp"

namespace tessera::test {

class Report : public ::testing::Test {
 protected:
  using Json = nlohmann::json;

  void SetUp() override { std::filesystem::create_directories(folder_); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  static std::string recorded(const std::string& name) {
    return TESSERA_SOURCE_DIR "/tests/tools/report/logs/" + name;
  }

  static std::string read(const std::string& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
  }

  [[nodiscard]] std::string write(const std::string& name, const std::string& text) const {
    std::ofstream(folder_ / name) << text;
    return folder_ / name;
  }

  [[nodiscard]] std::string folder() const { return folder_; }

  /// The files must make one log.
  static Json of_files(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"report", "--json"});
    const cli::ProcessResult result = run_tessera(arguments);
    EXPECT_EQ(result.status, 0) << result.err;
    Json json = Json::parse(result.out);
    json.erase("files");
    return json;
  }

  [[nodiscard]] Json of_text(const std::string& text) const {
    return of_files({write("made.log", text)});
  }

 private:
  std::filesystem::path folder_ =
      ::testing::TempDir() + "tessera-report-" + std::to_string(getpid());
};

}  // namespace tessera::test
