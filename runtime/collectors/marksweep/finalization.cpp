#include "runtime/collectors/marksweep/finalization.hpp"

namespace tessera::runtime::marksweep {

void Finalization::for_each_root(Entries which, os::FunctionRef<void(Word)> visit) {
  finalizers.for_each(which,
                      [&](const Finalizer& each) { visit(reinterpret_cast<Word>(each.data)); });
  for (const Finalizer& each : due) {
    visit(each.key);
    visit(reinterpret_cast<Word>(each.data));
  }
  for (const Toggle toggle : toggles) {
    if (toggle.is_strong) visit(toggle.object);
  }
}

bool Finalization::is_dead(const Trace& trace, Word address) const {
  if (!space_.layout().contains(address)) return false;
  const Object object = space_.layout().find(address);
  return !object || !trace.is_marked(object);
}

void Finalization::clear_links(AddressTable<Link>& links, Entries which, const Trace& trace) {
  links.erase_if(which, [&](const Link& link) {
    if (!is_dead(trace, link.target)) return false;
    // The host may have freed the object that held the link, and even its page may be gone.
    const Object holder = space_.layout().find(link.key);
    if (!space_.layout().contains(link.key) || (holder && holder.is(&Bits::allocated)))
      *reinterpret_cast<Word*>(link.key) = 0;
    return true;
  });
}

void Finalization::hold_back_others(const Finalizer& finalizer, Trace& trace) const {
  const Object object = space_.layout().find(finalizer.key);
  if (finalizer.order == Finalizer::Order::none || object.page.scan == Scan::none) return;
  if (finalizer.order != Finalizer::Order::ignoring_self) return trace.add_contents(object);
  for (Word at = object.begin; at < object.begin + object.bytes; at += word_bytes) {
    if (const Word value = host_word(at); value - object.begin >= object.bytes) trace.shade(value);
  }
}

void Finalization::process(Trace& trace, os::FunctionRef<void()> finish) {
  const Entries which = trace.present_aim() == Aim::young ? Entries::recent : Entries::all;
  clear_links(short_links, which, trace);
  std::erase_if(toggles, [&](Toggle toggle) { return is_dead(trace, toggle.object); });

  os::Vector<Finalizer> unreachable;
  finalizers.erase_if(which, [&](const Finalizer& finalizer) {
    if (!is_dead(trace, finalizer.key)) return false;
    const Object object = space_.layout().find(finalizer.key);
    if (!object || !object.is(&Bits::allocated)) return true;  // The host has freed it.
    unreachable.push_back(finalizer);
    return false;
  });
  for (const Finalizer& finalizer : unreachable) hold_back_others(finalizer, trace);
  finish();
  const auto is_held = [&](const Finalizer& each) { return !is_dead(trace, each.key); };
  std::erase_if(unreachable, is_held);

  const auto is_last = [](const Finalizer& each) { return each.order == Finalizer::Order::last; };
  if (std::ranges::any_of(unreachable, is_last)) {
    for (const Finalizer& each : unreachable) trace.add_contents(space_.layout().find(each.key));
    finish();
    std::erase_if(unreachable,
                  [&](const Finalizer& each) { return is_last(each) && is_held(each); });
  }
  for (const Finalizer& finalizer : unreachable) {
    if (finalizers.erase(finalizer.key)) due.push_back(finalizer);
    trace.shade_root(finalizer.key);
  }
  finish();

  clear_links(long_links, which, trace);
  for (AddressTable<Link>* const links : {&short_links, &long_links})
    links->erase_if(which, [&](const Link& link) { return is_dead(trace, link.key); });
}

void Finalization::age() {
  finalizers.age();
  short_links.age();
  long_links.age();
}

}  // namespace tessera::runtime::marksweep
