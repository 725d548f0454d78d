#include "tools/numa/host.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <optional>
#include <tuple>

#include "numa/topology.hpp"
#include "os/resources.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/program.hpp"

namespace tessera::scaling {
namespace {

/// A file's first line, or of a list of choices the one in brackets.
std::string setting_in(const std::string& file) {
  std::string value;
  if (!std::getline(std::ifstream(file), value)) return "unknown";
  const std::size_t chosen = value.find('[') + 1;
  return value.substr(chosen, value.find(']') - chosen);
}

/// From a file of lines such as "name: value".
std::optional<std::string> field_in(const std::string& file, std::string_view name) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t colon = line.find(": ");
    if (colon != std::string::npos && line.find(name) < colon) return line.substr(colon + 2);
  }
  return std::nullopt;
}

std::optional<std::size_t> bytes_in(const std::string& meminfo, std::string_view name) {
  const auto kib = field_in(meminfo, name);
  return kib ? std::optional(std::strtoull(kib->c_str(), nullptr, 10) << 10) : std::nullopt;
}

std::string cpu_file(unsigned cpu, std::string_view name) {
  return fmt::format("/sys/devices/system/cpu/cpu{}/{}", cpu, name);
}

std::vector<Host::Cpu> deal_cpus(const numa::Topology& topology,
                                 const std::vector<unsigned>& cpus) {
  std::map<std::string, int> threads_of_core;
  std::map<std::pair<int, int>, int> cores_of_node;
  std::map<std::tuple<int, int, int>, unsigned> order;
  for (const unsigned cpu : cpus) {
    const int node = topology.kernel_id(static_cast<numa::Cpu>(cpu));
    const std::string core = setting_in(cpu_file(cpu, "topology/thread_siblings_list"));
    const int thread = core == "unknown" ? 0 : threads_of_core[core]++;
    order[{thread, cores_of_node[{node, thread}]++, node}] = cpu;
  }
  std::vector<Host::Cpu> dealt;
  dealt.reserve(order.size());
  for (const auto& [rank, cpu] : order) dealt.push_back({cpu, std::get<2>(rank)});
  return dealt;
}

std::vector<std::pair<std::string, std::string>> read_settings(unsigned cpu,
                                                               const numa::Machine& machine) {
  constexpr std::array inherited{"default", "bind", "interleave", "other"};
  const std::string huge_pages = "/sys/kernel/mm/transparent_hugepage/";
  const bool is_virtual =
      field_in("/proc/cpuinfo", "flags").value_or("").find("hypervisor") != std::string::npos;
  return {
      {"tessera", cli::version()},
      {"compiler", __VERSION__},
      {"date", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))},
      {"kernel", setting_in("/proc/sys/kernel/osrelease")},
      {"cpu_model", field_in("/proc/cpuinfo", "model name").value_or("unknown")},
      {"virtual", is_virtual ? "yes" : "no"},
      {"smt", setting_in("/sys/devices/system/cpu/smt/control")},
      {"governor", setting_in(cpu_file(cpu, "cpufreq/scaling_governor"))},
      {"huge_pages", setting_in(huge_pages + "enabled")},
      {"shmem_huge_pages", setting_in(huge_pages + "shmem_enabled")},
      {"numa_balancing", setting_in("/proc/sys/kernel/numa_balancing")},
      {"memory_policy", inherited.at(static_cast<std::size_t>(machine.inherited))},
      {"load_average", setting_in("/proc/loadavg").substr(0, 4)},
  };
}

}  // namespace

Host Host::discover(std::vector<unsigned> cpus) {
  const numa::Topology topology = numa::Topology::discover();
  const auto allowed = topology.machine().kernel->allowed_cpus();
  if (cpus.empty()) cpus.assign(allowed.begin(), allowed.end());
  for (const unsigned cpu : cpus) {
    if (!std::ranges::binary_search(allowed, cpu))
      throw cli::UsageError(fmt::format("--cpus: this process may not use CPU {}", cpu));
  }

  const std::size_t limit = os::available_resources().memory_bytes;
  const std::size_t available =
      std::min(limit, bytes_in("/proc/meminfo", "MemAvailable").value_or(limit));
  Host host{{},
            topology.size(),
            deal_cpus(topology, cpus),
            0,
            read_settings(cpus.front(), topology.machine())};
  for (const numa::Machine::Entry& entry : topology.machine().nodes) {
    const std::string meminfo = fmt::format("/sys/devices/system/node/node{}/meminfo", entry.id);
    const std::size_t room = bytes_in(meminfo, "MemFree").value_or(available) +
                             bytes_in(meminfo, "Inactive(file)").value_or(0) +
                             bytes_in(meminfo, "Active(file)").value_or(0);
    Node node{entry.id,
              cpus,
              bytes_in(meminfo, "MemTotal").value_or(limit),
              entry.has_usable_memory ? room : 0,
              {entry.distances.begin(), entry.distances.end()}};
    std::erase_if(node.cpus, [&](unsigned cpu) {
      return topology.kernel_id(static_cast<numa::Cpu>(cpu)) != entry.id;
    });
    host.available_bytes = std::min(available, host.available_bytes + node.available_bytes);
    host.nodes.push_back(std::move(node));
  }
  if (host.nodes.size() == 1) host.nodes.front().distances = {10};  // The kernel's, by definition.
  return host;
}

std::string format_cpus(std::span<const unsigned> sorted) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < sorted.size(); first = ++last) {
    while (last + 1 < sorted.size() && sorted[last + 1] == sorted[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(sorted[first])
                                 : fmt::format("{}-{}", sorted[first], sorted[last]));
  }
  return fmt::format("{}", fmt::join(runs, ","));
}

}  // namespace tessera::scaling
