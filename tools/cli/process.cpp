#include "tools/cli/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <string_view>
#include <system_error>
#include <thread>

namespace tessera::cli {
namespace {

[[noreturn]] void fail(int error, const std::string& what) {
  throw std::system_error(error, std::generic_category(), what);
}

/// Holds a child's output. Unlike a pipe, it needs no reader while the child is being timed.
class Capture {
 public:
  Capture() : fd_(::memfd_create("output", MFD_CLOEXEC)) {
    if (fd_ < 0) fail(errno, "memfd_create");
    // Without O_APPEND, threads that write at once to a memfd overwrite each other.
    ::fcntl(fd_, F_SETFL, O_APPEND);
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() { ::close(fd_); }

  [[nodiscard]] int fd() const { return fd_; }

  [[nodiscard]] std::string text() const {
    std::string text;
    std::array<char, 16384> buffer{};
    for (;;) {
      const ssize_t size = ::pread(fd_, buffer.data(), buffer.size(), std::ssize(text));
      if (size < 0) fail(errno, "cannot read a child's output");
      if (size == 0) return text;
      text.append(buffer.data(), static_cast<std::size_t>(size));
    }
  }

 private:
  int fd_;
};

std::vector<std::string> environment_with(const Environment& overrides) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!overrides.contains(std::string(text.substr(0, text.find('=')))))
      entries.emplace_back(text);
  }
  for (const auto& [name, value] : overrides) entries.emplace_back(name + '=').append(value);
  return entries;
}

std::vector<char*> null_terminated(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

/// Returns the status as waitpid gives it.
int wait_for(pid_t child, const Watcher& watcher) {
  for (int status = 0;;) {
    const pid_t ended = ::waitpid(child, &status, watcher.look ? WNOHANG : 0);
    if (ended == child) return status;
    if (ended < 0 && errno != EINTR) fail(errno, "waitpid");
    if (ended == 0) {
      std::this_thread::sleep_for(watcher.period);
      watcher.look(child);
    }
  }
}

}  // namespace

std::string variable(const std::string& name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

ProcessResult run_process(const std::vector<std::string>& argv, const Environment& overrides,
                          const Watcher& watcher) {
  const Capture out;
  const Capture err;
  const std::vector<std::string> environment = environment_with(overrides);
  const std::vector<char*> arguments = null_terminated(argv);
  const std::vector<char*> variables = null_terminated(environment);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, out.fd(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, err.fd(), STDERR_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int error =
      ::posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), variables.data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(error, "cannot run " + argv[0]);

  const int status = wait_for(child, watcher);
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  return {signal != 0 ? 128 + signal : WEXITSTATUS(status), signal, out.text(), err.text()};
}

}  // namespace tessera::cli
