#pragma once

#include <ucontext.h>

#include <cstddef>
#include <memory>

namespace tessera::inline v1 {

/// While one exists, every heap scans a fiber's stack as it does a thread's, whether the fiber is
/// running or suspended. It must end before the stack is freed. Any thread may make or destroy one.
class FiberStack {
 public:
  /// From the lowest address of a stack, which may be in a guard page.
  FiberStack(const void* stack, std::size_t bytes);
  /// For a context whose `uc_stack` and `uc_link` are set. `swapcontext` saves registers in a
  /// context, so this one and its link are scanned too, and must stay where they are.
  explicit FiberStack(const ucontext_t& context);
  FiberStack(FiberStack&& other) noexcept;
  FiberStack& operator=(FiberStack&& other) noexcept;
  ~FiberStack();

 private:
  struct Ranges;
  std::unique_ptr<Ranges> ranges_;
};

}  // namespace tessera::inline v1
