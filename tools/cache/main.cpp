// The command line of tessera-cache. The server is in bench/cache.
#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <tessera/errors.hpp>

#include "bench/cache/server.hpp"
#include "runtime/api/options/words.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/program.hpp"

namespace tessera::cache {
namespace {

struct Flags {
  std::string bind = Config().bind;
  int port = Config().port;
  int threads = 0;
  std::string io = "auto";
  std::string collector{to_string(Config().heap.collector)};
  std::string heap;
  std::string options;
  std::string max_memory;
  std::string policy = "allkeys-lru";
  int max_clients = static_cast<int>(Config().max_clients);
  std::string client_buffer = fmt::format("{}M", Config().client_buffer >> 20);
  std::string all_buffers = fmt::format("{}M", Config().all_buffers >> 20);
  std::string heap_snapshot;
};

std::size_t size_of(std::string_view flag, std::string_view text, std::size_t least) {
  constexpr double tebibyte = 1ULL << 40;
  const std::optional<double> size = runtime::parse_quantity(text, runtime::size_units);
  if (!size || *size < static_cast<double>(least) || *size > tebibyte) {
    throw cli::UsageError(
        fmt::format("{}: '{}' is not a size from {} to 1T, such as 64M", flag, text, least));
  }
  return static_cast<std::size_t>(*size);
}

/// Half the CPUs, which leaves the rest to the collector.
std::size_t usual_threads() {
  cpu_set_t cpus{};
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  return static_cast<std::size_t>(std::clamp(CPU_COUNT(&cpus) / 2, 1, 16));
}

Config config_of(const Flags& flags) {
  Config config;
  config.bind = flags.bind;
  config.port = static_cast<std::uint16_t>(flags.port);
  config.threads = flags.threads != 0 ? static_cast<std::size_t>(flags.threads) : usual_threads();
  config.io = flags.io == "auto" ? Io::automatic : flags.io == "epoll" ? Io::epoll : Io::io_uring;
  config.heap = Options::parse(flags.options, Options::parse("collector=" + flags.collector));
  if (!flags.heap.empty()) config.heap = Options::parse("heap=" + flags.heap, config.heap);
  if (!flags.max_memory.empty()) config.max_memory = size_of("--maxmemory", flags.max_memory, 0);
  config.evicts = flags.policy != "noeviction";
  config.max_clients = static_cast<std::size_t>(flags.max_clients);
  config.client_buffer = size_of("--client-buffer", flags.client_buffer, 16384);
  config.all_buffers = size_of("--all-buffers", flags.all_buffers, 0);
  config.heap_snapshot = flags.heap_snapshot;
  return config;
}

cli::ExitStatus serve(const Flags& flags) {
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  sigset_t ends;
  ::sigemptyset(&ends);
  ::sigaddset(&ends, SIGINT);
  ::sigaddset(&ends, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &ends, nullptr);  // The server's threads inherit this.
  try {
    const Server server(config_of(flags));
    fmt::print("{}\n", server.description());
    cli::flush_output();
    int signal = 0;
    ::sigwait(&ends, &signal);
  } catch (const OptionError& error) {
    throw cli::UsageError(error.what());
  }
  return cli::ExitStatus::success;
}

}  // namespace
}  // namespace tessera::cache

int main(int argc, char** argv) {
  using namespace tessera;
  cache::Flags flags;
  const cli::Command command{
      "tessera-cache",
      "A Redis-protocol server whose data lives in a Tessera heap",
      {{"--bind", &flags.bind, "The address to listen on. There is no authentication"},
       {"--port", &flags.port, "0 takes any that is free", cli::Range{0, 65535}},
       {"--threads", &flags.threads,
        "Threads that serve clients (default: half the CPUs, up to 16)", cli::Range{1, 256}},
       {"--io",
        &flags.io,
        "auto is io_uring, or epoll where that is refused",
        {},
        {"auto", "io_uring", "epoll"}},
       {"--collector",
        &flags.collector,
        "The heap's collector",
        {},
        {"concurrent", "regional", "parallel", "none"}},
       {"--heap", &flags.heap, "The heap's limit, such as 2G (default: it sizes itself)"},
       {"--options", &flags.options, "Heap options, such as log=gc.log"},
       {"--maxmemory", &flags.max_memory,
        "The limit on data, or 0 for none (default: half the heap)"},
       {"--maxmemory-policy",
        &flags.policy,
        "What happens at that limit",
        {},
        {"allkeys-lru", "noeviction"}},
       {"--maxclients", &flags.max_clients, "The most connections", cli::Range{1, 1'000'000}},
       {"--client-buffer", &flags.client_buffer,
        "The longest request, and the most replies that may wait for a client"},
       {"--all-buffers", &flags.all_buffers, "The limit on all clients' buffers together"},
       {"--heap-snapshot", &flags.heap_snapshot,
        "The file that HEAPSNAPSHOT writes (default: that command is refused)"}},
      [&] { return cache::serve(flags); }};
  return static_cast<int>(cli::run_program(command, {argv, static_cast<std::size_t>(argc)}));
}
