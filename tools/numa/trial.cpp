#include "tools/numa/trial.hpp"

#include <fmt/format.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <nlohmann/json.hpp>
#include <sstream>

#include "os/error.hpp"
#include "os/thread.hpp"
#include "tools/cli/process.hpp"
#include "tools/report/logs.hpp"

namespace tessera::scaling {
namespace {

void confine_to(const std::vector<Host::Cpu>& cpus, std::optional<int> node = std::nullopt) {
  std::vector<unsigned> numbers;
  for (const Host::Cpu& cpu : cpus) {
    if (cpu.node == node.value_or(cpu.node)) numbers.push_back(cpu.number);
  }
  if (!os::CpuSet::of(numbers).confine_this_thread())
    throw std::runtime_error(fmt::format("cannot run on CPUs {}", fmt::join(numbers, ",")));
}

/// On a thread of its own, whose CPUs a heap or a child process inherits.
template <class Work>
auto on_cpus(const std::vector<Host::Cpu>& cpus, Work work) {
  return std::async(std::launch::async,
                    [&] {
                      confine_to(cpus);
                      return work();
                    })
      .get();
}

NumaStatistics since(const NumaStatistics& before, NumaStatistics now) {
  for (std::size_t from = 0; from < now.nodes.size(); ++from) {
    for (std::size_t to = 0; to < now.nodes.size(); ++to)
      now.copied_bytes[from][to] -= before.copied_bytes[from][to];
  }
  now.scanned_objects -= before.scanned_objects;
  now.remote_objects -= before.remote_objects;
  now.spilled_bytes -= before.spilled_bytes;
  now.migrated_bytes -= before.migrated_bytes;
  return now;
}

/// Where a program's heaps write their logs.
class LogFolder {
 public:
  LogFolder() : path_(std::filesystem::temp_directory_path() / "tessera-numa-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr)
      os::throw_error("making a folder for the program's GC log");
  }
  LogFolder(const LogFolder&) = delete;
  LogFolder& operator=(const LogFolder&) = delete;
  ~LogFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string option() const {
    return fmt::format("log={}/gc-%p.log,log-size=1T", path_);
  }

  /// None unless exactly one process wrote a log, and that is whole.
  [[nodiscard]] std::optional<report::Figures> read() const {
    std::vector<std::string> files;
    for (const auto& file : std::filesystem::directory_iterator(path_))
      files.push_back(file.path());
    if (files.size() != 1 || std::filesystem::is_empty(files.front())) return std::nullopt;
    report::Figures log = report::read_logs(files).front();
    return log.dropped_lines == 0 ? std::optional(std::move(log)) : std::nullopt;
  }

 private:
  std::string path_;
};

std::string last_line(const std::string& text) {
  std::string last;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty()) last = line;
  }
  return last;
}

/// Takes the figures that a program gives in a last line of JSON.
void read_own_figures(const std::string& output, Sample& sample) {
  const auto own = nlohmann::json::parse(last_line(output), nullptr, false);
  const auto number = [&](const char* key) {
    return own.contains(key) && own[key].is_number() ? std::optional(own[key].get<double>())
                                                     : std::nullopt;
  };
  sample.steps_per_second = number("steps_per_second").value_or(sample.steps_per_second);
  if (sample.steps_per_second <= 0)
    throw std::runtime_error("its steps_per_second is not above zero");
  sample.local_fraction = number("local_fraction");
}

}  // namespace

void try_workload(const Host& host, const bench::Plan& plan, const Options& options,
                  Result& result) {
  const std::vector<Host::Cpu> cpus = cpus_for(host, result.point);
  std::atomic<std::size_t> started{0};
  NumaStatistics before;
  Sample sample;
  const bench::Hooks hooks{
      .around_copy =
          [&](Heap& heap, const std::function<void()>& run) {
            const int node = cpus[started++ % cpus.size()].node;
            confine_to(cpus, node);
            Mutator m(heap);
            // A copy's arrays are its own.
            if (heap.options().numa != NumaPolicy::interleave) m.place_large_on(node);
            run();
          },
      .before = [&](Heap& heap) { before = heap.numa_statistics(); },
      .after =
          [&](Heap& heap) {
            sample.numa = since(before, heap.numa_statistics());
            sample.local_fraction = Heap::Enter(heap).placement().local_fraction();
          },
  };
  const bench::HeapRun run =
      on_cpus(cpus, [&] { return bench::run_in_heap(plan, options, bench::Api::cpp, hooks); });
  sample.seconds = run.measurement.wall.count();
  sample.steps_per_second = static_cast<double>(plan.timed_steps()) * plan.threads / sample.seconds;
  sample.pauses = run.pauses;
  result.options = to_string(run.options);
  result.collector = to_string(run.options.collector);
  result.workers = run.options.workers;
  result.samples.push_back(sample);
}

void try_program(const Host& host, std::vector<std::string> argv, const std::string& options,
                 Result& result) {
  constexpr std::string_view placeholder = "{threads}";
  const std::string threads = std::to_string(result.point.threads);
  for (std::string& word : std::span(argv).subspan(1)) {
    for (std::size_t at = 0; (at = word.find(placeholder, at)) != std::string::npos;)
      word.replace(at, placeholder.size(), threads);
  }
  const LogFolder logs;
  Sample sample;
  const cli::ProcessResult ended = on_cpus(cpus_for(host, result.point), [&] {
    const auto start = std::chrono::steady_clock::now();
    auto process = cli::run_process(
        argv, {{"TESSERA_OPTIONS", logs.option() + ',' + options}, {"TESSERA_THREADS", threads}});
    sample.seconds = bench::Seconds(std::chrono::steady_clock::now() - start).count();
    return process;
  });
  if (ended.status != 0) {
    const std::string said = last_line(ended.err);
    throw std::runtime_error(
        fmt::format("it ended with status {}{}{}", ended.status, said.empty() ? "" : ": ", said));
  }
  sample.steps_per_second = 1 / sample.seconds;
  read_own_figures(ended.out, sample);
  if (const auto log = logs.read()) {
    using bench::Milliseconds;
    sample.pauses = {log->pauses.count, Milliseconds(log->pauses.total_ms),
                     Milliseconds(log->pause_percentile(99).value_or(0)),
                     Milliseconds(log->pauses.max_ms)};
    result.collector = log->tessera_collector;
  }
  result.options = options;
  result.workers = result.point.workers;
  result.samples.push_back(sample);
}

}  // namespace tessera::scaling
