// One server in one round: started, filled once, and then measured in one way after another.
#pragma once

#include "tools/compare/server/load.hpp"
#include "tools/compare/server/readings.hpp"
#include "tools/compare/server/server_process.hpp"

namespace tessera::compare {

/// While it lives, this thread has the last CPU to itself, if that leaves any for the servers.
class Placement {
 public:
  explicit Placement(bool shares_cpus);
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;
  ~Placement();

  [[nodiscard]] bool is_shared() const { return CPU_EQUAL(&all_, &servers_); }
  [[nodiscard]] const cpu_set_t& servers() const { return servers_; }

 private:
  cpu_set_t all_{};
  cpu_set_t servers_{};
};

/// Every call throws std::runtime_error if the server fails or gives a wrong answer.
class Trial {
 public:
  Trial(const ServerCommand& command, const Placement& placement, std::size_t keys);

  [[nodiscard]] const ServerProcess& server() const { return server_; }

  /// The median of three bursts that take `seconds` in all.
  double peak_rate(const Mix& mix, double seconds);

  void measure_latency(const Mix& mix, double rate, double seconds);
  void measure_pipelined(const Mix& mix, std::size_t requests);

  /// Deletes nine keys in ten, after which only `measure_idle` and `finish` may be called.
  void delete_most();
  /// Reads the memory `seconds` after the deletion, and then checks the keys that are left.
  void measure_idle(double seconds);

  /// Every reading so far, and the peaks of memory.
  Round finish();

 private:
  double sample_pss();
  void expect_keys(std::size_t count);
  void add_account(const std::string& measure, const std::string& info_before);

  ServerProcess server_;
  Client control_;
  Load load_;
  std::size_t keys_;
  double filled_pss_mib_ = 0;
  double peak_pss_mib_ = 0;
  std::vector<std::uint32_t> kept_;
  std::string info_before_deletion_;
  Load::Clock::time_point deleted_;
  Round readings_;
};

}  // namespace tessera::compare
