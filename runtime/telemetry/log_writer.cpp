#include "runtime/telemetry/log_writer.hpp"

#include <new>

#include "os/rotating_file.hpp"
#include "os/standard_stream.hpp"

namespace tessera::runtime {
namespace {

constexpr std::size_t flush_bytes = 64 * kib;  ///< A larger write is no cheaper by the byte.

std::unique_ptr<os::Output> output_for(const FileSettings& settings) {
  if (settings.path == os::standard_output)
    return std::make_unique<os::StandardStream>(STDOUT_FILENO);
  if (settings.path == os::standard_error)
    return std::make_unique<os::StandardStream>(STDERR_FILENO);
  return std::make_unique<os::RotatingFile>(settings.path, settings.kept);
}

}  // namespace

LogWriter::LogWriter(const FileSettings& settings, Format& format, WriteCounts& counts)
    : rotation_bytes_(settings.rotation_bytes),
      format_(format),
      counts_(counts),
      file_(output_for(settings)) {}

int LogWriter::open() {
  const int error = file_->open();
  if (error == 0) write({}, 0);
  return error;
}

/// Returns false, and forgets any unfinished entry, if the host's allocator fails.
template <class Step>
bool LogWriter::attempt(Step step) {
  try {
    step();
    return true;
  } catch (const std::bad_alloc&) {
    text_.resize(entries_.empty() ? 0 : entries_.back().end);
    return false;
  }
}

void LogWriter::write(std::span<const Record> records, std::uint64_t dropped_after) {
  for (const Record& record : records) {
    if (attempt([&] { add(record); })) continue;
    unreported_ += format_.lines_in(record);
    counts_.dropped_lines += format_.lines_in(record);
  }
  unreported_ += dropped_after;
  attempt([&] {
    prepare_for(nullptr);
    flush();
  });
}

void LogWriter::add(const Record& record) {
  if (file_bytes_ + text_.size() >= rotation_bytes_) rotate();
  if (text_.size() >= flush_bytes) flush();
  prepare_for(&record);
  format_.write(text_, record);
  entries_.push_back({Entry::Kind::record, text_.size(), format_.lines_in(record)});
}

void LogWriter::finish() {
  prepare_for(nullptr);
  format_.end_file(text_, Format::Ending::exit);
  entries_.push_back({Entry::Kind::note, text_.size(), 0});
  flush();
}

void LogWriter::prepare_for(const Record* next) {
  if (!has_banner_) {
    format_.begin_file(text_, next);
    entries_.push_back({Entry::Kind::banner, text_.size(), 0});
    has_banner_ = true;
  }
  if (unreported_ != 0) {
    format_.note_dropped(text_, unreported_);
    entries_.push_back({Entry::Kind::note, text_.size(), unreported_});
    unreported_ = 0;
  }
}

/// A file that cannot be moved goes on growing.
void LogWriter::rotate() {
  flush();
  if (file_bytes_ < rotation_bytes_) return;
  if (file_->retire()) {
    format_.end_file(text_, Format::Ending::rotation);
    entries_.push_back({Entry::Kind::note, text_.size(), 0});
    flush();
    file_->close();
    has_banner_ = false;
  }
  file_bytes_ = 0;
}

void LogWriter::flush() {
  const std::size_t written = text_.empty() ? 0 : file_->append(text_);
  std::size_t whole = 0;
  for (const Entry& entry : entries_) {
    if (entry.end <= written) {
      whole = entry.end;
      continue;
    }
    unreported_ += entry.lines;
    if (entry.kind == Entry::Kind::record) counts_.dropped_lines += entry.lines;
    if (entry.kind == Entry::Kind::banner) has_banner_ = false;
  }
  file_->take_back(written - whole);
  file_bytes_ += whole;
  text_.clear();
  entries_.clear();
  ++counts_.writes;
}

}  // namespace tessera::runtime
