// Makes a child process's system calls or allocations fail, one place at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace tessera::test {

enum class Failing : std::uint8_t { system_calls, allocations };

/// Runs each scenario in a new child again and again. Each time, the first call from a place that
/// has not yet failed does, until no such place is left. Adds a test failure for each child that
/// does not exit with zero, and returns the number of failures injected.
///
/// A place is a call with its callers, and fails once in all. With the environment variable
/// TESSERA_FAILURE_DEPTH=N it fails on each of its first N visits, in each scenario.
std::size_t fail_everywhere(Failing what, const std::vector<std::function<void()>>& scenarios);

/// For the scenario: nothing fails except between a call with true and one with false.
void set_injecting(bool on);

}  // namespace tessera::test
