#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "numa/topology.hpp"
#include "os/mapping.hpp"
#include "os/metadata.hpp"
#include "os/this_thread.hpp"
#include "runtime/memory/address.hpp"
#include "runtime/memory/region.hpp"
#include "runtime/threads/mutator/barrier_buffer.hpp"
#include "runtime/threads/mutator/buffer_sizer.hpp"
#include "runtime/threads/mutator/delay_account.hpp"
#include "runtime/threads/mutator/misuse_notes.hpp"
#include "runtime/threads/mutator/sample_point.hpp"
#include "runtime/threads/mutator/thread_stack.hpp"
#include "runtime/threads/mutator/tripwire.hpp"
#include "tessera/barriers/thread_block.hpp"
#include "tessera/detail/dynamic_abi.hpp"

namespace tessera::runtime {

class OldLanes;
struct RootChunk;
struct Type;
struct WeakChunk;

/// The base of whatever owns a heap's parts, by which a thread finds them.
class HeapOwner {};

/// What a collector keeps for each thread.
struct CollectorState : os::Metadata {
  virtual ~CollectorState() = default;
};

/// A thread's part in its NoMove scopes.
struct NoMoveState {
  std::size_t depth = 0;
  std::size_t promised = 0;  ///< Frames of the reserve that are this thread's to take.
  /// What the collector has yet to be told of, by the kind of region.
  std::array<std::size_t, static_cast<std::size_t>(RegionKind::large_tail)> unadmitted{};
};

/// The runtime's record of a thread in one heap. Its thread owns it while running; while the
/// thread is safe, whoever has stopped it or is serving its handshake does. A record outlives its
/// thread and goes to the next one that attaches, buffers and all.
struct MutatorThread : barriers::ThreadBlock {
  /// The bits of `flags`. Zero is a running thread that nobody wants.
  enum Flag : std::uint32_t {
    safe = 1,         ///< Not touching the heap.
    waiting = 2,      ///< Safe, and to be made running by whoever ends the request that holds it.
    stop = 4,         ///< Asked to become safe and stay so.
    handshake = 8,    ///< Asked to have the current handshake done.
    stress = 16,      ///< Every poll is a chance to collect.
    inherited = 32,   ///< A forked child's copy, in a heap that is its parent's.
    roll_call = 64,   ///< Asked only to clear this bit.
    signalled = 128,  ///< In an interrupted wait or preempted, and stopped there if it is safe.
    requests = stop | handshake,
  };

  static constexpr std::size_t locals_bytes = 32 * mib;
  static constexpr unsigned calls_bits = 40;  ///< Those above tell one record from another.

  MutatorThread(HeapOwner* owner_of_heap, const numa::Topology& nodes);

  /// Room for Locals starts at 1 MiB, and the fault handler opens the rest if it is ever needed. So
  /// this must be called for a thread whose faults are not handled. Safe in a signal handler.
  [[nodiscard]] bool open_all_locals() noexcept;

  static MutatorThread& of(barriers::ThreadBlock& block) {
    return static_cast<MutatorThread&>(block);
  }

  /// The record of this thread in the heap that it is running in, if any.
  static MutatorThread* current() { return static_cast<MutatorThread*>(barriers::current_block()); }

  /// Any thread may set it to zero, which sends the next allocation to the slow path. Relaxed: that
  /// is only a hint, and the request itself is in `flags`.
  void set_limit(Word value) { __atomic_store_n(&limit, value, __ATOMIC_RELAXED); }

  // For the thread itself. None is inlined, so that the context's address is found anew even if
  // the caller changes threads.
  /// Has its inline code go by `masks`, which lifts any tripwire.
  [[gnu::noinline]] void install_context();
  /// As it ceases to run in its heap.
  [[gnu::noinline]] static void clear_context();
  /// Sends every load, store and allocation to a slow path. Its loads must not be plain.
  [[gnu::noinline]] void divert_inline_code();

  [[nodiscard]] bool is_safe() const { return (flags & safe) != 0; }
  [[nodiscard]] bool is_inherited() const { return (flags & inherited) != 0; }
  [[nodiscard]] bool is_wanted() const { return (flags & (requests | roll_call)) != 0; }
  /// Those that are exact roots. A thread that is preempted may have any of them half made.
  [[nodiscard]] std::span<Word> locals() const {
    auto* const first = static_cast<Word*>(locals_memory.range().data());
    return {first, is_preempted ? first : locals_top};
  }
  /// What is scanned in their place: with those above the top, up to a page that has none.
  [[nodiscard]] os::Range possible_locals() const;
  [[nodiscard]] os::Range locals_guard() const {
    return locals_memory.range().part(locals_bytes, os::page_bytes);
  }
  /// Among the Locals, a word that is none. An overflow faults at the guard's start, below this.
  [[nodiscard]] Word locals_gap() const { return locals_guard().begin + os::page_bytes / 4; }
  [[nodiscard]] os::Range polling_page() const {
    return {reinterpret_cast<Word>(this) + barriers::poll_distance, os::page_bytes};
  }

  /// For a slot in the present old view. It uses the thread's own idea of the card table, which
  /// lags the heap's during a swap. Relaxed, as in the inline barrier.
  void dirty_card_of(Address slot) const {
    auto* const card =
        reinterpret_cast<std::uint8_t*>(masks.cards + (slot.raw() >> barriers::card_shift));
    __atomic_store_n(card, barriers::dirty_card, __ATOMIC_RELAXED);
  }

  /// For the thread itself.
  void note_cpu() {
    if (topology != nullptr) cpu = topology->current_cpu();
  }

  HeapOwner* heap;
  /// While it is safe its `limit` is zero, so that an allocation made by mistake is named.
  Word parked_limit = 0;
  pthread_t owner{};
  std::atomic<pid_t> owner_id{0};
  bool blocks_faults = false;  ///< It came with SIGSEGV blocked, and so may block that again.
  const numa::Topology* topology = nullptr;  ///< Null on a machine of one node.
  numa::Cpu cpu{};                           ///< Where it last became safe or stored to a Root.
  std::optional<numa::Node> large_node;      ///< None if its large objects are interleaved.
  barriers::BarrierMasks masks;  ///< What the thread's context takes when it starts running.
  bool loads_plainly = false;    ///< See plain_loads.h.
  os::Mapping locals_memory;
  std::unique_ptr<ThreadStack> stack;  ///< Null unless stacks are scanned.
  bool has_all_locals = false;
  bool is_preempted = false;
  Word buffer_end = 0;            ///< `limit` may be lower.
  OldLanes* old_lanes = nullptr;  ///< Null unless they are open.
  BufferSizer sizer;
  SamplePoint sample_point;
  RootChunk* root_chunk = nullptr;
  WeakChunk* weak_chunk = nullptr;
  // Since the thread last took memory from the heap.
  std::size_t weak_entries_added = 0;
  std::size_t tracked_stores = 0;  ///< That the collector has yet to hear of.
  std::size_t cleanups_added = 0;
  os::Vector<std::pair<abi::ListRoots, void*>> root_callbacks;
  const Type* type_in_use = nullptr;  ///< By a call that may collect. It is kept loaded.
  NoMoveState no_move;
  MisuseNotes notes;
  std::uint64_t hashes_assigned = 0;

  /// When it last became safe because it was asked to stop, and who it was then.
  os::Instant stopped_at;
  os::ThreadName stopped_as;

  std::atomic<std::size_t> scopes{0};  ///< Mutators and Enters that have not ended.
  bool stays_attached = false;
  bool is_paced = true;
  std::unique_ptr<CollectorState> collector_state;
  BarrierBuffer overwritten;  ///< References, for a marking.
  BarrierBuffer young_slots;  ///< Old slots that it has stored young references in.
  Tripwire tripwire;
  DelayAccount delays;
};

}  // namespace tessera::runtime
