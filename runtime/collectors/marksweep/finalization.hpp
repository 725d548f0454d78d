#pragma once

#include "runtime/collectors/marksweep/address_table.hpp"
#include "runtime/collectors/marksweep/trace.hpp"

namespace tessera::runtime::marksweep {

struct Finalizer {
  /// What holds it back while its object is unreachable.
  enum class Order : std::uint8_t {
    topological,    ///< Its object holds back all that it leads to, itself included.
    ignoring_self,  ///< The same, but for its pointers straight to itself.
    none,           ///< Its object holds back nothing but the next.
    last,           ///< As the first, and it also waits for unordered ones that lead to it.
  };

  Word key = 0;  ///< Its object.
  void (*function)(void* object, void* data) = nullptr;
  void* data = nullptr;  ///< A root.
  Order order = Order::topological;
};

/// A word that is cleared when an object dies.
struct Link {
  Word key = 0;  ///< The word's address.
  Word target = 0;
};

/// A reference whose strength the host chooses anew before each collection.
struct Toggle {
  Word object;
  bool is_strong;
};

/// What depends on the death of objects. An entry that has been through one collection has only old
/// objects, so a young collection looks at recent entries alone.
class Finalization {
 public:
  explicit Finalization(const Space& space) : space_(space) {}

  /// Calls `visit(Word)` for what the entries keep alive.
  void for_each_root(Entries which, os::FunctionRef<void(Word)> visit);

  /// In a pause, when `trace` has marked all that is reachable. Clears links and makes finalizers
  /// due. `finish` completes the trace again.
  void process(Trace& trace, os::FunctionRef<void()> finish);
  /// After the pause.
  void age();

  AddressTable<Finalizer> finalizers;
  AddressTable<Link> short_links;  ///< Are cleared before any finalizer is made due.
  AddressTable<Link> long_links;   ///< Are cleared when no finalizer can bring the object back.
  os::Vector<Toggle> toggles;
  os::Deque<Finalizer> due;

 private:
  /// An address outside the heap never dies.
  [[nodiscard]] bool is_dead(const Trace& trace, Word address) const;
  void clear_links(AddressTable<Link>& links, Entries which, const Trace& trace);
  void hold_back_others(const Finalizer& finalizer, Trace& trace) const;

  const Space& space_;
};

}  // namespace tessera::runtime::marksweep
