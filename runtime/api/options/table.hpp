// The one definition of every option. docs/options.md is checked against it.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "os/standard_stream.hpp"
#include "tessera/options.hpp"

namespace tessera::runtime {

struct OptionSpec {
  /// A number of bytes, a count or a percentage. Where `least` is not zero, zero is allowed if it
  /// is the default, and is written "auto".
  struct Number {
    enum class Of : std::uint8_t { bytes, things, percent };

    std::size_t Options::*member;
    Of what;
    std::size_t least;
    std::size_t most;
  };
  struct Time {
    std::chrono::nanoseconds Options::*member;
    std::chrono::nanoseconds least;
    std::chrono::nanoseconds most;
  };
  /// A bool or an enumeration, named in the order of its values.
  struct Choice {
    std::size_t (*get)(const Options&);
    void (*set)(Options&, std::size_t);
    std::span<const std::string_view> names;
  };
  /// A file's name, in which "%p", "%t" and "%%" are replaced, or a stream's. None is written
  /// "off".
  struct Path {
    std::string Options::*member;
    std::string_view when_on;
    bool takes_streams = true;
  };

  /// CPU numbers and ranges of them, as in "2-3+6". None is written "auto".
  struct Cpus {
    std::vector<unsigned> Options::*member;
  };

  /// Names of performance events, joined by '+'. None is written "off".
  struct Events {
    std::string Options::*member;
  };

  /// Throws OptionError.
  void parse(std::string_view text, Options& options) const;
  void check(const Options& options) const;

  [[nodiscard]] std::string value(const Options& options) const;
  [[nodiscard]] std::string range() const;

  std::string_view name;
  std::variant<Number, Time, Choice, Path, Cpus, Events> kind;
  std::string_view help;
};

std::span<const OptionSpec> option_table();
/// Null if `name` is not an option's, however it is typed.
const OptionSpec* find_option(std::string_view name);

}  // namespace tessera::runtime
