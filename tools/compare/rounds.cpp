#include "tools/compare/rounds.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <utility>

#include "tools/cli/output.hpp"

namespace tessera::compare {
namespace {

/// The distinct launches, and what each has given so far.
class Schedule {
 public:
  Schedule(std::span<const Match> matches, std::function<Sample(const Launch&)> run)
      : run_(std::move(run)) {
    for (const Match& match : matches) {
      const Case& work = match.work;
      add(work, tessera_title(work), tessera_launch(work), {"tessera"});
      for (const Contender& peer : match.peers)
        add(work, peer.name, peer.launch(work), {peer.name, peer.setup});
    }
  }

  void add_small_pages(const Case& work) {
    add(work, tessera_title(work) + " in small pages", tessera_launch(work.in_small_pages()),
        {"tessera-small-pages"});
  }

  /// Runs whatever has not yet run in this round, which starts with a later launch than the one
  /// before it did, so that none always has the same place.
  void complete(std::size_t round, const std::string& stage) {
    for (std::size_t turn = 0; turn < jobs_.size(); ++turn) {
      Job& job = jobs_[(round + turn) % jobs_.size()];
      Series& series = job.series;
      if (!series.failure.empty() || series.samples.size() > round) continue;
      progress_.show(fmt::format("{}: {} on {}", stage, job.title, job.subject));
      try {
        series.samples.push_back(run_(job.launch));
      } catch (const RunFailed& failure) {
        series.samples.clear();
        series.failure = failure.what();
        progress_.clear();
        cli::print_diagnostic(
            fmt::format("{} fails on {}: {}", job.title, job.subject, series.failure));
      }
    }
  }

  [[nodiscard]] CaseResult result_of(const Match& match) const {
    const Case& work = match.work;
    CaseResult result{work, {find(tessera_launch(work))->series}};
    for (const Contender& peer : match.peers)
      result.series.push_back(find(peer.launch(work))->series);
    const auto small = find(tessera_launch(work.in_small_pages()));
    if (small != jobs_.end() && needs_small_pages(result)) result.small_pages = small->series;
    return result;
  }

 private:
  struct Job {
    Launch launch;
    std::string title;
    std::string subject;
    Series series;
  };

  [[nodiscard]] std::vector<Job>::const_iterator find(const Launch& launch) const {
    return std::ranges::find(jobs_, launch, &Job::launch);
  }

  void add(const Case& work, const std::string& title, const Launch& launch, const Series& empty) {
    if (find(launch) != jobs_.end()) return;
    std::string subject = fmt::format("{}, heap {}", work.plan.spec().name, work.heap_name);
    if (work.plan.threads > 1) subject += ", " + threads_text(work.plan.threads);
    jobs_.push_back({launch, title, subject, empty});
  }

  std::function<Sample(const Launch&)> run_;
  std::vector<Job> jobs_;
  cli::Progress progress_;
};

}  // namespace

std::vector<CaseResult> run_rounds(std::span<const Match> matches, std::size_t rounds,
                                   const std::string& stage,
                                   const std::function<Sample(const Launch&)>& run) {
  Schedule schedule(matches, run);
  for (std::size_t round = 0; round < rounds; ++round) {
    const std::string place = fmt::format("{}, round {} of {}", stage, round + 1, rounds);
    schedule.complete(round, place);
    if (round > 0) continue;
    for (const Match& match : matches) {
      if (needs_small_pages(schedule.result_of(match))) schedule.add_small_pages(match.work);
    }
    schedule.complete(round, place);
  }

  std::vector<CaseResult> results;
  results.reserve(matches.size());
  for (const Match& match : matches) results.push_back(schedule.result_of(match));
  return results;
}

}  // namespace tessera::compare
