// Options to and from text.
#include <algorithm>
#include <array>
#include <bitset>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "os/thread.hpp"
#include "runtime/options/table.hpp"
#include "tessera/errors.hpp"

namespace tessera::runtime {
namespace {

constexpr std::size_t longest_text = 4096;

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

// Largest first.
constexpr std::array size_units{Unit{"T", 1ULL << 40}, Unit{"G", 1 << 30}, Unit{"M", 1 << 20},
                                Unit{"K", 1 << 10}, Unit{"", 1}};
constexpr std::array time_units{
    Unit{"h", 3'600'000'000'000}, Unit{"min", 60'000'000'000}, Unit{"s", 1'000'000'000},
    Unit{"ms", 1'000'000},        Unit{"us", 1'000},           Unit{"ns", 1}};
constexpr std::array count_units{Unit{"", 1}};

/// What a Number and a Time have in common.
struct Scale {
  std::span<const Unit> units;
  std::uint64_t least;
  std::uint64_t most;
  bool has_auto;

  [[nodiscard]] bool allows(std::uint64_t value) const {
    return (least <= value && value <= most) || (has_auto && value == 0);
  }

  [[nodiscard]] std::string format(std::uint64_t value) const {
    if (value == 0) return has_auto ? "auto" : "0";
    const Unit unit =
        *std::ranges::find_if(units, [&](Unit each) { return value % each.factor == 0; });
    return std::to_string(value / unit.factor).append(unit.name);
  }

  [[nodiscard]] std::optional<std::uint64_t> parse(std::string_view text) const {
    if (has_auto && text == "auto") return 0;
    double number = 0;
    const auto [rest, error] =
        std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
    const std::string_view suffix(rest, text.data() + text.size());
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    const auto unit = std::ranges::find_if(
        units, [&](Unit each) { return std::ranges::equal(suffix, each.name, {}, lower, lower); });
    if (error != std::errc() || unit == units.end()) return std::nullopt;
    const double value = number * static_cast<double>(unit->factor);
    const bool in_range = static_cast<double>(least) <= value && value <= static_cast<double>(most);
    if (!in_range || (unit->factor == 1 && value != std::floor(value))) return std::nullopt;
    return static_cast<std::uint64_t>(std::llround(value));
  }
};

Scale scale_of(const OptionSpec::Number& number) {
  return {number.is_size ? std::span<const Unit>(size_units) : count_units, number.least,
          number.most, number.least != 0 && Options().*number.member == 0};
}

Scale scale_of(const OptionSpec::Time& time) {
  return {time_units, static_cast<std::uint64_t>(time.least.count()),
          static_cast<std::uint64_t>(time.most.count()), false};
}

std::uint64_t raw(std::size_t number) { return number; }
std::uint64_t raw(std::chrono::nanoseconds time) {
  return static_cast<std::uint64_t>(time.count());
}

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// Keeps the user's text to one short, printable line.
std::string quoted(std::string_view text) {
  constexpr std::size_t longest = 64;
  std::string shown(text.substr(0, longest));
  std::ranges::replace_if(
      shown, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return '\'' + shown + (text.size() > longest ? "...'" : "'");
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

constexpr std::string_view no_path = "off";

/// Whether `path` means something, and would read back the same from a string of options.
bool is_valid_path(std::string_view path) {
  constexpr std::size_t longest = 1024;
  constexpr std::string_view codes = "pt%";
  for (std::size_t at = 0; at < path.size(); ++at) {
    if (path[at] == ',' || static_cast<unsigned char>(path[at]) < ' ') return false;
    if (path[at] == '%' && (++at == path.size() || codes.find(path[at]) == codes.npos))
      return false;
  }
  return path.size() <= longest && path == trimmed(path) && path != no_path;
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

std::optional<std::vector<unsigned>> parse_cpus(std::string_view text) {
  std::bitset<os::CpuSet::limit> listed;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data(); text != "auto"; ++at) {
    unsigned first = 0;
    std::from_chars_result read = std::from_chars(at, end, first);
    unsigned last = first;
    if (read.ec == std::errc() && read.ptr != end && *read.ptr == '-')
      read = std::from_chars(read.ptr + 1, end, last);
    if (read.ec != std::errc() || last < first || last >= listed.size()) return std::nullopt;
    while (first <= last) listed.set(first++);
    if ((at = read.ptr) == end) break;
    if (*at != '+') return std::nullopt;
  }
  std::vector<unsigned> cpus;
  for (unsigned cpu = 0; cpu < listed.size(); ++cpu) {
    if (listed[cpu]) cpus.push_back(cpu);
  }
  return cpus;
}

std::string format_cpus(std::span<const unsigned> cpus) {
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

[[noreturn]] void reject(const OptionSpec& spec, std::string_view text) {
  throw OptionError("option " + std::string(spec.name) + " cannot be " + quoted(text) +
                    ": it takes " + spec.range());
}

}  // namespace

void OptionSpec::parse(std::string_view text, Options& options) const {
  std::visit(Overloaded{[&](const Choice& choice) {
                          const auto found = std::ranges::find(choice.names, text);
                          if (found == choice.names.end()) reject(*this, text);
                          choice.set(options,
                                     static_cast<std::size_t>(found - choice.names.begin()));
                        },
                        [&](const Path& path) {
                          if (text != no_path && (text.empty() || !is_valid_path(text)))
                            reject(*this, text);
                          options.*path.member = text == no_path ? "" : text;
                        },
                        [&](const Events& events) {
                          if (text != "off" && !are_event_names(text)) reject(*this, text);
                          options.*events.member = text == "off" ? "" : text;
                        },
                        [&](const Cpus& cpus) {
                          auto parsed = parse_cpus(text);
                          if (!parsed) reject(*this, text);
                          options.*cpus.member = std::move(*parsed);
                        },
                        [&](const auto& quantity) {
                          const auto parsed = scale_of(quantity).parse(text);
                          if (!parsed) reject(*this, text);
                          auto& member = options.*quantity.member;
                          member = std::remove_reference_t<decltype(member)>(*parsed);
                        }},
             kind);
}

void OptionSpec::check(const Options& options) const {
  const bool valid = std::visit(
      Overloaded{[&](const Choice& choice) { return choice.get(options) < choice.names.size(); },
                 [&](const Path& path) { return is_valid_path(options.*path.member); },
                 [&](const Events& events) {
                   return (options.*events.member).empty() ||
                          are_event_names(options.*events.member);
                 },
                 [&](const Cpus& cpus) {
                   return std::ranges::all_of(options.*cpus.member,
                                              [](unsigned cpu) { return cpu < os::CpuSet::limit; });
                 },
                 [&](const auto& quantity) {
                   return scale_of(quantity).allows(raw(options.*quantity.member));
                 }},
      kind);
  if (!valid) reject(*this, value(options));
}

std::string OptionSpec::value(const Options& options) const {
  return std::visit(Overloaded{[&](const Choice& choice) {
                                 const std::size_t chosen = choice.get(options);
                                 return chosen < choice.names.size()
                                            ? std::string(choice.names[chosen])
                                            : std::to_string(chosen);
                               },
                               [&](const Path& path) {
                                 const std::string& file = options.*path.member;
                                 return file.empty() ? std::string(no_path) : file;
                               },
                               [&](const Cpus& cpus) { return format_cpus(options.*cpus.member); },
                               [&](const Events& events) {
                                 const std::string& names = options.*events.member;
                                 return names.empty() ? "off" : names;
                               },
                               [&](const auto& quantity) {
                                 return scale_of(quantity).format(raw(options.*quantity.member));
                               }},
                    kind);
}

std::string OptionSpec::range() const {
  return std::visit(
      Overloaded{
          [](const Choice& choice) {
            std::string text(choice.names.front());
            for (const std::string_view& each : choice.names.subspan(1)) {
              text.append(&each == &choice.names.back() ? " or " : ", ").append(each);
            }
            return text;
          },
          [](const Path& /*path*/) {
            return std::string("off or a path, with %p, %t or %% and no comma");
          },
          [](const Cpus& /*cpus*/) { return std::string("CPUs from 0 to 8191, as in 2-3+6"); },
          [](const Events& /*events*/) {
            return std::string("off, on, or event names joined by +");
          },
          [](const auto& quantity) {
            const Scale scale = scale_of(quantity);
            return scale.format(scale.least) + " to " + scale.format(scale.most);
          }},
      kind);
}

}  // namespace tessera::runtime

namespace tessera::inline v1 {

Options Options::parse(std::string_view text) { return parse(text, Options()); }

Options Options::parse(std::string_view text, Options base) {
  using namespace runtime;
  if (text.size() > longest_text) {
    throw OptionError("the options are longer than " + std::to_string(longest_text) + " bytes");
  }
  while (!text.empty()) {
    const std::size_t comma = text.find(',');
    const std::string_view item = trimmed(text.substr(0, comma));
    text.remove_prefix(comma == std::string_view::npos ? text.size() : comma + 1);
    if (item.empty()) continue;

    const std::size_t equals = item.find('=');
    const std::string_view name = trimmed(item.substr(0, equals));
    const auto spec = std::ranges::find(option_table(), name, &OptionSpec::name);
    if (spec == option_table().end()) {
      std::string known;
      for (const OptionSpec& each : option_table()) known.append(" ").append(each.name);
      throw OptionError("unknown option " + quoted(name) + "; the options are:" + known);
    }
    spec->parse(equals == std::string_view::npos ? "" : trimmed(item.substr(equals + 1)), base);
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
