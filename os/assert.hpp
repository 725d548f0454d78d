#pragma once

#include "os/fatal.hpp"

/// States an invariant where code relies on it. `name` is a string literal, as the docs spell it.
/// With TESSERA_ASSERTIONS a false condition aborts with that name. Without, it is compiled but
/// never evaluated, so it must have no effect that anything needs.
#ifdef TESSERA_ASSERTIONS
#define TESSERA_ASSERT(name, ...)                      \
  (__builtin_expect(static_cast<bool>(__VA_ARGS__), 1) \
       ? void()                                        \
       : ::tessera::os::fatal("invariant '" name "' is broken in " __FILE__ ": " #__VA_ARGS__))
#else
#define TESSERA_ASSERT(name, ...) static_cast<void>(false && (__VA_ARGS__))
#endif
