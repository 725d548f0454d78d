// Input and output.
#include <fcntl.h>

#include "tests/tools/heap/fixture.hpp"

namespace tessera::test {
namespace {

using ::testing::HasSubstr;

MadeHeap small_heap(const std::string& type = "Session") {
  MadeHeap heap;
  heap.hang_map(MadeHeap::globals, "", 20, type);
  return heap;
}

TEST_F(Leaks, ASnapshotMayBePackedPipedOrIndented) {
  const std::string text = small_heap().text();
  const std::string expected = first_line({write(text)});
  EXPECT_THAT(expected, HasSubstr("20 x Session"));
  EXPECT_THAT(shell("gzip <1 | tessera heap -").out, ::testing::StartsWith(expected));
  std::string spaced = "\xEF\xBB\xBF";
  for (const char c : text)
    spaced += c == ',' ? std::string(1000, ' ') + ",\r\n\t" : std::string(1, c);
  EXPECT_EQ(first_line({write(spaced)}), expected);
}

TEST_F(Leaks, ASnapshotThatIsCutOffIsRefused) {
  const std::string text = small_heap().text();
  for (std::size_t size = 1; size < text.size(); size += 47) {
    expect_error(run_tessera({"heap", write(text.substr(0, size))}), 1, "is cut off after");
  }
}

TEST_F(Leaks, SaysWhatIsWrongWithASnapshot) {
  const auto refused = [this](const std::string& text, const std::string& cause) {
    expect_error(run_tessera({"heap", write(text)}), 1, cause);
  };
  const auto changed = [](const std::string& from, const std::string& to) {
    std::string text = small_heap().text();
    return text.replace(text.find(from), from.size(), to);
  };
  refused("", "is empty");
  refused("JAVA PROFILE 1.0.2", "is not a heap snapshot");
  refused(R"({"traceEvents":[]})", "is not a heap snapshot");
  refused(snapshot_header(5'000'000'000, 0), "has more than 4294967294 objects");
  refused(snapshot_header(0, 0) + "]}", "has no objects");
  refused(changed("self_size", "size"), "no field \"self_size\"");
  refused(changed("\"node_count\":24", "\"node_count\":25"), "has 24 objects and should have 25");
  refused(changed("[1,0,0,0,1\n", "[1,0,0,0,2\n"), "has 23 references and should have 24");
  refused(changed("[1,0,0,0,1\n", "[9,0,0,0,1\n"), "type is not in the header");
  refused(changed("[1,0,0,0,1\n", "[1,99,0,0,1\n"), "strings and should have 100");
  refused(changed("[1,0,0,0,1\n", "[1,0,0,-1,1\n"), "a whole number is missing");
  refused(changed("[1,0,5\n", "[1,0,120\n"), "leads to no object");
  refused(changed("[1,0,5\n", "[1,0,6\n"), "leads to no object");
  refused(small_heap().text() + "{}", "more after the end");
  expect_error(run_tessera({"heap", folder() + "/absent"}), 1, "No such file");
  expect_error(run_tessera({"heap", folder()}), 1, "Is a directory");
}

TEST_F(Leaks, NamesStayTextAndThePageStandsAlone) {
  const std::string type = "</script><img src=\"x\">\x1b[2J\u00e9\U0001F600";
  const std::string snapshot = write(small_heap(type));
  EXPECT_EQ(records("holder", {snapshot}).at(0)["holds_type"], type);
  const std::string path = folder() + "/page.html";
  EXPECT_THAT(first_line({snapshot, "--html", path}), HasSubstr("\"x\"> [2J\u00e9"));
  const std::string page = read(path);
  for (const char* part :
       {"20 x &lt;/script&gt;&lt;img", "data-bars=", "Shortest path into holder 1"}) {
    EXPECT_NE(page.find(part), std::string::npos) << part;
  }
  for (const char* markup : {"<img", "<link", " src=\""}) {
    EXPECT_EQ(page.find(markup), std::string::npos) << markup;
  }
  expect_error(run_tessera({"heap", snapshot, "--html", snapshot}), 2, "would overwrite");
}

TEST_F(Leaks, ATerminalGetsAProgressBar) {
  const int terminal = ::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
  std::string name(64, '\0');
  ASSERT_EQ(::unlockpt(terminal), 0);
  ASSERT_EQ(::ptsname_r(terminal, name.data(), name.size()), 0);
  name.resize(name.find('\0'));
  EXPECT_EQ(shell("tessera heap " + write(small_heap()) + " 2>" + name).status, 0);
  std::string shown;
  for (char c = 0; ::read(terminal, &c, 1) == 1;) shown += c;
  ::close(terminal);
  EXPECT_THAT(shown, ::testing::ContainsRegex(R"(\[#+ +\] [0-9]+% searching)"));
  EXPECT_THAT(shown, ::testing::EndsWith("\r\x1b[K"));
}

TEST_F(Leaks, FindsALeakInNodesOwnSnapshots) {
  std::ofstream(folder() + "/leak.js") << R"(
const v8 = require("v8");
class Product { prices = new Array(50).fill(0); }
class Session { history = new Array(20).fill(0); }

globalThis.server = { catalogue: Array.from({ length: 5000 }, () => new Product()), sessions: new Map() };
function serve(requests) {
  for (let i = 0; i < requests; ++i) server.sessions.set(server.sessions.size, new Session());
}
serve(500);
v8.writeHeapSnapshot("before");
serve(2000);
v8.writeHeapSnapshot("after");
)";
  const cli::ProcessResult result = shell("node leak.js; tessera heap before after");
  ASSERT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(lines_of(result.out).at(0),
              ::testing::MatchesRegex(
                  R"(Map at global.*\.server\.sessions grew by .* x Session \(\+2,000\)\.)"));
}

}  // namespace
}  // namespace tessera::test
