// The commands in docs/leaks.md, on the snapshots that its program writes.
#include "tests/support/collectors.hpp"
#include "tests/tools/heap/fixture.hpp"

namespace tessera::test {
namespace {

/// All that a page has in the blocks of one language.
std::string blocks_of(const std::string& page, const std::string& language) {
  const std::string fence = "```" + language + "\n";
  std::string text;
  for (auto at = page.find(fence); at != std::string::npos; at = page.find(fence, at)) {
    at += fence.size();
    text += page.substr(at, page.find("```", at) - at);
  }
  return text;
}

TEST_F(Leaks, TheHowToFindsItsLeakUnderEveryCollector) {
  const std::string page = read(TESSERA_SOURCE_DIR "/docs/leaks.md");
  std::filesystem::create_symlink(TESSERA_LEAKING_EXAMPLE, folder() + "/leak");
  const std::string promised = lines_of(blocks_of(page, "text")).at(0);
  for (const std::string_view collector : collectors) {
    const cli::ProcessResult result =
        shell("export TESSERA_OPTIONS=collector=" + std::string(collector) + "\n" +
              blocks_of(page, "sh"));
    ASSERT_EQ(result.status, 0) << result.err;
    // Compilers spell the map's type differently.
    const std::string line = lines_of(result.out).at(0);
    EXPECT_THAT(line, ::testing::StartsWith("tessera::HashMap<long"));
    EXPECT_THAT(line, ::testing::EndsWith(promised.substr(promised.find(" at "))));
    EXPECT_THAT(read(folder() + "/heap.html"), ::testing::HasSubstr("Growth by holder"));
  }
}

}  // namespace
}  // namespace tessera::test
