#pragma once

#include "runtime/collectors/collector.hpp"
#include "runtime/collectors/concurrent/driver.hpp"

namespace tessera::runtime {

class ConcurrentCollector final : public Collector, private Background {
 public:
  explicit ConcurrentCollector(Runtime& runtime);

  [[nodiscard]] std::size_t copy_reserve() const override { return 0; }
  void collect(Pause& /*pause*/, Effort /*effort*/, std::size_t /*wanted_regions*/) override {}
  std::size_t admit(MutatorThread& thread, RegionKind kind, std::size_t least,
                    std::size_t wanted) override;
  void keep_alive(std::span<Word> overwritten) override { cycles_.keep_alive(overwritten); }
  void help(MutatorThread& thread, GoOn go_on) override;
  Background* background() override { return this; }
  void on_pause() override;
  void stop() override { driver_.stop(); }

  // For tests.
  concurrent::Driver& driver() { return driver_; }
  concurrent::Cycles& cycles() { return cycles_; }

 private:
  Word heal(MutatorThread& thread, Word* slot, Word value) override {
    return cycles_.relocator().heal(slot, value, thread.copy_rooms);
  }
  bool stall(MutatorThread& thread, os::FunctionRef<bool()> take) override;
  void await_collection(MutatorThread& thread, Effort effort, std::string_view cause) override;
  void start_collection(Generation generation, std::string_view cause) override {
    using Wish = concurrent::Driver::Wish;
    driver_.ask(generation == Generation::young ? Wish::young : Wish::major, cause);
  }
  void between_steps(os::FunctionRef<void()> pause) override { driver_.inspect(pause); }

  [[nodiscard]] Word locate(Word value) const override { return cycles_.relocator().locate(value); }
  [[nodiscard]] bool is_unsettled(RegionIndex region) const override {
    return cycles_.relocator().is_unsettled(region);
  }
  [[nodiscard]] bool was_missed(Offset object) const override;

  Runtime& runtime_;
  Pacer pacer_;
  concurrent::Cycles cycles_;
  concurrent::Director director_;
  os::FairLock stall_queue_;
  std::atomic<std::size_t> stalled_{0};
  concurrent::Driver driver_;
};

}  // namespace tessera::runtime
