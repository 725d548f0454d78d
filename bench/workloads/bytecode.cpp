#include "bench/programs/bytecode.h"

#include <stdexcept>

#include "bench/workloads/vm.h"
#include "bench/workloads/workloads.hpp"

namespace tessera::bench {
namespace {

/// Barriers and polls: an interpreter in C that loads and stores all the time, and seldom
/// allocates.
class Bytecode final : public HeapWorkload {
 public:
  explicit Bytecode(const Setting& setting)
      : HeapWorkload(setting.heap), particles_(VM_PARTICLES * setting.live) {
    if (!vm_load(&vm_, tessera_current())) fail();
    world_ = call(F_SET_UP, tessera_box_integer(particles_), 0);
  }

  void step(int /*index*/) override {
    const std::uint32_t first = random_below(particles_ - VM_BATCH);
    add_to_checksum(tessera_integer(call(F_ADVANCE, world_, tessera_box_integer(first))));
  }

 private:
  [[noreturn]] void fail() const {
    if (tessera_last_error() == TESSERA_OUT_OF_MEMORY) throw OutOfMemory(vm_.error);
    throw std::runtime_error(vm_.error);
  }

  tessera_ref call(std::size_t function, tessera_ref first, tessera_ref second) {
    const tessera_ref result = vm_call(&vm_, function, first, second);
    if (vm_.error != nullptr) fail();
    return result;
  }

  std::uint32_t particles_;
  Vm vm_{};
  tessera_ref world_ = 0;
};

}  // namespace

void run_bytecode(Copy& copy, const Setting& setting) { run_workload<Bytecode>(copy, setting); }

}  // namespace tessera::bench
