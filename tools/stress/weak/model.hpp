// What the rules of docs/references.md allow of a graph with weak references and cleanups, worked
// out with no heap. Collections come when they like, so the model learns their verdicts afterwards.
//
// An object's time is cut into lives. A life ends whenever the object is not strongly reachable,
// and a collection may then condemn it: that clears every reference, and queues every finalizer,
// made in that life or an earlier one. An object that is revived begins another life.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "tools/stress/objects.hpp"

namespace tessera::stress::weak {

struct Shadow;

/// Counts an object's lives from zero.
using Life = std::uint64_t;

enum class Referrer : std::uint8_t { none, weak, soft, ephemeron, map };

/// A weak or soft reference, an ephemeron, or an entry of a WeakMap.
struct Link {
  Shadow* key;
  Shadow* value;  ///< Null for a weak or soft reference.
  Life life;      ///< The key's, when the link was made.
};

struct Shadow {
  std::uint64_t id = 0;
  std::size_t length = 0;      ///< Of a buffer. A cell has none, and only a cell has slots.
  std::uint64_t scribble = 0;  ///< What was last written at a buffer's pinned address.
  std::array<Shadow*, 2> slots{};
  Referrer referrer = Referrer::none;
  std::vector<Link> links{};  ///< The referrer's. One that can give nothing any more is dropped.
  bool has_destructor = false;

  Life life = 0;
  Life doubted_below = 0;    ///< Lives that may have been condemned.
  Life condemned_below = 0;  ///< Lives that are known to have been.
  bool is_trusted = false;   ///< Some life has yet to be doubted.
  bool is_freed = false;     ///< A phantom or a destructor has said so.
  bool is_overdue = false;   ///< A collection that had to free it has ended.

  std::uint64_t trace = 0;  ///< The last of the model's traces that reached it.
  std::uint64_t audit = 0;  ///< The last audit that reached it,
  Ref<Any> found{};         ///< and where that one found it.
};

struct Cleanup {
  enum class Kind : std::uint8_t { finalizer, phantom, destructor };
  Kind kind;
  Shadow* object;
  Life life;
};

/// The weakest kind of reference that a trace follows. All follow strong references, and the values
/// of ephemerons whose keys they reach.
enum class Through : std::uint8_t {
  strong,
  sure_soft,  ///< Soft references that cannot have been cleared.
  soft,       ///< Those that are not known to have been.
  weak
};

std::string_view name_of(Referrer referrer);
std::string_view name_of(Cleanup::Kind kind);
/// Throws Mismatch, about `subject` of `object`.
[[noreturn]] void mismatch(std::string_view subject, const Shadow& object,
                           std::string_view problem);

class Model {
 public:
  static constexpr std::size_t root_count = 24;

  Shadow& add(std::size_t length);
  /// Returns the life in which a reference or a cleanup that is made now belongs.
  Life watch(Shadow& object);

  /// Reaches what the roots and `more` lead to. Returns how many objects that is.
  std::size_t trace(Through weakest, std::span<Shadow* const> more = {});
  [[nodiscard]] bool has_reached(const Shadow& object) const { return object.trace == traces_; }

  /// Ends the life of what is not strongly reachable. It must come before anything is learnt from
  /// the heap, since that may revive objects. Returns how many are strongly reachable.
  std::size_t survey();

  // These learn from the heap. They throw Mismatch at what the rules forbid.
  void on_given(Referrer referrer, const Link& link);
  static void on_cleared(Referrer referrer, const Link& link);
  static void on_finalized(const Cleanup& finalizer);
  /// `held` are objects that their finalizers have resurrected.
  void on_freed(std::span<const Cleanup> cleanups, std::span<Shadow* const> held);

  /// Drops the objects that nothing can lead to or tell of any more.
  void forget();

  [[nodiscard]] std::span<const std::unique_ptr<Shadow>> objects() const { return objects_; }

  std::array<Shadow*, root_count> roots{};
  Shadow* pinned = nullptr;
  std::map<std::uint64_t, Cleanup> awaited;  ///< The cleanups that have not run, by number.
  bool is_memory_ample = false;              ///< While it is, soft references are strong.

 private:
  std::vector<std::unique_ptr<Shadow>> objects_;
  std::vector<Shadow*> trusted_;
  std::vector<Shadow*> unscanned_;
  std::vector<const Link*> waiting_;  ///< Ephemerons whose keys have yet to be reached.
  std::uint64_t made_ = 0;
  std::uint64_t traces_ = 0;
};

}  // namespace tessera::stress::weak
