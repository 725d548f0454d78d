// Fixtures and waits for tests of the public API.
#pragma once

#include <gtest/gtest.h>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <tessera/options.hpp>
#include <thread>

#include "tests/support/collectors.hpp"

namespace tessera::test {

inline constexpr std::size_t kib = std::size_t{1} << 10;
inline constexpr std::size_t mib = std::size_t{1} << 20;

#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

/// The verifier runs while all else is stopped, and under ThreadSanitizer takes most of a test's
/// time. The other builds run it, and so does the stress test in this one.
inline Options without_slow_checks(Options options) {
#ifdef __SANITIZE_THREAD__
  if (options.verify == Verify::on) options.verify = Verify::off;
#endif
  return options;
}

class CollectorTest : public ::testing::TestWithParam<std::string_view> {
 protected:
  /// A child that runs the program afresh has no heap's threads or signal handler to inherit.
  CollectorTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  /// Whether a collection is a cycle whose pauses only flip state, and not one pause.
  static bool is_concurrent() { return GetParam() == "concurrent"; }

  /// `rest` overrides a small heap of this test's collector.
  static Options options(std::string_view rest = "") {
    return without_slow_checks(
        Options::parse(rest, Options::parse("heap=16M,collector=" + std::string(GetParam()))));
  }

  /// For a test of when an object dies or moves, which a stale word on a scanned stack can put off.
  static Options precise(std::string_view rest = "") {
    return Options::parse("stacks=precise", options(rest));
  }
};

/// Declares a suite whose TEST_Ps run once for each collector.
#define TESSERA_COLLECTOR_SUITE(Suite)                                                     \
  using Suite = ::tessera::test::CollectorTest; /* NOLINT(bugprone-macro-parentheses) */   \
  INSTANTIATE_TEST_SUITE_P(Every, Suite, ::testing::ValuesIn(::tessera::test::collectors), \
                           [](const auto& each) { return std::string(each.param); })

/// Waits for another thread's work. The deadline only turns a hang into a failure.
template <class Condition>
[[nodiscard]] bool eventually(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

/// Ends a death test's child with its verdict, which GoogleTest would otherwise drop.
[[noreturn]] inline void exit_with_failures() {
  const auto& result = *::testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int i = 0; i < result.total_part_count(); ++i) {
    const ::testing::TestPartResult& part = result.GetTestPartResult(i);
    std::fprintf(stderr, "line %d: %s\n", part.line_number(), part.message());
  }
  std::_Exit(result.Failed() ? 1 : 0);
}

/// For a test that changes, or depends on, the state of the whole process.
template <class Body>
void in_new_process(Body body) {
  EXPECT_EXIT((body(), exit_with_failures()), ::testing::ExitedWithCode(0), "");
}

/// Whether `action` throws an Error whose message holds `cause`.
template <class Error, class Action>
::testing::AssertionResult throws_naming(std::string_view cause, Action action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(cause) != std::string_view::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "'" << error.what() << "' does not name " << cause;
  }
  return ::testing::AssertionFailure() << "nothing was thrown that names " << cause;
}

}  // namespace tessera::test
