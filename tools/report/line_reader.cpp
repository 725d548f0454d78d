#include "tools/report/line_reader.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <system_error>
#include <utility>

namespace tessera::report {
namespace {

constexpr std::size_t longest_line_bytes = std::size_t{1} << 20;
constexpr std::size_t chunk_bytes = std::size_t{1} << 16;
/// Reaches past the mark of a tar archive.
constexpr std::size_t opening_bytes = 512;

}  // namespace

LineReader::LineReader(const std::string& path)
    : input_(path), opening_(opening_bytes, '\0'), buffer_(longest_line_bytes + 2 * chunk_bytes) {
  opening_.resize(input_.read(opening_));
  undecoded_ = opening_;
  if (opening_.starts_with("\xff\xfe") || opening_.starts_with("\xfe\xff")) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(converter) == -1) {
      throw std::system_error(errno, std::generic_category(), "cannot read the UTF-16 of " + path);
    }
    from_utf16_.reset(converter);
  }
}

/// Puts the next chunk of the file in `room`, which is twice as large, and returns its size there.
std::size_t LineReader::decode(std::span<char> room) {
  const std::size_t kept = undecoded_.size();
  if (!from_utf16_) {
    std::exchange(undecoded_, {}).copy(room.data(), kept);
    return kept + input_.read(room.subspan(kept, chunk_bytes));
  }
  undecoded_.resize(chunk_bytes);
  undecoded_.resize(kept + input_.read(std::span(undecoded_).subspan(kept)));
  char* from = undecoded_.data();
  char* to = room.data();
  std::size_t left = undecoded_.size();
  std::size_t free = room.size();
  // Half of a surrogate pair is passed over.
  while (iconv(from_utf16_.get(), &from, &left, &to, &free) == SIZE_MAX && errno == EILSEQ) {
    from += sizeof(char16_t);
    left -= sizeof(char16_t);
  }
  undecoded_.erase(0, undecoded_.size() - left);
  return room.size() - free;
}

bool LineReader::refill() {
  const std::size_t kept = ahead_.size();
  if (ahead_.data() != buffer_.data()) std::ranges::copy(ahead_, buffer_.begin());
  char* const begin = buffer_.data() + kept;
  const std::string_view fresh(begin, decode(std::span(buffer_).subspan(kept)));
  char* end = begin + fresh.size();
  if (fresh.find('\r') != std::string_view::npos) std::replace(begin, end, '\r', '\n');
  // A file that was truncated under its writer begins with a hole.
  if (fresh.find('\0') != std::string_view::npos) end = std::remove(begin, end, '\0');
  ahead_ = {buffer_.data(), end};
  return !fresh.empty();
}

std::optional<std::string_view> LineReader::next() {
  std::size_t end = ahead_.find('\n');
  while (end == std::string_view::npos && ahead_.size() < longest_line_bytes && refill()) {
    end = ahead_.find('\n');
  }
  if (ahead_.empty()) return {};
  unterminated_ = end == std::string_view::npos;
  const std::string_view line = ahead_.substr(0, end);
  ahead_.remove_prefix(unterminated_ ? ahead_.size() : end + 1);
  return line;
}

}  // namespace tessera::report
