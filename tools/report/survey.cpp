#include "tools/report/survey.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <variant>

namespace tessera::report {
namespace {

/// True of one line for each collection, whatever the collector.
bool marks_collection(const Message& message) {
  if (const auto* cycle = std::get_if<Cycle>(&message.event)) return cycle->heap.has_value();
  const auto* pause = std::get_if<Pause>(&message.event);
  if (pause == nullptr || pause->kind == Pause::Kind::degenerated) return false;
  return pause->kind != Pause::Kind::phase || pause->name.starts_with("Init Mark");
}

}  // namespace

std::string_view ProcessNames::of(const Line& line, Division division) {
  // Each of the two clocks is rounded to a millisecond, and they are not read together.
  constexpr double jitter_seconds = 0.004;
  const auto& [place, pid] = line.writer;
  if (division == Division::none) return {};
  if (division == Division::first_word) return std::string_view(place).substr(0, place.find(' '));
  if (division == Division::place) return place;
  name_ = place;
  if (!pid.empty()) name_.append(name_.empty() ? "pid " : " pid ").append(pid);
  const Decorations& clocks = line.decorations;
  if (division == Division::start_time && clocks.wall && clocks.uptime) {
    const double start = *clocks.wall - *clocks.uptime;
    auto known = std::ranges::find_if(
        starts_, [start](double each) { return std::abs(each - start) < jitter_seconds; });
    if (known == starts_.end() && starts_.size() <= most) known = starts_.emplace(known);
    if (known != starts_.end()) *known = start;
    name_.append(name_.empty() ? "#" : " #").append(std::to_string(known - starts_.begin() + 1));
  }
  return name_;
}

void Survey::Stream::add(const Line& line) {
  const auto seconds = line.decorations.seconds();
  const bool marks = marks_collection(line.message);
  std::optional<double> position = seconds;
  if (!seconds && marks) position = static_cast<double>(*line.message.gc_id);
  if (position && last && *position != *last) rises_less_falls += *position > *last ? 1 : -1;
  if (position) last = position;

  if (line.message.is<UsingCollector>()) {
    has_header = true;
    forwards.add_header();
    backwards.add_header();
  } else if (marks) {
    has_first_collection |= line.message.gc_id == 0;
    forwards.add_collection(*line.message.gc_id, seconds);
    backwards.add_collection(-*line.message.gc_id, seconds ? std::optional(-*seconds) : seconds);
  }
}

void Survey::add(const Line& line) {
  const bool is_header = line.message.is<UsingCollector>();
  // Most lines are details of a pause, with its stamp, and would only cost time.
  const bool same_time =
      std::exchange(last_, line.decorations.seconds()) == line.decorations.seconds();
  if (lines_ > 0 && same_time && !is_header && !marks_collection(line.message)) return;
  has_header_ |= is_header;
  if (lines_++ == 0) opens_with_header_ = has_header_;
  // Until some line has a name, every division is the same, and one stands for all.
  if (!has_names_ && !names_.of(line, Division::start_time).empty()) {
    has_names_ = true;
    std::fill(divisions_.begin() + 1, divisions_.end(), divisions_.front());
  }
  for (std::size_t i = 0; i < (has_names_ ? divisions_.size() : 1); ++i) {
    Streams& streams = divisions_[i];
    if (streams.size() > ProcessNames::most) continue;
    const std::string_view name = names_.of(line, static_cast<Division>(i));
    auto stream = streams.find(name);
    if (stream == streams.end()) stream = streams.try_emplace(std::string(name)).first;
    stream->second.add(line);
  }
}

Survey::Verdict Survey::judge(Division division) const {
  const Streams& streams = divisions_[static_cast<std::size_t>(division)];
  std::int64_t rises_less_falls = 0;
  for (const auto& [name, stream] : streams) rises_less_falls += stream.rises_less_falls;
  const bool reversed = rises_less_falls < 0 && !opens_with_header_;

  Verdict verdict{{division, reversed ? Direction::newest_first : Direction::oldest_first}};
  verdict.cost = streams.size() - 1;
  verdict.plausible = streams.size() <= ProcessNames::most && 2 * streams.size() <= lines_;
  for (const auto& [name, stream] : streams) {
    const Continuity& continuity = reversed ? stream.backwards : stream.forwards;
    verdict.cost += continuity.breaks();
    verdict.arrangement.returns += continuity.returns();
    // One thread writes the header and another the collections, so the numbers are threads'.
    if (division >= Division::pid && has_header_ && stream.has_first_collection &&
        !stream.has_header) {
      verdict.plausible = false;
    }
  }
  return verdict;
}

Arrangement Survey::arrangement() const {
  if (lines_ == 0) return {};
  Verdict best = judge(Division::none);
  if (!has_names_) return best.arrangement;
  const bool broken = best.cost > 0;
  for (const Division division :
       {Division::first_word, Division::place, Division::pid, Division::start_time}) {
    const Verdict verdict = judge(division);
    // The costs are equal where one process follows another. In one place, that is a restart.
    const bool wins_tie = broken && division <= Division::place;
    if (verdict.plausible &&
        (verdict.cost < best.cost || (verdict.cost == best.cost && wins_tie)) &&
        divisions_[static_cast<std::size_t>(division)].size() >
            divisions_[static_cast<std::size_t>(best.arrangement.division)].size()) {
      best = verdict;
    }
  }
  return best.arrangement;
}

}  // namespace tessera::report
