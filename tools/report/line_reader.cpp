#include "tools/report/line_reader.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

namespace tessera::report {
namespace {

constexpr std::size_t buffer_bytes = std::size_t{1} << 20;

int leave_open(std::FILE* /*file*/) { return 0; }

}  // namespace

LineReader::LineReader(std::string path)
    : path_(std::move(path)),
      file_(path_ == "-" ? stdin : std::fopen(path_.c_str(), "rb"),
            path_ == "-" ? leave_open : std::fclose) {
  if (!file_) throw std::system_error(errno, std::generic_category(), "cannot open " + path_);
  buffer_.resize(buffer_bytes);
  refill();
}

void LineReader::refill() {
  const std::size_t kept = ahead_.size();
  if (ahead_.data() != buffer_.data()) std::ranges::copy(ahead_, buffer_.begin());
  const std::size_t got = std::fread(buffer_.data() + kept, 1, buffer_.size() - kept, file_.get());
  if (std::ferror(file_.get()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot read " + path_);
  }
  ahead_ = {buffer_.data(), kept + got};
  for (auto at = ahead_.find('\r'); at != std::string_view::npos; at = ahead_.find('\r', at)) {
    buffer_[at] = '\n';
  }
}

std::optional<std::string_view> LineReader::next() {
  std::size_t end = ahead_.find('\n');
  if (end == std::string_view::npos) {
    refill();
    if (ahead_.empty()) return {};
    end = ahead_.find('\n');
  }
  unterminated_ = end == std::string_view::npos;
  const std::string_view line = ahead_.substr(0, end);
  ahead_.remove_prefix(unterminated_ ? ahead_.size() : end + 1);
  return line;
}

}  // namespace tessera::report
