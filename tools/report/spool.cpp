#include "tools/report/spool.hpp"

#include <span>

namespace tessera::report {

void Spool::add(std::string_view line) {
  constexpr std::size_t block_bytes = std::size_t{32} << 10;
  if (last_.size() + line.size() >= block_bytes) {
    store_->file.write(store_->size, std::as_bytes(std::span(last_)));
    blocks_.push_back({store_->size, last_.size()});
    store_->size += last_.size();
    last_.clear();
  }
  if (!last_.empty()) last_ += '\n';
  last_ += line;
}

void Spool::for_each(const TextVisitor& visit) const {
  const bool forwards = added_ == Direction::oldest_first;
  std::string stored;
  for (std::size_t i = 0; i <= blocks_.size(); ++i) {
    const std::size_t index = forwards ? i : blocks_.size() - i;
    std::string_view rest = last_;
    if (index < blocks_.size()) {
      stored.resize(blocks_[index].size);
      store_->file.read(blocks_[index].offset, std::as_writable_bytes(std::span(stored)));
      rest = stored;
    }
    while (!rest.empty()) {
      const std::size_t cut = forwards ? rest.find('\n') : rest.rfind('\n');
      const std::string_view before = rest.substr(0, cut);
      const std::string_view after = cut == std::string_view::npos ? "" : rest.substr(cut + 1);
      const bool take_before = forwards || cut == std::string_view::npos;
      if (!visit(take_before ? before : after)) return;
      rest = take_before ? after : before;
    }
  }
}

}  // namespace tessera::report
