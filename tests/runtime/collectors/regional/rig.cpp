#include "tests/runtime/collectors/regional/rig.hpp"

#include <algorithm>
#include <stdexcept>

namespace tessera::runtime::regional {

Picture picture_of(Ref<Cells> table) {
  Picture picture;
  std::map<std::size_t, Ref<Cell>> places;
  std::vector<Ref<Cell>> pending;
  const auto follow = [&](Ref<Cell> cell) -> std::size_t {
    if (!cell) return 0;
    const auto [place, is_new] = places.emplace(cell->id, cell);
    if (cell->seal != ~cell->id || place->second != cell) {
      ADD_FAILURE() << "cell " << cell->id << " is damaged, or has two copies";
    } else if (is_new) {
      pending.push_back(cell);
    }
    return cell->id;
  };
  for (const Field<Cell>& entry : *table) picture.table.push_back(follow(entry));
  while (!pending.empty()) {
    const Ref<Cell> cell = pending.back();
    pending.pop_back();
    picture.cells[cell->id] = {follow(cell->link), follow(cell->other)};
  }
  return picture;
}

std::string name_of(Phase phase) {
  constexpr std::array names{"idle",       "root_regions", "marking",  "remark",
                             "rebuilding", "cleanup",      "clearing", "mixed"};
  return names.at(static_cast<std::size_t>(phase));
}

Rig::Rig(std::string_view options)
    : heap(
          Options::parse(options, Options::parse("collector=regional,heap=2M,region=64K,young=2M,"
                                                 "pause=1min,workers=2,verify=on,stacks=precise"))),
      runtime(Runtime::of(heap)),
      space(runtime.space),
      sets(runtime.remembered),
      collector(static_cast<RegionalCollector&>(*runtime.collector)),
      cycle(collector.cycle()),
      m(heap) {
  cycle.breakpoint.set(Phase::root_regions);
}

Ref<Cell> Rig::make_cell() {
  const Ref<Cell> cell = m.make<Cell>();
  cell->id = ++last_id_;
  cell->seal = ~cell->id;
  return cell;
}

Ref<Cell> Rig::make_chain(std::size_t length) {
  Local<Cell> chain(m);
  for (; length > 0; --length) {
    const Ref<Cell> cell = make_cell();
    cell->link = chain;
    chain = cell;
  }
  return chain;
}

void Rig::make_sparse_regions(std::size_t stride) {
  const std::size_t count = 12 * region_bytes / cell_bytes / stride;
  table = m.make_array<Field<Cell>>(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Ref<Cell> chain = make_chain(stride);
    table[i] = chain;
  }
  m.collect(Collection::full);
  for (std::size_t i = 0; i < count; ++i) table[i]->link = table[(i + count / 3) % count];
}

void Rig::make_runs() {
  make_sparse_regions(2);
  ASSERT_TRUE(start_cycle());
  finish_cycle();
  ASSERT_EQ(statistics().mixed_collections, 0U);
  ASSERT_GT(collector.free_runs().bytes(), 2 * region_bytes);
}

bool Rig::start_cycle(Phase phase) {
  if (cycle.phase() != Phase::idle) return false;
  cycle.breakpoint.set(Phase::root_regions);
  collector.ask_for_old_collection();
  m.collect(Collection::young);
  return run_to(Phase::root_regions) && run_to(phase);
}

bool Rig::run_to(Phase phase) {
  cycle.breakpoint.set(phase);
  return m.blocking([&] {
    const auto has_stopped = [&] { return cycle.phase() == phase || cycle.phase() == Phase::idle; };
    if (!test::eventually(has_stopped) || cycle.phase() != phase) return false;
    cycle.breakpoint.await_held();
    return true;
  });
}

void Rig::finish_cycle() {
  if (cycle.phase() == Phase::root_regions) {
    ASSERT_TRUE(run_to(Phase::marking));
  }
  cycle.breakpoint.set(Phase::root_regions);
  m.blocking([&] {
    ASSERT_TRUE(test::eventually([&] { return cycle.phase() == Phase::idle; }));
    const Safepoints::Turn after_its_last_pause = runtime.safepoints.take_turn();
  });
}

void Rig::help(std::size_t steps) {
  std::size_t asked = 0;
  cycle.help([&] { return asked++ <= steps; });
}

void Rig::sweep() {
  Refinement& refinement = collector.refinement();
  m.blocking([&] {
    refinement.await_idle();
    refinement.request(runtime.options.workers, 0);
    refinement.await_idle();
  });
}

void Rig::stopped(os::FunctionRef<void(Pause&)> work) {
  m.blocking([&] {
    const Safepoints::Turn turn = runtime.safepoints.take_turn();
    Pause pause(collector, turn, "explicit");
    work(pause);
  });
}

std::vector<RegionIndex> Rig::regions_that_are(Tracking tracking) const {
  std::vector<RegionIndex> found;
  space.for_each_index([&](RegionIndex at) {
    if (sets.tracking(at) == tracking) found.push_back(at);
  });
  return found;
}

std::size_t Rig::find_candidate(std::size_t from) const {
  for (std::size_t i = from; i < table->size(); ++i) {
    if (table[i] && sets.is_tracked(region_of(table[i]))) return i;
  }
  throw std::logic_error("no cell of the table lies in a candidate");
}

std::size_t dirty_cards(const Rig& rig, const CardTable& table) {
  std::size_t count = 0;
  rig.space.for_each_index([&](RegionIndex at) {
    const Offset start = rig.space.geometry.start(at);
    for (Offset card = start; card < start + region_bytes; card += card_bytes)
      count += table.get(card) != Card::clean ? 1U : 0U;
  });
  return count;
}

std::vector<Event> events_of(Rig& rig, os::FunctionRef<void()> action) {
  std::vector<Event> events;
  Heap::Subscription subscription =
      rig.heap.listen([&](const Event& event) { events.push_back(event); });
  action();
  rig.m.blocking([&] { subscription = {}; });
  return events;
}

std::size_t count_named(const std::vector<Event>& events, std::string_view name) {
  return static_cast<std::size_t>(std::ranges::count(events, name, &Event::name));
}

}  // namespace tessera::runtime::regional
