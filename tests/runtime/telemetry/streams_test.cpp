// The log and the trace on standard output and error.
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "os/standard_stream.hpp"
#include "tests/runtime/api/barriers/refuse.hpp"
#include "tests/runtime/telemetry/files.hpp"

namespace tessera::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// Puts `descriptor` in the place of a standard stream for as long as it lasts.
class Redirection {
 public:
  Redirection(int stream, int descriptor) : stream_(stream), saved_(::dup(stream)) {
    std::fflush(nullptr);
    ::dup2(descriptor, stream);
    ::close(descriptor);
  }
  Redirection(int stream, const std::string& path)
      : Redirection(stream, ::open(path.c_str(), O_WRONLY | O_CREAT, 0600)) {}
  Redirection(const Redirection&) = delete;
  Redirection& operator=(const Redirection&) = delete;
  ~Redirection() {
    ::dup2(saved_, stream_);
    ::close(saved_);
  }

 private:
  int stream_;
  int saved_;
};

void print(int stream, std::string_view text) {
  EXPECT_EQ(::write(stream, text.data(), text.size()), std::ssize(text));
}

std::string read_to_end(int descriptor) {
  std::string text;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = ::read(descriptor, piece.data(), piece.size())) > 0;)
    text.append(piece.data(), static_cast<std::size_t>(size));
  ::close(descriptor);
  return text;
}

class InAFolder {
 public:
  InAFolder() { std::filesystem::current_path(folder / ""); }
  InAFolder(const InAFolder&) = delete;
  InAFolder& operator=(const InAFolder&) = delete;
  ~InAFolder() { std::filesystem::current_path(before_); }

  const Folder folder;

 private:
  const std::filesystem::path before_ = std::filesystem::current_path();
};

TEST(Streams, TheLogSharesAStreamWithTheProgramAndMakesNoFile) {
  for (const auto& [word, stream] : {std::pair("stdout", 1), {"-", 1}, {"STDERR", 2}, {"on", 2}}) {
    const InAFolder here;
    {
      const Redirection to_file(stream, "out");
      print(stream, "before\n");
      run_heap(std::string("log-size=16K,trace=OFF,log=") + word, collecting(40));
      print(stream, "after\n");
    }
    EXPECT_THAT(here.folder.names(), testing::ElementsAre("out"));
    EXPECT_THAT(text_of("out"),
                AllOf(testing::StartsWith("before\n["), HasSubstr("GC(39)"),
                      testing::EndsWith("\nafter\n"), testing::SizeIs(testing::Gt(16 * kib))));
    EXPECT_EQ(lines_with(text_of("out"), "Log format").size(), 1U);
  }
}

TEST(Streams, ATraceGoesToASocketOrWhenOnToAFile) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  {
    const Redirection to_journal(STDOUT_FILENO, ends[1]);
    run_heap("trace=stdout", collecting(1));
  }
  EXPECT_GT(nlohmann::json::parse(read_to_end(ends[0])).size(), 4U);

  const InAFolder here;
  run_heap("trace=on", collecting(1));
  EXPECT_THAT(here.folder.names(),
              testing::ElementsAre("tessera-" + std::to_string(::getpid()) + ".trace.json"));
}

TEST(Streams, ANonBlockingPipeLosesNothingAndGetsWholeLines) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe2(ends.data(), O_DIRECT), 0);  // Each read then gives what one write did.
  ::fcntl(ends[1], F_SETFL, O_NONBLOCK | O_DIRECT);
  std::string text;
  while (text.size() < 200 * kib) text += std::to_string(text.size()) + " is a line\n";
  std::jthread writer([&] {
    os::StandardStream stream(ends[1]);
    EXPECT_EQ(stream.open(), 0);
    EXPECT_EQ(stream.append(text), text.size());
    ::close(ends[1]);
  });
  std::string received;
  std::array<char, PIPE_BUF> piece{};
  for (ssize_t size = 0; (size = ::read(ends[0], piece.data(), piece.size())) > 0;)
    EXPECT_EQ(received.append(piece.data(), static_cast<std::size_t>(size)).back(), '\n');
  ::close(ends[0]);
  EXPECT_TRUE(received == text);
}

TEST(Streams, AFileThatTheHostOpensInPlaceOfAStreamIsLeftAlone) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (const bool shares_table : {false, true}) {
    in_new_process([&] {
      if (shares_table) refuse_call(SCMP_SYS(close_range), ENOSYS);
      const InAFolder here;
      {
        const Redirection output(STDOUT_FILENO, "out");
        const Redirection errors(STDERR_FILENO, "errors");
        std::optional<Heap> heap(Options::parse("heap=16M,log=stdout"));
        EXPECT_TRUE(eventually([] { return text_of("out").ends_with('\n'); }));
        const Redirection replaced(STDOUT_FILENO, "data");
        Mutator(*heap).collect();
        heap.reset();
      }
      EXPECT_EQ(text_of("data"), "");
      // It either goes on where it began, or says once that it cannot.
      EXPECT_EQ(lines_with(text_of("errors"), "now dropped").size(),
                lines_with(text_of("out"), "GC(0)").empty() ? 1U : 0U);
    });
  }
}

}  // namespace
}  // namespace tessera::test
