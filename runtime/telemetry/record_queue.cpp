#include "runtime/telemetry/record_queue.hpp"

#include <algorithm>
#include <mutex>
#include <optional>
#include <system_error>
#include <utility>

#include "os/futex.hpp"
#include "os/thread.hpp"
#include "runtime/telemetry/text.hpp"

namespace tessera::runtime {

struct RecordQueue::Shared {
  static constexpr std::size_t urgent = queue_limit / 4;
  static constexpr int not_yet = -1;

  void run();

  FileSettings settings;
  std::unique_ptr<Format> format;
  WriteCounts counts;

  std::mutex mutex;
  os::Vector<Record> queue;
  std::uint64_t overflow = 0;          ///< Lines dropped since `queue` filled.
  std::atomic<std::size_t> queued{0};  ///< The size of `queue`. Changed only with the lock.

  std::atomic<bool> stopping{false};
  os::Notifier wanted;

  std::atomic<int> open_error{not_yet};
  std::atomic<bool> finished{false};
  os::Notifier progressed;

  std::optional<os::Thread> thread;
};

void RecordQueue::Shared::run() {
  LogWriter writer(settings, *format, counts);
  open_error = writer.open();
  progressed.notify_all();

  os::Vector<Record> batch;
  // What came during a slow write has waited already, so batches are timed from the last one.
  os::Instant taken = os::Clock::now();
  for (bool last = false; !last; batch.clear()) {
    wanted.await([&] { return stopping || queued != 0; }, os::Duration::zero());
    wanted.await_until([&] { return stopping || queued >= urgent; }, taken + batch_time);
    last = stopping;
    taken = os::Clock::now();
    std::unique_lock lock(mutex);
    batch.swap(queue);
    queued = 0;
    const std::uint64_t dropped = std::exchange(overflow, 0);
    lock.unlock();
    // Threads that a pause has released can get their records in ahead of the pause's own.
    if (!std::ranges::is_sorted(batch, {}, time_of)) std::ranges::stable_sort(batch, {}, time_of);
    writer.write(batch, dropped);
  }
  writer.finish();
}

RecordQueue::RecordQueue(const char* thread_name, FileSettings settings,
                         std::unique_ptr<Format> format)
    : shared_(std::make_shared<Shared>()) {
  shared_->settings = std::move(settings);
  shared_->format = std::move(format);
  auto body = [shared = shared_] {
    try {
      shared->run();
    } catch (const std::bad_alloc&) {
      // The LogWriter drops a record that it has no memory for, so this is the file's start or its
      // end.
      shared->open_error = ENOMEM;
    }
    shared->finished = true;
    shared->progressed.notify_all();
  };
  shared_->thread.emplace(thread_name, std::move(body), os::Thread::Stack::small);
  shared_->progressed.await_until([&] { return shared_->open_error != Shared::not_yet; },
                                  os::Clock::now() + timeout);
  if (const int error = shared_->open_error; error > 0) {
    stop();
    std::string doing;
    text::append(doing, "tessera: opening ", text::Escaped{shared_->settings.path, ""});
    throw std::system_error(error, std::generic_category(), doing);
  }
}

void RecordQueue::stop() {
  constexpr int most_waits = 3;
  Shared& shared = *shared_;
  if (shared.stopping.exchange(true)) return;
  shared.wanted.notify_all();
  for (int waits = 0; waits < most_waits; ++waits) {
    const std::uint64_t writes = shared.counts.writes;
    if (shared.progressed.await_until([&] { return shared.finished.load(); },
                                      os::Clock::now() + timeout)) {
      return shared.thread.reset();
    }
    if (shared.counts.writes == writes) break;
  }
  shared.thread->detach();
}

void RecordQueue::push(Record record) {
  Shared& shared = *shared_;
  std::unique_lock lock(shared.mutex);
  if (shared.queue.size() == queue_limit) {
    const std::size_t lines = shared.format->lines_in(record);
    shared.overflow += lines;
    shared.counts.dropped_lines += lines;
    return;
  }
  shared.queue.push_back(std::move(record));
  const std::size_t queued = shared.queued = shared.queue.size();
  lock.unlock();
  if (queued == 1 || queued == Shared::urgent) shared.wanted.notify_all();
}

void RecordQueue::push_merged(const DelayRecord& delay) {
  if (const std::scoped_lock lock(shared_->mutex); !shared_->queue.empty()) {
    auto* const last = std::get_if<DelayRecord>(&shared_->queue.back());
    if (last != nullptr && !last->is_stall() && !delay.is_stall()) {
      for (const DelayCause& cause : delay_causes)
        last->lost.*cause.member += delay.lost.*cause.member;
      last->end = delay.end;
      last->longest = std::max(last->longest, delay.longest);
      last->count += delay.count;
      return;
    }
  }
  push(delay);
}

std::uint64_t RecordQueue::dropped_lines() const { return shared_->counts.dropped_lines; }

}  // namespace tessera::runtime
