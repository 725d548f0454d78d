// How long it takes to stop threads that compute and poll, and never allocate.
#include <fmt/core.h>

#include <atomic>
#include <tessera/tessera.hpp>
#include <thread>

#include "bench/harness/measure.hpp"
#include "tools/barriers/measure.hpp"

namespace tessera::costs {
namespace {

/// A Mutator has the poll that its code was compiled with, and this has either.
class Poller {
 public:
  Poller(Heap& heap, bool polls_page)
      : polls_page_(polls_page), entry_(abi::enter(heap, abi::Stay::until_left, polls_page)) {}
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  ~Poller() { abi::leave(entry_); }

  void poll() const {
    if (polls_page_) {
      if (barriers::poll_page(*entry_.block)) barriers::poll_trapped(*entry_.block);
    } else if (barriers::poll_flag(*entry_.block)) {
      barriers::poll_slow(*entry_.block);
    }
  }
  void pause() const { abi::collect(*entry_.block, Collection::young); }

 private:
  bool polls_page_;
  abi::Entry entry_;
};

StopTimes stop_times(bool polls_page, int threads, double seconds) {
  using namespace std::chrono;
  constexpr std::size_t least_samples = 5;
  constexpr std::size_t most_samples = 2000;
  Heap heap({.collector = CollectorKind::parallel, .heap = 16 << 20});
  std::vector<nanoseconds> times;
  {
    const Heap::Subscription subscription = heap.listen([&](const Event& event) {
      if (event.kind == Event::Kind::pause) times.push_back(event.time_to_stop);
    });
    std::atomic<int> started{0};
    std::vector<std::jthread> pollers(static_cast<std::size_t>(threads));
    for (std::jthread& thread : pollers) {
      thread = std::jthread([&](const std::stop_token& stop) {
        const Poller poller(heap, polls_page);
        ++started;
        while (!stop.stop_requested()) poller.poll();
      });
    }
    while (started < threads) std::this_thread::sleep_for(1ms);
    const auto end = steady_clock::now() + duration<double>(seconds);
    for (std::size_t i = 0; i < least_samples || (i < most_samples && steady_clock::now() < end);
         ++i) {
      std::this_thread::sleep_for(200us);  // The threads wake, and run again.
      Poller(heap, polls_page).pause();
    }
    for (std::jthread& thread : pollers) thread.request_stop();
  }
  std::ranges::sort(times);
  StopTimes result{polls_page ? "poll-page" : "poll-flag", threads, times.size(), {}};
  std::ranges::transform(
      StopTimes::permilles, result.microseconds.begin(), [&](std::size_t permille) {
        return duration<double, std::micro>(bench::percentile(times, permille)).count();
      });
  return result;
}

}  // namespace

std::vector<StopTimes> measure_stopping(const Request& request) {
  std::vector<StopTimes> stops;
  for (int threads = 1; threads <= 64; threads *= 2) {
    request.progress.show(fmt::format("stopping {} threads", threads));
    for (const bool polls_page : {true, false}) {
      stops.push_back(stop_times(polls_page, threads, request.seconds / 10));
    }
  }
  return stops;
}

}  // namespace tessera::costs
