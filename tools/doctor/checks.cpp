#include "tools/doctor/checks.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "os/error.hpp"
#include "tools/doctor/probes.hpp"

namespace tessera::doctor {
namespace {

struct Check {
  std::string_view id;
  std::string (*probe)(const Root&);
  std::string_view cost;
  std::string_view remedy;
  bool required = false;
};

constexpr std::array checks{
    Check{"multi-mapping", probe_multi_mapping, "No heap can start.",
          "Allow memfd_create and madvise in the seccomp profile, and lift ulimit -f and -v.",
          true},
    Check{"huge-pages", probe_huge_pages,
          "More page faults and TLB misses, and RSS counts the heap more than once.",
          "Use Linux 6.1 or later, with /sys/kernel/mm/transparent_hugepage/shmem_enabled not "
          "deny."},
    Check{"io_uring", probe_io_uring,
          "Little: background threads write the log and return memory by plain calls.",
          "Set sysctl kernel.io_uring_disabled=0, and allow io_uring_setup and io_uring_enter in "
          "the seccomp profile."},
    Check{"numa", probe_numa,
          "On a machine with several nodes, a thread's objects may be in another node's memory.",
          "Allow get_mempolicy and mbind in the seccomp profile (Docker: --cap-add SYS_NICE)."},
    Check{"counters", probe_counters,
          "The option counters and tessera barriers show no cycles or misses.",
          "Set sysctl kernel.perf_event_paranoid=2 or less, allow perf_event_open in the seccomp "
          "profile, and give a virtual machine a PMU."},
    Check{"userfaultfd", probe_userfaultfd, "A heap with barrier=kernel does not start.",
          "Use Linux 6.7 or later, and allow userfaultfd in the seccomp profile."},

    Check{"cgroup", probe_cgroup,
          "The heap can outgrow its container's limit, and the kernel then kills the process.",
          "Mount /proc and /sys/fs/cgroup, or set heap= well below the limit."},
    Check{"mapping-count", probe_mapping_count,
          "A fragmented heap can run out of mappings, and so of memory, before it is full.",
          "Raise sysctl vm.max_map_count, or region=."},
};

[[noreturn]] void probe_and_exit(const Check& check, const Root& root, int report) {
  constexpr unsigned most_seconds = 20;
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::alarm(most_seconds);
  std::string found;
  bool ok = true;
  try {
    found = check.probe(root);
  } catch (const std::exception& error) {
    found = error.what();
    ok = false;
  }
  std::_Exit(::write(report, found.data(), found.size()) >= 0 && ok ? 0 : 1);
}

std::string describe_death(int signal) {
  if (signal == SIGSYS) return "a seccomp filter kills the process that tries it";
  if (signal == SIGALRM) return "trying it did not finish";
  return fmt::format("trying it ended in signal {}", signal);
}

Result run(const Check& check, const Root& root) {
  std::array<int, 2> pipe{};
  if (::pipe(pipe.data()) != 0) os::throw_error("making a pipe");
  const pid_t child = ::fork();
  if (child < 0) os::throw_error("starting a process");
  if (child == 0) probe_and_exit(check, root, pipe[1]);
  ::close(pipe[1]);

  // One write of up to this size arrives whole.
  std::array<char, 4096> text{};
  const ssize_t length = TEMP_FAILURE_RETRY(::read(pipe[0], text.data(), text.size()));
  int status = 0;
  const bool waited = TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) == child;
  if (!waited || length < 0) os::throw_error("waiting for a probe");
  ::close(pipe[0]);
  return {check.id,
          check.required,
          status == 0,
          WIFSIGNALED(status) ? describe_death(WTERMSIG(status))
                              : std::string(text.data(), static_cast<std::size_t>(length)),
          check.cost,
          check.remedy};
}

}  // namespace

std::vector<Result> run_checks(const std::filesystem::path& root) {
  std::vector<Result> results;
  results.reserve(checks.size());
  for (const Check& check : checks) results.push_back(run(check, root));
  return results;
}

}  // namespace tessera::doctor
