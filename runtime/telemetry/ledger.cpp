#include "runtime/telemetry/ledger.hpp"

#include <algorithm>
#include <map>

#include "os/error.hpp"
#include "runtime/options/table.hpp"
#include "tessera/errors.hpp"

namespace tessera::runtime {
namespace {

constinit thread_local const Charge* innermost_charge = nullptr;

std::string reason_for_refusal(int error) {
  if (error == ENOENT || error == ENODEV || error == EOPNOTSUPP) return "no PMU here counts them";
  if (error == EACCES || error == EPERM) return "perf_event_paranoid or seccomp forbids them";
  return std::generic_category().message(error);
}

}  // namespace

std::vector<os::PerfEvent> events_named(std::string_view names) try {
  if (names.empty()) return {};
  Options options;
  std::ranges::find(option_table(), "counters", &OptionSpec::name)->parse(names, options);
  return options.counters.empty() ? std::vector<os::PerfEvent>()
                                  : os::encode_events(options.counters);
} catch (const OptionError&) {
  throw;
} catch (const std::invalid_argument& error) {
  throw OptionError(std::string("option counters: ") + error.what());
}

Ledger::Ledger(std::string_view names) : events_(events_named(names)) {
  if (!is_on()) return;
  const os::ThreadCounters probe(events_);
  std::map<std::string, std::string> refused;  // By reason.
  for (std::size_t i = 0; i < events_.size(); ++i) {
    if (probe.refusal(i) == 0) continue;
    std::string& list = refused[reason_for_refusal(probe.refusal(i))];
    list += (list.empty() ? "" : ", ") + events_[i].name;
    events_[i].attributes.size = 0;  // No thread need try it again.
  }
  for (const auto& [reason, list] : refused) {
    unavailable_.append(unavailable_.empty() ? "" : "; ").append(list + " - ").append(reason);
  }
  accounts_.push_back({mutator});
}

void Ledger::settle(Meter& meter) const {
  const os::Tallies now = meter.counters.read();
  auto account = std::ranges::find(accounts_, meter.phase, &Account::phase);
  if (account == accounts_.end() && !meter.phase.empty()) {
    account = accounts_.insert(account, {meter.phase});
  }
  for (std::size_t i = 0; i < events_.size(); ++i) {
    const os::Tally gained = now[i].failures != 0 ? now[i] : now[i] - meter.last[i];
    if (account != accounts_.end()) account->tallies[i] += gained;
    if (now[i].failures == 0) meter.last[i] = now[i];
  }
}

std::string_view Ledger::enter(std::string_view phase) noexcept {
  const os::SavedErrno saved;
  const std::scoped_lock lock(mutex_);
  const std::thread::id self = std::this_thread::get_id();
  auto meter = std::ranges::find(meters_, self, &Meter::thread);
  if (meter == meters_.end()) meter = meters_.insert(meter, {self, os::ThreadCounters(events_)});
  settle(*meter);
  return std::exchange(meter->phase, phase);
}

void Ledger::on_detach() noexcept {
  if (!is_on()) return;
  enter({});
  const std::scoped_lock lock(mutex_);
  std::erase_if(meters_,
                [](const Meter& meter) { return meter.thread == std::this_thread::get_id(); });
}

Ledger::Accounts Ledger::accounts() const {
  const std::scoped_lock lock(mutex_);
  for (Meter& meter : meters_) {
    if (!meter.phase.empty()) settle(meter);
  }
  return accounts_;
}

std::vector<Count> Ledger::counts_of(const os::Tallies& tallies) const {
  std::vector<Count> counts;
  for (std::size_t i = 0; i < events_.size(); ++i) {
    const os::Tally tally = events_[i].attributes.size != 0 ? tallies[i] : os::Tally{.failures = 1};
    counts.push_back({events_[i].name, tally.estimate(), tally.is_scaled()});
  }
  return counts;
}

const Charge* Charge::current() noexcept { return innermost_charge; }

void Charge::begin(Ledger& ledger, std::string_view phase) noexcept {
  ledger_ = &ledger;
  phase_ = phase;
  outer_ = std::exchange(innermost_charge, this);
  interrupted_ = ledger.enter(phase);
}

void Charge::end() noexcept {
  ledger_->enter(interrupted_);
  innermost_charge = outer_;
}

}  // namespace tessera::runtime
