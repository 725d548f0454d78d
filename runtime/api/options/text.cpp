// Options to and from text.
#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "os/clock.hpp"
#include "os/thread.hpp"
#include "runtime/api/options/table.hpp"
#include "runtime/api/options/words.hpp"
#include "tessera/errors.hpp"

namespace tessera::runtime {
namespace {

constexpr std::size_t longest_text = 4096;

/// What a Number and a Time have in common.
struct Scale {
  Units units;
  std::uint64_t least;
  std::uint64_t most;
  std::string_view zero;  ///< The word for zero, where that is the default and below `least`.

  [[nodiscard]] std::string format(std::uint64_t value) const {
    return !zero.empty() && value == 0 ? std::string(zero) : format_quantity(value, units);
  }

  [[nodiscard]] std::optional<std::uint64_t> parse(std::string_view text) const {
    if (!zero.empty() && is_same_word(text, zero)) return 0;
    const std::optional<double> value = parse_quantity(text, units);
    if (!value || *value < static_cast<double>(least) || *value > static_cast<double>(most))
      return std::nullopt;
    return static_cast<std::uint64_t>(*value);
  }
};

Scale scale_of(const OptionSpec::Number& number) {
  using Of = OptionSpec::Number::Of;
  return {number.what == Of::bytes     ? size_units
          : number.what == Of::percent ? percent_units
                                       : count_units,
          number.least, number.most,
          number.least != 0 && Options().*number.member == 0 ? "auto" : ""};
}

std::uint64_t raw(std::size_t number) { return number; }
std::uint64_t raw(os::Duration time) { return static_cast<std::uint64_t>(time.count()); }

Scale scale_of(const OptionSpec::Time& time) {
  return {time_units, raw(time.least), raw(time.most),
          raw(Options().*time.member) == 0 ? "off" : ""};
}

/// Keeps the user's text to one short, printable line.
std::string quoted(std::string_view text) {
  constexpr std::size_t longest = 64;
  std::string shown(text.substr(0, longest));
  std::ranges::replace_if(
      shown, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return '\'' + shown + (text.size() > longest ? "...'" : "'");
}

std::string_view unquoted(std::string_view text) {
  text = trimmed(text);
  const bool is_quoted = text.size() >= 2 && (text.front() == '"' || text.front() == '\'') &&
                         text.find(text.front(), 1) == text.size() - 1;
  return is_quoted ? trimmed(text.substr(1, text.size() - 2)) : text;
}

/// Where the first pair ends: at a comma, or at a blank or a semicolon that another pair follows.
std::size_t end_of_pair(std::string_view text) {
  constexpr std::string_view gaps = " \t\r\n;";
  text = text.substr(0, text.find(','));
  for (std::size_t at = 0; (at = text.find_first_of(gaps, at)) != text.npos; ++at) {
    const std::string_view rest = text.substr(at + 1);
    const std::size_t equals = rest.find('=');
    if (equals != rest.npos && find_option(trimmed(rest.substr(0, equals))) != nullptr) return at;
  }
  return text.size();
}

/// Has `read` take each item of a list that is joined by '+'.
template <class Read>
bool read_each(std::string_view list, Read read) {
  for (std::size_t at = 0, end = 0; at <= list.size(); at = end + 1) {
    end = std::min(list.find('+', at), list.size());
    if (!read(trimmed(list.substr(at, end - at)))) return false;
  }
  return true;
}

/// Whether `path` means something, and would read back the same from a string of options.
bool is_valid_path(std::string_view path) {
  constexpr std::size_t longest = 1024;
  constexpr std::string_view codes = "pt%";
  for (std::size_t at = 0; at < path.size(); ++at) {
    if (path[at] == ',' || static_cast<unsigned char>(path[at]) < ' ') return false;
    if (path[at] == '%' && (++at == path.size() || codes.find(path[at]) == codes.npos))
      return false;
  }
  return path.size() <= longest && path == unquoted(path) && end_of_pair(path) == path.size();
}

/// Only the form is checked here, since the names depend on the machine.
bool are_event_names(std::string_view names) {
  constexpr std::size_t longest = 1024;
  const auto is_allowed = [](char letter) {
    const char lower = static_cast<char>(letter | ' ');
    return ('a' <= lower && lower <= 'z') ||
           std::string_view("0123456789_-.:=+").find(letter) != std::string_view::npos;
  };
  return names.size() <= longest && std::ranges::all_of(names, is_allowed) && names != "off" &&
         ('+' + std::string(names) + '+').find("++") == std::string::npos;
}

// For each kind of option: reading a value, which fails if it is not allowed; writing one; and
// saying which are allowed.

bool read_value(const auto& quantity, std::string_view text, Options& options) {
  const std::optional<std::uint64_t> value = scale_of(quantity).parse(text);
  auto& member = options.*quantity.member;
  if (value) member = std::remove_reference_t<decltype(member)>(*value);
  return value.has_value();
}

std::string value_of(const auto& quantity, const Options& options) {
  return scale_of(quantity).format(raw(options.*quantity.member));
}

std::string range_of(const auto& quantity) {
  const Scale scale = scale_of(quantity);
  return scale.format(scale.least) + " to " + scale.format(scale.most);
}

bool read_value(const OptionSpec::Choice& choice, std::string_view text, Options& options) {
  if (const std::optional<bool> is_on = parse_switch(text)) text = *is_on ? "on" : "off";
  const auto found = std::ranges::find_if(
      choice.names, [&](std::string_view name) { return is_same_word(text, name); });
  if (found == choice.names.end()) return false;
  choice.set(options, static_cast<std::size_t>(found - choice.names.begin()));
  return true;
}

std::string value_of(const OptionSpec::Choice& choice, const Options& options) {
  const std::size_t chosen = choice.get(options);
  return chosen < choice.names.size() ? std::string(choice.names[chosen]) : std::to_string(chosen);
}

std::string range_of(const OptionSpec::Choice& choice) {
  std::string text(choice.names.front());
  for (const std::string_view& each : choice.names.subspan(1))
    text.append(&each == &choice.names.back() ? " or " : ", ").append(each);
  return text;
}

bool read_value(const OptionSpec::Path& path, std::string_view text, Options& options) {
  if (text.empty() || !is_valid_path(text)) return false;
  if (const std::optional<bool> is_on = parse_switch(text)) text = *is_on ? path.when_on : "";
  if (is_same_word(text, "none")) text = "";
  if (text == "-" || is_same_word(text, os::standard_output)) text = os::standard_output;
  if (is_same_word(text, os::standard_error)) text = os::standard_error;
  if (!path.takes_streams && os::is_standard_stream(text)) return false;
  options.*path.member = text;
  return true;
}

std::string value_of(const OptionSpec::Path& path, const Options& options) {
  return (options.*path.member).empty() ? "off" : options.*path.member;
}

std::string range_of(const OptionSpec::Path& path) {
  return std::string(path.takes_streams ? "off, on, stdout, stderr" : "off, on") +
         " or a path, with %p, %t or %% and no comma";
}

bool read_value(const OptionSpec::Events& events, std::string_view text, Options& options) {
  std::string names;
  read_each(text, [&](std::string_view name) {
    names.append(is_same_word(name, "on") ? "on" : name).append("+");
    return true;
  });
  names.pop_back();
  const std::optional<bool> is_on = parse_switch(text);
  if (!is_on && !are_event_names(names)) return false;
  options.*events.member = !is_on ? names : *is_on ? "on" : "";
  return true;
}

std::string value_of(const OptionSpec::Events& events, const Options& options) {
  return (options.*events.member).empty() ? "off" : options.*events.member;
}

std::string range_of(const OptionSpec::Events& /*events*/) {
  return "off, on, or event names joined by +";
}

bool read_value(const OptionSpec::Cpus& cpus, std::string_view text, Options& options) {
  std::set<unsigned> listed;
  const auto read_range = [&](std::string_view range) {
    const std::size_t dash = range.find('-');
    const auto first = parse_quantity(range.substr(0, dash), count_units);
    const auto last =
        dash == range.npos ? first : parse_quantity(range.substr(dash + 1), count_units);
    if (!first || !last || *last < *first || *last >= os::CpuSet::limit) return false;
    for (auto cpu = static_cast<unsigned>(*first); cpu <= *last; ++cpu) listed.insert(cpu);
    return true;
  };
  if (!is_same_word(text, "auto") && !read_each(text, read_range)) return false;
  (options.*cpus.member).assign(listed.begin(), listed.end());
  return true;
}

std::string value_of(const OptionSpec::Cpus& kind, const Options& options) {
  const std::vector<unsigned>& cpus = options.*kind.member;
  std::string text;
  for (auto first = cpus.begin(); first != cpus.end();) {
    auto last = first;
    while (last + 1 != cpus.end() && last[1] == *last + 1) ++last;
    text.append(text.empty() ? "" : "+").append(std::to_string(*first));
    if (last != first) text.append("-").append(std::to_string(*last));
    first = last + 1;
  }
  return text.empty() ? "auto" : text;
}

std::string range_of(const OptionSpec::Cpus& /*cpus*/) {
  return "CPUs from 0 to 8191, as in 2-3+6";
}

bool read_option(const OptionSpec& spec, std::string_view text, Options& options) {
  return std::visit([&](const auto& kind) { return read_value(kind, text, options); }, spec.kind);
}

/// What may have been meant by `text`, which was refused.
std::string_view hint_for(const OptionSpec& spec, std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789.") != text.npos) return "";
  if (std::holds_alternative<OptionSpec::Time>(spec.kind))
    return ", and needs a unit such as ms or s";
  const auto* const number = std::get_if<OptionSpec::Number>(&spec.kind);
  return number != nullptr && number->what == OptionSpec::Number::Of::bytes
             ? ", and a number with no unit is bytes"
             : "";
}

[[noreturn]] void reject(const OptionSpec& spec, std::string_view text,
                         std::string_view hint = "") {
  throw OptionError("option " + std::string(spec.name) + " cannot be " + quoted(text) +
                    ": it takes " + spec.range().append(hint));
}

/// `before` is the option of the last pair, if `name` has no value and so may be the rest of that.
[[noreturn]] void reject_name(std::string_view name, const OptionSpec* before) {
  std::string message = "unknown option " + quoted(name);
  if (before != nullptr) message.append(", after a comma that ended ").append(before->name);
  message += "; the options are:";
  for (const OptionSpec& each : option_table()) message.append(" ").append(each.name);
  throw OptionError(message);
}

}  // namespace

const OptionSpec* find_option(std::string_view name) {
  const auto found = std::ranges::find_if(
      option_table(), [&](const OptionSpec& spec) { return is_same_word(name, spec.name); });
  return found != option_table().end() ? &*found : nullptr;
}

void OptionSpec::parse(std::string_view text, Options& options) const {
  if (!read_option(*this, text, options)) reject(*this, text, hint_for(*this, text));
}

/// A value is allowed if its text is. Events' names are used as they stand, so they must be tidy.
void OptionSpec::check(const Options& options) const {
  const auto* const events = std::get_if<Events>(&kind);
  const std::string text = value(options);
  Options unused;
  const bool has_names = events != nullptr && !(options.*events->member).empty();
  if (has_names ? !are_event_names(text) : !read_option(*this, text, unused)) reject(*this, text);
}

std::string OptionSpec::value(const Options& options) const {
  return std::visit([&](const auto& each) { return value_of(each, options); }, kind);
}

std::string OptionSpec::range() const {
  return std::visit([](const auto& each) { return range_of(each); }, kind);
}

}  // namespace tessera::runtime

namespace tessera::inline v1 {

Options Options::parse(std::string_view text) { return parse(text, Options()); }

Options Options::parse(std::string_view text, Options base) {
  using namespace runtime;
  if (text.size() > longest_text) {
    throw OptionError("the options are longer than " + std::to_string(longest_text) + " bytes");
  }
  const OptionSpec* spec = nullptr;
  // Quotes reach here from files of variables that no shell has read, such as Docker's.
  for (text = unquoted(text); !text.empty();) {
    const std::size_t end = end_of_pair(text);
    const std::string_view pair = trimmed(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    if (pair.empty()) continue;

    const std::size_t equals = pair.find('=');
    const std::string_view name = trimmed(pair.substr(0, equals));
    const OptionSpec* const before = std::exchange(spec, find_option(name));
    if (spec == nullptr) reject_name(name, equals == pair.npos ? before : nullptr);
    spec->parse(equals == pair.npos ? "" : unquoted(pair.substr(equals + 1)), base);
  }
  return base;
}

std::string to_string(const Options& options) {
  std::string text;
  for (const runtime::OptionSpec& spec : runtime::option_table()) {
    text.append(text.empty() ? "" : ",").append(spec.name).append("=").append(spec.value(options));
  }
  return text;
}

}  // namespace tessera::inline v1
