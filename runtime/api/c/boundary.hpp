// What every function of the C API needs: its handles as C++ objects, and no exception let through.
#pragma once

#include <cstdio>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "os/in_library.hpp"
#include "runtime/api/running.hpp"
#include "tessera/dynamic.hpp"
#include "tessera/roots.hpp"
#include "tessera/tessera.h"

namespace tessera::c {

/// Makes the exception that is being handled this thread's error.
tessera_status note_failure() noexcept;

/// Returns what `body` does, or null if it throws. For a body with no result, returns its status.
template <class Body>
auto guarded(Body&& body) noexcept {
  using Result = decltype(body());
  if constexpr (std::is_void_v<Result>) {
    try {
      body();
      return TESSERA_OK;
    } catch (...) {
      return note_failure();
    }
  } else {
    try {
      return body();
    } catch (...) {
      note_failure();
      return Result{};
    }
  }
}

inline void require(bool holds, const char* problem) {
  if (!holds) throw std::invalid_argument(std::string("tessera: ") + problem);
}

inline barriers::ThreadBlock& block(tessera_mutator* m) {
  return *reinterpret_cast<barriers::ThreadBlock*>(m);
}
inline tessera_mutator* handle(barriers::ThreadBlock* block) {
  return reinterpret_cast<tessera_mutator*>(block);
}
inline runtime::MutatorThread& thread(tessera_mutator* m) {
  return runtime::running_thread(block(m));
}

inline const Heap& heap(const tessera_heap* given) {
  require(given != nullptr, "the heap is null");
  return *reinterpret_cast<const Heap*>(given);
}

/// As snprintf does.
inline std::size_t write_text(const std::string& whole, char* text, std::size_t size) {
  return static_cast<std::size_t>(std::snprintf(text, size, "%s", whole.c_str()));
}

inline const DynamicType& type(const tessera_type* given) {
  require(given != nullptr, "the type is null");
  return *reinterpret_cast<const DynamicType*>(given);
}

inline Ref<Value> value(tessera_ref word) { return detail::Raw::ref<Value>(word); }
using detail::Raw;

/// Throws std::invalid_argument unless `word` is a T, which `problem` says.
template <class T>
Ref<T> object(tessera_ref word, const char* problem) {
  const Ref<T> found = value(word).as<T>();
  require(static_cast<bool>(found), problem);
  return found;
}

/// Calls `body(Mutator&)`, guarded.
template <class Body>
auto with_mutator(tessera_mutator* m, Body&& body) noexcept {
  detail::Borrowed mutator(block(m));
  return guarded([&] { return body(mutator); });
}

/// Frees what the program knows by its base.
template <class Whole, class Base>
void destroy(const Base* base) noexcept {
  const os::InLibrary inside;
  delete static_cast<const Whole*>(base);
}

/// Like `guarded` and `with_mutator`, for a body that no signal may stop.
template <class Body>
auto in_library(Body&& body) noexcept {
  const os::InLibrary inside;
  return guarded(body);
}
template <class Body>
auto in_library(tessera_mutator* m, Body&& body) noexcept {
  const os::InLibrary inside;
  return with_mutator(m, body);
}

}  // namespace tessera::c
