#include "runtime/memory/frame_pool.hpp"

#include <algorithm>
#include <functional>

namespace tessera::runtime {
namespace {

constexpr std::size_t shrink_batch = 32;  ///< Frames. Few, since a claim may wait for them.

/// Each stripe of a large object takes a mapping in every view.
constexpr std::size_t most_stripes = 256;

/// The side tables are opened for this much more of the heap at a time.
constexpr std::size_t opening_step = 16 * mib;

constexpr Frame first_frame{0};

std::size_t list_for(Colour colour) { return colour <= Colour::young1 ? 0 : 1; }

Interval interval_of(const Geometry& geometry, Frame frame) {
  return {geometry.start(home_of(frame)), geometry.start(home_of(frame) + 1)};
}

}  // namespace

FramePool::FramePool(Views& views, const numa::Topology& topology, bool delays_reuse)
    : views_(views),
      topology_(topology),
      delays_reuse_(delays_reuse),
      frames_(views.geometry().frames),
      nodes_(topology) {
  uncommitted_.reserve(frames_.size());
}

std::size_t FramePool::ready() const {
  std::size_t total = 0;
  for (const FreeLists& lists : nodes_) total += lists.ready;
  return total;
}

/// How many of the uncommitted frames the limit allows.
std::size_t FramePool::committable() const {
  const std::size_t uncommitted = uncommitted_.size() + frames_.size() - high_water_;
  return uncommitted - std::min(uncommitted, frames_.size() - limit());
}

std::optional<Frame> FramePool::pop_committed(numa::Node node, Colour colour) {
  FreeLists& lists = nodes_[node];
  const std::size_t preferred = list_for(colour);
  auto& list = lists.by_view[lists.by_view[preferred].empty() ? 1 - preferred : preferred];
  if (list.empty()) return std::nullopt;
  const Frame frame = delays_reuse_ ? list.front() : list.back();
  delays_reuse_ ? list.pop_front() : list.pop_back();
  --lists.ready;
  return frame;
}

std::optional<Frame> FramePool::pop_nearest(numa::Node node, Colour colour) {
  for (const numa::Node other : topology_.by_distance(node)) {
    if (const auto frame = pop_committed(other, colour)) return frame;
  }
  return std::nullopt;
}

std::optional<Frame> FramePool::pop_uncommitted(numa::Node node) {
  if (committable() == 0) return std::nullopt;
  if (uncommitted_.empty()) uncommitted_.push_back(static_cast<Frame>(high_water_++));
  std::ranges::pop_heap(uncommitted_, std::greater());
  const Frame frame = uncommitted_.back();
  uncommitted_.pop_back();
  frames_[index(frame)] = {.freed = {}, .node = node, .wanted = node};
  return frame;
}

void FramePool::push(Frame frame, os::Instant now) {
  if (!is_committed(frame)) {
    uncommitted_.push_back(frame);
    std::ranges::push_heap(uncommitted_, std::greater());
    return;
  }
  FrameState& state = frames_[index(frame)];
  state.freed = now;
  state.node = std::exchange(state.stuck_on, std::nullopt).value_or(state.node);
  state.is_misplaced = false;
  FreeLists& lists = nodes_[node_of(frame)];
  lists.by_view[delays_reuse_ ? 0 : list_for(views_.serving(home_of(frame)))].push_back(frame);
  ++lists.ready;
}

std::optional<Frame> FramePool::take(numa::Node node, Colour colour, Reach reach) {
  const std::scoped_lock lock(mutex_);
  for (const numa::Node other : topology_.by_distance(node)) {
    if (const auto frame = pop_committed(other, colour)) {
      frames_[index(*frame)].wanted = node;
      ++nodes_[node].lately_taken;
      ++used_;
      return frame;
    }
    if (reach == Reach::own_node && !is_full(other)) break;
  }
  return std::nullopt;
}

os::Vector<Frame> FramePool::claim(std::size_t count, std::span<const numa::Node> nodes,
                                   Colour colour, Source source) {
  std::unique_lock lock(mutex_);
  const auto enough = [&] {
    return ready() + (source == Source::any ? committable() : 0) >= count;
  };
  // A frame in transit is free, so giving up without it would be a false out-of-memory.
  transit_ended_.wait(lock, [&] { return enough() || in_transit_ == 0; });
  os::Vector<Frame> claimed;
  if (!enough()) return claimed;
  claimed.reserve(count);
  while (claimed.size() < count) {
    const numa::Node wanted = nodes[claimed.size() % nodes.size()];
    const numa::Node node = nearest_with_room(wanted);
    auto frame = pop_committed(node, colour);
    if (!frame && source == Source::any) frame = pop_uncommitted(node);
    if (!frame) frame = pop_nearest(wanted, colour);
    TESSERA_ASSERT("counted-frames-are-there", frame.has_value());
    FrameState& state = frames_[index(claimed.emplace_back(*frame))];
    state.wanted = wanted;
    state.is_misplaced = source == Source::any && state.node != node;
    if (state.is_misplaced) state.moving_to = state.stuck_on = std::nullopt;
  }
  used_ += count;
  if (nodes.size() == 1 || count > most_stripes) std::ranges::sort(claimed);
  return claimed;
}

bool FramePool::open_tables(Interval heap) const {
  if (std::ranges::all_of(tables_, [&](const SideMemory* table) { return table->open(heap); }))
    return true;
  views_.note_refusal();
  return false;
}

/// Always from the start, and never closed again, so that each table's open part is one mapping.
bool FramePool::open_tables_to(Frame frame) {
  const Geometry& geometry = views_.geometry();
  const Offset needed = interval_of(geometry, frame).end;
  Offset open = tables_open_to_;
  if (needed < open) return true;
  const Offset end(std::min(round_up(needed.raw() + 1, opening_step), geometry.view_bytes()));
  if (!open_tables({Offset(), end})) return false;
  while (open < end && !tables_open_to_.compare_exchange_weak(open, end)) {
  }
  return true;
}

/// For a frame that nobody else can reach. Returns false if the kernel keeps its memory.
bool FramePool::give_back(Frame frame) {
  stop_being_small(frame);
  if (!views_.file().punch(views_.extent_of(frame))) return false;
  note_punched(frame);
  return true;
}

void FramePool::note_punched(Frame frame) {
  views_.seal(frame);
  for (const SideMemory* table : tables_) table->discard(interval_of(views_.geometry(), frame));
  set_backing(frame, Backing::none);
  --committed_;
}

bool FramePool::commit(Frame frame, Colour colour) {
  FrameState& state = frames_[index(frame)];
  if (std::exchange(state.is_misplaced, false) && give_back(frame))
    state.node = nearest_with_room(state.wanted);
  if (is_committed(frame)) return true;
  may_start_small_ = false;
  grow_up();
  if (!open_tables_to(frame)) return false;
  const numa::Node asked = state.node;
  const Backing backing = views_.commit(frame, colour, topology_, state.node);
  if (backing == Backing::none) return false;
  if (state.node != asked) note_full(asked);
  note_backed(frame, backing, state.node);
  ++committed_;
  return true;
}

void FramePool::note_backed(Frame frame, Backing backing, numa::Node node) {
  for (const SideMemory* table : tables_)
    table->populate(interval_of(views_.geometry(), frame), topology_, node);
  set_backing(frame, backing);
}

bool FramePool::start_small() {
  if (!may_start_small_.exchange(false)) return false;
  std::unique_lock lock(mutex_);
  if (high_water_ != index(first_frame) || !pop_uncommitted(numa::Node{})) return false;
  ++in_transit_;
  lock.unlock();
  const bool done = open_tables_to(first_frame) &&
                    views_.commit_on_touch(first_frame, Colour::young0) != Backing::none;
  if (done) {
    set_backing(first_frame, Backing::on_touch);
    ++committed_;
    is_small_ = true;
  }
  end_transit({&first_frame, 1});
  return done;
}

void FramePool::grow_up() {
  if (!is_small_) return;
  const std::scoped_lock lock(growing_up_);
  if (!is_small_) return;
  const Colour colour = views_.serving(home_of(first_frame));
  // If the kernel refuses, the frame goes on as it was, which one that has been trimmed does too.
  const Backing backing = views_.back(first_frame, colour);
  note_backed(first_frame, backing != Backing::none ? backing : Backing::small_pages, numa::Node{});
  views_.touch(home_of(first_frame), colour);  // It may have changed view meanwhile.
  is_small_ = false;
}

/// Before any of a frame's memory is given back, so that `grow_up` cannot commit that again.
void FramePool::stop_being_small(Frame frame) {
  if (frame != first_frame || !is_small_) return;
  const std::scoped_lock lock(growing_up_);
  is_small_ = false;
}

/// Relaxed, since others read it only to save page faults, or to see that it is not `none`.
void FramePool::set_backing(Frame frame, Backing backing) {
  const Backing before =
      std::atomic_ref(frames_[index(frame)].backing).exchange(backing, std::memory_order_relaxed);
  if (before == Backing::huge_pages) --huge_;
  if (backing == Backing::huge_pages) ++huge_;
}

void FramePool::release(Frame frame, os::Instant now) {
  TESSERA_ASSERT("frames-are-released-once", used_ != 0);
  const std::size_t trimmed = std::size_t{std::exchange(frames_[index(frame)].trimmed_bytes, 0)} +
                              std::exchange(frames_[index(frame)].hollow_bytes, 0);
  // These system calls may fall in a pause, but only in a heap that has been full.
  if (is_committed(frame) && (trimmed != 0 || committed_ > limit())) give_back(frame);
  trimmed_bytes_ -= trimmed;
  const std::scoped_lock lock(mutex_);
  push(frame, now);
  --used_;
}

void FramePool::trim(Frame frame, std::size_t kept_bytes) {
  stop_being_small(frame);
  FrameState& state = frames_[index(frame)];
  const std::size_t tail = views_.geometry().region_bytes() - kept_bytes;
  if (!views_.trim(frame, kept_bytes)) return;
  fill_in(frame);  // Its hollow pages may be among these.
  trimmed_bytes_ += tail - std::exchange(state.trimmed_bytes, static_cast<std::uint32_t>(tail));
  set_backing(frame, Backing::small_pages);
}

void FramePool::hollow_out(Frame frame, Interval pages) {
  stop_being_small(frame);
  FrameState& state = frames_[index(frame)];
  if (!views_.file().punch({pages.begin.raw(), pages.bytes()})) return;
  state.hollow_bytes += static_cast<std::uint32_t>(pages.bytes());
  trimmed_bytes_ += pages.bytes();
  set_backing(frame, Backing::small_pages);
}

void FramePool::note_use(Frame frame, std::size_t bytes) {
  if (bytes > kept_bytes(frame))
    trimmed_bytes_ -= std::exchange(frames_[index(frame)].trimmed_bytes, 0);
}

std::size_t FramePool::quarantine() const {
  // A stale address is good again only when both its frame and its colour have come round.
  constexpr std::size_t frames = 31;
  return delays_reuse_ ? frames : 0;
}

void FramePool::end_transit(std::span<const Frame> frames) {
  const os::Instant now = os::Clock::now();
  const std::scoped_lock lock(mutex_);
  for (const Frame frame : frames) push(frame, now);
  TESSERA_ASSERT("transits-end-once", in_transit_ >= frames.size());
  in_transit_ -= frames.size();
  transit_ended_.notify_all();
}

bool FramePool::grow(numa::Node node) {
  std::unique_lock lock(mutex_);
  const auto frame = pop_uncommitted(node);
  if (!frame) return false;
  ++in_transit_;
  lock.unlock();
  const bool done = commit(*frame, Colour::young0);
  end_transit({&*frame, 1});
  return done;
}

bool FramePool::shrink(os::HolePuncher& puncher, os::Instant cutoff, std::size_t floor,
                       std::size_t ceiling) {
  os::Vector<Frame> batch;
  {
    const std::scoped_lock lock(mutex_);
    for (FreeLists& lists : nodes_) {
      for (auto& list : lists.by_view) {
        while (batch.size() < shrink_batch && !list.empty() &&
               committed_ - batch.size() > (frames_[index(list.front())].freed <= cutoff
                                                ? std::min(floor, ceiling)
                                                : ceiling)) {
          batch.push_back(list.front());
          list.pop_front();
          --lists.ready;
        }
      }
    }
    in_transit_ += batch.size();
  }
  if (batch.empty()) return false;

  os::Vector<os::Extent> holes;
  for (const Frame frame : batch) {
    stop_being_small(frame);
    holes.push_back(views_.extent_of(frame));
  }
  puncher.punch(holes, [&](std::size_t punched) { note_punched(batch[punched]); });
  end_transit(batch);
  return true;
}

std::optional<os::Instant> FramePool::free_since() const {
  const std::scoped_lock lock(mutex_);
  std::optional<os::Instant> oldest;
  for (const FreeLists& lists : nodes_) {
    for (const auto& list : lists.by_view) {
      if (list.empty()) continue;
      oldest = std::min(oldest.value_or(os::Instant::max()), frames_[index(list.front())].freed);
    }
  }
  return oldest;
}

}  // namespace tessera::runtime
