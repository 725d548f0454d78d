#include "tools/stress/stacks/bystander.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <cerrno>
#include <chrono>
#include <ctime>

#include "os/error.hpp"
#include "tools/stress/objects.hpp"

namespace tessera::stress::stacks {
namespace {

/// Long enough for the heap to give up waiting for a poll.
constexpr std::chrono::nanoseconds nap = std::chrono::milliseconds(20);

void expect_success(bool has_succeeded, const char* call) {
  if (has_succeeded) return;
  throw Mismatch(fmt::format("{} failed during a collection: {}", call,
                             std::generic_category().message(errno)));
}

void take_nap() {
  const auto start = std::chrono::steady_clock::now();
  const timespec time{0, nap.count()};
  expect_success(::nanosleep(&time, nullptr) == 0, "nanosleep");
  if (std::chrono::steady_clock::now() - start < nap)
    throw Mismatch("nanosleep returned early during a collection");
}

}  // namespace

Bystander::Bystander(Heap& heap, Mutator& mutator, Collection extent)
    : mutator_(mutator), finished_(::eventfd(0, EFD_CLOEXEC)) {
  if (finished_ < 0) os::throw_error("eventfd");
  thread_ = std::async(std::launch::async, [this, &heap, extent]() noexcept {
    Mutator(heap).collect(extent);
    has_finished_ = true;
    ::eventfd_write(finished_, 1);
  });
}

Bystander::~Bystander() {
  mutator_.blocking([&] { thread_.wait(); });
  ::close(finished_);
}

void Bystander::wait(Wait way) const {
  eventfd_t count = 0;
  pollfd request{finished_, POLLIN, 0};
  switch (way) {
    case Wait::future:
      return thread_.wait();
    case Wait::read:
      return expect_success(::eventfd_read(finished_, &count) == 0, "read");
    case Wait::poll:
      return expect_success(::poll(&request, 1, -1) == 1, "poll");
    case Wait::sleep:
      while (!has_finished_) take_nap();
  }
}

}  // namespace tessera::stress::stacks
