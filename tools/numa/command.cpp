#include "tools/numa/command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <sstream>

#include "tools/bench/selection.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/process.hpp"
#include "tools/html/page.hpp"
#include "tools/numa/render.hpp"
#include "tools/numa/trial.hpp"

namespace tessera::scaling {
namespace {

struct Request {
  bench::Selection selection;  ///< With --exec, its names are the program's arguments.
  std::vector<std::string> threads;
  std::vector<std::string> workers;
  std::vector<std::string> policies;
  std::vector<std::string> modes;
  std::vector<std::string> cpus;
  int repeat = 1;
  std::string exec;
  std::string html;
};

Options parse_for(std::string_view flag, const std::string& text, const Options& base = {}) {
  try {
    return Options::parse(text, base);
  } catch (const OptionError& error) {
    throw cli::UsageError(fmt::format("{}: {}", flag, error.what()));
  }
}

/// Ascending, with zero for "auto".
std::vector<std::size_t> counts_in(std::string_view flag, const std::vector<std::string>& words,
                                   bool allows_auto) {
  std::vector<std::size_t> counts;
  for (const std::string& word : words) {
    const bool is_number =
        word.size() <= 4 && word.find_first_not_of("0123456789") == std::string::npos;
    const std::size_t count = is_number ? std::strtoul(word.c_str(), nullptr, 10) : 0;
    if ((count == 0 || count > bench::Plan::max_threads) && !(allows_auto && word == "auto"))
      throw cli::UsageError(fmt::format("{}: '{}' is not a whole number from 1 to {}", flag, word,
                                        bench::Plan::max_threads));
    counts.push_back(count);
  }
  std::ranges::sort(counts);
  counts.erase(std::unique(counts.begin(), counts.end()), counts.end());
  return counts;
}

/// These would quietly override the sweep, or be overridden by it.
void reject_swept_options(std::string_view source, const std::string& text) {
  const Options one =
      parse_for(source, text, {.workers = 1, .gc_cpus = {0}, .numa = NumaPolicy::local});
  const Options other =
      parse_for(source, text, {.workers = 2, .gc_cpus = {1}, .numa = NumaPolicy::off});
  const auto reject_if = [&](bool is_set, const char* option, const char* flag) {
    if (is_set)
      throw cli::UsageError(
          fmt::format("{} sets {}, which is swept; use {}", source, option, flag));
  };
  reject_if(one.workers == other.workers, "workers", "--workers");
  reject_if(one.gc_cpus == other.gc_cpus, "gc-cpus", "--cpus");
  reject_if(one.numa == other.numa, "numa", "--policies");
}

std::string find_program(const std::string& name) {
  const auto runs = [](const std::filesystem::path& path) {
    return ::access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path);
  };
  std::istringstream folders(name.find('/') == std::string::npos ? cli::variable("PATH") : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (const auto path = std::filesystem::path(folder) / name; runs(path)) return path;
  }
  if (!runs(name)) throw cli::UsageError(fmt::format("--exec: '{}' is not a program", name));
  return name;
}

class Sweep {
 public:
  /// Throws UsageError, before anything is printed.
  explicit Sweep(const Request& request);

  void run();

 private:
  using Trial = std::function<void(Result&)>;

  [[nodiscard]] Axes axes(std::size_t most_threads) const;
  void sweep_workload(std::size_t workload);
  void sweep_program();
  void sweep(const std::string& name, const Axes& axes, const Trial& trial);
  void finish();

  const Request& request_;
  const bench::Selection& selection_;
  Host host_;
  std::vector<std::size_t> threads_;
  std::vector<std::size_t> workers_;
  std::vector<std::size_t> workloads_;
  std::string program_;
  std::vector<Result> results_;
  cli::Progress progress_;
};

Sweep::Sweep(const Request& request)
    : request_(request),
      selection_(request.selection),
      host_(Host::discover(
          request.cpus.empty()
              ? std::vector<unsigned>()
              : parse_for("--cpus", fmt::format("gc-cpus={}", fmt::join(request.cpus, "+")))
                    .gc_cpus)),
      threads_(counts_in("--threads", request.threads, false)),
      workers_(counts_in("--workers", request.workers, true)) {
  reject_swept_options("--options", selection_.options);
  reject_swept_options("TESSERA_OPTIONS", cli::variable("TESSERA_OPTIONS"));
  [[maybe_unused]] const Options checked = selection_.heap_options({}, selection_.heap);
  if (request.exec.empty()) {
    try {
      for (const bench::Plan& plan : selection_.plans()) workloads_.push_back(plan.workload);
    } catch (const std::invalid_argument& error) {
      throw cli::UsageError(fmt::format("{}; tessera bench --help lists them", error.what()));
    }
    host_.settings.emplace_back("scale", fmt::format("{}", selection_.scale));
  } else {
    if (!request.modes.empty() || selection_.scale != 1 || selection_.heap == "tight" ||
        selection_.heap == "roomy")
      throw cli::UsageError(
          "--modes, --scale and a tight or roomy --heap are for the workloads, not for --exec");
    program_ = find_program(request.exec);
    host_.settings.emplace_back("arguments", fmt::format("{}", fmt::join(selection_.names, " ")));
  }
  host_.settings.emplace_back("repeat", std::to_string(request.repeat));
}

Axes Sweep::axes(std::size_t most_threads) const {
  const std::size_t cpus = std::min<std::size_t>(host_.cpus.size(), bench::Plan::max_threads);
  Axes axes{{}, request_.policies, threads_, workers_, {}};
  if (!program_.empty()) axes.modes = {Mode::program};
  for (const Mode mode : {Mode::copies, Mode::shared}) {
    if (program_.empty() &&
        (request_.modes.empty() || std::ranges::count(request_.modes, to_string(mode)) != 0))
      axes.modes.push_back(mode);
  }
  if (axes.policies.empty()) {
    axes.policies = {"local", "follow", "interleave", "off"};
    if (host_.heap_nodes == 1) axes.policies.resize(1);
  }
  if (axes.threads.empty())
    axes.threads = doubling_up_to(std::clamp<std::size_t>(most_threads, 1, cpus));
  std::erase_if(axes.threads, [&](std::size_t count) { return count > most_threads; });
  if (axes.workers.empty() && !axes.threads.empty()) {
    axes.workers = {0};
    axes.further_workers = doubling_up_to(std::min(cpus, axes.threads.back()));
    axes.further_workers.pop_back();  // About what the heap chooses.
  }
  return axes;
}

void Sweep::sweep_workload(std::size_t workload) {
  const bench::WorkloadSpec& spec = bench::workloads.at(workload);
  const std::string name(spec.name);
  const bool fits_itself = selection_.heap.empty() &&
                           Options::parse(selection_.options).heap == 0 &&
                           Options::parse(cli::variable("TESSERA_OPTIONS")).heap == 0;
  const std::size_t room = fits_itself ? copies_that_fit(host_, spec) : bench::Plan::max_threads;
  const Axes fitting = axes(room);
  if (room < axes(bench::Plan::max_threads).threads.back()) {
    progress_.clear();
    cli::print_diagnostic(
        fmt::format("{}: memory has room for {} copies of {} MiB, so no more are tried", name, room,
                    spec.tight_heap_mib));
  }
  if (fitting.threads.empty()) return;

  const std::size_t most = fitting.threads.back();
  sweep(name, fitting, [&](Result& result) {
    const Point& point = result.point;
    const bench::Plan plan = plan_for(workload, selection_.scale, point, most);
    const std::size_t copies = point.mode == Mode::shared ? most : point.threads;
    Options options = selection_.heap_options(
        plan,
        fits_itself ? std::to_string(copies * heap_for_each(host_, spec, most)) : selection_.heap);
    options = Options::parse("numa=" + point.policy, options);
    options.workers = point.workers;
    try_workload(host_, plan, options, result);
  });
}

void Sweep::sweep_program() {
  std::vector<std::string> argv = selection_.names;
  argv.insert(argv.begin(), program_);
  std::string common;
  for (const std::string& part :
       {selection_.options, selection_.collector.empty() ? "" : "collector=" + selection_.collector,
        selection_.heap.empty() ? "" : "heap=" + selection_.heap, cli::variable("TESSERA_OPTIONS")})
    common += part.empty() ? "" : part + ',';
  sweep(request_.exec, axes(bench::Plan::max_threads), [&](Result& result) {
    const Point& point = result.point;
    const std::string workers = point.workers == 0 ? "auto" : std::to_string(point.workers);
    try_program(host_, argv, fmt::format("{}numa={},workers={}", common, point.policy, workers),
                result);
  });
}

/// Goes through all the points for each repetition, so that drift falls on them alike.
void Sweep::sweep(const std::string& name, const Axes& axes, const Trial& trial) {
  std::vector<Result> found;
  for (const Point& point : axes.points()) found.push_back({name, point});
  for (int round = 1; round <= request_.repeat; ++round) {
    for (Result& result : found) {
      const Point& point = result.point;
      const std::string label = fmt::format("{} ({}, numa={}, threads={})", name,
                                            to_string(point.mode), point.policy, point.threads);
      progress_.show(fmt::format("{}, run {} of {}", label, round, request_.repeat));
      try {
        trial(result);
      } catch (const OptionError& error) {
        throw cli::UsageError(error.what());
      } catch (const std::exception& error) {
        throw std::runtime_error(fmt::format("{}: {}", label, error.what()));
      }
    }
  }
  progress_.clear();
  relate(found);
  for (const Result& result : found) {
    if (selection_.json) fmt::print("{}\n", render_json(host_, result));
    results_.push_back(result);
  }
  cli::flush_output();
}

void Sweep::finish() {
  progress_.clear();
  if (results_.empty()) return;
  if (!selection_.json) fmt::print("{}{}", render_host(host_), render_table(results_));
  if (!request_.html.empty()) html::save(request_.html, render_html(host_, results_));
}

/// Gives the results that it has even if a later run fails.
void Sweep::run() {
  try {
    if (!program_.empty()) sweep_program();
    for (const std::size_t workload : workloads_) sweep_workload(workload);
  } catch (...) {
    finish();
    throw;
  }
  finish();
  if (results_.empty()) throw std::runtime_error("nothing fits in memory; --heap sets a size");
}

}  // namespace

cli::Command command() {
  const auto request = std::make_shared<Request>();
  bench::Selection& selection = request->selection;
  std::vector<cli::Argument> arguments =
      selection.arguments("tight, roomy, a size such as 2G, or auto (default: what fits)");
  std::erase_if(arguments, [](const cli::Argument& each) {
    return each.name == "WORKLOAD" || each.name == "--threads" || each.name == "--live";
  });
  arguments.insert(
      arguments.begin(),
      {{"WORKLOAD", &selection.names,
        "The workloads to run (default: all), or with --exec the program's arguments"},
       {"--threads", &request->threads,
        "Numbers of threads (default: 1, 2, 4 and so on, up to the CPUs)"},
       {.name = "--workers",
        .target = &request->workers,
        .help = "Numbers of GC workers, or auto (default: auto, and fewer with the most threads)",
        .words = {"auto"}},
       {"--policies",
        &request->policies,
        "Values of the option numa (default: all, or on one node local)",
        {},
        {"local", "follow", "interleave", "off"}},
       {"--modes",
        &request->modes,
        "A copy for each thread, or fixed work shared among them (default: both)",
        {},
        {"copies", "shared"}},
       {"--cpus", &request->cpus,
        "The CPUs to use, as in 0-7,16-23 (default: all that are allowed)"},
       {"--repeat", &request->repeat, "Runs at each point, of which the median is shown",
        cli::Range{1, 1000}},
       {"--exec", &request->exec, "Sweeps this program; {threads} in its arguments is replaced"},
       {"--html", &request->html, "Also write a self-contained page with charts to this file"}});
  return {"numa", "Measure scaling over threads, workers and placement policies", arguments,
          [request] {
            Sweep(*request).run();
            return cli::ExitStatus::success;
          }};
}

}  // namespace tessera::scaling
