// How the inline half of the C API is being compiled. variant.hpp describes the macros.
#pragma once

#ifndef TESSERA_BARRIERS
#define TESSERA_BARRIERS all
#endif

#define TESSERA_DETAIL_LOAD 1
#define TESSERA_DETAIL_CARD 2
#define TESSERA_DETAIL_SNAPSHOT 4
#define TESSERA_DETAIL_KNOWN 8  // Tells `none` from a name that is not listed here.

// NOLINTBEGIN(readability-identifier-naming): they end in the values of TESSERA_BARRIERS
#define TESSERA_DETAIL_SET_none TESSERA_DETAIL_KNOWN
#define TESSERA_DETAIL_SET_load (TESSERA_DETAIL_KNOWN | TESSERA_DETAIL_LOAD)
#define TESSERA_DETAIL_SET_card (TESSERA_DETAIL_KNOWN | TESSERA_DETAIL_CARD)
#define TESSERA_DETAIL_SET_satb (TESSERA_DETAIL_KNOWN | TESSERA_DETAIL_SNAPSHOT)
#define TESSERA_DETAIL_SET_store (TESSERA_DETAIL_SET_card | TESSERA_DETAIL_SET_satb)
#define TESSERA_DETAIL_SET_all (TESSERA_DETAIL_SET_store | TESSERA_DETAIL_SET_load)
// NOLINTEND(readability-identifier-naming)

#define TESSERA_DETAIL_PASTE(name) TESSERA_DETAIL_SET_##name
#define TESSERA_DETAIL_SET_NAMED(name) TESSERA_DETAIL_PASTE(name)
#define TESSERA_DETAIL_SET TESSERA_DETAIL_SET_NAMED(TESSERA_BARRIERS)
#define TESSERA_DETAIL_HAS(barrier) ((TESSERA_DETAIL_SET & (barrier)) != 0)

#if !TESSERA_DETAIL_HAS(TESSERA_DETAIL_KNOWN)
#error "TESSERA_BARRIERS must be all, store, card, none, load or satb"
#endif

#ifdef TESSERA_POLL_FLAG
#define TESSERA_DETAIL_POLLS_PAGE false
#else
#define TESSERA_DETAIL_POLLS_PAGE true
#endif

// ThreadSanitizer needs every access to go through one view.
#if defined(__SANITIZE_THREAD__)
#define TESSERA_DETAIL_ONE_VIEW 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define TESSERA_DETAIL_ONE_VIEW 1
#endif
#endif
#ifndef TESSERA_DETAIL_ONE_VIEW
#define TESSERA_DETAIL_ONE_VIEW 0
#endif
