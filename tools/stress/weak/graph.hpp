#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "tools/stress/ballast.hpp"
#include "tools/stress/random.hpp"
#include "tools/stress/weak/model.hpp"
#include "tools/stress/weak/objects.hpp"

namespace tessera::stress::weak {

/// What the checks have seen happen.
struct Tally {
  std::uint64_t cleared = 0;  ///< Reads of references that had been.
  std::uint64_t revived = 0;  ///< Reads that gave an object which nothing strong led to.
  std::uint64_t finalized = 0;
  std::uint64_t resurrected = 0;  ///< By their finalizers.
  std::uint64_t freed = 0;        ///< Phantoms and destructors.
  std::uint64_t overdue = 0;      ///< Objects that a collection had to free, and did.

  Tally& operator+=(const Tally& other);
};

/// Whether a collection must clear the soft references to what nothing stronger leads to.
enum class Softs : bool { may_stay, must_go };

/// A small random graph of strong, weak and soft references, ephemerons, WeakMaps, cleanups and a
/// pin, and its model. What it does next depends on what has been cleared, so unlike a strong graph
/// its history is not the seed's alone. One thread at a time may use it. Every call that takes the
/// Mutator throws Mismatch.
class Graph {
 public:
  /// Keeps about a tenth of `share_bytes` alive at most, and one region.
  Graph(const Heap& heap, Ballast& ballast, std::uint64_t seed, std::size_t share_bytes);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() { mailbox_->close(); }

  /// Does one random operation.
  void step(Mutator& mutator);

  /// Compares all that any kind of reference leads to with the model.
  void audit(Mutator& mutator);

  /// Checks that `collect`, during which memory is never short, clears no soft reference.
  void expect_softs_kept(Mutator& mutator, const std::function<void()>& collect);

  /// Checks that what is unreachable dies in `collect`, which traces the whole heap. This is the
  /// only check that fails if the heap keeps an object for longer than it has to.
  void expect_deaths(Mutator& mutator, Softs softs, const std::function<void()>& collect);

  [[nodiscard]] const Tally& tally() const { return tally_; }
  [[nodiscard]] std::shared_ptr<const Mailbox> mailbox() const { return mailbox_; }

 private:
  // These two are dead after the next call that takes the Mutator.
  struct Item {
    Ref<Any> value{};
    Shadow* object = nullptr;
  };
  struct Place {
    Item owner;  ///< Null for a root.
    std::size_t slot;
  };
  /// Lasts through calls that take the Mutator.
  struct Held {
    Held(Mutator& mutator, Item item) : local(mutator, item.value), object(item.object) {}
    Local<Any> local;
    Shadow* object;
  };
  /// Whether an audit reads weak references, which keeps their objects through a marking.
  enum class Reading : bool { spare, all };

  /// The root for what was last made or read, so that operations build on each other.
  static Place hand() { return {{}, 0}; }

  // operations.cpp
  Item read(Place place);
  void write(Place place, Item item);
  Place walk(std::size_t steps);
  Place anywhere() { return walk(random_.below(6)); }
  Item pick();
  Item pick_cell(bool (*suits)(const Shadow&));
  void insert(Item item);

  void make_cell(Mutator& mutator);
  void make_buffer(Mutator& mutator);
  void swap_places(Mutator& mutator);
  void share(Mutator& mutator);
  void cut(Mutator& mutator);
  void make_referrer(Mutator& mutator);
  void put_entry(Mutator& mutator);
  void erase_entry(Mutator& mutator);
  void read_referrer(Mutator& mutator);
  void add_cleanup(Mutator& mutator);
  void pin(Mutator& mutator);
  void scribble(Mutator& mutator);

  // checks.cpp
  static Item checked(Referrer from, Ref<Any> value, Shadow* object);
  void check_pin() const;
  /// Reads the referrer of `cell`, after a survey. Returns the keys and values that it gave.
  std::vector<Item> read_links(Item cell);
  void compare_all(Reading reading, std::span<const Item> more = {});
  /// Learns from the cleanups that have run, and puts some of the resurrected back in the graph.
  void receive(std::span<const Notice> notices);

  const Heap& heap_;
  Ballast& ballast_;
  Random random_;
  const std::size_t most_objects_;  ///< In the model, dead or alive; and most cleanups to wait for.
  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();

  Model model_;
  std::array<Root<Any>, Model::root_count> roots_;
  Pin pin_;

  std::uint64_t steps_ = 0;
  std::uint64_t audits_ = 0;
  std::uint64_t cleanups_added_ = 0;
  Tally tally_;
};

}  // namespace tessera::stress::weak
