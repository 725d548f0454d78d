#include "bench/workloads/workloads.hpp"

namespace tessera::bench {
namespace {

/// Copy cost: a ring of 1 KiB messages, all of which outlive the young generation.
class Window final : public HeapWorkload {
 public:
  explicit Window(const Setting& setting)
      : HeapWorkload(setting.heap), ring_(m.make_array<Field<Bytes>>(200'000 * setting.live)) {
    for (std::size_t i = 0; i < ring_->size(); ++i) push();
  }

  void step(int /*index*/) override {
    m.poll();
    for (int i = 0; i < 100; ++i) push();
  }

 private:
  void push() {
    const Ref<Bytes> message =
        m.make_array<std::uint8_t>(1024, static_cast<std::uint8_t>(random()));
    Refs<Bytes>& ring = *ring_;
    if (const Ref<Bytes> oldest = ring[next_]) add_to_checksum(oldest[next_ % 1024]);
    ring[next_] = message;
    next_ = (next_ + 1) % static_cast<std::uint32_t>(ring.size());
  }

  Ref<Refs<Bytes>> ring_;
  std::uint32_t next_ = 0;
};

}  // namespace

void run_window(Copy& copy, const Setting& setting) { run_workload<Window>(copy, setting); }

}  // namespace tessera::bench
