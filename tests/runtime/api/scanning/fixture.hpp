#pragma once

#include <array>
#include <string>
#include <tuple>

#include "tests/support/dead_frames.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {

/// A collector, and a value of the option `verify`.
using Verified = std::tuple<std::string_view, std::string_view>;

class VerifiedTest : public ::testing::TestWithParam<Verified> {
 protected:
  static Options options(std::string_view rest = "") {
    const auto [collector, verify] = GetParam();
    return Options::parse(
        rest, Options::parse("heap=16M,region=128K,young=1M,collector=" + std::string(collector) +
                             ",verify=" + std::string(verify)));
  }

  static bool collects_at_every_chance() { return std::get<1>(GetParam()) == "stress"; }

  /// Whether to repeat something small once more, for several collections to fall inside it.
  static bool goes_on(const Heap& heap, std::size_t repeats) {
    if (repeats % (collects_at_every_chance() ? 8 : 4096) != 0) return true;
    const Statistics statistics = heap.statistics();
    return statistics.young_collections + statistics.full_collections < 6;
  }

  /// Has every kind of collection happen, with nothing left on the stack by frames that have ended.
  static void churn(Mutator& m) {
    wipe_dead_frames();
    collects_at_every_chance() ? make_garbage(m, 3 * kib) : shake(m);
  }

 private:
  void SetUp() override { wipe_dead_frames(); }
};

/// Calls `make` in a frame of its own, so that its result is all that the caller has.
template <class Make>
[[gnu::noinline]] auto only(Make make) {
  auto result = make();
  asm volatile("" : "+m"(result));
  return result;
}

/// Under ThreadSanitizer a stale address does not fault, and a verifier has no threads to race.
#ifdef __SANITIZE_THREAD__
inline constexpr std::array<std::string_view, 1> verify_values{"off"};
#else
inline constexpr std::array<std::string_view, 3> verify_values{"off", "on", "stress"};
#endif

/// Declares a suite whose TEST_Ps run for each collector and each value of `verify`.
#define TESSERA_VERIFIED_SUITE(Suite)                                                          \
  using Suite = ::tessera::test::VerifiedTest; /* NOLINT(bugprone-macro-parentheses) */        \
  INSTANTIATE_TEST_SUITE_P(                                                                    \
      Every, Suite,                                                                            \
      ::testing::Combine(::testing::ValuesIn(collectors), ::testing::ValuesIn(verify_values)), \
      [](const auto& each) {                                                                   \
        return std::string(std::get<0>(each.param)) + "_verify_" +                             \
               std::string(std::get<1>(each.param));                                           \
      })

}  // namespace tessera::test
