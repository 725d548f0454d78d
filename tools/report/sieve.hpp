#pragma once

#include <optional>
#include <string_view>

#include "tools/report/decorations.hpp"
#include "tools/report/envelope.hpp"
#include "tools/report/events.hpp"

namespace tessera::report {

struct Line {
  /// Without its envelope.
  std::string_view text;
  const Writer& writer;
  Decorations decorations;
  Message message;
};

/// Tells one file's log lines from the program's own output.
class Sieve {
 public:
  /// The result is valid until the next call.
  std::optional<Line> pass(std::string_view text);

  /// Whether the lines so far make a log that can be read.
  [[nodiscard]] bool unified() const { return unified_ && !crowded_; }
  /// If they do not: what they are instead, as the rest of a sentence about the file.
  [[nodiscard]] std::string_view complaint(std::string_view opening) const;

 private:
  void recognise(std::string_view text);

  Envelope envelope_;
  std::string_view other_format_;
  bool unified_ = false;
  bool decorated_ = false;
  bool tagged_ = false;
  bool crowded_ = false;
};

/// For an archive, or a compressed file that is not gzip: what it is, as the rest of a sentence.
/// Pieces of a log can show through these, so they must not be read. Otherwise empty.
std::string_view describe_package(std::string_view opening);

}  // namespace tessera::report
