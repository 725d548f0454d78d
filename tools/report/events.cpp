#include "tools/report/events.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "tools/report/scanner.hpp"

namespace tessera::report {
namespace {

using std::string_view;

/// Eleven days. Anything longer is a damaged line.
constexpr double longest_ms = 1e9;
constexpr double largest_count = 1e15;

/// Splits at the last space.
std::pair<string_view, string_view> split_last_word(string_view text) {
  const std::size_t at = text.rfind(' ') + 1;
  return {trimmed(text.substr(0, at)), text.substr(at)};
}

/// Removes a final "12.345ms" from `text`.
std::optional<double> take_duration(string_view& text) {
  const auto [rest, word] = split_last_word(text);
  const auto ms = Scanner(word).number("ms");
  if (!ms || *ms > longest_ms) return {};
  text = rest;
  return ms;
}

/// "24M->4M(256M)", "33275K(38400K)->5090K(38400K)" or "18M(12%)->42M(28%)".
std::optional<HeapChange> parse_change(string_view text) {
  Scanner in(text);
  const auto before = in.mebibytes();
  const auto after = in.until("->") ? in.mebibytes() : std::nullopt;
  if (!before || !after) return {};
  return HeapChange{*before, *after, in.take("(") ? in.mebibytes() : std::nullopt};
}

/// Removes a final "(...)" from `text` and returns its inside, which may hold parentheses.
string_view take_last_group(string_view& text) {
  if (!text.ends_with(')')) return {};
  int depth = 0;
  for (std::size_t at = text.size(); at-- > 0;) {
    if (text[at] == ')') ++depth;
    if (text[at] == '(' && --depth == 0) {
      const string_view inside = text.substr(at + 1, text.size() - at - 2);
      text = trimmed(text.substr(0, at));
      return inside;
    }
  }
  return {};
}

Event parse_pause(string_view text, Generation generation) {
  const auto ms = take_duration(text);
  // At level debug, ZGC names the parts of a pause like pauses.
  const bool part = contains(text, "Roots") && !text.starts_with("Final");
  if (!ms || part || text.starts_with("Mark Try")) return {};
  Pause pause;
  pause.ms = *ms;
  pause.generation = generation;
  const auto [title, sizes] = split_last_word(text);
  pause.heap = parse_change(sizes);
  if (pause.heap) text = title;
  if (const std::size_t at = text.find(" (Evacuation Failure"); at != string_view::npos) {
    pause.evacuation_failed = true;
    text = text.substr(0, at);
  }
  if (text.starts_with("Young") || text.starts_with("Full")) {
    pause.cause = take_last_group(text);
    pause.kind = text.starts_with("Full") ? Pause::Kind::full : Pause::Kind::young;
    if (contains(text, "(Mixed)")) pause.kind = Pause::Kind::mixed;
  } else if (text.starts_with("Degenerated")) {
    pause.kind = Pause::Kind::degenerated;
  }
  pause.name = text;
  return pause;
}

Event parse_cycle(Cycle::Kind kind, string_view text) {
  if (text.ends_with(" unfinished")) return {};
  Scanner in(text);
  if (const auto cause = in.until(") ")) {
    const auto heap = parse_change(in.rest());
    return heap ? Event(Cycle{kind, *cause, heap}) : Event();
  }
  if (!text.ends_with(')')) return {};
  return Cycle{kind, text.substr(0, text.size() - 1), {}};
}

Event parse_cleanup(string_view text) {
  const auto heap = take_duration(text) ? parse_change(split_last_word(text).second) : std::nullopt;
  return heap ? Event(Cleanup{*heap, contains(text, "(Young)")}) : Event();
}

Event parse_old_space(string_view text, Collector collector) {
  const auto change = parse_change(text);
  return change ? Event(OldSpace{change->after - change->before, collector}) : Event();
}

Event parse_regions(Scanner in, bool old) {
  const auto before = in.number("->");
  const auto after = in.number();
  return before && after ? Event(Regions{old, *before, *after}) : Event();
}

Event parse_row(Scanner in, HeapRow::Kind kind, Generation generation) {
  std::optional<HeapRow> row;
  while (const auto cell = in.until(" (")) {
    const auto size = Scanner(split_last_word(*cell).second).mebibytes();
    if (size) row = HeapRow{kind, generation, row ? row->first : *size, *size};
  }
  return row ? Event(*row) : Event();
}

template <typename Sized>
Event parse_size(Scanner in) {
  const auto size = in.mebibytes();
  return size ? Event(Sized{*size}) : Event();
}

Event parse_pretenured(Scanner in) {
  const auto bytes = in.number(" bytes");
  return bytes ? Event(Pretenured{*bytes / (1024 * 1024)}) : Event();
}

Event parse_promotion(Scanner in) {
  const auto bytes = in.until(", ") ? in.number(" bytes promoted") : std::nullopt;
  return bytes ? Event(Promotion{*bytes / (1024 * 1024)}) : Event();
}

Event parse_phase(string_view text, bool concurrent) {
  const auto ms = take_duration(text);
  if (!ms || concurrent == text.ends_with(':')) return {};
  // "Concurrent Mark (1.000s, 1.200s)".
  take_last_group(text);
  return Phase{concurrent ? text : text.substr(0, text.size() - 1), *ms, concurrent};
}

Event parse_workers(Scanner in) {
  return in.number(" of ") && in.number() && in.rest().empty() ? Event(Workers{}) : Event();
}

/// What follows "GC(N) ".
Event parse_collection(Scanner in) {
  Generation generation = Generation::whole_heap;
  if (in.take("y:")) generation = Generation::minor_young;
  if (in.take("Y:")) generation = Generation::major_young;
  if (in.take("O:")) generation = Generation::old;
  in = Scanner(trimmed(in.rest()));

  if (in.take("Pause ")) return parse_pause(in.rest(), generation);
  if (in.take("Garbage Collection (")) return parse_cycle(Cycle::Kind::single, in.rest());
  if (in.take("Minor Collection (")) return parse_cycle(Cycle::Kind::minor, in.rest());
  if (in.take("Major Collection (")) return parse_cycle(Cycle::Kind::major, in.rest());
  if (in.take("Concurrent cleanup ")) return parse_cleanup(in.rest());
  if (in.take("Concurrent ")) return parse_phase(in.rest(), true);
  if (in.take("Workers: ")) return parse_workers(in);
  if (in.take("Generation: young")) return CycleGeneration{false};
  if (in.take("Generation: old")) return CycleGeneration{true};
  if (!in.rest().empty() && in.rest().front() >= 'a') return parse_phase(in.rest(), false);
  if (in.take("To-space exhausted")) return EvacuationFailure{};
  if (in.take("Evacuation: ")) return parse_promotion(in);
  if (in.take("Pretenured: ")) return parse_pretenured(in);
  if (in.take("Tenured: ")) return parse_old_space(in.rest(), Collector::serial);
  if (in.take("CMS: ")) return parse_old_space(in.rest(), Collector::cms);
  if (in.take("ParOldGen: ") || in.take("PSOldGen: ")) {
    return parse_old_space(in.rest(), Collector::parallel);
  }
  if (in.take("Live:")) return parse_row(in, HeapRow::Kind::live, generation);
  if (in.take("Reclaimed:")) return parse_row(in, HeapRow::Kind::reclaimed, generation);
  if (in.take("Promoted:")) return parse_row(in, HeapRow::Kind::promoted, generation);
  if (in.take("Max Capacity: ")) return parse_size<MaxCapacity>(in);
  for (const string_view space : {"Eden", "Survivor", "Old", "Archive", "Humongous"}) {
    if (in.take(space) && in.take(" regions: ")) return parse_regions(in, space == "Old");
  }
  return {};
}

Event parse_using(string_view name) {
  static constexpr std::array<std::pair<string_view, Collector>, 6> names{{
      {"Serial", Collector::serial},
      {"Parallel", Collector::parallel},
      {"G1", Collector::g1},
      {"Concurrent Mark Sweep", Collector::cms},
      {"The Z Garbage Collector", Collector::zgc},
      {"Shenandoah", Collector::shenandoah},
  }};
  const auto* found = std::ranges::find(names, name, &std::pair<string_view, Collector>::first);
  return found == names.end() ? Event() : Event(UsingCollector{found->second});
}

/// Drops the measurements, so that triggers of one rule are counted together.
Trigger parse_trigger(string_view text) {
  if (contains(text, "System.gc()")) return {"System.gc()"};
  if (text.starts_with("Free")) return {"Free below threshold"};
  if (text.starts_with("Handle Allocation Failure")) return {"Allocation Failure"};
  if (contains(text, "GC request (")) return {take_last_group(text)};
  return {trimmed(text.substr(0, text.find_first_of("(,0123456789")))};
}

Event parse_safepoint(Scanner in) {
  const auto operation = in.until("\"");
  const auto reaching = in.until("Reaching safepoint: ") ? in.number(" ns") : std::nullopt;
  const auto total = in.until("Total: ") ? in.number(" ns") : std::nullopt;
  if (!operation || !reaching || !total) return {};
  const string_view last_thread = in.until("Last thread: ") ? in.rest() : string_view();
  return Safepoint{*operation, last_thread, *reaching / 1e6, *total / 1e6};
}

Event parse_jdk11_safepoint(Scanner in) {
  const auto total = in.number(" seconds, Stopping threads took: ");
  const auto reaching = in.number(" seconds");
  return total && reaching ? Event(Safepoint{{}, {}, *reaching * 1e3, *total * 1e3}) : Event();
}

Event parse_pacing(Scanner in) {
  const auto count = in.number(" delays, longest ");
  const auto longest = in.number("ms, total ");
  const auto total = in.number("ms");
  if (!count || !longest || !total || *count > largest_count || *total > longest_ms) return {};
  return Pacing{static_cast<std::uint64_t>(*count), *longest, *total};
}

Event parse_losses(Scanner in) {
  Losses losses{};
  for (std::size_t i = 0; i < losses.ms.size(); ++i) {
    if (!in.take(runtime::delay_causes[i].name)) continue;
    const auto ms = in.take(" ") ? in.number("ms") : std::nullopt;
    if (!ms || *ms > longest_ms) return {};
    losses.ms[i] = *ms;
    in.take(", ");
  }
  return losses;
}

Event parse_dropped(Scanner in) {
  const auto count = in.number(" (");
  if (!count || *count > largest_count) return {};
  return DroppedLines{static_cast<std::uint64_t>(*count)};
}

/// A line that belongs to no collection.
Event parse_general(string_view text) {
  Scanner in(text);
  if (in.take("Safepoint \"")) return parse_safepoint(in);
  if (in.take("Entering safepoint region: ")) return SafepointBegins{in.rest()};
  if (in.take("Total time for which application threads were stopped: ")) {
    return parse_jdk11_safepoint(in);
  }
  if (in.take("Allocation Stall (") || in.take("Relocation Stall (")) {
    const string_view kind = text.substr(0, text.find(" ("));
    const auto ms = take_duration(text);
    return ms ? Event(Stall{kind, *ms}) : Event();
  }
  if (text.ends_with("%): <total>")) {
    const auto ms = in.number(" of ");
    return ms && *ms > 0 ? Event(Stall{"Pacing", *ms}) : Event();
  }
  if (in.take("Pacing: ")) return parse_pacing(in);
  if (in.take("Lost to: ")) return parse_losses(in);
  if (in.take("Dropped lines: ")) return parse_dropped(in);
  if (in.take("Log format: ")) return FormatVersion{in.number().value_or(0)};
  if (in.take("Out Of Memory (")) return OutOfMemory{};
  if (in.take("Trigger") && in.until(": ")) return parse_trigger(in.rest());
  if (in.take("Using ") || in.take("Initializing ")) return parse_using(in.rest());
  if (in.take("Version: ")) return JdkVersion{in.rest().substr(0, in.rest().find_first_of(" +-"))};
  if (in.take("Heap Region Size: ") || in.take("Heap region size: ")) {
    return parse_size<RegionSize>(in);
  }
  if (in.take("Max Capacity: ")) return parse_size<MaxCapacity>(in);
  if (in.take("Tessera ")) {
    if (const auto version = in.until(", collector ")) return TesseraBanner{*version, in.rest()};
  }
  return text == "Heap" ? Event(Exit{}) : Event();
}

}  // namespace

Message parse_message(std::string_view text) {
  Scanner in(text);
  const auto id = in.take("GC(") ? in.number(")") : std::nullopt;
  if (!id || *id > largest_count) return {{}, parse_general(text)};
  return {static_cast<std::int64_t>(*id), parse_collection(Scanner(trimmed(in.rest())))};
}

}  // namespace tessera::report
