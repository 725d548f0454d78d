// The slow paths behind the calls that take a Mutator, and so may move objects.
#include <cstring>
#include <string>

#include "os/faults.hpp"
#include "os/host_state.hpp"
#include "runtime/api/running.hpp"
#include "runtime/api/snapshots.hpp"
#include "runtime/collectors/old_lanes.hpp"
#include "runtime/collectors/pretenurer.hpp"
#include "runtime/objects/types.hpp"
#include "tessera/detail/abi.hpp"
#include "tessera/detail/containers_abi.hpp"

namespace tessera::runtime {
namespace {

void stress(MutatorThread& thread) {
  if ((thread.flags & MutatorThread::stress) == 0 || thread.no_move.depth != 0) return;
  const os::HostState host;
  os::keep_handling_faults();  // The pages are armed for good, so no request looks.
  Runtime::of(thread).requests.stress(thread);
}

void poll(MutatorThread& thread) {
  Runtime::of(thread).safepoints.serve(thread);
  stress(thread);
}

/// A thread that is preempted may be in a constructor, so its objects' slots must start out null.
bool can_preempt(const Runtime& runtime) { return runtime.options.preempt != os::Duration::zero(); }

void sample(MutatorThread& thread, SamplePoint& point, const Type& type, Address object,
            std::size_t bytes) noexcept {
  Runtime& runtime = Runtime::of(thread);
  const auto weight = point.count(bytes, runtime.options.sample_interval);
  if (!weight) return;
  const os::HostState host;
  const Profile::Amount amount{*weight / static_cast<double>(bytes), *weight};
  try {
    const Profile::Site& site = runtime.profile.add_sample(lasting_name(type), amount);
    runtime.live_samples.add(thread, object, {&site, amount});
  } catch (const std::bad_alloc&) {
    // The program has its object, and a lost sample is no reason to take that away.
  }
}

/// The objects there are also samples of their types, so a loop must not keep step with them.
Word next_landmark(Word top) {
  constexpr Word golden_ratio = 0x9E37'79B9'7F4A'7C15;
  constexpr unsigned jitter_bits = 9;  // Of a number of words.
  return top + Landmarks::spacing - (top * golden_ratio >> (64 - jitter_bits)) * word_bytes;
}

std::optional<Address> allocate(MutatorThread& thread, const Type& type, std::size_t bytes) {
  Runtime& runtime = Runtime::of(thread);
  thread.sample_point.catch_up(thread.top);
  const auto object = runtime.allocator.allocate(thread, type, bytes);
  if (object && runtime.space.geometry.is_large(bytes) && type.shape != Shape::no_slots)
    runtime.collector->on_born_old(runtime.space.geometry.region(*object));
  thread.delays.record_if_due();
  runtime.watch.on_growth();
  Word limit =
      thread.stack ? std::min(thread.buffer_end, next_landmark(thread.top)) : thread.buffer_end;
  if (runtime.options.sampling) {
    if (object) sample(thread, thread.sample_point, type, *object, bytes);
    limit = thread.sample_point.limit_in(thread.top, limit);
  }
  if (can_preempt(runtime)) {
    if (limit > thread.top) std::memset(memory_at(Address(thread.top)), 0, limit - thread.top);
    thread.install_context();  // The limit is part of the tripwire.
  }
  thread.set_limit(limit);
  return object;
}

std::optional<std::size_t> size_of(const Type& type, std::size_t length) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(length, type.element_bytes, &bytes) ||
      __builtin_add_overflow(bytes, type.fixed_bytes + word_bytes - 1, &bytes)) {
    return std::nullopt;
  }
  return bytes / word_bytes * word_bytes;
}

/// Has the fast path fail for a type that is pretenured. Only a thread that is making one of its
/// objects can know that the key is still there. A key serves every heap, and so says only which
/// path to try: heaps that disagree take turns.
void divert(const barriers::TypeKey& key, const Type& type, bool is_pretenured) {
  const std::size_t bytes = type.fixed_bytes | (is_pretenured ? barriers::TypeKey::pretenured : 0);
  if (key.bytes != bytes) key.bytes = bytes;
}

[[gnu::noinline]] Word make_object(barriers::ThreadBlock& block, const barriers::TypeKey& type,
                                   std::size_t length, std::span<Word> roots,
                                   barriers::Birth birth) {
  MutatorThread& thread = running_thread(block);
  const Type& layout = type_of(Header(type.header));
  const auto bytes = size_of(layout, length);
  if (!bytes || *bytes > Runtime::of(thread).options.heap) return 0;

  const os::HostState host;
  const Rooted rooted(thread, roots);
  poll(thread);
  const bool is_small = *bytes <= most_run_bytes;
  Pretenurer* const pretenurer = is_small && birth == barriers::Birth::either
                                     ? Runtime::of(thread).collector->pretenurer()
                                     : nullptr;
  const TypeIndex index = Header(type.header).type();
  if (is_small)
    divert(type, layout, pretenurer != nullptr && pretenurer->advise(thread, index, *bytes));
  const std::optional<Address> object = allocate(thread, layout, *bytes);
  if (!object) return 0;
  if (pretenurer != nullptr) pretenurer->sample(*object, index);
  if ((*bytes > barriers::always_young_bytes || can_preempt(Runtime::of(thread))) &&
      !Runtime::of(thread).space.geometry.is_large(*bytes)) {
    std::memset(memory_at(*object), 0, *bytes);
  }
  store_word(*object, type.header);
  if (layout.element_bytes != 0) store_word(*object + word_bytes, length);
  return object->raw();
}

[[gnu::noinline]] void collect_on_request(barriers::ThreadBlock& block, Collection extent) {
  const os::HostState host;
  MutatorThread& thread = running_thread(block);
  ++thread.calls;
  Runtime& runtime = Runtime::of(thread);
  if (runtime.options.explicit_gc) {
    const bool is_full = extent == Collection::full;
    runtime.collector->collect(thread, is_full ? Effort::thorough : Effort::young, "explicit");
    if (is_full) prune_tables(runtime.parts, thread);
    while (is_full && unload_some_types()) runtime.safepoints.serve(thread);
    runtime.watch.on_growth();  // It may have to give back what has been freed.
  }
  runtime.safepoints.serve(thread);
}

}  // namespace
}  // namespace tessera::runtime

namespace tessera::inline v1 {

using namespace runtime;

Word barriers::allocate_old(ThreadBlock& block, const TypeKey& type, std::size_t length) noexcept {
  static_assert(most_run_bytes <= always_young_bytes);
  if ((type.bytes & TypeKey::pretenured) == 0 || &block != current_block()) return 0;
  const os::InLibrary inside;
  MutatorThread& thread = MutatorThread::of(block);
  OldLanes* const lanes = thread.old_lanes;
  if (lanes == nullptr || (block.flags | block.unfinished) != 0 || length > most_run_bytes)
    return 0;
  const std::optional<Object> object = lanes->make(Header(type.header), length);
  if (!object) return 0;
  if (Runtime::of(thread).options.sampling) [[unlikely]]
    sample(thread, lanes->sample_point, *object->type, object->address, object->bytes);
  return block.unfinished = object->address.raw();
}

// These two start on a clean stack, or the unused parts of their frames would keep objects alive.
Word barriers::allocate_slow(ThreadBlock& block, const TypeKey& type, std::size_t length,
                             std::span<Word> roots, Birth birth) {
  ThreadStack::wipe_dead_frames();
  return make_object(block, type, length, roots, birth);
}

void abi::collect(ThreadBlock& block, Collection extent) {
  ThreadStack::wipe_dead_frames();
  collect_on_request(block, extent);
}

bool abi::extend_array(Word array, std::size_t length) {
  MutatorThread& thread = running_thread();
  const Space& space = Runtime::of(thread).space;
  const RegionIndex head = space.geometry.region(Address(array));
  const auto bytes = size_of(type_of(Header::of(Address(array))), length);
  if (thread.no_move.depth != 0 || !space[head].is_large() || !bytes ||
      *bytes > Runtime::of(thread).options.heap)
    return false;
  if (*bytes < space[head].used) os::fatal("an array was extended to less than its length");

  const os::HostState host;
  const Rooted rooted(thread, {&array, 1});
  const bool is_extended = Runtime::of(thread).allocator.extend(thread, head, *bytes);
  thread.delays.record_if_due();
  if (!is_extended) return false;
  store_word(space.address_of(space.geometry.start(head)) + word_bytes, length);
  return true;
}

void abi::throw_out_of_memory(ThreadBlock& block, const TypeKey& type, std::size_t length) {
  const Type& layout = type_of(Header(type.header));
  const Runtime& runtime = Runtime::of(running_thread(block));
  const auto bytes = size_of(layout, length);
  const std::string heap = "the heap of " + std::to_string(runtime.options.heap) + " bytes (heap=)";
  const std::size_t used = runtime.parts.usage().used;
  const Geometry& geometry = runtime.space.geometry;
  // A collector gives up only when the regions are all in use, or those left cannot be had.
  const auto is_refused = [&] {
    return runtime.space.views.was_refused() &&
           used + geometry.bytes_of(geometry.regions_for(bytes.value_or(0))) <=
               runtime.options.heap;
  };
  const std::string problem =
      !bytes ? "the size of an array of " + std::to_string(length) + " elements overflows"
      : *bytes > runtime.options.heap
          ? "an object of " + std::to_string(*bytes) + " bytes is larger than " + heap
      : running_thread().no_move.depth != 0
          ? "a NoMove scope has used up its reserve and every free region of " + heap
      : is_refused()
          ? "the kernel refused memory for " + std::to_string(*bytes) + " bytes, with " +
                std::to_string(used) + " in use (see the cgroup's limit and vm.max_map_count)"
          : "no room for " + std::to_string(*bytes) + " bytes in " + heap + ", with " +
                std::to_string(used) + " in use";
  const bool is_full = bytes && *bytes <= runtime.options.heap;
  const std::string snapshot = is_full ? snapshot_on_out_of_memory(running_thread()) : "";
  throw OutOfMemory("tessera: out of memory: " + problem + snapshot + ", making " +
                    std::string(layout.details->name));
}

void barriers::poll_slow(ThreadBlock& block) noexcept {
  const os::SavedErrno saved;
  MutatorThread& thread = running_thread(block);
  poll(thread);
  thread.delays.record_if_due();
}

void barriers::poll_trapped(ThreadBlock& block) noexcept {
  const os::SavedErrno saved;
  MutatorThread& thread = running_thread(block);
  Runtime::of(thread).safepoints.serve_trap(thread);
  stress(thread);
  thread.delays.record_if_due();
}

Word barriers::poll_holding(ThreadBlock& block, Word object) noexcept {
  {
    const Rooted rooted(MutatorThread::of(block), {&object, 1});
    poll_slow(block);
  }
  return object;
}

void abi::begin_blocking(ThreadBlock& block) noexcept {
  const os::SavedErrno saved;
  MutatorThread& thread = own_thread(block);
  Runtime::of(thread).safepoints.become_safe(thread);
}

void abi::end_blocking(ThreadBlock& block) noexcept {
  const os::SavedErrno saved;
  MutatorThread& thread = MutatorThread::of(block);
  if (::pthread_equal(thread.owner, ::pthread_self()) == 0) {
    os::fatal("`blocking` ended on another thread; a fiber must end its Mutator before it moves");
  }
  if (MutatorThread::current() != nullptr) {
    os::fatal("a Mutator made inside `blocking` outlived it");
  }
  if (thread.blocks_faults) os::unblock_faults();
  Runtime::of(thread).safepoints.become_running(thread);
  stress(thread);
  thread.delays.record_if_due();
}

}  // namespace tessera::inline v1
