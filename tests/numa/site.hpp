// The machine that a test program runs on, which is simulated in one and real in the other.
#pragma once

#include <barrier>
#include <functional>
#include <memory>
#include <string>
#include <tessera/tessera.hpp>
#include <thread>
#include <vector>

namespace tessera::test::site {

/// The kernel's numbers of the nodes that have both a CPU and memory, and of all with memory.
std::vector<int> homes();
std::vector<int> with_memory();
void run_on(int node);
std::unique_ptr<Heap> make_heap(const std::string& options);

/// A thread on one of several nodes.
struct Resident {
  /// Waits for the others, has the first do `action`, and waits again.
  void once(const std::function<void()>& action) const {
    m.blocking([&] { all.arrive_and_wait(); });
    if (number == 0) action();
    m.blocking([&] { all.arrive_and_wait(); });
  }

  Mutator& m;
  std::size_t number;
  std::barrier<>& all;
};

inline void on_each(Heap& heap, const std::vector<int>& nodes,
                    const std::function<void(const Resident&)>& body) {
  std::barrier<> all(std::ssize(nodes));
  std::vector<std::jthread> threads;
  for (std::size_t number = 0; number < nodes.size(); ++number) {
    threads.emplace_back([&, number] {
      run_on(nodes[number]);
      Mutator m(heap);
      body({m, number, all});
    });
  }
}

/// The share of the live bytes that are on `node`.
inline double share_on(const Placement& placement, int node) {
  double there = 0;
  double all = 0;
  for (const Placement::Share& share : placement.shares) {
    all += static_cast<double>(share.bytes);
    there += share.node == node ? static_cast<double>(share.bytes) : 0;
  }
  return there / all;
}

struct Parcel {
  Field<Parcel> next;
  Field<Array<std::uint64_t>> contents;
  static constexpr auto fields = tessera::fields<Parcel>(&Parcel::next, &Parcel::contents);
};

/// Lists of parcels, about `bytes` in all, made among `garbage` times as much that is dead.
using Depot = Array<Field<Parcel>>;
inline constexpr std::size_t depot_lists = 64;
inline constexpr std::size_t parcel_bytes = 512;

inline void restock(Mutator& m, Handle<Depot> depot, std::size_t list, std::size_t bytes,
                    int garbage) {
  Local<Parcel> head(m);
  for (std::size_t made = 0; made < bytes / depot_lists; made += parcel_bytes) {
    for (int i = 0; i < garbage; ++i) m.make_array<std::uint64_t>(62);
    const auto contents = m.make_array<std::uint64_t>(59, list);
    head = m.make<Parcel>(head, contents);
  }
  depot[list] = head;
}

inline Ref<Depot> make_depot(Mutator& m, std::size_t bytes, int garbage) {
  const Local<Depot> depot(m, m.make_array<Field<Parcel>>(depot_lists));
  for (std::size_t list = 0; list < depot_lists; ++list) restock(m, depot, list, bytes, garbage);
  return depot;
}

inline bool is_depot(Ref<Depot> depot, std::size_t bytes) {
  std::size_t found = 0;
  for (std::size_t list = 0; list < depot_lists; ++list) {
    for (Ref<Parcel> parcel = depot[list]; parcel; parcel = parcel->next)
      found += (*parcel->contents)[58] == list ? parcel_bytes : 0;
  }
  return found == bytes;
}

}  // namespace tessera::test::site
