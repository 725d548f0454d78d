#include "numa/topology.hpp"

#include <algorithm>
#include <utility>

namespace tessera::numa {

Topology::Topology(Machine machine) : machine_(std::move(machine)) {
  os::Vector<std::size_t> usable;  // Positions among the machine's nodes.
  for (std::size_t at = 0; at < machine_.nodes.size(); ++at) {
    if (machine_.nodes[at].has_usable_memory) usable.push_back(at);
  }
  const bool chooses = machine_.can_bind && machine_.inherited != Machine::Inherited::other;
  usable.resize(std::clamp<std::size_t>(usable.size(), 1, chooses ? most_nodes : 1));
  for (const std::size_t at : usable) ids_.push_back(machine_.nodes[at].id);

  for (std::size_t from = 0; from < size(); ++from) {
    // Equally distant nodes start after `from`, so that they do not all spill to the same one.
    for (std::size_t step = 0; step < size(); ++step) {
      orders_.push_back(static_cast<Node>((from + step) % size()));
    }
    const auto& distances = machine_.nodes[usable[from]].distances;
    std::ranges::stable_sort(std::span(orders_).last(size() - 1), {},
                             [&](Node node) { return distances[usable[index(node)]]; });
  }
  for (const Machine::Entry& entry : machine_.nodes) {
    stand_ins_.push_back(std::ranges::min(nodes(), {}, [&](Node node) {
      return std::pair(kernel_id(node) != entry.id, entry.distances[usable[index(node)]]);
    }));
  }
  for (const int id : machine_.node_of_cpu)
    node_of_cpu_.push_back(stand_in_for(id).value_or(Node{}));

  if (is_spread()) homes_ = deal_out(machine_.kernel->allowed_cpus());
  std::ranges::sort(homes_);
  homes_.erase(std::unique(homes_.begin(), homes_.end()), homes_.end());
  if (homes_.empty()) homes_.push_back(Node{});
}

const Topology& Topology::uniform() {
  struct Lasting : os::Metadata {
    Topology topology{Machine{.nodes = {{0, true, {0}}}}};
  };
  static const auto* const lasting = new Lasting;  // A heap may outlive static destructors.
  return lasting->topology;
}

Topology Topology::as_one() const {
  Machine machine = machine_;
  machine.can_bind = false;
  return Topology(std::move(machine));
}

std::optional<Node> Topology::stand_in_for(int id) const {
  const auto entry = std::ranges::find(machine_.nodes, id, &Machine::Entry::id);
  if (entry == machine_.nodes.end()) return std::nullopt;
  return stand_ins_[static_cast<std::size_t>(entry - machine_.nodes.begin())];
}

int Topology::kernel_id(Cpu cpu) const noexcept {
  const auto at = static_cast<std::size_t>(cpu);
  return at < machine_.node_of_cpu.size() ? machine_.node_of_cpu[at] : machine_.nodes.front().id;
}

os::Vector<Node> Topology::deal_out(std::span<const unsigned> cpus) const {
  PerNode<std::size_t> left(*this);
  for (const unsigned cpu : cpus) ++left[node_of(static_cast<Cpu>(cpu))];
  os::Vector<Node> dealt;
  while (dealt.size() < cpus.size()) {
    for (std::size_t at = 0; at < size(); ++at) {
      const auto node = static_cast<Node>(at);
      if (left[node] == 0) continue;
      --left[node];
      dealt.push_back(node);
    }
  }
  return dealt;
}

void Topology::run_on(Node node, std::span<const unsigned> cpus) const {
  os::Vector<unsigned> own(cpus.begin(), cpus.end());
  std::erase_if(own, [&](unsigned cpu) { return node_of(static_cast<Cpu>(cpu)) != node; });
  machine_.kernel->run_on(own);
}

void Topology::prefer(os::Range range, Node node) const noexcept {
  const bool is_fenced = machine_.inherited == Machine::Inherited::bind;
  machine_.kernel->prefer(range, kernel_id(node), std::span(ids_).first(is_fenced ? size() : 0));
}

std::optional<Node> Topology::node_of(const void* page) const noexcept {
  const std::optional<int> id = machine_.kernel->node_of(page);
  return id ? stand_in_for(*id) : std::nullopt;
}

}  // namespace tessera::numa
