#include "bench/programs/script.hpp"

#include <algorithm>
#include <string>
#include <string_view>

namespace tessera::script {
namespace {

/// Pairs of a global's name and its value. Zero is false, and the empty list. A function takes up
/// to three arguments, and refers to itself only through a global, so no objects form a cycle.
constexpr std::string_view source = R"(
  numbers (fn n seed :
    (if n (cons (% seed 1000) (numbers (- n 1) (% (+ (* seed 75) 74) 65537))) 0))
  map (fn f list : (if list (cons (f (head list)) (map f (tail list))) 0))
  filter (fn keep list :
    (if list
      ((fn rest : (if (keep (head list)) (cons (head list) rest) rest)) (filter keep (tail list)))
      0))
  fold (fn f sum list : (if list (fold f (f sum (head list)) (tail list)) sum))
  insert (fn list x :
    (if (if list (< (head list) x) 0) (cons (head list) (insert (tail list) x)) (cons x list)))
  account (fn total history :
    (fn amount :
      (do (set total (% (+ total amount) 1000003)) (fold (fn a b : (+ a b)) total history))))
  open (fn seed : (account seed (fold insert 0 (numbers 12 seed))))
  work (fn client seed :
    (client (fold (fn sum x : (+ sum (* x x))) 0
      (filter (fn x : (% x 3)) (map (fn x : (+ x seed)) (numbers 24 seed))))))
)";

/// The first operations, in their order.
constexpr std::array<std::string_view, 11> keywords{"set", "if", "do", "cons", "head", "tail",
                                                    "+",   "-",  "*",  "%",    "<"};

/// Reads `source`, and trusts it.
class Parser {
 public:
  Syntax next_global() {
    globals_.push_back(take());
    return expression();
  }

 private:
  using Names = std::vector<std::string_view>;

  static std::uint32_t index_in(const auto& names, std::string_view name) {
    return static_cast<std::uint32_t>(std::find(names.begin(), names.end(), name) - names.begin());
  }

  std::string_view peek() {
    rest_.remove_prefix(rest_.find_first_not_of(" \n"));
    return rest_.substr(0, std::max<std::size_t>(1, rest_.find_first_of(" \n()")));
  }

  std::string_view take() {
    const std::string_view word = peek();
    rest_.remove_prefix(word.size());
    return word;
  }

  Syntax atom(std::string_view word) {
    if (word[0] <= '9') return {Op::number, static_cast<std::uint32_t>(stoi(std::string(word)))};
    for (std::uint32_t depth = 0; depth < scopes_.size(); ++depth) {
      const Names& names = scopes_[scopes_.size() - 1 - depth];
      if (index_in(names, word) < names.size()) return {Op::local, index_in(names, word), depth};
    }
    return {Op::global, index_in(globals_, word)};
  }

  Syntax expression() {
    if (const std::string_view word = take(); word != "(") return atom(word);
    Syntax form{Op::call};
    if (peek() == "fn") {
      form.op = Op::function;
      take();
      scopes_.emplace_back();
      for (auto name = take(); name != ":"; name = take()) scopes_.back().push_back(name);
    } else if (index_in(keywords, peek()) < keywords.size()) {
      form.op = static_cast<Op>(index_in(keywords, take()));
    }
    while (peek() != ")") form.operands.push_back(expression());
    take();
    if (form.op == Op::function) scopes_.pop_back();
    return form;
  }

  std::string_view rest_ = source;
  Names globals_;
  std::vector<Names> scopes_;
};

}  // namespace

const std::array<Syntax, global_count>& globals() {
  static const auto parsed = [] {
    Parser parser;
    std::array<Syntax, global_count> values{};
    for (Syntax& value : values) value = parser.next_global();
    return values;
  }();
  return parsed;
}

}  // namespace tessera::script
