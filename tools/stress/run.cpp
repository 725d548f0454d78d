// Graphs go round the threads through a queue, each with a weak graph beside it. Between operations
// the threads work on that, trade at the board and hold plain pointers, and between visits they
// attach and detach, end, ask for collections and fill the heap.
#include "tools/stress/run.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <mutex>
#include <vector>

#include "tools/stress/board.hpp"
#include "tools/stress/visit.hpp"

namespace tessera::stress {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t operations_per_visit = 256;
constexpr std::size_t bytes_per_visit = 180'000;  ///< Roughly.
constexpr std::size_t visits_per_scope = 4;
constexpr std::size_t scopes_per_thread = 8;
constexpr std::size_t visits_per_squeeze = 8;
constexpr std::size_t operations_per_weak_step = 8;
constexpr std::size_t operations_per_frames_step = 32;
constexpr std::size_t showcase_places = 8;

struct Turn {
  Graph* graph;
  weak::Graph* weak;
  std::uint64_t quota;  ///< The operations that it should have had in the end.
};

/// A succession of threads, of which one runs at a time.
struct Lane {
  std::size_t index;
  Random random;
  stacks::Frames* frames;  ///< Null unless the run holds plain pointers.
};

/// Calls `work`, one time in `chances` with plain pointers held meanwhile.
bool sometimes_holding(Mutator& mutator, Lane& lane, std::size_t chances,
                       os::FunctionRef<bool()> work) {
  if (lane.frames == nullptr || !lane.random.one_in(chances)) return work();
  bool result = false;
  lane.frames->hold(mutator, [&] { result = work(); });
  return result;
}

class Run {
 public:
  Run(Mutator& mutator, Heap& heap, const Plan& plan)
      : heap_(heap),
        has_deadlines_(plan.has_deadlines && heap.options().stacks == Stacks::precise),
        most_squeezes_(plan.most_squeezes),
        visits_per_heap_(heap.options().heap / bytes_per_visit),
        ballast_(heap.options()),
        board_(mutator, plan.threads) {
    Random seeds(plan.seed);
    Random other_seeds(~plan.seed);
    const std::uint64_t total = plan.operations.value_or(UINT64_MAX);
    const std::size_t count = plan.graphs();
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t share = heap.options().heap / count;
      graphs_.emplace_back(mutator, seeds.next(), share, heap.options().region);
      weak_graphs_.emplace_back(heap, ballast_, other_seeds.next(), share);
      queue_.push_back(
          {&graphs_.back(), &weak_graphs_.back(), total / count + (i < total % count ? 1 : 0)});
    }
    if (plan.holds_pointers.value_or(heap.options().stacks == Stacks::scanned)) {
      showcase_ = mutator.make_array<AtomicField<Node>>(showcase_places);
      while (frames_.size() <= plan.threads) {
        frames_.emplace_back(heap, mutator, ballast_, showcase_, other_seeds.next());
      }
    }
    for (std::size_t i = 0; i < plan.threads; ++i)
      lanes_.push_back({i, Random(seeds.next()), frames_.empty() ? nullptr : &frames_[i]});
  }

  /// The caller's own pointers are held for the whole run.
  void work(Mutator& mutator, const Plan& plan,
            const std::function<void(std::uint64_t)>& on_progress) {
    const auto wait = [&] { mutator.blocking([&] { run_lanes(plan, on_progress); }); };
    frames_.empty() ? wait() : frames_.back().hold(mutator, wait);
  }

  Outcome conclude(Mutator& mutator) {
    ballast_.clear(mutator);
    board_.audit();
    Outcome outcome{.operations = operations_, .squeezes = squeezes_};
    for (Graph& graph : graphs_) {
      graph.audit();
      outcome.objects_compared += graph.objects_compared();
      outcome.digest += graph.digest();
    }
    for (const stacks::Frames& frames : frames_) {
      frames.audit();
      outcome.stacks += frames.tally();
    }
    if (collects_on_request()) check_soft_references(mutator);
    for (weak::Graph& graph : weak_graphs_) {
      graph.audit(mutator);
      outcome.weak += graph.tally();
      outcome.mailboxes.push_back(graph.mailbox());
    }
    return outcome;
  }

 private:
  [[nodiscard]] bool collects() const { return heap_.options().collector != CollectorKind::none; }
  [[nodiscard]] bool collects_on_request() const {
    return collects() && heap_.options().explicit_gc;
  }

  /// Their fate turns on the size of the live set, which holds still only with no other thread. The
  /// rule's line is at three quarters of `soft-heap`, and these checks stay well to either side.
  void check_soft_references(Mutator& mutator) {
    const std::size_t sixteenth = heap_.options().soft_heap / 16;
    const auto collect = [&] { mutator.collect(); };
    const auto live_bytes = [&] {
      collect();
      return heap_.statistics().live_bytes;
    };
    weak::Graph& graph = weak_graphs_.front();
    const std::size_t live = live_bytes();
    if (live < 10 * sixteenth) graph.expect_softs_kept(mutator, collect);
    if (!has_deadlines_) return;
    graph.expect_deaths(mutator, weak::Softs::may_stay, collect);

    // A run that was too short to fill the heap should not take long to end.
    if (squeezes_ == 0) return;
    ballast_.fill(mutator, std::max(14 * sixteenth, live) - live);
    if (live_bytes() > 13 * sixteenth) graph.expect_deaths(mutator, weak::Softs::must_go, collect);
    ballast_.clear(mutator);
  }

  void run_lanes(const Plan& plan, const std::function<void(std::uint64_t)>& on_progress) {
    const Clock::time_point start = Clock::now();
    std::vector<std::future<void>> lanes;
    try {
      for (Lane& lane : lanes_)
        lanes.push_back(std::async(std::launch::async, [&] { drive(lane); }));
      for (std::future<void>& lane : lanes) {
        while (lane.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
          if (plan.time && Clock::now() - start >= *plan.time) stopping_ = true;
          on_progress(operations_);
        }
        lane.get();
      }
    } catch (...) {
      stopping_ = true;
      throw;
    }
  }

  void drive(Lane& lane) {
    try {
      while (std::async(std::launch::async, [&] { return run_thread(lane); }).get()) {
      }
    } catch (...) {
      stopping_ = true;
      throw;
    }
  }

  // These return whether there is more to do.

  bool run_thread(Lane& lane) {
    if (lane.frames == nullptr || !lane.random.one_in(4)) return run_scopes(lane);
    Mutator mutator(heap_);
    return sometimes_holding(mutator, lane, 1, [&] { return run_scopes(lane); });
  }

  bool run_scopes(Lane& lane) {
    const bool pooled = lane.random.one_in(2);
    for (std::size_t i = 0; i < scopes_per_thread; ++i) {
      if (!(pooled ? run_scope<Heap::Enter>(lane) : run_scope<Mutator>(lane))) return false;
    }
    return true;
  }

  template <class Scope>
  bool run_scope(Lane& lane) {
    Scope mutator(heap_);
    return sometimes_holding(mutator, lane, 2, [&] { return run_visits<Scope>(mutator, lane); });
  }

  template <class Scope>
  bool run_visits(Mutator& mutator, Lane& lane) {
    const auto visit_nested = [&] {
      Scope nested(heap_);
      return visit(nested, lane);
    };
    for (std::size_t i = 0; i < visits_per_scope; ++i) {
      const std::size_t way = lane.random.below(8);
      if (!(way == 0   ? visit_nested()
            : way == 1 ? mutator.blocking(visit_nested)
                       : visit(mutator, lane))) {
        return false;
      }
      disturb(mutator, lane);
    }
    return true;
  }

  bool visit(Mutator& mutator, Lane& lane) {
    const std::optional<Turn> turn = take_turn();
    if (!turn) return false;
    const std::uint64_t count =
        std::min(operations_per_visit, turn->quota - turn->graph->operations());
    Visit visit(mutator, *turn->graph, ballast_);
    for (std::uint64_t i = 0; i < count; ++i) {
      visit.step();
      if (i % operations_per_weak_step == 0) turn->weak->step(mutator);
      if (i % operations_per_frames_step == 0 && lane.frames != nullptr) lane.frames->step(mutator);
      if (lane.random.one_in(16)) board_.trade(mutator, lane.index, lane.random, ballast_);
    }
    visit.finish();
    operations_ += count;
    end_turn(*turn);
    return true;
  }

  void end_turn(const Turn& turn) {
    const std::scoped_lock lock(mutex_);
    if (turn.graph->operations() < turn.quota) queue_.push_back(turn);
  }

  /// Keeps one weak graph from changing during `collect`, so as to know what must die.
  void collect_with_deadline(Mutator& mutator, weak::Softs softs,
                             const std::function<void()>& collect) {
    const std::optional<Turn> turn = has_deadlines_ ? take_turn() : std::nullopt;
    if (!turn) return collect();
    turn->weak->expect_deaths(mutator, softs, collect);
    end_turn(*turn);
  }

  std::optional<Turn> take_turn() {
    const std::scoped_lock lock(mutex_);
    if (stopping_ || queue_.empty()) return std::nullopt;
    const Turn turn = queue_.front();
    queue_.pop_front();
    return turn;
  }

  bool claim_squeeze() {
    const std::scoped_lock lock(mutex_);
    if (squeezes_ == most_squeezes_) return false;
    ++squeezes_;
    return true;
  }

  /// Rarely enough that most collections, and whole cycles of them, are the collector's own idea.
  void disturb(Mutator& mutator, Lane& lane) {
    if (lane.random.one_in(2 * visits_per_heap_)) mutator.collect(Collection::young);
    if (lane.random.one_in(24 * visits_per_heap_) && collects_on_request())
      collect_with_deadline(mutator, weak::Softs::may_stay, [&] { mutator.collect(); });
    if (lane.random.one_in(24 * visits_per_heap_) && collects() && claim_squeeze()) {
      collect_with_deadline(mutator, weak::Softs::must_go, [&] { ballast_.fill(mutator); });
      for (std::size_t i = 0; i < visits_per_squeeze && visit(mutator, lane); ++i) {
      }
      ballast_.clear(mutator);
    }
  }

  Heap& heap_;
  const bool has_deadlines_;
  const std::uint64_t most_squeezes_;
  const std::size_t visits_per_heap_;
  Ballast ballast_;
  Board board_;
  std::deque<Graph> graphs_;
  std::deque<weak::Graph> weak_graphs_;
  Root<stacks::Showcase> showcase_;
  std::deque<stacks::Frames> frames_;  ///< For each lane, and then the first thread; or none.
  std::vector<Lane> lanes_;

  std::mutex mutex_;  ///< Never held across a safepoint, so a running thread may wait for it.
  std::deque<Turn> queue_;
  std::atomic<bool> stopping_{false};
  std::atomic<std::uint64_t> operations_{0};
  std::atomic<std::uint64_t> squeezes_{0};
};

}  // namespace

Outcome run(Heap& heap, const Plan& plan, const std::function<void(std::uint64_t)>& on_progress) {
  const Clock::time_point start = Clock::now();
  Mutator mutator(heap);
  Run run(mutator, heap, plan);
  run.work(mutator, plan, on_progress);
  Outcome outcome = run.conclude(mutator);
  outcome.time = Clock::now() - start;
  return outcome;
}

}  // namespace tessera::stress
