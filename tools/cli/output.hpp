// What the commands print: tables for people, JSON lines for programs, diagnostics and progress.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace tessera::cli {

/// `text` with each control character as a space, so that it stays one line and moves no cursor.
std::string printable(std::string_view text);

enum class Align { left, right };

struct Column {
  std::string title;
  Align align = Align::right;
};

class Table {
 public:
  explicit Table(std::vector<Column> columns);

  /// Cells missing from the end of the row are blank.
  void add_row(std::vector<std::string> cells);
  [[nodiscard]] std::string render() const;
  void print() const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

using JsonValue =
    std::variant<std::nullptr_t, bool, std::int64_t, std::uint64_t, double, std::string>;
/// A flat JSON object, whose keys keep their order.
using Record = std::vector<std::pair<std::string, JsonValue>>;

std::string to_json(const Record& record);
/// Flushes, so that a reader of a pipe sees each line when it is ready.
void print_json_line(const Record& record);

/// Prints "tessera: MESSAGE" as one line on standard error.
void print_diagnostic(std::string_view message);

/// Throws if anything printed to standard output could not be written.
void flush_output();

/// One line of standard error that is rewritten in place. Silent unless that is a terminal.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void show(std::string_view text);
  /// Call before printing anything else.
  void clear() noexcept;

 private:
  bool on_terminal_;
  bool showing_ = false;
};

}  // namespace tessera::cli
