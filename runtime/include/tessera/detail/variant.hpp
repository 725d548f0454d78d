// The inline half of the API is compiled in one of several variants, each in its own inline
// namespace, so that code built in two different ways fails to link instead of misbehaving.
// One build of the library serves them all.
//
//   TESSERA_CHECKED    names misuse at run time
//   TESSERA_POLL_FLAG  polls a flag in place of a page, and so never takes a signal
#pragma once

#if defined(TESSERA_CHECKED) && defined(TESSERA_POLL_FLAG)
#define TESSERA_VARIANT checked_flag
#elif defined(TESSERA_CHECKED)
#define TESSERA_VARIANT checked_page
#elif defined(TESSERA_POLL_FLAG)
#define TESSERA_VARIANT fast_flag
#else
#define TESSERA_VARIANT fast_page
#endif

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

}  // namespace tessera::inline v1::inline TESSERA_VARIANT::detail
