#pragma once

#include "runtime/collectors/collector.hpp"
#include "runtime/collectors/concurrent/driver.hpp"

namespace tessera::runtime {

class ConcurrentCollector final : public Collector, private MovingHeap {
 public:
  explicit ConcurrentCollector(const HeapParts& heap);
  ~ConcurrentCollector() override;

  bool make_room(MutatorThread& thread, std::size_t regions, os::FunctionRef<bool()> take,
                 Merging merging) override;
  void collect(MutatorThread& thread, Effort effort, std::string_view cause) override;
  void start_collection(MutatorThread& thread, Generation generation,
                        std::string_view cause) override;
  [[nodiscard]] bool is_collecting(Generation generation) const override {
    return driver_.is_awaited(request_for(generation)) ||
           driver_.is_awaited(concurrent::Driver::Request::thorough);
  }
  void stress(MutatorThread& thread) override;
  void observe(MutatorThread& thread, std::string_view cause,
               os::FunctionRef<void(Pause&)> look) override;
  void stand_still(os::FunctionRef<void()> walk) override {
    driver_.inspect(walk, concurrent::Driver::Between::cycles);
  }
  std::size_t admit(MutatorThread& thread, RegionKind kind, std::size_t least,
                    std::size_t wanted) override;
  void keep_alive(std::span<Word> overwritten) override { cycles_.keep_alive(overwritten); }
  void help(MutatorThread& thread, GoOn go_on) override;
  [[nodiscard]] const MovingHeap* moving_heap() const override { return this; }
  void on_pause() override;
  void stop() override { driver_.stop(); }

  // For tests.
  concurrent::Driver& driver() { return driver_; }
  concurrent::Cycles& cycles() { return cycles_; }

 private:
  Word heal(MutatorThread& thread, Word* slot, Word value) override {
    return cycles_.relocator().heal(slot, value, CopyBuffers::of(thread));
  }
  static concurrent::Driver::Request request_for(Generation generation) {
    using Request = concurrent::Driver::Request;
    return generation == Generation::young ? Request::young : Request::major;
  }
  bool stall_for(MutatorThread& thread, concurrent::Driver::Request request,
                 os::FunctionRef<bool()> take);

  [[nodiscard]] Word locate(Word value) const override { return cycles_.relocator().locate(value); }
  [[nodiscard]] bool is_unsettled(RegionIndex region) const override {
    return cycles_.relocator().is_unsettled(region);
  }
  [[nodiscard]] bool is_being_promoted(RegionIndex region) const override {
    return cycles_.relocator().is_being_promoted(region);
  }
  [[nodiscard]] bool is_emptying(RegionIndex region) const override {
    return cycles_.relocator().is_emptying(
        heap_.space[region].is_old() ? Generation::old : Generation::young, region);
  }
  [[nodiscard]] bool was_missed(Offset object) const override;

  Pacer pacer_;
  concurrent::Cycles cycles_;
  concurrent::Director director_;
  os::FairLock stall_queue_;
  concurrent::Driver driver_;
};

}  // namespace tessera::runtime
