#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "bench/cache/commands.hpp"

namespace tessera::cache {
namespace {

void ping(Call& call) {
  if (call.words.size() > 2) refuse_arity(call.name);
  call.words.size() == 2 ? call.reply.bulk(call.words[1]) : call.reply.status("PONG");
}

void echo(Call& call) { call.reply.bulk(call.words[1]); }

void quit(Call& call) {
  call.session.has_quit = true;
  call.reply.ok();
}

void select_database(Call& call) {
  call.session.database = &call.database(int_of(call.words[1]));
  call.reply.ok();
}

void reset(Call& call) {
  Session& session = call.session;
  session.discard_transaction();
  session.database = &call.database(0);
  session.protocol = Protocol::resp2;
  session.name.clear();
  call.reply.status("RESET");
}

/// There is one user, who has no password.
void check_user(std::string_view user) {
  if (user != "default")
    throw Refusal{"WRONGPASS invalid username-password pair or user is disabled."};
}

void auth(Call& call) {
  if (call.words.size() > 3) refuse_syntax();
  if (call.words.size() == 2) {
    refuse(
        "AUTH <password> called without any password configured for the default user. Are you sure "
        "your configuration is correct?");
  }
  check_user(call.words[1]);
  call.reply.ok();
}

std::string_view label_of(std::string_view word, const std::string& what) {
  constexpr std::size_t longest = 1024;
  if (word.size() > longest)
    refuse(what + " cannot be longer than " + std::to_string(longest) + " bytes.");
  if (std::ranges::any_of(word, [](char c) { return c < '!' || c > '~'; })) {
    refuse(what + " cannot contain spaces, newlines or special characters.");
  }
  return word;
}

void hello(Call& call) {
  Session& session = call.session;
  if (call.words.size() > 1) {
    const std::int64_t version = integer_in(call.words[1], -max_integer - 1, max_integer,
                                            "Protocol version is not an integer or out of range");
    if (version != 2 && version != 3) throw Refusal{"NOPROTO unsupported protocol version"};
    for (OptionReader options(call.words, 2); options.has_more();) {
      if (options.take("auth", 2)) {
        check_user(options.next());
        options.next();
      } else if (options.take("setname", 1)) {
        session.name = label_of(options.next(), "Client names");
      } else {
        refuse("Syntax error in HELLO option '" + excerpt(options.next()) + "'");
      }
    }
    session.protocol = static_cast<Protocol>(version);
  }
  Reply& reply = call.reply;
  const auto field = [&](std::string_view name) -> Reply& { return reply.bulk(name), reply; };
  reply.map(7);
  field("server").bulk("redis");
  field("version").bulk(redis_version);
  field("proto").integer(static_cast<int>(session.protocol));
  field("id").integer(session.id);
  field("mode").bulk("standalone");
  field("role").bulk("master");
  field("modules").array(0);
}

void client_id(Call& call) { call.reply.integer(call.session.id); }

void client_getname(Call& call) {
  call.session.name.empty() ? call.reply.null() : call.reply.bulk(call.session.name);
}

void client_setname(Call& call) {
  call.session.name = label_of(call.words[2], "Client names");
  call.reply.ok();
}

void client_setinfo(Call& call) {
  if (is_word(call.words[2], "lib-name")) {
    call.session.library_name = label_of(call.words[3], "lib-name");
  } else if (is_word(call.words[2], "lib-ver")) {
    call.session.library_version = label_of(call.words[3], "lib-ver");
  } else {
    refuse("Unrecognized option '" + excerpt(call.words[2]) + "'");
  }
  call.reply.ok();
}

std::string address_of(int socket, decltype(::getpeername) get) {
  sockaddr_in6 storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (get(socket, address, &size) != 0 ||
      ::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return "?:0";
  }
  const std::string name = host.data();
  return (address->sa_family == AF_INET6 ? '[' + name + ']' : name) + ':' + port.data();
}

/// Libraries insist on the fields for buffers, which count this request and the waiting replies.
void client_info(Call& call) {
  const Session& session = call.session;
  std::string line;
  const auto text = [&](std::string_view name, std::string_view value) {
    line.append(line.empty() ? "" : " ").append(name).append("=").append(value);
  };
  const auto number = [&](std::string_view name, auto value) { text(name, std::to_string(value)); };
  int database = 0;
  while (&call.database(database) != session.database) ++database;
  const std::size_t in = call.worker.request.bytes;
  const std::size_t out = call.reply.buffer().size();

  number("id", session.id);
  text("addr", address_of(session.socket, ::getpeername));
  text("laddr", address_of(session.socket, ::getsockname));
  number("fd", session.socket);
  text("name", session.name);
  number("age", (std::chrono::steady_clock::now() - session.start) / std::chrono::seconds(1));
  number("db", database);
  line += " idle=0 flags=N sub=0 psub=0 multi=-1 cmd=client|info user=default";
  number("qbuf", in);
  number("obl", out);
  number("tot-mem", in + out);
  line += " qbuf-free=0 argv-mem=0 oll=0 omem=0";
  number("resp", static_cast<int>(session.protocol));
  text("lib-name", session.library_name);
  text("lib-ver", session.library_version);
  call.reply.verbatim(line + '\n');
}

}  // namespace

CommandGroup connection_commands() {
  using namespace key_words;
  using enum Effect;
  static constexpr auto commands = std::to_array<Command>({
      {"auth", -2, none, auth, adjusts},
      {"client", -2, none, nullptr},
      {"client|getname", 2, none, client_getname},
      {"client|help", 2, none, list_subcommands},
      {"client|id", 2, none, client_id},
      {"client|info", 2, none, client_info},
      {"client|setinfo", 4, none, client_setinfo, adjusts},
      {"client|setname", 3, none, client_setname, adjusts},
      {"echo", 2, none, echo},
      {"hello", -1, none, hello, adjusts},
      {"ping", -1, none, ping},
      {"quit", -1, none, quit, steers},
      {"reset", 1, none, reset, steers},
      {"select", 2, none, select_database, adjusts},
  });
  return {"connection", commands};
}

}  // namespace tessera::cache
