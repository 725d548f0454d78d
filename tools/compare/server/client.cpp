#include "tools/compare/server/client.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cstdlib>

namespace tessera::compare {

using cache::must;

std::string encode(const Words& words) {
  std::string text = '*' + std::to_string(words.size()) + "\r\n";
  for (const std::string& word : words) {
    text.append("$").append(std::to_string(word.size())).append("\r\n").append(word).append("\r\n");
  }
  return text;
}

Client::Client(std::uint16_t port)
    : socket_(must(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket")) {
  const int on = 1;
  const timeval patience{60, 0};
  ::setsockopt(socket(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  ::setsockopt(socket(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  ::setsockopt(socket(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  must(::connect(socket(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
}

bool Client::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0 && (errno == EPIPE || errno == ECONNRESET)) return false;
    bytes.remove_prefix(static_cast<std::size_t>(must(sent, "writing to the server")));
  }
  return true;
}

bool Client::fill(std::size_t size) {
  std::array<char, 16384> piece;
  while (input_.size() < size) {
    const ssize_t count = ::recv(socket(), piece.data(), piece.size(), 0);
    if (count < 0 && errno == EINTR) continue;
    if (count == 0 || (count < 0 && errno == ECONNRESET)) return false;
    input_.append(piece.data(), static_cast<std::size_t>(must(count, "reading from the server")));
  }
  return true;
}

bool Client::skip_reply(std::size_t& at) {
  std::size_t end = 0;
  while ((end = input_.find("\r\n", at)) == std::string::npos) {
    if (!fill(input_.size() + 1)) return false;
  }
  const char kind = input_[at];
  const long count = std::strtol(&input_[at + 1], nullptr, 10);
  at = end + 2;
  if (kind == '$' && count >= 0) return fill(at += static_cast<std::size_t>(count) + 2);
  for (long i = 0; kind == '*' && i < count; ++i) {
    if (!skip_reply(at)) return false;
  }
  return true;
}

std::string Client::receive() {
  std::size_t end = 0;
  if (!skip_reply(end)) return "";
  std::string reply = input_.substr(0, end);
  input_.erase(0, end);
  return reply;
}

std::string Client::call(const Words& words) {
  send(encode(words));
  return receive();
}

std::string Client::info(std::string_view name) {
  const std::string all = call({"INFO"});
  const std::size_t line = all.find('\n' + std::string(name) + ':');
  if (line == std::string::npos) return "";
  const std::size_t value = line + name.size() + 2;
  return all.substr(value, all.find('\r', value) - value);
}

}  // namespace tessera::compare
