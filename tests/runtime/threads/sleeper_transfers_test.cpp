// Calls that a signal stops with part of their bytes transferred.
#include <netinet/in.h>
#include <sys/uio.h>

#include <numeric>
#include <vector>

#include "tests/runtime/threads/sleepers_fixture.hpp"

namespace tessera::runtime {
namespace {

TEST_F(SleepersTest, AWriteIsNotCutShort) {
  std::vector<int> sent(test::mib / sizeof(int));
  std::iota(sent.begin(), sent.end(), 0);
  char* const begin = reinterpret_cast<char*>(sent.data());
  std::array parts{iovec{begin, 5}, iovec{begin + 5, test::mib / 2}, iovec{begin, 0},
                   iovec{begin + 5 + test::mib / 2, test::mib / 2 - 5}};
  const auto check = [&](Channel::Kind kind, const std::function<long(int)>& send) {
    const Channel own(kind);
    std::vector<int> received(sent.size());
    const auto receive = [&] {
      for (std::size_t done = 0; done < test::mib;)
        done += static_cast<std::size_t>(
            ::read(own.in(), reinterpret_cast<char*>(received.data()) + done, test::mib - done));
    };
    pause_in([&] { EXPECT_EQ(send(own.out()), static_cast<long>(test::mib)); }, receive);
    EXPECT_TRUE(received == sent);
  };
  for (const Channel::Kind kind : {Channel::Kind::pipe, Channel::Kind::socket}) {
    check(kind, [&](int out) { return ::write(out, begin, test::mib); });
    check(kind, [&](int out) { return ::writev(out, parts.data(), parts.size()); });
  }
  check(Channel::Kind::socket, [&](int out) { return ::send(out, begin, test::mib, 0); });
  check(Channel::Kind::socket, [&](int out) {
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    return ::sendmsg(out, &message, MSG_NOSIGNAL);
  });
}

TEST_F(SleepersTest, AReadOfSeveralBytesIsNotCutShort) {
  std::array<char, 2> both{};
  channel.put();
  pause_in([&] { EXPECT_EQ(::recv(channel.in(), both.data(), 2, MSG_WAITALL), 2); },
           [&] { channel.put(); });

  const int least = 2;
  ASSERT_EQ(::setsockopt(channel.in(), SOL_SOCKET, SO_RCVLOWAT, &least, sizeof least), 0);
  channel.put();
  expect_waited_for([&](Mutator& /*m*/) { EXPECT_EQ(::read(channel.in(), both.data(), 2), 2); },
                    [&] { channel.put(); });
}

TEST_F(SleepersTest, AReadOfSeveralBytesEndsAtItsTimeout) {
  std::array<char, 2> both{};
  channel.set_timeout(300ms);
  channel.put();
  const Sleeper sleeper(heap, [&](Mutator& /*m*/) {
    EXPECT_EQ(::recv(channel.in(), both.data(), 2, MSG_WAITALL), 1);
    EXPECT_EQ(channel.take(), -1);
  });
  while (!sleeper.is_done) pause(sleeper);
}

/// The two ends of a TCP connection on the loopback interface.
struct Connection {
  Connection() {
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t bytes = sizeof address;
    const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
    EXPECT_TRUE(::bind(listener, generic, bytes) == 0 && ::listen(listener, 1) == 0 &&
                ::getsockname(listener, generic, &bytes) == 0 &&
                ::connect(near, generic, bytes) == 0);
    far = ::accept(listener, nullptr, nullptr);
    ::close(listener);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { ::close(near); }

  void reset() const {
    const linger at_once{1, 0};
    ::setsockopt(far, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    ::close(far);
  }

  int near = ::socket(AF_INET, SOCK_STREAM, 0);
  int far = -1;
};

TEST_F(SleepersTest, AResetIsLeftForTheCallAfterOneThatHasTransferredSomething) {
  std::vector<char> bytes(32 * test::mib);
  const auto check = [&](const Connection& connection, const std::function<long()>& transfer) {
    const auto twice = [&] {
      EXPECT_GT(transfer(), 0);
      EXPECT_EQ(transfer(), -1);
      EXPECT_EQ(errno, ECONNRESET);
    };
    pause_in(twice, [&] { connection.reset(); });
  };
  const Connection in;
  ASSERT_EQ(::write(in.far, "x", 1), 1);
  ASSERT_EQ(::recv(in.near, bytes.data(), 1, MSG_PEEK), 1);
  check(in, [&] { return ::recv(in.near, bytes.data(), 2, MSG_WAITALL); });
  // Buffers of a fixed size, so that there is no room for the rest when the reset comes.
  const Connection out;
  const int small = 64 << 10;
  ASSERT_EQ(::setsockopt(out.near, SOL_SOCKET, SO_SNDBUF, &small, sizeof small), 0);
  ASSERT_EQ(::setsockopt(out.far, SOL_SOCKET, SO_RCVBUF, &small, sizeof small), 0);
  check(out, [&] { return ::send(out.near, bytes.data(), bytes.size(), MSG_NOSIGNAL); });
}

}  // namespace
}  // namespace tessera::runtime
