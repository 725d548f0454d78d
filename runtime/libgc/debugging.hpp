#pragma once

#include "runtime/libgc/library.hpp"

namespace tessera::libgc {

/// What the debugging allocator puts before an object. A guard word follows the object too.
struct GuardHeader {
  const char* file;
  Word line;
  Word bytes;
  Word guard;
};
inline constexpr std::size_t guard_header_bytes = sizeof(GuardHeader);

void* allocate_guarded(std::size_t bytes, int kind, const char* file, int line);

/// Null unless the object is from the debugging allocator.
const GuardHeader* header_of(const ms::Object& object);

/// With the lock: names the objects that have been written outside their bounds.
void check_guards();
/// Without it: names and frees what collections have found leaked.
void report_leaks();

}  // namespace tessera::libgc
