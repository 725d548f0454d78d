// malloc_host: says whether a thread could be stopped in a wait for a mutex of its own, and in one
// for the mutex of an allocator that has replaced the C library's.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "os/waits/interruption.hpp"

extern std::mutex malloc_mutex;
extern std::size_t locked_bytes;

namespace {

using namespace tessera;

std::atomic<const char*> verdict;

void judge(void (*wait)()) {
  std::atomic<pid_t> id = 0;
  verdict = nullptr;
  malloc_mutex.lock();
  const std::jthread waiter([&] {
    id = ::gettid();
    wait();
  });
  for (; verdict == nullptr; ::usleep(1000)) {
    const auto time = os::cpu_time_of(id);
    const auto call = os::blocked_call_of(id);
    if (time && call) os::interrupt_wait(id, *call, *time, [] {});
  }
  std::fputs(verdict, stderr);
  malloc_mutex.unlock();
}

}  // namespace

int main() {
  os::handle_waits([](os::InterruptedWait& wait) {
    verdict = wait.is_ordinary() ? "stopped\n" : "awaited\n";
    wait.finish();
  });
  judge([] { const std::scoped_lock lock(malloc_mutex); });
  judge([] {
    void* volatile block = std::malloc(locked_bytes);
    std::free(block);
  });
}
