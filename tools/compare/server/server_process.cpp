#include "tools/compare/server/server_process.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

namespace tessera::compare {
namespace {

/// While this is bound, the port goes to nobody who does not name it. Sets `port`.
cache::Descriptor reserve_port(std::uint16_t& port) {
  cache::Descriptor socket(cache::must(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  cache::must(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size), "bind");
  cache::must(::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size), "bind");
  port = ntohs(address.sin_port);
  return socket;
}

}  // namespace

std::optional<ServerCommand> find_redis() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment
  const char* const path = std::getenv("PATH");
  for (const char* const name : {"redis-server", "redis-check-rdb"}) {
    std::istringstream folders(path != nullptr ? path : "");
    for (std::string folder; std::getline(folders, folder, ':');) {
      const std::filesystem::path program = std::filesystem::path(folder) / name;
      if (::access(program.c_str(), X_OK) != 0) continue;
      return ServerCommand{program,
                           {"redis-server", "--bind", "127.0.0.1", "--save", "", "--appendonly",
                            "no", "--databases", "1", "--dbfilename", "tessera-has-no-dump.rdb"}};
    }
  }
  return std::nullopt;
}

ServerProcess::ServerProcess(ServerCommand command, const cpu_set_t* cpus) {
  const cache::Descriptor reserved = reserve_port(port_);
  command.arguments.insert(command.arguments.end(), {"--port", std::to_string(port_)});
  std::vector<char*> argv(command.arguments.size() + 1);
  for (std::size_t i = 0; i + 1 < argv.size(); ++i) argv[i] = command.arguments[i].data();

  const pid_t parent = ::getpid();
  child_ = cache::must(::fork(), "fork");
  if (child_ == 0) {
    if (::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ::getppid() == parent &&
        (cpus == nullptr || ::sched_setaffinity(0, sizeof *cpus, cpus) == 0) &&
        ::dup2(::open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO) >= 0) {
      ::execv(command.program.c_str(), argv.data());
    }
    ::_exit(127);
  }
  try {
    await_answer(command.program);
  } catch (...) {
    stop();
    throw;
  }
}

void ServerProcess::await_answer(const std::string& name) {
  for (int tries = 0; tries < 6000; ++tries) {
    if (::waitpid(child_, nullptr, WNOHANG) == child_) {
      child_ = 0;
      throw std::runtime_error(name + " ended as it started");
    }
    try {
      if (Client(port_).info("process_id") == std::to_string(child_)) return;
      break;
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::connection_refused) throw;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  throw std::runtime_error(name + " does not answer on port " + std::to_string(port_));
}

double ServerProcess::kernel_mib(const std::string& file, const std::string& label) const {
  const std::string path = "/proc/" + std::to_string(child_) + '/' + file;
  std::ifstream words(path);
  double kibibytes = 0;
  for (std::string word; words >> word;) {
    if (word == label && words >> kibibytes) return kibibytes / 1024;
  }
  throw std::runtime_error("cannot read the server's memory from " + path);
}

void ServerProcess::suspend() const {
  if (child_ != 0) ::kill(child_, SIGSTOP);
}

void ServerProcess::resume() const {
  if (child_ != 0) ::kill(child_, SIGCONT);
}

int ServerProcess::stop() {
  int status = 0;
  if (child_ == 0) return status;
  ::kill(child_, SIGTERM);
  resume();
  while (::waitpid(child_, &status, 0) < 0 && errno == EINTR) {
  }
  child_ = 0;
  return status;
}

}  // namespace tessera::compare
