// Debian's own programs print the same on both libraries.
#include <gmock/gmock.h>

#include "tests/runtime/libgc/suite.hpp"

namespace tessera::test {
namespace {

/// `command` runs in a folder of its own, and finds its program in $P.
void expect_same_output(const std::string& command, const std::string& ending) {
  const Folder folder;
  const auto output_with = [&](const std::string& variables) {
    const std::string line = "cd " + folder / "" +
                             " && export HOME=$PWD P=" TESSERA_LIBGC_PROGRAMS " " + variables +
                             " && (" + command + ") >out 2>err </dev/null";
    EXPECT_EQ(std::system(line.c_str()), 0) << folder.read("err");  // NOLINT(concurrency-mt-unsafe)
    return folder.read("out");
  };
  const std::string expected = output_with("");
  EXPECT_THAT(expected, ::testing::HasSubstr(ending));
  const std::string ours =
      "LD_LIBRARY_PATH=" + std::filesystem::path(TESSERA_LIBGC).parent_path().string();
  EXPECT_EQ(output_with(ours + " TESSERA_OPTIONS=young=512K,pause=1ms,log=gc.log"), expected);
  EXPECT_THAT(folder.read("gc.log"), ::testing::HasSubstr("GC(4) "));
  EXPECT_EQ(output_with(ours + " GC_DISABLE_INCREMENTAL=1"), expected);
}

TEST(Programs, Guile) {
  expect_same_output("guile-3.0 --no-auto-compile $P/tables.scm", "child 0\ndone");
}
TEST(Programs, Ecl) { expect_same_output("ecl --norc --shell $P/tables.lisp", "done"); }
TEST(Programs, Neko) {
  expect_same_output("cp $P/tables.neko . && nekoc tables.neko && neko tables.n", "done");
}
TEST(Programs, W3m) {
  expect_same_output("awk -f $P/tables.awk | w3m -dump -T text/html -cols 90", "done");
}

TEST(Programs, EveryFunctionOfDebiansLibraryIsExported) {
  const Folder folder;
  const std::string line =
      "names() { nm -D --defined-only $1 | cut -d' ' -f3 | sort; }; cd " + folder / "" +
      "; names " TESSERA_LIBGC " >ours; names " TESSERA_SYSTEM_LIBGC
      " | grep ^GC_ | comm -3 ours - | tr -d '\\t' | LC_ALL=C sort >differences";
  ASSERT_EQ(std::system(line.c_str()), 0);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_EQ(folder.read("differences"),
            "GC_aobjfreelist_ptr\nGC_arrays\nGC_auobjfreelist_ptr\nGC_objfreelist_ptr\n"
            "GC_uobjfreelist_ptr\ntessera_gc_write_snapshot\n");
}

}  // namespace
}  // namespace tessera::test
