#include "bench/workloads/tree.hpp"
#include "bench/workloads/workloads.hpp"

namespace tessera::bench {
namespace {

/// Allocation rate: most trees die at once, and one in sixteen replaces a long-lived one.
class Trees final : public HeapWorkload {
 public:
  explicit Trees(const Setting& setting)
      : HeapWorkload(setting.heap), kept_(m.make_array<Field<Tree>>(1024 * setting.live)) {
    for (std::size_t i = 0; i < kept_->size(); ++i) kept_[i] = Tree::build(m, 10);
  }

  void step(int index) override {
    m.poll();
    const Ref<Tree> tree = Tree::build(m, 10);
    add_to_checksum(tree->count());
    if (index % 16 == 0) {
      const std::uint32_t slot = random_below(kept_->size());
      add_to_checksum(kept_[slot]->count() + slot);
      kept_[slot] = tree;
    }
  }

 private:
  Ref<Refs<Tree>> kept_;
};

}  // namespace

void run_trees(Copy& copy, const Setting& setting) { run_workload<Trees>(copy, setting); }

}  // namespace tessera::bench
