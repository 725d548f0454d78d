#include "bench/embedding/ports.hpp"

#include "bench/embedding/tree_program.hpp"

namespace tessera::bench {
namespace {

tessera_ref make_forest(std::size_t length) {
  const tessera_ref forest = c_forest_new(tessera_current(), length);
  return forest != 0 ? forest : throw OutOfMemory(tessera_last_message());
}

class TreesInC final : public HeapWorkload {
 public:
  explicit TreesInC(const Setting& setting)
      : HeapWorkload(setting.heap), length_(1024 * setting.live), forest_(make_forest(length_)) {
    for (std::size_t i = 0; i < length_; ++i) run(static_cast<std::ptrdiff_t>(i));
  }

  void step(int index) override {
    add_to_checksum(run(index % 16 == 0 ? std::ptrdiff_t{random_below(length_)} : -1));
  }

 private:
  std::int64_t run(std::ptrdiff_t index) {
    const std::int64_t result = c_trees_step(thread_, forest_, index);
    return result >= 0 ? result : throw OutOfMemory(tessera_last_message());
  }

  tessera_mutator* thread_ = tessera_current();
  std::size_t length_;
  tessera_ref forest_;
};

class CompiledTrees final : public HeapWorkload {
 public:
  explicit CompiledTrees(const Setting& setting)
      : HeapWorkload(setting.heap),
        length_(1024 * setting.live),
        program_(reinterpret_cast<tessera_heap*>(&setting.heap), thread_, jit::tree_program(10),
                 {make_forest(length_)}, 2) {
    for (std::size_t i = 0; i < length_; ++i) program_.run(thread_, jit::fill, i);
  }

  void step(int index) override {
    add_to_checksum(static_cast<std::int64_t>(
        index % 16 == 0 ? program_.run(thread_, jit::replace, random_below(length_))
                        : program_.run(thread_, jit::churn)));
  }

 private:
  tessera_mutator* thread_ = tessera_current();
  std::size_t length_;
  jit::Program program_;
};

}  // namespace

void run_trees_in_c(Copy& copy, const Setting& setting) { run_workload<TreesInC>(copy, setting); }
void run_trees_compiled(Copy& copy, const Setting& setting) {
  run_workload<CompiledTrees>(copy, setting);
}

}  // namespace tessera::bench
