// The inline half of the API is compiled in one of several variants, each in its own inline
// namespace, so that code built in two different ways fails to link instead of misbehaving.
// One build of the library serves them all.
//
//   TESSERA_CHECKED       names misuse at run time
//   TESSERA_POLL_FLAG     polls a flag in place of a page, and so never takes a fault
//   TESSERA_BARRIERS=SET  compiles in only the barriers of that set; see below
//   TESSERA_COUNT_PATHS   counts the paths that barriers and polls take, for `tessera barriers`
#pragma once

#include "tessera/barriers/build.hpp"

#ifndef TESSERA_BARRIERS
#define TESSERA_BARRIERS all
#endif

#ifdef TESSERA_CHECKED
#define TESSERA_VARIANT_CHECKS checked
#else
#define TESSERA_VARIANT_CHECKS fast
#endif

#ifdef TESSERA_POLL_FLAG
#define TESSERA_VARIANT_POLLS flag
#else
#define TESSERA_VARIANT_POLLS page
#endif

#ifdef TESSERA_COUNT_PATHS
#define TESSERA_VARIANT_COUNTS _counted
#else
#define TESSERA_VARIANT_COUNTS
#endif

#define TESSERA_VARIANT_PASTE(checks, polls, set, counts) checks##_##polls##_##set##counts
#define TESSERA_VARIANT_NAME(...) TESSERA_VARIANT_PASTE(__VA_ARGS__)
#define TESSERA_VARIANT                                                                 \
  TESSERA_VARIANT_NAME(TESSERA_VARIANT_CHECKS, TESSERA_VARIANT_POLLS, TESSERA_BARRIERS, \
                       TESSERA_VARIANT_COUNTS)

namespace tessera::inline v1::inline TESSERA_VARIANT::detail {

#ifdef TESSERA_CHECKED
inline constexpr bool checked = true;
#else
inline constexpr bool checked = false;
#endif

#ifdef TESSERA_POLL_FLAG
inline constexpr bool polls_page = false;
#else
inline constexpr bool polls_page = true;
#endif

#ifdef TESSERA_COUNT_PATHS
inline constexpr bool counts_paths = true;
#else
inline constexpr bool counts_paths = false;
#endif

/// The values of TESSERA_BARRIERS. A heap refuses code that lacks what its collector needs.
namespace barrier_set {
inline constexpr barriers::Build all{true, true, true, counts_paths};
inline constexpr barriers::Build store{false, true, true, counts_paths};
inline constexpr barriers::Build card{false, true, false, counts_paths};
inline constexpr barriers::Build satb{false, false, true, counts_paths};
inline constexpr barriers::Build load{true, false, false, counts_paths};
inline constexpr barriers::Build none{false, false, false, counts_paths};
}  // namespace barrier_set

inline constexpr barriers::Build build = barrier_set::TESSERA_BARRIERS;

}  // namespace tessera::inline v1::inline TESSERA_VARIANT::detail
