#include "runtime/threads/roots/deep_stacks.hpp"

#include <algorithm>
#include <system_error>

#include "os/valgrind.hpp"
#include "runtime/threads/roots/heap_words.hpp"

namespace tessera::runtime {
namespace {

Word end_of(os::Range range) { return range.begin + range.bytes; }
os::Range between(Word begin, Word end) { return {begin, end - std::min(begin, end)}; }

}  // namespace

void DeepStacks::read_ahead(Safepoints& safepoints, const Safepoints::Turn& turn) {
  if (is_refused_ || os::is_under_valgrind()) return;
  const auto could_be_deep = [](const MutatorThread* thread) {
    return (thread->flags & MutatorThread::safe) == 0 && thread->stack->capacity() > usual_bytes;
  };
  if (std::ranges::any_of(safepoints.threads(), could_be_deep)) {
    safepoints.handshake_all(turn, [](MutatorThread& thread) {
      if (&thread == MutatorThread::current()) thread.stack->save();
    });
  }
  std::erase_if(readings_, [](const Reading& each) { return each.tenant != each.stack->tenant(); });

  for (const MutatorThread* thread : safepoints.threads()) {
    ThreadStack& stack = *thread->stack;
    if (is_refused_ || thread->scopes == 0 || !stack.begin_reading()) continue;
    if (const os::Range frames = stack.frames(); frames.bytes >= deep_bytes) {
      auto reading = std::ranges::find(readings_, &stack, &Reading::stack);
      if (reading == readings_.end()) reading = readings_.insert(reading, {&stack, stack.tenant()});
      if (reading->tenant != stack.tenant()) *reading = {&stack, stack.tenant()};
      update(*reading, between(round_up(frames.begin, os::page_bytes),
                               end_of(frames) / os::page_bytes * os::page_bytes));
    }
    stack.end_reading();
  }
}

/// A page is protected before it is read, so any write that the reading misses is seen later.
void DeepStacks::update(Reading& reading, os::Range pages) {
  try {
    if (!tracker_) tracker_.emplace();
  } catch (const std::system_error&) {
    is_refused_ = true;
    return;
  }
  os::Vector<os::Range> unread;
  const Word known_from = reading.pages.bytes != 0 ? reading.pages.begin : end_of(pages);
  if (pages.begin < known_from) unread.push_back(between(pages.begin, known_from));
  tracker_->for_each_written(between(std::max(pages.begin, known_from), end_of(pages)),
                             [&](os::Range written) { unread.push_back(written); });
  if (unread.empty()) return;

  os::Vector<Found> found;
  auto kept = reading.found.begin();
  for (const os::Range run : unread) {
    if (!tracker_->protect(run)) {
      reading = {reading.stack, reading.tenant};
      return;
    }
    for (; kept != reading.found.end() && kept->at < end_of(run); ++kept) {
      if (kept->at < run.begin) found.push_back(*kept);
    }
    for_each_heap_word(run, geometry_, [&](Word at, Address word) { found.push_back({at, word}); });
  }
  found.insert(found.end(), kept, reading.found.end());
  reading.found = std::move(found);
  reading.pages = between(std::min(pages.begin, known_from), end_of(pages));
}

void DeepStacks::read(const ThreadStack& stack, os::FunctionRef<void(Address)> found,
                      os::FunctionRef<void(os::Range)> changed) const {
  const os::Range frames = stack.frames();
  const auto reading = std::ranges::find(readings_, &stack, &Reading::stack);
  if (frames.bytes < deep_bytes || !tracker_ || reading == readings_.end() ||
      reading->tenant != stack.tenant() || reading->pages.bytes == 0) {
    return changed(frames);
  }
  const os::Range known =
      between(std::max(reading->pages.begin, round_up(frames.begin, os::page_bytes)),
              end_of(reading->pages));
  changed(between(frames.begin, known.begin));
  auto next = std::ranges::lower_bound(reading->found, known.begin, {}, &Found::at);
  const auto skip = [&](os::Range run) {
    for (; next != reading->found.end() && next->at < end_of(run); ++next) {
      if (next->at < run.begin) found(next->word);
    }
    changed(run);
  };
  tracker_->for_each_written(known, skip);
  skip(between(end_of(known), end_of(frames)));
}

}  // namespace tessera::runtime
