#include "tessera/counters.hpp"

#include "runtime/telemetry/ledger.hpp"

namespace tessera::inline v1 {

struct CounterScope::State : runtime::Ledger {
  using Ledger::Ledger;
};

CounterScope::CounterScope(std::string_view events) : state_(std::make_unique<State>(events)) {
  state_->on_attach();
}

CounterScope::~CounterScope() = default;

std::vector<Count> CounterScope::counts() const {
  if (!state_->is_on()) return {};
  return state_->totals().front().counts;
}

}  // namespace tessera::inline v1
