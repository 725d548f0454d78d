#include "runtime/telemetry/phase_counters.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "os/error.hpp"

namespace tessera::runtime {
namespace {

/// Empty for an error that may pass, such as a shortage of descriptors.
std::string lasting_reason_for(int error) {
  if (error == EMFILE || error == ENFILE || error == ENOMEM || error == EBUSY) return "";
  if (error == ENOENT || error == ENODEV || error == EOPNOTSUPP) return "no PMU here counts them";
  if (error == EACCES || error == EPERM) return "perf_event_paranoid or seccomp forbids them";
  return std::generic_category().message(error);
}

}  // namespace

PhaseCounters::PhaseCounters(std::vector<os::PerfEvent> events) : events_(std::move(events)) {
  if (!is_on()) return;
  const std::string unknown =
      "no such event is known for " + os::Processor::of_this_machine().description();
  std::map<std::string, std::string> refused;  // By reason.
  for (os::PerfEvent& event : events_) {
    std::string reason = unknown;
    // No thread need try again what is refused for good.
    std::erase_if(event.encodings, [&](const perf_event_attr& attributes) {
      const os::PerfEvent alone{event.name, {attributes}};
      const int error = os::ThreadMeter({&alone, 1}, tables_).refusal(0);
      return error != 0 && !(reason = lasting_reason_for(error)).empty();
    });
    if (!event.encodings.empty()) continue;
    std::string& list = refused[reason];
    list += (list.empty() ? "" : ", ") + event.name;
  }
  for (const auto& [reason, list] : refused) {
    unavailable_.append(unavailable_.empty() ? "" : "; ").append(list + " - ").append(reason);
  }
  accounts_.push_back({mutator});
}

void PhaseCounters::settle(Meter& meter) const {
  const os::Tallies gained = meter.counts.take();
  if (meter.phase.empty()) return;
  auto account = std::ranges::find(accounts_, meter.phase, &Account::phase);
  if (account == accounts_.end()) account = accounts_.insert(account, {meter.phase});
  for (std::size_t i = 0; i < events_.size(); ++i) account->tallies[i] += gained[i];
}

void PhaseCounters::settle_all() const {
  const os::SavedErrno saved;
  for (auto& [thread, meter] : meters_) {
    if (!meter.phase.empty()) settle(meter);
  }
}

std::string_view PhaseCounters::enter(std::string_view phase) noexcept {
  const os::SavedErrno saved;
  const std::scoped_lock lock(mutex_);
  Meter& meter = meters_.try_emplace(::gettid(), events_, tables_).first->second;
  settle(meter);
  return std::exchange(meter.phase, phase);
}

void PhaseCounters::on_detach() noexcept {
  if (!is_on()) return;
  enter({});
  const std::scoped_lock lock(mutex_);
  meters_.erase(::gettid());
}

PhaseCounters::Accounts PhaseCounters::accounts() const {
  const std::scoped_lock lock(mutex_);
  settle_all();
  return accounts_;
}

std::vector<Count> PhaseCounters::counts_of(const os::Tallies& tallies) const {
  std::vector<Count> counts;
  for (std::size_t i = 0; i < events_.size(); ++i) {
    counts.push_back({events_[i].name,
                      events_[i].encodings.empty() ? std::nullopt : tallies[i].estimate(),
                      tallies[i].is_scaled()});
  }
  return counts;
}

// An estimate falls when the rate of what is counted does, and Prometheus would see a restart.
std::vector<PhaseCounts> PhaseCounters::totals() const {
  const std::scoped_lock lock(mutex_);
  settle_all();
  given_.resize(accounts_.size());
  std::vector<PhaseCounts> totals;
  for (std::size_t at = 0; at < accounts_.size(); ++at) {
    std::vector<Count> counts = counts_of(accounts_[at].tallies);
    for (std::size_t i = 0; i < counts.size(); ++i) {
      if (auto& value = counts[i].value) value = given_[at][i] = std::max(given_[at][i], *value);
    }
    totals.push_back({accounts_[at].phase, std::move(counts)});
  }
  return totals;
}

}  // namespace tessera::runtime
