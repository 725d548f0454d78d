#pragma once

#include <seccomp.h>

#include <algorithm>
#include <cstring>

#include "tests/support/neighbours.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {

/// Makes `calls` fail in every thread from now on, if their arguments meet `condition`.
inline void refuse(std::initializer_list<const char*> calls, int error,
                   std::initializer_list<scmp_arg_cmp> condition = {}) {
  scmp_filter_ctx filter = ::seccomp_init(SCMP_ACT_ALLOW);
  ::seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
  for (const char* call : calls) {
    ASSERT_EQ(::seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(static_cast<unsigned>(error)),
                                       ::seccomp_syscall_resolve_name(call),
                                       static_cast<unsigned>(condition.size()), condition.begin()),
              0);
  }
  ASSERT_EQ(::seccomp_load(filter), 0);
  ::seccomp_release(filter);
}

/// Collects, gives memory back, and expects zeros when it is taken again.
inline void exercise(Heap& heap) {
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 10'000));
  const std::size_t bytes = std::min(heap.options().heap / 4, 8 * mib);
  std::memset(m.make_array<char>(bytes)->data(), 'x', bytes);
  trap_polls(heap, m);
  EXPECT_TRUE(m.blocking([&] {
    return eventually([&] {
      const Statistics now = heap.statistics();
      return now.committed_bytes == now.used_bytes;
    });
  }));
  EXPECT_EQ(std::memchr(m.make_array<char>(bytes)->data(), 'x', bytes), nullptr);
  EXPECT_TRUE(is_list(list, 10'000));
}

}  // namespace tessera::test
