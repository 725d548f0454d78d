#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "os/output.hpp"
#include "runtime/telemetry/format.hpp"

namespace tessera::runtime {

struct FileSettings {
  std::string path;  ///< Absolute, or the name of a standard stream.
  std::size_t rotation_bytes;
  std::size_t kept;
};

/// What other threads may see of a LogWriter.
struct WriteCounts {
  std::atomic<std::uint64_t> writes{0};  ///< That have returned, well or badly.
  std::atomic<std::uint64_t> dropped_lines{0};
};

/// Puts records into a rotating file or a stream, on the one thread that may wait for the disk. A
/// record is written whole or counted as dropped, and the count is written as soon as the disk
/// takes it.
class LogWriter {
 public:
  LogWriter(const FileSettings& settings, Format& format, WriteCounts& counts);

  /// Opens the file and writes its banner. Returns an errno, or zero.
  int open();

  /// `dropped_after` lines were lost after the last of `records`.
  void write(std::span<const Record> records, std::uint64_t dropped_after);

  void finish();

 private:
  /// A piece of `text_` that is kept or lost as a whole.
  struct Entry {
    enum class Kind : std::uint8_t { banner, note, record };
    Kind kind;
    std::size_t end;
    std::uint64_t lines;  ///< That will have to be reported if it is lost.
  };

  template <class Step>
  bool attempt(Step step);
  void add(const Record& record);
  void prepare_for(const Record* next);
  void rotate();
  void flush();

  const std::size_t rotation_bytes_;
  Format& format_;
  WriteCounts& counts_;
  const std::unique_ptr<os::Output> file_;
  std::string text_;
  std::vector<Entry> entries_;
  std::size_t file_bytes_ = 0;  ///< Since the last try at rotation.
  bool has_banner_ = false;
  std::uint64_t unreported_ = 0;
};

}  // namespace tessera::runtime
