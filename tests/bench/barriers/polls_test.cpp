// Where cmake/polls/polls.awk puts polls.
#include <filesystem>
#include <fstream>

#include "tests/tools/run_tessera.hpp"

namespace tessera::test {
namespace {

/// Lines are written with ';' between them, and those that are not labels are indented here.
std::string with_polls(const std::string& assembly) {
  const std::string path = testing::TempDir() + "polls-" + std::to_string(::getpid()) + ".s";
  {
    std::ofstream file(path);
    std::istringstream statements(assembly);
    for (std::string line; std::getline(statements >> std::ws, line, ';');) {
      if (line.starts_with(".long")) line[5] = '\t';
      file << (line.ends_with(':') || line.starts_with('#') ? "" : "\t") << line << '\n';
    }
  }
  const std::string script = TESSERA_SOURCE_DIR "/cmake/polls/polls.awk";
  const cli::ProcessResult result =
      cli::run_process({"/usr/bin/env", "awk", "-v", "kind=page", "-f", script, path});
  std::filesystem::remove(path);
  EXPECT_EQ(result.status, 0) << result.err;
  std::string joined;
  for (std::string line : lines_of(result.out)) {
    if (line.starts_with("\t.comm")) break;
    std::ranges::replace(line, '\t', ' ');
    if (line.find("tessera_polled") != std::string::npos) line = "POLL";
    joined += (joined.empty() ? "" : "; ") + line.substr(line.find_first_not_of(' '));
  }
  return joined;
}

void expect_polls(const std::string& expected) {
  std::string assembly = expected;
  for (std::size_t at = 0; (at = assembly.find("POLL; ")) != std::string::npos;)
    assembly.erase(at, 6);
  EXPECT_EQ(with_polls(assembly), expected);
}

TEST(TrialPolls, GoBeforeAReturnAndBeforeTheComparisonOfABackEdge) {
  expect_polls(
      "f:; .L2:; addq $1, %rax; POLL; cmpq %rax, %rdi; movq %rax, %rdx; jne .L2; POLL; ret");
  expect_polls(
      "f:; .L2:; testq %rax, %rax; je .L3; movq (%rax), %rax; POLL; jmp .L2; .L3:; POLL; ret");
}

TEST(TrialPolls, ABackwardJumpThatClosesNoLoopHasNone) {
  expect_polls("f:; testq %rax, %rax; je .L3; .L2:; POLL; ret; .L3:; call g; jmp .L2");
}

TEST(TrialPolls, ALoopHasOneHoweverItIsLaidOut) {
  expect_polls("f:; jmp .L3; .L2:; POLL; addq $1, %rax; .L3:; cmpq %rax, %rdi; jne .L2; POLL; ret");
  expect_polls(
      "f:; .L2:; subq $1, %rax; jmp *%rax; .long .L3-.L9; .long .L4-.L9; .L3:; POLL; jmp .L2; "
      ".L4:; POLL; ret");
}

TEST(TrialPolls, NeverDisturbTheFlagsOrAnAsmStatement) {
  expect_polls("f:; .L2:; POLL; #APP; testq %rax, %rax; #NO_APP; jne .L2; POLL; ret");
  EXPECT_EQ(with_polls("f:; .L2:; adcq $0, %rax; decq %rcx; jne .L2; ud2"),
            "f:; .L2:; adcq $0, %rax; decq %rcx; leaq -128(%rsp), %rsp; pushfq; POLL; popfq; "
            "leaq 128(%rsp), %rsp; jne .L2; ud2");
}

TEST(TrialPolls, GoIntoIntelSyntaxToo) {
  EXPECT_EQ(with_polls(".intel_syntax noprefix; f:; .L2:; cmp rax, rdi; ja .L4; jmp rax; "
                       ".long .L2-.L9; .L4:; ud2"),
            ".intel_syntax noprefix; f:; .L2:; cmp rax, rdi; ja .L4; .att_syntax; POLL; "
            ".intel_syntax noprefix; jmp rax; .long .L2-.L9; .L4:; ud2");
}

}  // namespace
}  // namespace tessera::test
