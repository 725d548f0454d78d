#pragma once

#include <sched.h>
#include <sys/types.h>

#include <filesystem>
#include <optional>

#include "tools/compare/server/client.hpp"

namespace tessera::compare {

struct ServerCommand {
  std::filesystem::path program;
  Words arguments;  ///< From its name on, but for --port.
};

/// Redis on loopback, saving nothing, if it is installed. Debian's redis-tools is enough, and
/// unlike its redis-server starts no service: redis-check-rdb is the same program under another
/// name.
std::optional<ServerCommand> find_redis();

/// A server on a free port of loopback, which ends with this object or with the calling thread.
class ServerProcess {
 public:
  /// Returns when it answers. Throws std::runtime_error if it does not.
  explicit ServerProcess(ServerCommand command, const cpu_set_t* cpus = nullptr);
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess() { stop(); }

  [[nodiscard]] std::uint16_t port() const { return port_; }

  /// What is resident, with a page that is mapped n times counted as 1/n each time. The kernel
  /// walks the server's page tables for this, which takes milliseconds and can hold the server up.
  [[nodiscard]] double pss_mib() const { return kernel_mib("smaps_rollup", "Pss:"); }
  [[nodiscard]] double rss_mib() const { return kernel_mib("status", "VmRSS:"); }
  [[nodiscard]] double peak_rss_mib() const { return kernel_mib("status", "VmHWM:"); }

  /// Keeps it off the CPUs until `resume` or `stop`.
  void suspend() const;
  void resume() const;

  /// Sends SIGTERM and returns the status as `waitpid` does.
  int stop();

 private:
  void await_answer(const std::string& name);
  [[nodiscard]] double kernel_mib(const std::string& file, const std::string& label) const;

  pid_t child_ = 0;
  std::uint16_t port_ = 0;
};

}  // namespace tessera::compare
