#include "runtime/threads/roots/pin_table.hpp"

namespace tessera::runtime {

PinTable::Token& PinTable::add(Offset object) {
  auto entry = std::make_unique<Entry>();
  entry->store(1);
  entry->object = object;
  entry->of_region = &space_[space_.geometry.region(object)].pins;
  const std::scoped_lock lock(mutex_);
  if (recent_.size() + old_.size() >= sweep_at_) {
    sweep(recent_);
    sweep(old_);
    sweep_at_ = least_swept + 2 * (recent_.size() + old_.size());
  }
  Entry& added = *recent_.emplace_back(std::move(entry));
  ++*added.of_region;
  return added;
}

void PinTable::release(Token& token) noexcept {
  --*static_cast<Entry&>(token).of_region;
  token = 0;  // Last, since the entry may now be freed.
}

void PinTable::sweep(List& list) {
  std::erase_if(list, [](const auto& entry) { return !entry || entry->load() == 0; });
}

void PinTable::for_each(Generation generation, os::FunctionRef<void(Offset)> visit) {
  for (auto& entry : recent_) {
    if (space_[space_.geometry.region(entry->object)].is_old()) old_.push_back(std::move(entry));
  }
  sweep(recent_);
  if (generation == Generation::old) sweep(old_);
  for (const auto& entry : generation == Generation::old ? old_ : recent_) visit(entry->object);
}

}  // namespace tessera::runtime
