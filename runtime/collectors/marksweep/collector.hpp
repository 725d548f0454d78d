#pragma once

#include <unistd.h>
#include <memory>
#include <optional>

#include "runtime/collectors/marksweep/crew.hpp"
#include "runtime/collectors/marksweep/finalization.hpp"
#include "runtime/collectors/marksweep/planner.hpp"
#include "runtime/collectors/marksweep/roots.hpp"

namespace tessera::runtime::marksweep {

/// A conservative collector that moves nothing, for programs that have no barriers and no polls.
/// docs/marksweep.md describes it. Its caller holds one lock, the heap's, over every call.
class Collector {
 public:
  struct Request {
    enum class Depth : std::uint8_t {
      as_planned,
      cycle,  ///< Begins one, if it can.
      full,
    };

    Depth depth = Depth::as_planned;
    std::string_view cause = "allocation";
    int (*gives_up)() = nullptr;  ///< Is asked now and then, on the caller's thread.
    /// Runs in a full collection's pause, when marking is complete.
    std::optional<os::FunctionRef<void()>> inspect{};
  };

  explicit Collector(Host& host) : host_(host) {}
  ~Collector() { dismiss_crew(); }

  /// Collects first if that is due, and returns null if there is no room even so. `own` is the
  /// calling thread's, or null.
  void* allocate(Cursors* own, std::size_t bytes, KindIndex kind, int (*gives_up)() = nullptr);
  void free(const Object& object);
  void remove(Thread& thread);
  /// Adds or replaces a link in one of the tables.
  void put_link(AddressTable<Link>& links, Link link);

  /// Returns false if it has not collected.
  bool collect(const Request& request);
  [[nodiscard]] bool is_due(std::size_t bytes = 0) const;
  [[nodiscard]] bool is_in_cycle() const { return cycle_.has_value(); }
  /// Sweeps what is left, and gives the kernel all free memory, or what is not worth keeping.
  void tidy(bool keeps_nothing = false);

  // For the host's functions that a pause calls.
  void push(os::Range range);
  void push_stacks();
  void shade(Word value);
  /// Shows `visit` what an object's procedure shades, and marks nothing.
  void divert_procedure(Word object, Word descriptor, os::FunctionRef<void(Word)> visit);

  // Each widens what counts as a pointer, even in objects that have been scanned.
  void recognise_interior_pointers();
  void recognise_displacement(std::size_t displacement);

  [[nodiscard]] bool is_marked(const Object& object) const;
  void set_mark(const Object& object);
  void clear_mark(const Object& object);

  void before_fork();
  void after_fork_in_parent();
  /// For a child, however it was made. In any other process it does nothing.
  void notice_fork();
  /// Ends the collector's threads. They start again when they are needed.
  void dismiss_crew();
  Crew& crew();

  [[nodiscard]] const RootWords& roots() const { return roots_; }

  Space space;
  World world;
  StaticRoots statics;
  Finalization finalization{space};
  Planner planner;
  std::uint64_t collections = 0;
  os::Duration full_time{};

 private:
  class Pause;

  /// The state of a marking beside the program.
  struct Cycle {
    PageSet written;         ///< Since the marker was last given the written pages.
    os::Vector<Word> freed;  ///< Old objects, which the marker may be about to scan.
    std::size_t attempts = 0;
  };

  void* try_allocate(Cursor* cursor, std::size_t bytes, KindIndex kind);
  void release_memory();
  void take_back_idle_spans();
  void drop_links_in(const Object& object);
  [[gnu::noinline]] bool collect_from(Word top, const Request& request);
  void abandon_cycle();
  void drop_cycle();

  Host& host_;
  Cursors central_;  ///< For centralised kinds, and threads that have none.
  RootWords roots_{space.layout()};
  Trace trace_{space};
  std::unique_ptr<Crew> crew_;
  std::optional<Cycle> cycle_;
  pid_t process_ = ::getpid();
  bool is_tracked_ = false;  ///< `sticky` holds, so the next collection can be young.
  /// Some object with a procedure is old only because a finalizer was to see it.
  bool has_revived_procedures_ = false;
  bool needs_release_ = false;
  bool has_protected_ = false;  ///< Some pages, since the free ones were last opened.
  bool needs_opening_ = false;
  std::size_t put_off_ = 0;  ///< Added to the budget, since the host gave a collection up.
  os::Instant last_pause_end_ = os::Clock::now();

  // During a pause.
  Trace* marking_ = nullptr;
  const Thread* caller_ = nullptr;
  bool is_gathering_ = false;
  bool has_pushed_stacks_ = false;
  std::optional<os::FunctionRef<void(Word)>> diversion_;
};

}  // namespace tessera::runtime::marksweep
