// Graphs go round the threads through a queue. Between operations the threads trade at the board,
// and between visits they attach and detach, end, ask for collections and fill the heap.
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

struct Turn {
  Graph* graph;
  std::uint64_t quota;  ///< The operations that it should have had in the end.
};

/// A succession of threads, of which one runs at a time.
struct Lane {
  std::size_t index;
  Random random;
};

class Run {
 public:
  Run(Mutator& mutator, Heap& heap, const Plan& plan)
      : heap_(heap),
        visits_per_heap_(heap.options().heap / bytes_per_visit),
        ballast_(heap.options()),
        board_(mutator, plan.threads) {
    Random seeds(plan.seed);
    const std::uint64_t total = plan.operations.value_or(UINT64_MAX);
    const std::size_t count = plan.graphs();
    for (std::size_t i = 0; i < count; ++i) {
      graphs_.emplace_back(mutator, seeds.next(), heap.options().heap / count,
                           heap.options().region);
      queue_.push_back({&graphs_.back(), total / count + (i < total % count ? 1 : 0)});
    }
    while (lanes_.size() < plan.threads) lanes_.push_back({lanes_.size(), Random(seeds.next())});
  }

  /// Waits for the threads, so the caller must not be running in the heap.
  void work(const Plan& plan, const std::function<void(std::uint64_t)>& on_progress) {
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

  Outcome conclude(Mutator& mutator) {
    ballast_.clear(mutator);
    board_.audit();
    Outcome outcome{.operations = operations_, .squeezes = squeezes_};
    for (Graph& graph : graphs_) {
      graph.audit();
      outcome.objects_compared += graph.objects_compared();
      outcome.digest += graph.digest();
    }
    return outcome;
  }

 private:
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
    const bool pooled = lane.random.one_in(2);
    for (std::size_t i = 0; i < scopes_per_thread; ++i) {
      if (!(pooled ? run_scope<Heap::Enter>(lane) : run_scope<Mutator>(lane))) return false;
    }
    return true;
  }

  template <class Scope>
  bool run_scope(Lane& lane) {
    Scope mutator(heap_);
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
      if (lane.random.one_in(16)) board_.trade(mutator, lane.index, lane.random, ballast_);
    }
    visit.finish();
    operations_ += count;
    const std::scoped_lock lock(mutex_);
    if (turn->graph->operations() < turn->quota) queue_.push_back(*turn);
    return true;
  }

  std::optional<Turn> take_turn() {
    const std::scoped_lock lock(mutex_);
    if (stopping_ || queue_.empty()) return std::nullopt;
    const Turn turn = queue_.front();
    queue_.pop_front();
    return turn;
  }

  /// Rarely enough that most collections, and whole cycles of them, are the collector's own idea.
  void disturb(Mutator& mutator, Lane& lane) {
    if (lane.random.one_in(2 * visits_per_heap_)) mutator.collect(Collection::young);
    if (lane.random.one_in(24 * visits_per_heap_)) mutator.collect(Collection::full);
    if (lane.random.one_in(24 * visits_per_heap_) &&
        heap_.options().collector != CollectorKind::none) {
      ballast_.fill(mutator);
      ++squeezes_;
      for (std::size_t i = 0; i < visits_per_squeeze && visit(mutator, lane); ++i) {
      }
      ballast_.clear(mutator);
    }
  }

  Heap& heap_;
  const std::size_t visits_per_heap_;
  Ballast ballast_;
  Board board_;
  std::deque<Graph> graphs_;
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
  mutator.blocking([&] { run.work(plan, on_progress); });
  Outcome outcome = run.conclude(mutator);
  outcome.time = Clock::now() - start;
  return outcome;
}

}  // namespace tessera::stress
