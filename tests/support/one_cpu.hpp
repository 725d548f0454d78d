#pragma once

#include <sched.h>

#include "tests/support/suite.hpp"

namespace tessera::test {

/// Runs `body` in a child process whose threads all share one CPU.
template <class Body>
void on_one_cpu(Body body) {
  in_new_process([&] {
    cpu_set_t cpus{};
    CPU_SET(static_cast<std::size_t>(::sched_getcpu()), &cpus);
    ASSERT_EQ(::sched_setaffinity(0, sizeof(cpus), &cpus), 0);
    body();
  });
}

}  // namespace tessera::test
