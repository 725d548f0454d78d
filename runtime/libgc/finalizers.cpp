// Finalizers, disappearing links and toggle references.
#include "runtime/libgc/finalizers.hpp"

namespace tessera::libgc {
namespace {

using Order = ms::Finalizer::Order;
using LinkTable = ms::AddressTable<ms::Link> ms::Finalization::*;

constexpr LinkTable short_links = &ms::Finalization::short_links;
constexpr LinkTable long_links = &ms::Finalization::long_links;

/// The frame of this thread's call that is running finalizers unasked, which may have been left.
[[gnu::tls_model("initial-exec")]] constinit thread_local Word finalizing_frame = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local unsigned nested_calls = 0;

void register_finalizer(void* object, FinalizerFunction function, void* data,
                        FinalizerFunction* old_function, void** old_data, Order order) {
  const ms::Finalizer old = exchange_finalizer(object, function, data, order);
  if (old_function != nullptr) *old_function = old.function;
  if (old_data != nullptr) *old_data = old.data;
}

/// Its key is zero if none is due.
ms::Finalizer take_due() {
  const Locked library;
  os::Deque<ms::Finalizer>& due = library->collector.finalization.due;
  if (due.empty()) return {};
  const ms::Finalizer first = due.front();
  due.pop_front();
  // If this one does not return, the next allocation goes on with the rest.
  if (!due.empty() && GC_finalize_on_demand == 0) Library::needs_attention = true;
  return first;
}

bool has_due() { return !Locked()->collector.finalization.due.empty(); }

Word checked_link(void** link) {
  if (link == nullptr || address_of(link) % runtime::word_bytes != 0)
    fail("a disappearing link must be the address of an aligned word");
  return address_of(link);
}

int register_link(LinkTable table, void** link, const void* target) {
  if (GC_find_leak != 0) return status::unimplemented;
  const Word key = checked_link(link);
  const Locked library;
  ms::AddressTable<ms::Link>& links = library->collector.finalization.*table;
  const std::size_t before = links.size();
  library->collector.put_link(links, {key, address_of(target)});
  return links.size() == before ? status::duplicate : status::success;
}

int move_link(LinkTable table, void** from, void** to) {
  const Word key = checked_link(to);
  const Locked library;
  ms::AddressTable<ms::Link>& links = library->collector.finalization.*table;
  const ms::Link* const old = links.find(address_of(from));
  if (old == nullptr) return status::not_found;
  if (from == to) return status::success;
  if (links.find(key) != nullptr) return status::duplicate;
  const Word target = old->target;
  links.erase(address_of(from));
  library->collector.put_link(links, {key, target});
  return status::success;
}

int unregister_link(LinkTable table, void** link) {
  return (Locked()->collector.finalization.*table).erase(address_of(link)) ? 1 : 0;
}

}  // namespace

ms::Finalizer exchange_finalizer(void* object, FinalizerFunction function, void* data,
                                 Order order) {
  const Locked library;
  if (GC_find_leak != 0 || !find_object(object)) return {};
  ms::AddressTable<ms::Finalizer>& table = library->collector.finalization.finalizers;
  const ms::Finalizer* const entry = table.find(address_of(object));
  const ms::Finalizer old = entry != nullptr ? *entry : ms::Finalizer();
  if (function != nullptr) {
    table.put({address_of(object), function, data, order});
  } else {
    table.erase(address_of(object));
  }
  return old;
}

void attend_to_finalizers() {
  if (!has_due()) return;
  if (GC_finalize_on_demand != 0) {
    static constinit std::atomic<Word> notified_at{0};
    const auto notify = GC_finalizer_notifier;
    const Word collection = GC_gc_no;
    if (notify != nullptr && notified_at.exchange(collection) != collection) notify();
    return;
  }
  // A finalizer that allocates must not start the next one inside itself, without end. But a deeper
  // frame may also mean that an earlier one was left by a jump, so not every such call is refused.
  constexpr unsigned most_refusals = 256;
  const auto frame = reinterpret_cast<Word>(__builtin_frame_address(0));
  if (frame < finalizing_frame && ++nested_calls < most_refusals) {
    Library::needs_attention = true;
    return;
  }
  nested_calls = 0;
  finalizing_frame = frame;
  GC_invoke_finalizers();
  finalizing_frame = 0;
}

}  // namespace tessera::libgc

// NOLINTBEGIN(readability-identifier-naming)
using namespace tessera::libgc;
TESSERA_BEGIN_EXPORTS

void GC_register_finalizer(void* object, FinalizerFunction function, void* data,
                           FinalizerFunction* old_function, void** old_data) {
  register_finalizer(object, function, data, old_function, old_data, Order::topological);
}
void GC_register_finalizer_ignore_self(void* object, FinalizerFunction function, void* data,
                                       FinalizerFunction* old_function, void** old_data) {
  register_finalizer(object, function, data, old_function, old_data, Order::ignoring_self);
}
void GC_register_finalizer_no_order(void* object, FinalizerFunction function, void* data,
                                    FinalizerFunction* old_function, void** old_data) {
  register_finalizer(object, function, data, old_function, old_data, Order::none);
}
void GC_register_finalizer_unreachable(void* object, FinalizerFunction function, void* data,
                                       FinalizerFunction* old_function, void** old_data) {
  register_finalizer(object, function, data, old_function, old_data, Order::last);
}

/// It takes no lock, since the host may hold it, so its answer may be a moment old.
int GC_should_invoke_finalizers() {
  return Library::is_started() && !Library::existing().collector.finalization.due.empty() ? 1 : 0;
}

int GC_invoke_finalizers() {
  int count = 0;
  for (ms::Finalizer next = take_due(); next.key != 0; next = take_due(), ++count)
    next.function(reinterpret_cast<void*>(next.key), next.data);
  return count;
}

void GC_finalize_all() {
  do {
    const Locked library;
    ms::Finalization& finalization = library->collector.finalization;
    finalization.finalizers.erase_if(ms::Entries::all, [&](const ms::Finalizer& finalizer) {
      finalization.due.push_back(finalizer);
      return true;
    });
  } while (GC_invoke_finalizers() != 0);
}

int GC_general_register_disappearing_link(void** link, const void* target) {
  return register_link(short_links, link, target);
}
int GC_register_disappearing_link(void** link) {
  void* const holder = GC_base(link);
  if (holder == nullptr) fail("GC_register_disappearing_link: the link is not in an object");
  return register_link(short_links, link, holder);
}
int GC_register_long_link(void** link, const void* target) {
  return register_link(long_links, link, target);
}
int GC_move_disappearing_link(void** from, void** to) { return move_link(short_links, from, to); }
int GC_move_long_link(void** from, void** to) { return move_link(long_links, from, to); }
int GC_unregister_disappearing_link(void** link) { return unregister_link(short_links, link); }
int GC_unregister_long_link(void** link) { return unregister_link(long_links, link); }

int GC_toggleref_add(void* object, int is_strong) {
  const Locked library;
  if (settings.toggle != nullptr)
    library->collector.finalization.toggles.push_back({address_of(object), is_strong != 0});
  return status::success;
}

TESSERA_END_EXPORTS
// NOLINTEND(readability-identifier-naming)
