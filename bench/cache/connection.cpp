#include "bench/cache/connection.hpp"

#include "bench/cache/execute.hpp"

namespace tessera::cache {
namespace {

/// Bounds what one client's turn keeps the others waiting for.
constexpr std::size_t longest_read = std::size_t{256} << 10;

bool is_transient(long result) { return result == -EAGAIN || result == -EINTR; }

}  // namespace

Connection::Connection(Worker& worker, int socket)
    : state_(worker.state),
      socket_(socket),
      session_(worker, socket),
      parser_(state_.config.client_buffer),
      requests_(state_.buffers),
      replies_(state_.buffers),
      writing_(state_.buffers) {
  try {
    room_ = requests_.room(1);
  } catch (const Overflow&) {
    abandon();
  }
}

void Connection::on_read(Worker& worker, long result) {
  if (abandoned_ || is_transient(result)) return;
  if (result < 0) return abandon();
  room_ = {};
  if (result == 0) return;
  requests_.resize(requests_.size() + static_cast<std::size_t>(result));
  try {
    if (!answer(worker)) return requests_.drop_front(requests_.size());
    room_ = requests_.room(1);
    room_ = room_.first(std::min(room_.size(), longest_read));
  } catch (const Overflow&) {
    ++worker.counters.overflows;
    abandon();
  } catch (const std::bad_alloc&) {
    abandon();
  }
}

/// Returns whether to go on reading.
bool Connection::answer(Worker& worker) {
  Request& request = worker.request;
  for (std::size_t done = 0;; done += request.bytes) {
    switch (parser_.parse(requests_.view().substr(done), request)) {
      case Parser::Result::complete:
        if (request.words.empty()) break;
        execute(session_, requests_.view().substr(done, request.bytes), replies_);
        if (session_.has_quit) return false;
        worker.m.poll();
        break;
      case Parser::Result::incomplete:
        requests_.drop_front(done);
        if (done != 0) worker.forget_long_request();
        return true;
      case Parser::Result::malformed:
        Reply(replies_, session_.protocol).error("ERR Protocol error: " + request.text);
        return false;
    }
  }
}

std::string_view Connection::unwritten() noexcept {
  if (abandoned_) return {};
  if (writing_.size() == 0 && replies_.size() != 0) writing_.swap(replies_);
  return writing_.view().substr(written_);
}

void Connection::on_written(long result) noexcept {
  if (is_transient(result)) return;
  if (result < 0) return abandon();
  written_ += static_cast<std::size_t>(result);
  if (written_ == writing_.size()) writing_.drop_front(std::exchange(written_, 0));
}

void Connection::abandon() noexcept {
  abandoned_ = true;
  room_ = {};
}

}  // namespace tessera::cache
