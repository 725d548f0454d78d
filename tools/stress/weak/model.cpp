#include "tools/stress/weak/model.hpp"

#include <fmt/core.h>
#include <algorithm>

namespace tessera::stress::weak {
namespace {

bool follows(Through weakest, Referrer referrer, const Link& link) {
  if (link.life < link.key->condemned_below) return false;
  if (referrer != Referrer::soft) return weakest == Through::weak;
  return weakest >= (link.life >= link.key->doubted_below ? Through::sure_soft : Through::soft);
}

void condemn(std::string_view subject, Shadow& object, Life life, std::string_view too_early) {
  if (life >= object.doubted_below) mismatch(subject, object, too_early);
  object.condemned_below = std::max(object.condemned_below, life + 1);
}

}  // namespace

std::string_view name_of(Referrer referrer) {
  constexpr std::array names{"a strong reference to", "a weak reference to", "a soft reference to",
                             "an ephemeron for", "a WeakMap's entry for"};
  return names[static_cast<std::size_t>(referrer)];
}

std::string_view name_of(Cleanup::Kind kind) {
  constexpr std::array names{"a finalizer of", "a phantom of", "the destructor of"};
  return names[static_cast<std::size_t>(kind)];
}

void mismatch(std::string_view subject, const Shadow& object, std::string_view problem) {
  throw Mismatch(fmt::format("{} {} {} {}", subject, object.length == 0 ? "cell" : "buffer",
                             object.id, problem));
}

Shadow& Model::add(std::size_t length) {
  return *objects_.emplace_back(std::make_unique<Shadow>(Shadow{.id = ++made_, .length = length}));
}

Life Model::watch(Shadow& object) {
  if (!std::exchange(object.is_trusted, true)) trusted_.push_back(&object);
  return object.life;
}

std::size_t Model::trace(Through weakest, std::span<Shadow* const> more) {
  ++traces_;
  std::size_t reached = 0;
  const auto reach = [&](Shadow* object) {
    if (object == nullptr || std::exchange(object->trace, traces_) == traces_) return;
    unscanned_.push_back(object);
    ++reached;
  };
  std::ranges::for_each(roots, reach);
  std::ranges::for_each(more, reach);
  reach(pinned);
  waiting_.clear();
  while (!unscanned_.empty()) {
    const Shadow& object = *unscanned_.back();
    unscanned_.pop_back();
    std::ranges::for_each(object.slots, reach);
    for (const Link& link : object.links) {
      if (follows(weakest, object.referrer, link)) reach(link.key);
      if (link.value != nullptr) waiting_.push_back(&link);
    }
    if (!unscanned_.empty()) continue;
    std::erase_if(waiting_, [&](const Link* link) {
      if (!has_reached(*link->key)) return false;
      reach(link->value);
      return true;
    });
  }
  return reached;
}

std::size_t Model::survey() {
  const std::size_t reached = trace(is_memory_ample ? Through::sure_soft : Through::strong);
  std::erase_if(trusted_, [&](Shadow* object) {
    if (has_reached(*object)) return false;
    object->doubted_below = ++object->life;
    object->is_trusted = false;
    return true;
  });
  return reached;
}

void Model::on_given(Referrer referrer, const Link& link) {
  Shadow& key = *link.key;
  if (key.is_overdue) mismatch(name_of(referrer), key, "should have been cleared by now");
  if (key.is_freed || link.life < key.condemned_below)
    mismatch(name_of(referrer), key, "outlasted the collection that found that unreachable");
  key.doubted_below = std::min(key.doubted_below, link.life);
  watch(key);
}

void Model::on_cleared(Referrer referrer, const Link& link) {
  condemn(name_of(referrer), *link.key, link.life, "was cleared while that was reachable");
}

void Model::on_finalized(const Cleanup& finalizer) {
  const std::string_view name = name_of(finalizer.kind);
  if (finalizer.object->is_freed) mismatch(name, *finalizer.object, "ran after that was freed");
  condemn(name, *finalizer.object, finalizer.life, "ran while that was reachable");
}

void Model::on_freed(std::span<const Cleanup> cleanups, std::span<Shadow* const> held) {
  if (cleanups.empty()) return;
  std::vector<Shadow*> whole(held.begin(), held.end());
  for (const auto& [number, cleanup] : awaited) {
    if (cleanup.kind == Cleanup::Kind::finalizer) whole.push_back(cleanup.object);
  }
  trace(is_memory_ample ? Through::sure_soft : Through::strong, whole);
  for (const auto& [kind, object, life] : cleanups) {
    if (has_reached(*object))
      mismatch(name_of(kind), *object, "ran while a root or a finalizer could reach that");
    object->is_freed = true;
    object->condemned_below = object->doubted_below;
  }
}

void Model::forget() {
  survey();
  std::vector<Shadow*> told_of;
  for (const auto& [number, cleanup] : awaited) told_of.push_back(cleanup.object);
  trace(Through::weak, told_of);
  for (const auto& object : objects_) {
    std::erase_if(object->links, [&](const Link& link) { return !has_reached(*link.key); });
  }
  std::erase_if(objects_, [&](const auto& object) { return !has_reached(*object); });
}

}  // namespace tessera::stress::weak
