// What journald, a container runtime or a log store puts around a line.
#pragma once

#include <string>
#include <string_view>

#include "tools/report/decorations.hpp"

namespace tessera::report {

/// Who wrote a line, as far as the line says.
struct Writer {
  /// Words that name a host, a pod, a container or a service, with a space between them.
  std::string place;
  std::string pid;
};

class Envelope {
 public:
  /// Takes off colours, JSON and quotation marks. The result is valid until the next call.
  Decorations open(std::string_view line);

  // Of the line last opened.
  [[nodiscard]] std::string_view contents() const { return contents_; }
  [[nodiscard]] const Writer& writer() const { return writer_; }
  /// It was JSON with several records, as an array on one line is.
  [[nodiscard]] bool held_several() const { return held_several_; }

 private:
  bool open_json();
  void open_quotes(std::size_t at);
  void read_prefix(std::string_view prefix);
  void add_place(std::string_view word);

  std::string_view contents_;
  std::string unwrapped_;
  Writer writer_;
  bool held_several_ = false;
};

}  // namespace tessera::report
