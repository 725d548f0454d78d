#include <filesystem>
#include <fstream>

#include "tests/tools/json_lines.hpp"
#include "tools/files/temporary_folder.hpp"

namespace tessera::compare {
namespace {

TEST(CompareLibgc, MeasuresARealProgramOnBothLibraries) {
  std::vector<std::string> measures;
  double ratio = 0;
  for (const nlohmann::json& record : test::json_of(
           "compare", {"--libgc", "--programs=neko-templates,neko-nothing", "--repeat=1"})) {
    if (record.at("kind") == "libgc") {
      ratio = record.at("tessera").get<double>() / record.at("boehm").get<double>();
      measures.push_back(record.at("measure"));
    }
    EXPECT_GT(ratio, 0);
    EXPECT_NEAR(record.at("ratio").get<double>(), ratio, ratio * 1e-6);
  }
  EXPECT_THAT(measures, ::testing::ElementsAre("wall_seconds", "cpu_seconds", "small_stop_ms",
                                               "peak_mib", "start_ms"));
}

/// With a PATH that has only a neko, which runs `script`.
cli::ProcessResult compare_with_neko(const std::string& script, const std::string& programs) {
  const files::TemporaryFolder folder;
  for (const auto& [name, text] : cli::Environment{{"neko", script}, {"nekoc", ""}}) {
    std::ofstream(folder.path() / name) << "#!/bin/sh\n" << text << '\n';
    permissions(folder.path() / name, std::filesystem::perms::owner_all);
  }
  return test::run_tessera({"compare", "--libgc", "--programs", programs},
                           {{"PATH", folder.path()}});
}

TEST(CompareLibgc, GivesNoFiguresForARunThatIsWrong) {
  test::expect_error(compare_with_neko("echo $LD_PRELOAD", "neko-nothing"), 1,
                     "neko-nothing on Tessera: its output differs");
  test::expect_error(compare_with_neko("echo broken >&2; exit 3", "neko-nothing"), 1,
                     "on Boehm: status 3: broken");
  test::expect_error(compare_with_neko("echo libgc probe: 1 1 1 /bin/sh >&2", "neko-templates"), 1,
                     "on Tessera: it used /bin/sh");
  test::expect_error(compare_with_neko("", "ecl-orders"), 1, "skipping ecl-orders: no ecl on PATH");
}

TEST(CompareLibgc, RefusesWhatDoesNotApply) {
  test::expect_error(test::run_tessera({"compare", "--libgc", "--heap=1G"}), 2, "takes only");
  test::expect_error(test::run_tessera({"compare", "--programs=neko"}), 2, "needs --libgc");
  test::expect_error(test::run_tessera({"compare", "--libgc", "--programs=perl"}), 2,
                     "guile-search");
}

}  // namespace
}  // namespace tessera::compare
