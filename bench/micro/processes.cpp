// What a heap adds to a whole process that hardly uses it. The programs are in small/.
#include <spawn.h>
#include <sys/wait.h>

#include <benchmark/benchmark.h>
#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

namespace tessera::bench {
namespace {

/// A run of one of the programs, with nothing in its environment but the collector's name.
class SmallProcess {
 public:
  enum class Stops : bool { never, at_its_largest };

  SmallProcess(const std::filesystem::path& program, const std::string& collector, Stops stops) {
    std::string path = program;
    std::string stop = "stop";
    std::string options = "TESSERA_OPTIONS=collector=" + collector;
    const std::array<char*, 3> arguments{path.data(),
                                         stops == Stops::never ? nullptr : stop.data()};
    const std::array<char*, 2> environment{options.data()};
    if (const int error = ::posix_spawn(&id_, path.c_str(), nullptr, nullptr, arguments.data(),
                                        environment.data())) {
      throw std::system_error(error, std::generic_category(), path);
    }
  }

  /// Its proportional set size when it stops. It then goes on.
  [[nodiscard]] double mib_at_stop() const {
    ::waitpid(id_, nullptr, WUNTRACED);
    std::ifstream totals("/proc/" + std::to_string(id_) + "/smaps_rollup");
    for (std::string word; totals >> word && word != "Pss:";) {
    }
    double kib = 0;
    totals >> kib;
    ::kill(id_, SIGCONT);
    if (!totals) throw std::runtime_error("cannot read a small program's smaps_rollup");
    return kib / 1024;
  }

  void await_end() const {
    if (int status = 0; ::waitpid(id_, &status, 0) != id_ || status != 0)
      throw std::runtime_error("a small program failed");
  }

 private:
  pid_t id_ = 0;
};

double ms_to_run(const std::filesystem::path& program, const std::string& collector) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  SmallProcess(program, collector, SmallProcess::Stops::never).await_end();
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double mib_to_run(const std::filesystem::path& program, const std::string& collector) {
  const SmallProcess process(program, collector, SmallProcess::Stops::at_its_largest);
  const double size = process.mib_at_stop();
  process.await_end();
  return size;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// From before the process is made until it has been reaped, in turn with the plain program.
void whole_process(benchmark::State& state, const std::string& name) {
  const std::string collector =
      std::array{"regional", "parallel", "concurrent"}.at(static_cast<std::size_t>(state.range(0)));
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "small";
  const auto program = folder / name;
  const auto plain = folder / "plain";
  std::vector<double> times;
  std::vector<double> plain_times;
  while (state.KeepRunning()) {
    plain_times.push_back(ms_to_run(plain, collector));
    state.SetIterationTime(times.emplace_back(ms_to_run(program, collector)) / 1000);
  }
  state.SetLabel(collector);
  state.counters["median_ms"] = median_of(times);
  state.counters["plain_ms"] = median_of(plain_times);
  state.counters["pss_mib"] = mib_to_run(program, collector);
  state.counters["plain_pss_mib"] = mib_to_run(plain, collector);
}

void for_each_small_run(benchmark::internal::Benchmark* runs) {
  runs->DenseRange(0, 2)->UseManualTime()->Iterations(200)->Unit(benchmark::kMillisecond);
}
BENCHMARK_CAPTURE(whole_process, cpp_static, "cpp_static")->Apply(for_each_small_run);
BENCHMARK_CAPTURE(whole_process, cpp_shared, "cpp_shared")->Apply(for_each_small_run);
BENCHMARK_CAPTURE(whole_process, c_static, "c_static")->Apply(for_each_small_run);
BENCHMARK_CAPTURE(whole_process, c_shared, "c_shared")->Apply(for_each_small_run);

}  // namespace
}  // namespace tessera::bench
