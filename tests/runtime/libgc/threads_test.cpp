// Threads, signals and forks, while the collector is kept busy.
#include <gc/gc_mark.h>
#include <gc/javaxfc.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <array>
#include <atomic>
#include <csignal>
#include <memory>
#include <random>
#include <thread>

#include "tests/runtime/libgc/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_LIBGC_SUITE(Threads);

/// A node's stamp depends on its children's, so one that was freed and used again is noticed.
struct Node {
  [[nodiscard]] GC_word expected() const {
    return (seed + (left != nullptr ? left->stamp : 0)) * 0x9E37'79B9'7F4A'7C15 +
           (right != nullptr ? right->stamp : 0) + 1;
  }
  [[nodiscard]] bool is_whole() const {
    return stamp == expected() && (left == nullptr || left->is_whole()) &&
           (right == nullptr || right->is_whole());
  }

  Node* left;
  Node* right;
  GC_word seed;
  GC_word stamp;
};

Node* make_tree(int depth, std::mt19937& random) {
  if (depth == 0) return nullptr;
  auto* const node =
      static_cast<Node*>(GC_malloc(sizeof(Node) + (random() % 64 == 0 ? random() % 10'000 : 0)));
  *node = {make_tree(depth - 1, random), make_tree(depth - 1, random), random(), 0};
  node->stamp = node->expected();
  return node;
}

/// A table of trees that threads replace, move about and free. A tree is at times only on a stack.
class Forest {
 public:
  bool work(unsigned seed, int steps) {
    std::mt19937 random(seed);
    bool is_whole = true;
    for (int i = 0; i < steps; ++i) {
      Node* const taken = slot(random).exchange(make_tree(4, random));
      make_tree(2, random);
      is_whole &= taken == nullptr || taken->is_whole();
      Node* const dropped = slot(random).exchange(taken);
      is_whole &= dropped == nullptr || dropped->is_whole();
      if (i % 4 == 0) GC_free(dropped);
    }
    return is_whole;
  }

 private:
  static constexpr std::size_t slots = 2048;

  std::atomic<Node*>& slot(std::mt19937& random) { return table_[random() % slots]; }

  std::atomic<Node*>* table_ = static_cast<std::atomic<Node*>*>(GC_malloc(slots * sizeof(void*)));
};

/// Runs `body` on another thread, and collects until it has returned.
void collect_during(const std::function<void()>& body) {
  std::atomic<bool> is_done{false};
  const std::function<void()> whole = [&] {
    body();
    is_done = true;
  };
  const pthread_t thread = start_thread(whole);
  while (!is_done) churn(1);
  GC_pthread_join(thread, nullptr);
}

/// Returns whether a tree that only this thread has outlasts some collections, which `wait` lets
/// run.
bool outlasts_collections(const std::function<void(const std::function<void()>&)>& wait) {
  std::mt19937 random(1);
  const Node* const tree = make_tree(6, random);
  wait([end = GC_get_gc_no() + 4] {
    while (GC_get_gc_no() < end) ::sched_yield();
  });
  return tree->is_whole();
}

TEST_P(Threads, SharedTreesStayWhole) {
  run(busy, [] {
    Forest forest;
    std::atomic<unsigned> seeds{0};
    const std::function<void()> work = [&] { EXPECT_TRUE(forest.work(++seeds, 5000)); };
    for (const pthread_t thread : {start_thread(work), start_thread(work), start_thread(work)})
      GC_pthread_join(thread, nullptr);
    EXPECT_GT(GC_get_gc_no(), 20U);
  });
}

TEST_P(Threads, AChildOfABusyProcessGoesOnAllocatingAndStartsThreads) {
  run(busy, [] {
    Forest forest;
    std::atomic<bool> is_done{false};
    const std::function<void()> work = [&] {
      for (unsigned seed = 0; !is_done; ++seed) EXPECT_TRUE(forest.work(seed, 100));
    };
    const pthread_t thread = start_thread(work);
    for (unsigned i = 0; i < 5; ++i) {
      EXPECT_TRUE(forest.work(100 + i, 300));
      const pid_t child = ::fork();
      if (child == 0) {
        bool is_whole = forest.work(i, 1000);
        apart([&] { is_whole &= forest.work(i, 500); });
        ::_exit(is_whole ? 0 : 1);
      }
      int status = -1;
      EXPECT_EQ(::waitpid(child, &status, 0), child);
      EXPECT_EQ(status, 0);
    }
    is_done = true;
    GC_pthread_join(thread, nullptr);
  });
}

TEST_P(Threads, OneThatBlocksEverySignalIsStillStopped) {
  run(busy, [] {
    collect_during([] {
      sigset_t all;
      ::sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
      EXPECT_TRUE(outlasts_collections([](const auto& wait) { wait(); }));
    });
  });
}

TEST_P(Threads, WaitsThatAreStoppedAgainAndAgainTimeOutAsUsual) {
  run(busy, [] {
    collect_during([] {
      using namespace std::chrono_literals;
      const auto start = std::chrono::steady_clock::now();
      epoll_event event{};
      EXPECT_EQ(::usleep(30'000), 0);
      EXPECT_EQ(::poll(nullptr, 0, 30), 0);
      EXPECT_EQ(::epoll_wait(::epoll_create1(0), &event, 1, 30), 0);
      EXPECT_GE(std::chrono::steady_clock::now() - start, 90ms);
    });
  });
}

TEST_P(Threads, OneInAHandlerOnItsAlternateStackKeepsBothStacks) {
  run(busy, [] {
    collect_during([] {
      std::vector<char> memory(256 << 10);
      const stack_t alternate{memory.data(), 0, memory.size()};
      ::sigaltstack(&alternate, nullptr);
      struct sigaction action {};
      action.sa_flags = SA_ONSTACK;
      action.sa_handler = [](int /*signal*/) {
        EXPECT_TRUE(outlasts_collections([](const auto& wait) { wait(); }));
      };
      ::sigaction(SIGUSR1, &action, nullptr);
      EXPECT_TRUE(outlasts_collections([](const auto& /*wait*/) { ::raise(SIGUSR1); }));
      const stack_t none{nullptr, SS_DISABLE, 0};
      ::sigaltstack(&none, nullptr);
    });
  });
}

TEST_P(Threads, OneThatIsBlockingKeepsItsFramesAndCanBecomeActive) {
  run(busy, [] {
    collect_during([] {
      EXPECT_TRUE(outlasts_collections([](const std::function<void()>& wait) {
        const auto blocked = [](void* function) {
          (*static_cast<const std::function<void()>*>(function))();
          const auto active = [](void* /*data*/) -> void* {
            EXPECT_TRUE(outlasts_collections([](const auto& inner) { inner(); }));
            return nullptr;
          };
          return GC_call_with_gc_active(active, nullptr);
        };
        GC_do_blocking(blocked, const_cast<std::function<void()>*>(&wait));
      }));
    });
  });
}

TEST_P(Threads, AFiberIsScannedFromTheBottomThatItSets) {
  run(busy, [] {
    GC_init();
    std::vector<char> memory(256 << 10);
    ucontext_t home;
    ucontext_t fiber;
    ::getcontext(&fiber);
    fiber.uc_stack = {memory.data(), 0, memory.size()};
    fiber.uc_link = &home;
    ::makecontext(
        &fiber, [] { EXPECT_TRUE(outlasts_collections([](const auto& /*wait*/) { churn(); })); },
        0);
    GC_stack_base own{};
    void* const thread = GC_get_my_stackbottom(&own);
    const GC_stack_base bottom{memory.data() + memory.size()};
    GC_set_stackbottom(thread, &bottom);
    ::swapcontext(&home, &fiber);
    GC_set_stackbottom(nullptr, &own);
  });
}

/// Starts a thread that runs `cleanup` when it is cancelled, and returns once that is in its wait.
pthread_t start_cancellable(const std::function<void()>& cleanup) {
  static std::atomic<pid_t> id;
  static std::function<void()> sleep;
  sleep = [&] {
    const auto run = [](const std::function<void()>* action) { (*action)(); };
    const std::unique_ptr<const std::function<void()>, decltype(run)> guard(&cleanup);
    id = ::gettid();
    for (;;) ::poll(nullptr, 0, -1);
  };
  const pthread_t thread = start_thread(sleep);
  for (std::string state; state != "S"; std::this_thread::yield()) {
    std::string skipped;
    std::ifstream("/proc/self/task/" + std::to_string(id) + "/stat") >> skipped >> skipped >> state;
  }
  return thread;
}

TEST_P(Threads, ACancelledOneIsStoppedInItsCleanups) {
  run(busy, [] {
    std::atomic<int> stage = 0;
    const std::function<void()> cleanup = [&] {
      for (stage = 1; stage != 2;) std::this_thread::yield();
    };
    const pthread_t thread = start_cancellable(cleanup);
    GC_pthread_cancel(thread);
    while (stage != 1) std::this_thread::yield();
    churn();
    stage = 2;
    EXPECT_EQ(GC_pthread_join(thread, nullptr), 0);
  });
}

TEST_P(Threads, OneThatIsCancelledUnknownToTheLibraryEndsDuringAPause) {
  run(busy, [] {
    static std::atomic<int> stage = 0;
    const std::function<void()> cleanup = [] {
      for (stage = 1; stage != 2;) std::this_thread::yield();
    };
    const pthread_t thread = start_cancellable(cleanup);
    ::pthread_cancel(thread);
    while (stage != 1) std::this_thread::yield();
    GC_set_on_collection_event([](GC_EventType event) {
      if (event == GC_EVENT_PRE_STOP_WORLD) stage = 2;
    });
    churn();
    EXPECT_EQ(GC_pthread_join(thread, nullptr), 0);
  });
}

TEST_P(Threads, TheyComeAndGoByEveryRoute) {
  run(busy, [] {
    GC_allow_register_threads();
    std::thread([] {
      GC_stack_base base{};
      ASSERT_EQ(GC_get_stack_base(&base), GC_SUCCESS);
      EXPECT_EQ(GC_register_my_thread(&base), GC_SUCCESS);
      EXPECT_EQ(GC_register_my_thread(&base), GC_DUPLICATE);
      EXPECT_TRUE(outlasts_collections([](const auto& /*wait*/) { churn(); }));
    }).join();  // It has not unregistered.

    const std::function<void()> sleep = [] {
      for (;;) ::poll(nullptr, 0, -1);
    };
    const pthread_t sleeper = start_thread(sleep);
    churn();
    GC_suspend_thread(reinterpret_cast<GC_SUSPEND_THREAD_ID>(sleeper));
    churn();
    GC_resume_thread(reinterpret_cast<GC_SUSPEND_THREAD_ID>(sleeper));
    GC_pthread_cancel(sleeper);
    churn();
    void* result = nullptr;
    GC_pthread_join(sleeper, &result);
    EXPECT_EQ(result, PTHREAD_CANCELED);

    pthread_t maker{};
    GC_pthread_create(
        &maker, nullptr, [](void* text) -> void* { return GC_strdup(static_cast<char*>(text)); },
        GC_strdup("result"));
    churn(10);
    GC_pthread_join(maker, &result);
    EXPECT_STREQ(static_cast<char*>(result), "result");
  });
}

}  // namespace
}  // namespace tessera::test
