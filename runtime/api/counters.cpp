#include "tessera/counters.hpp"

#include "runtime/api/options/resolve.hpp"
#include "runtime/telemetry/phase_counters.hpp"

namespace tessera::inline v1 {

struct CounterScope::State : runtime::PhaseCounters {
  using PhaseCounters::PhaseCounters;
};

CounterScope::CounterScope(std::string_view events)
    : state_(std::make_unique<State>(runtime::events_named(events))) {
  state_->on_attach();
}

CounterScope::~CounterScope() = default;

std::vector<Count> CounterScope::counts() const {
  if (!state_->is_on()) return {};
  return state_->totals().front().counts;
}

}  // namespace tessera::inline v1
