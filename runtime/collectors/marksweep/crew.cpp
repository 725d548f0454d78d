#include "runtime/collectors/marksweep/crew.hpp"

#include "os/host_state.hpp"
#include "os/thread.hpp"

namespace tessera::runtime::marksweep {

std::size_t Crew::usual_workers() {
  constexpr std::size_t most = 16;  // Marking gains little from more.
  return std::clamp<std::size_t>(os::CpuSet::of_this_thread().size(), 1, most);
}

Crew::Crew(const Space& space, std::size_t workers, Events::WorkObserver observer)
    : cycle(space),
      space_(space),
      gang_("tessera-worker", numa::Topology::uniform(), workers != 0 ? workers : usual_workers(),
            WorkerPool::Sizing::by_work) {
  gang_.observe(std::move(observer));
}

void Crew::start_workers() {
  if (!std::exchange(has_started_workers_, true)) workers_ = gang_.start_all();
}

WrittenPages* Crew::track_writes() {
  if (is_tracking_refused_) return nullptr;
  try {
    if (!written_) written_.emplace(space_);
    if (written_->watch()) return &*written_;
  } catch (const std::exception&) {
    // Every collection is then a full one.
  }
  written_.reset();
  is_tracking_refused_ = true;
  return nullptr;
}

bool Crew::start_marker() try {
  if (!marker_) marker_.emplace("tessera-marker", [this] { return mark(); });
  return true;
} catch (const std::exception&) {
  return false;
}

void Crew::wake_marker() {
  has_run_dry_ = false;
  marker_->wake();
}

void Crew::fill(os::Range pages) {
  if (gang_.limit() == 1) return;
  const os::HostState host;
  try {
    if (!filler_) filler_.emplace("tessera-memory", [this] { return fill_some(); });
  } catch (const std::exception&) {
    return;  // The program takes the faults itself.
  }
  // Whatever is still to be filled is kept, unless the heap has leapt past it.
  if (pages.begin != fill_to_) fill_from_ = pages.begin;
  fill_to_ = pages.begin + pages.bytes;
  filler_->wake();
}

bool Crew::fill_some() {
  filled_ = std::max<Word>(filled_, fill_from_);
  if (filled_ >= fill_to_) return false;
  // MADV_POPULATE_WRITE would hold up every change to the process's mappings. These writes change
  // nothing, even if the program has got there first.
  for (Word page = filled_; page < filled_ + os::huge_page_bytes; page += os::page_bytes)
    asm volatile("lock orq $0, (%0)" : : "r"(page) : "cc", "memory");
  filled_ += os::huge_page_bytes;
  return true;
}

bool Crew::mark() {
  constexpr std::size_t workers_per_marker = 4;  // The program keeps the other CPUs.
  breakpoint.reach(Point::before_marking);
  {
    const Suspension::Member member(suspension);
    if (has_run_dry_) return false;
    const Markers markers{gang_, std::max<std::size_t>(1, workers_ / workers_per_marker)};
    if (!cycle.drain(markers, [&] { return !suspension.is_requested(); })) return true;
    has_run_dry_ = true;
  }
  breakpoint.reach(Point::has_run_dry);
  return false;
}

}  // namespace tessera::runtime::marksweep
