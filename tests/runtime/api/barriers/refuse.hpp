#pragma once

#include <gtest/gtest.h>
#include <seccomp.h>

#include <vector>

namespace tessera::test {

/// Has a system call fail with `error` for the rest of the process, where its arguments match.
inline void refuse_call(int call, unsigned error, const std::vector<scmp_arg_cmp>& where = {}) {
  scmp_filter_ctx filter = ::seccomp_init(SCMP_ACT_ALLOW);
  EXPECT_EQ(::seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(error), call,
                                     static_cast<unsigned>(where.size()), where.data()),
            0);
  EXPECT_EQ(::seccomp_load(filter), 0);
  ::seccomp_release(filter);
}

}  // namespace tessera::test
