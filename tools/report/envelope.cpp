#include "tools/report/envelope.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>

#include "tools/files/json.hpp"
#include "tools/report/scanner.hpp"

namespace tessera::report {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;
constexpr std::string_view hard_space = "\xc2\xa0";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::string without_colours(std::string_view line) {
  std::string plain;
  Scanner in(line);
  while (const auto before = in.until("\x1b[")) {
    plain += *before;
    const std::size_t end = in.rest().find_first_not_of("0123456789;");
    if (end != nowhere && in.rest()[end] == 'm') {
      in.until("m");
    } else {
      plain += "\x1b[";
    }
  }
  return plain.append(in.rest());
}

/// As text copied from a web page has them.
std::string without_hard_spaces(std::string_view line) {
  std::string plain;
  Scanner in(line);
  while (const auto before = in.until(hard_space)) plain.append(*before).append(" ");
  return plain.append(in.rest());
}

bool is_array(std::string_view line) {
  return line.starts_with('[') && trimmed(line.substr(1)).starts_with('{');
}

bool has_log_line(std::string_view text) {
  const Decorations line = split_decorations(text);
  return line.gc_tags || line.seconds() || line.message.starts_with("GC(");
}

bool names_place(std::string_view key) {
  static constexpr std::array parts{"host",     "pod", "container", "unit", "identifier", "service",
                                    "instance", "app", "logstream", "task", "file"};
  return !contains(key, "time") &&
         std::ranges::any_of(parts, [key](const char* part) { return contains(key, part); });
}

/// Times, dates and the like differ between the lines of one writer.
bool names_writer(std::string_view word) {
  constexpr std::string_view others =
      " Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec Mon Tue Wed Thu Fri Sat Sun stdout stderr "
      "F P AM PM ";
  for (std::size_t at = word.find(':', 1); at != nowhere; at = word.find(':', at + 1)) {
    if (is_digit(word[at - 1]) && at + 1 < word.size() && is_digit(word[at + 1])) return false;
  }
  const bool is_address = std::ranges::count(word, '.') == 3;
  return (is_address || std::ranges::any_of(word, is_letter)) &&
         !contains(others, " " + std::string(word) + " ");
}

}  // namespace

void Envelope::add_place(std::string_view word) {
  if (word.empty()) return;
  if (!writer_.place.empty()) writer_.place += ' ';
  writer_.place += word;
}

/// "[pod/web-a/app] ", "web-1  | " or "Mar  1 12:00:00 host java[812]: ".
void Envelope::read_prefix(std::string_view prefix) {
  while (!prefix.empty()) {
    const std::size_t end = std::min(prefix.find_first_of(" \t|[],\"<>"), prefix.size());
    std::string_view word = prefix.substr(0, end);
    prefix.remove_prefix(end);
    if (prefix.starts_with(']') && is_whole_number(word)) writer_.pid = word;
    // grep's "FILE:LINE:".
    if (word.ends_with(':')) word.remove_suffix(1);
    if (const std::size_t colon = word.find(':');
        colon != nowhere && is_letter(word.front()) && is_whole_number(word.substr(colon + 1))) {
      word = word.substr(0, colon);
    }
    if (names_writer(word)) add_place(word);
    if (!prefix.empty()) prefix.remove_prefix(1);
  }
}

/// Whichever string is a log line is the message, so that the key does not matter.
bool Envelope::open_json() {
  if (!contains(contents_, "[") && !contains(contents_, "GC(")) return false;
  // Indented JSON has one member on a line.
  const bool is_member = trimmed(contents_).starts_with('"');
  const std::size_t brace = is_member || is_array(contents_) ? 0 : contents_.find('{');
  if (brace == nowhere) return false;
  const std::string json = std::string(is_member ? "{" : "").append(contents_.substr(brace));

  std::string message;
  std::string pid;
  std::map<std::string, std::string> places;  // Sorted, since journald's keys come in any order.
  files::for_each_scalar(json, [&](const files::JsonScalar& scalar) {
    if (has_log_line(scalar.text)) {
      if (message.empty())
        message = scalar.text.substr(0, scalar.text.find_last_not_of("\r\n") + 1);
      held_several_ |= contains(message, "\n") ||
                       (!contains(scalar.text, message) && !contains(message, scalar.text));
      return;
    }
    std::string key(scalar.path);
    for (char& c : key) c = is_letter(c) ? static_cast<char>(c | ' ') : c;
    if (key.ends_with("pid") || key.ends_with("procid")) {
      pid = scalar.text;
    } else if (names_place(key)) {
      places[key] = scalar.text;
    }
  });
  if (message.empty()) return false;
  read_prefix(contents_.substr(0, brace));
  for (const auto& [key, value] : places) add_place(value);
  if (!pid.empty()) writer_.pid = pid;
  contents_ = unwrapped_ = std::move(message);
  return true;
}

/// A field of CSV or of logfmt, whose text begins at `at`.
void Envelope::open_quotes(std::size_t at) {
  read_prefix(contents_.substr(0, at));
  std::string literal = "\"";
  for (; at < contents_.size(); ++at) {
    const std::string_view pair = contents_.substr(at, 2);
    if (pair == "\"\"" || pair.starts_with('\\')) {
      literal.append("\\").append(pair.substr(1));
      ++at;
    } else if (pair.starts_with('"')) {
      break;
    } else {
      literal += pair.front();
    }
  }
  std::string field = literal.substr(1);
  files::for_each_scalar(literal + '"', [&](const files::JsonScalar& text) { field = text.text; });
  read_prefix(contents_.substr(std::min(at, contents_.size())));
  contents_ = unwrapped_ = std::move(field);
}

Decorations Envelope::open(std::string_view line) {
  // A shipper may wrap what a container runtime has wrapped.
  constexpr int most_layers = 3;
  writer_.place.clear();
  writer_.pid.clear();
  held_several_ = false;
  contents_ = line;
  for (int layer = 0;; ++layer) {
    if (contents_.find('\x1b') != nowhere) contents_ = unwrapped_ = without_colours(contents_);
    if (contains(contents_, hard_space)) contents_ = unwrapped_ = without_hard_spaces(contents_);
    const Decorations decorations = split_decorations(contents_);
    if (layer < most_layers &&
        (!decorations.present || contains(decorations.prefix, "\"") || is_array(contents_))) {
      if (open_json()) continue;
      if (decorations.prefix.ends_with('"')) {
        open_quotes(decorations.prefix.size());
        continue;
      }
    }
    read_prefix(decorations.prefix);
    add_place(decorations.host);
    if (!decorations.pid.empty()) writer_.pid = decorations.pid;
    return decorations;
  }
}

}  // namespace tessera::report
