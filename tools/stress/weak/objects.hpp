// The managed types of a weak graph.
#pragma once

#include <cstdint>
#include <memory>
#include <tessera/cleanup.hpp>
#include <tessera/tessera.hpp>
#include <tessera/weak_map.hpp>

#include "tools/stress/weak/mailbox.hpp"

namespace tessera::stress::weak {

struct Cell {
  Field<Any> left;
  Field<Any> right;
  Field<Any> referrer;    ///< A Weak, a Soft, a Pair or a Table, which only this cell leads to.
  Field<Any> destructed;  ///< A Farewell or a Native one, likewise.
  std::uint64_t id;
  static constexpr auto fields =
      tessera::fields<Cell>(&Cell::left, &Cell::right, &Cell::referrer, &Cell::destructed);

  Field<Any>& slot(std::size_t index) { return index == 0 ? left : right; }
};

/// Can be pinned, and can be large. It begins with its id, and ends with a word to scribble on.
using Buffer = Array<std::uint64_t>;

using Pair = Ephemeron<Any, Any>;
using Table = WeakMap<Any, Any>;

/// Posts a notice when it is destroyed.
class Farewell {
 public:
  using Relocatable = Farewell;
  static constexpr auto fields = tessera::fields<Farewell>();

  Farewell(std::shared_ptr<Mailbox> mailbox, std::uint64_t number, std::uint64_t id)
      : mailbox_(std::move(mailbox)), number_(number), id_(id) {
    mailbox_->owe();
  }
  Farewell(const Farewell&) = delete;
  Farewell& operator=(const Farewell&) = delete;
  ~Farewell() { mailbox_->post(number_, id_); }

 private:
  std::shared_ptr<Mailbox> mailbox_;
  std::uint64_t number_;
  std::uint64_t id_;
};

/// Zero for anything but a cell or a buffer.
inline std::uint64_t id_of(Ref<Any> object) {
  if (const Ref<Cell> cell = object.as<Cell>()) return cell->id;
  const Ref<Buffer> buffer = object.as<Buffer>();
  return buffer ? buffer[0] : 0;
}

}  // namespace tessera::stress::weak
