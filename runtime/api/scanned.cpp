// The memory outside the heap in which a program may keep plain references.
#include "runtime/api/scanned.hpp"

#include <new>

#include "os/scanned_memory.hpp"
#include "os/scanned_ranges.hpp"
#include "tessera/detail/abi.hpp"

extern "C" [[gnu::weak]] void* __asan_get_current_fake_stack();
extern "C" [[gnu::weak]] void* __asan_addr_is_in_fake_stack(void* fake_stack, void* address,
                                                            void** begin, void** end);

namespace tessera::runtime {

bool is_in_frames_of(const MutatorThread& thread, const void* place) noexcept {
  if (!thread.stack || thread.scopes == 0) return false;
  if (thread.stack->contains(reinterpret_cast<Word>(place))) return true;
  if (&__asan_addr_is_in_fake_stack == nullptr) return false;
  void* const fake_stack = ::pthread_equal(thread.owner, ::pthread_self()) != 0
                               ? __asan_get_current_fake_stack()
                               : thread.stack->fake_stack();
  return __asan_addr_is_in_fake_stack(fake_stack, const_cast<void*>(place), nullptr, nullptr) !=
         nullptr;
}

bool is_scanned(const Runtime& runtime, const void* place) noexcept {
  if (runtime.options.stacks != Stacks::scanned) return false;
  const auto holds_it = [&](const MutatorThread& thread) { return is_in_frames_of(thread, place); };
  const MutatorThread* const own = MutatorThread::current();
  return (own != nullptr && own->heap == &runtime && holds_it(*own)) ||
         os::ScannedMemory::contains(place) || os::ScannedRange::contains(place) ||
         runtime.safepoints.any_record(holds_it);
}

}  // namespace tessera::runtime

namespace tessera::inline v1 {

void* abi::allocate_scanned(std::size_t bytes, std::size_t alignment) {
  void* const memory = os::ScannedMemory::allocate(bytes, alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void abi::free_scanned(void* memory) noexcept {
  if (memory != nullptr) os::ScannedMemory::free(memory);
}

}  // namespace tessera::inline v1
