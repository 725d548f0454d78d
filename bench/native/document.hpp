#pragma once

#include <algorithm>
#include <string_view>
#include <utility>

#include "bench/harness/workload.hpp"
#include "bench/native/sharing.hpp"
#include "bench/programs/json.hpp"

namespace tessera::bench::native {

template <class Memory>
class Document final : public Workload {
  using New = Objects<Memory>;
  using Shared = Sharing<Memory>;
  using Header = typename Shared::Header;
  using Kind = json::Kind;

 public:
  explicit Document(std::uint32_t live)
      : sections_(1024 * live),
        texts_(New::template make_nulls<Array<Text>>(256)),
        pending_(New::template make_nulls<Nodes>(128)),
        size_name_(make_text("size")) {
    for (Text& text : *texts_)
      text = make_text(json::generate_section([this] { return random(); }));
    for (std::uint32_t i = 0; i < 2 * sections_; ++i) advance();
  }

  void step(int /*index*/) override { advance(); }

 private:
  using Letters = Array<char, Header>;
  using Text = typename Shared::template Ptr<Letters>;
  struct Element;
  using Node = typename Shared::template Ptr<Element>;
  using Nodes = Array<Node>;
  using Items = Owner<Memory, Nodes>;
  /// Elements and texts are shared, and an element owns its array.
  struct Element : Header {
    Kind kind;
    std::uint32_t number;
    Text name;
    Text text{};
    Items items{};

    static void drop(Element* element) {
      if (element->items) New::drop(element->items);
      New::drop(element);
    }
  };

  static std::string_view view(const Text& text) { return {text->begin(), text->size}; }

  static Text make_text(std::string_view letters) {
    Text text = Shared::template make_unfilled<Letters>(static_cast<std::uint32_t>(letters.size()));
    std::ranges::copy(letters, text->begin());
    return text;
  }

  template <class... Fields>
  static Node make(Fields&&... fields) {
    return Shared::template make<Element>(Header{}, std::forward<Fields>(fields)...);
  }

  void advance() {
    if (next_ == 0) {
      if (source_) New::drop(source_);
      if (finished_) New::drop(finished_);
      source_ = std::move(parsed_);
      finished_ = std::move(transformed_);
      parsed_ = New::template make_nulls<Nodes>(sections_);
      transformed_ = source_ ? New::template make_nulls<Nodes>(sections_) : nullptr;
    }
    json::Reader reader(view((*texts_)[random_below(texts_->size)]));
    (*parsed_)[next_] = parse(reader, nullptr);
    if (source_) (*transformed_)[next_] = transform((*source_)[next_]);
    if (finished_) {
      write(*(*finished_)[next_]);
      add_to_checksum(writer_.flush());
    }
    next_ = (next_ + 1) % sections_;
  }

  Node close(Kind kind, Text name, std::uint32_t first) {
    Items items = New::template make_unfilled<Nodes>(pending_count_ - first);
    std::uninitialized_move_n(pending_->begin() + first, items->size, items->begin());
    pending_count_ = first;
    return make(kind, 0U, std::move(name), nullptr, std::move(items));
  }

  void push(Node element) { (*pending_)[pending_count_++] = std::move(element); }

  Node parse(json::Reader& reader, Text name) {
    const Kind kind = reader.kind();
    if (kind == Kind::number) return make(kind, reader.number(), std::move(name));
    if (kind == Kind::string) return make(kind, 0U, std::move(name), make_text(reader.string()));
    const std::uint32_t first = pending_count_;
    while (reader.take() != json::closer(kind)) {
      Text key{};
      if (kind == Kind::object) {
        key = make_text(reader.string());
        reader.take();
      }
      push(parse(reader, std::move(key)));
    }
    return close(kind, std::move(name), first);
  }

  Node transform(const Node& element) {
    const Kind kind = element->kind;
    if (kind == Kind::string) return element;
    if (kind == Kind::number) return make(kind, element->number * 3 / 2, element->name);
    const std::uint32_t first = pending_count_;
    for (const Node& item : *element->items) {
      if (kind == Kind::list || (*item->name)[0] != '_') push(transform(item));
    }
    if (kind == Kind::object) push(make(Kind::number, pending_count_ - first, size_name_));
    return close(kind, element->name, first);
  }

  void write(const Element& element) {
    if (element.name) {
      writer_.string(view(element.name));
      writer_.put(':');
    }
    if (element.kind == Kind::number) return writer_.number(element.number);
    if (element.kind == Kind::string) return writer_.string(view(element.text));
    char before = static_cast<char>(element.kind);
    for (const Node& item : *element.items) {
      writer_.put(before);
      write(*item);
      before = ',';
    }
    writer_.put(json::closer(element.kind));
  }

  std::uint32_t sections_;
  std::uint32_t next_ = 0;
  Owner<Memory, Array<Text>> texts_;
  Items pending_;
  std::uint32_t pending_count_ = 0;
  Text size_name_;
  Items parsed_{}, source_{}, transformed_{}, finished_{};
  json::Writer writer_;
};

}  // namespace tessera::bench::native
