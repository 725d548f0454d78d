// The check that garbage dies when the rules promise. It needs a heap that knows its roots exactly.
#include "tools/stress/weak/graph.hpp"

namespace tessera::stress::weak {

void Graph::expect_deaths(Mutator& mutator, Softs softs, const std::function<void()>& collect) {
  // A finalizer holds its object for a moment after its notice, so those that have been heard from
  // must have returned. No referrer is read here, since that would make soft references last.
  receive(mailbox_->take());
  drain_cleanups(mutator, heap_);
  collect();
  drain_cleanups(mutator, heap_);

  // An object whose finalizer was queued may have been a root of the collection.
  const std::vector<Notice> notices = mailbox_->take();
  std::vector<Shadow*> queued;
  for (const Notice& notice : notices) {
    const auto awaited = model_.awaited.find(notice.number);
    if (awaited != model_.awaited.end() && awaited->second.kind == Cleanup::Kind::finalizer)
      queued.push_back(awaited->second.object);
  }
  model_.trace(softs == Softs::may_stay ? Through::soft : Through::strong, queued);
  for (const auto& object : model_.objects()) {
    if (!model_.has_reached(*object) && !std::exchange(object->is_overdue, true)) ++tally_.overdue;
  }

  receive(notices);
  compare_all(Reading::all);
  for (const auto& [number, cleanup] : model_.awaited) {
    if (cleanup.object->is_overdue)
      mismatch(name_of(cleanup.kind), *cleanup.object, "should have run by now");
  }
}

}  // namespace tessera::stress::weak
