#include <algorithm>
#include <tessera/string.hpp>

#include "bench/programs/json.hpp"
#include "bench/workloads/workloads.hpp"

namespace tessera::bench {
namespace {

using json::Kind;

/// A JSON value, with its name if it is a member of an object.
struct Element {
  Kind kind;
  std::uint32_t number;
  Field<String> name;
  Field<String> text;
  Field<Refs<Element>> items;
  static constexpr auto fields =
      tessera::fields<Element>(&Element::name, &Element::text, &Element::items);
};

/// A live set that swells and collapses: large trees are built over many steps, and die whole. Each
/// step parses a section of one document, transforms one of the last, and writes one of the last
/// but one.
class Document final : public HeapWorkload {
 public:
  explicit Document(const Setting& setting)
      : HeapWorkload(setting.heap),
        sections_(1024 * setting.live),
        texts_(m.make_array<Field<String>>(256)),
        pending_(m.make_array<Field<Element>>(128)),
        size_name_(String::make(m, "size")) {
    for (Field<String>& text : *texts_) {
      text = String::make(m, json::generate_section([this] { return random(); }));
    }
    for (std::uint32_t i = 0; i < 2 * sections_; ++i) advance();
  }

  void step(int /*index*/) override { advance(); }

 private:
  void advance() {
    if (next_ == 0) {
      source_ = parsed_;
      finished_ = transformed_;
      parsed_ = m.make_array<Field<Element>>(sections_);
      transformed_ = source_ ? m.make_array<Field<Element>>(sections_) : nullptr;
    }
    json::Reader reader(texts_[random_below(texts_->size())]->view());
    parsed_[next_] = parse(reader, nullptr);
    if (source_) transformed_[next_] = transform(source_[next_]);
    if (finished_) {
      write(*finished_[next_]);
      add_to_checksum(writer_.flush());
    }
    next_ = (next_ + 1) % sections_;
  }

  /// Makes a container of the pending elements from `first` on.
  Ref<Element> close(Kind kind, Ref<String> name, std::size_t first) {
    const Ref<Refs<Element>> items = m.make_array<Field<Element>>(pending_count_ - first);
    std::copy_n(pending_->begin() + first, items->size(), items->begin());
    pending_count_ = first;
    return m.make<Element>(kind, 0U, name, nullptr, items);
  }

  void push(Ref<Element> element) { pending_[pending_count_++] = element; }

  Ref<Element> parse(json::Reader& reader, Ref<String> name) {
    const Kind kind = reader.kind();
    if (kind == Kind::number) return m.make<Element>(kind, reader.number(), name);
    if (kind == Kind::string)
      return m.make<Element>(kind, 0U, name, String::make(m, reader.string()));
    const std::size_t first = pending_count_;
    while (reader.take() != json::closer(kind)) {
      Ref<String> key;
      if (kind == Kind::object) {
        key = String::make(m, reader.string());
        reader.take();
      }
      push(parse(reader, key));
    }
    return close(kind, name, first);
  }

  /// Converts numbers, leaves out private members, and gives each object its size. Shares strings.
  Ref<Element> transform(Ref<Element> element) {
    const Kind kind = element->kind;
    if (kind == Kind::string) return element;
    if (kind == Kind::number) return m.make<Element>(kind, element->number * 3 / 2, element->name);
    const std::size_t first = pending_count_;
    for (const Ref<Element> item : *element->items) {
      if (kind == Kind::list || item->name[0] != '_') push(transform(item));
    }
    if (kind == Kind::object) {
      const auto size = static_cast<std::uint32_t>(pending_count_ - first);
      push(m.make<Element>(Kind::number, size, size_name_));
    }
    return close(kind, element->name, first);
  }

  void write(const Element& element) {
    if (const Ref<String> name = element.name) {
      writer_.string(name->view());
      writer_.put(':');
    }
    if (element.kind == Kind::number) return writer_.number(element.number);
    if (element.kind == Kind::string) return writer_.string(element.text->view());
    char before = static_cast<char>(element.kind);
    for (const Ref<Element> item : *element.items) {
      writer_.put(before);
      write(*item);
      before = ',';
    }
    writer_.put(json::closer(element.kind));
  }

  std::uint32_t sections_;
  std::uint32_t next_ = 0;
  Ref<Refs<String>> texts_;
  /// The items of the containers that are open: at most 41, and 9 for each of three more levels.
  Ref<Refs<Element>> pending_;
  std::size_t pending_count_ = 0;
  Ref<String> size_name_;
  Ref<Refs<Element>> parsed_, source_, transformed_, finished_;
  json::Writer writer_;
};

}  // namespace

void run_document(Copy& copy, const Setting& setting) { run_workload<Document>(copy, setting); }

}  // namespace tessera::bench
