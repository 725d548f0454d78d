#include "runtime/roots/foreign_roots.hpp"

#include "runtime/runtime.hpp"

namespace tessera::runtime {

void for_each_foreign_root(const MutatorThread& thread, os::FunctionRef<void(Word&)> visit) {
  const auto visit_run = [](void* visitor, Word* slots, std::size_t count) {
    for (Word& slot : std::span(slots, count)) (*static_cast<decltype(visit)*>(visitor))(slot);
  };
  for (const auto& [list, data] : thread.root_callbacks) list(data, visit_run, &visit);
  if (thread.compiled_exit != nullptr) {
    thread.runtime->code.for_each_root(static_cast<CompiledExit*>(thread.compiled_exit), visit);
  }
}

}  // namespace tessera::runtime
