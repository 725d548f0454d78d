// Every system call and allocation of the runtime's fails in turn.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <system_error>
#include <tessera/cleanup.hpp>
#include <tessera/vector.hpp>
#include <tessera/weak.hpp>
#include <vector>

#include "tests/runtime/api/guest/plain/injection.hpp"
#include "tests/runtime/api/guest/plain/scratch_folder.hpp"
#include "tests/support/neighbours.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

/// Only one thing fails in a process, so a step that is refused must work the second time.
template <class Step>
void insist(Step step) {
  try {
    return step();
  } catch (const std::system_error& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("tessera: ")) << error.what();
  } catch (const std::bad_alloc&) {
    // Its type names the cause.
  }
  step();
}

/// A thread that is started before anything fails, and polls in a heap while it is given one.
class Poller {
 public:
  Poller() { await(Stage::waiting); }

  void enter(Heap& heap) {
    heap_ = &heap;
    stage_ = Stage::entering;
    await(Stage::polling);
  }
  void leave() {
    stage_ = Stage::leaving;
    thread_.join();
  }

 private:
  enum class Stage : std::uint8_t { starting, waiting, entering, polling, leaving };

  void await(Stage stage) {
    while (stage_ != stage) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  void run() {
    stage_ = Stage::waiting;
    await(Stage::entering);
    std::optional<Mutator> m;
    insist([&] { m.emplace(*heap_); });
    for (stage_ = Stage::polling; stage_ == Stage::polling; m->poll()) {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }

  Heap* heap_ = nullptr;
  std::atomic<Stage> stage_ = Stage::starting;
  std::thread thread_{[this] { run(); }};
};

void use_everything(Heap& heap) {
  constexpr std::size_t length = 2000;
  constexpr std::size_t large_bytes = 2 * mib + 1;
  Heap::Subscription subscription;
  insist([&] { subscription = heap.listen([](const Event& /*event*/) {}); });
  std::optional<Mutator> attached;
  insist([&] { attached.emplace(heap); });
  Mutator& m = *attached;
  Root<Node> list;
  Pin pin;
  insist([&] { list = make_list(m, length); });
  insist([&] { pin = Pin(m, m.make_array<char>(100, 'p')); });
  insist([&] { std::memset(m.make_array<char>(large_bytes)->data(), 'x', large_bytes); });
  Local<Weak<Node>> weak(m);
  static std::atomic<int> cleanups = 0;
  insist([&] { weak = Weak<Node>::make(m, list); });
  insist([&] { add_phantom(m, m.make<Node>(), [] { ++cleanups; }); });
  m.collect(Collection::young);
  m.collect();
  EXPECT_TRUE(m.blocking([] { return eventually([] { return cleanups == 1; }); }));
  insist([&] { list->next = m.make<Node>(list->next->next, length - 1); });
  m.collect(Collection::young);
  insist([&] { EXPECT_FALSE(m.census().empty()); });
  EXPECT_TRUE(m.blocking([&] {
    return eventually([&] {
      Statistics now;
      insist([&] { now = heap.statistics(); });
      return now.committed_bytes == now.used_bytes;
    });
  }));
  insist([&] {
    Local<Array<char>> fresh(m, m.make_array<char>(large_bytes));
    fresh = grow_array<char>(m, fresh, 2 * large_bytes);
    EXPECT_EQ(fresh[0] + fresh[large_bytes - 1] + fresh[2 * large_bytes - 1], 0);
  });
  EXPECT_TRUE(is_list(weak->get(), length));
  EXPECT_EQ(std::ranges::count(pin.bytes(), std::byte{'p'}), 100);
}

void live_a_heaps_life(const Options& options) {
  Poller poller;
  std::optional<Heap> heap;
  set_injecting(true);
  insist([&] { heap.emplace(options); });
  poller.enter(*heap);
  use_everything(*heap);
  poller.leave();
  heap.reset();
  set_injecting(false);
}

void use_the_watchdog_and_the_profile() {
  ::dup2(::open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
  Heap heap(
      Options::parse("collector=parallel,heap=64M,watchdog=1ms,sampling=on,sample-interval=1K"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 1000));
  std::atomic<int> stage = 0;
  std::jthread culprit([&] {
    const Mutator own(heap);
    for (stage = 1; stage == 1;) std::this_thread::yield();
    for (int i = 0; i < 4; ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
  ASSERT_TRUE(eventually([&] { return stage == 1; }));
  set_injecting(true);
  stage = 2;
  m.collect(Collection::young);
  insist([&] { EXPECT_FALSE(heap.allocation_profile().empty()); });
  set_injecting(false);
  EXPECT_TRUE(is_list(list, 1000));
}

void wake_the_pressure_watch() {
  Heap heap(Options::parse("collector=parallel,heap=64M"));
  Mutator m(heap);
  m.make_array<char>(14 * mib);
  set_injecting(true);
  insist([&] { m.make_array<char>(3 * mib); });
  m.blocking([] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); });
}

void use_the_kernels_barrier_and_counters() {
  const Options options = Options::parse(
      "collector=parallel,heap=32M,region=2M,uncommit-delay=1ms,verify=on,barrier=kernel,counters="
      "on");
  try {
    const Heap trial(options);
  } catch (const std::exception&) {
    return;  // This kernel cannot track writes.
  }
  live_a_heaps_life(options);
}

std::size_t fail_under_each_collector(Failing what) {
  const ScratchFolder folder;
  Options options = Options::parse(
      "heap=32M,region=2M,workers=2,uncommit-delay=1ms,verify=on,log-files=1,sampling=on,"
      "sample-interval=1M");
  options.log = folder.path / "gc.log";
  options.trace = folder.path / "trace.json";
  std::vector<std::function<void()>> scenarios{use_the_watchdog_and_the_profile};
  for (const std::string_view collector : collectors) {
    options = Options::parse("collector=" + std::string(collector), options);
    scenarios.emplace_back([options] { live_a_heaps_life(options); });
  }
  scenarios.emplace_back(use_the_kernels_barrier_and_counters);
  scenarios.emplace_back(wake_the_pressure_watch);
  const std::size_t injected = fail_everywhere(what, scenarios);
  ::testing::Test::RecordProperty("injected", static_cast<int>(injected));
  return injected;
}

TEST(HostFailures, OfEachSystemCallAreHandled) {
  EXPECT_GT(fail_under_each_collector(Failing::system_calls), 100U);
}

TEST(HostFailures, OfEachAllocationAreHandled) {
  EXPECT_GT(fail_under_each_collector(Failing::allocations), 50U);
}

}  // namespace
}  // namespace tessera::test
