// What both interpreters share: the syntax and arithmetic of their language. It makes no objects.
//
//     42   nil   NAME           a number, the empty list, a variable
//     let NAME VALUE BODY       VALUE and BODY both see NAME, so a function may call itself
//     (fn NAME BODY)            a closure of one parameter
//     (F A B)                   a call, short for ((F A) B)
//     (set NAME VALUE)  (if TEST THEN ELSE)  (while TEST BODY)  (do A B ...)  (print NUMBER)
//     (cons HEAD TAIL)  (head PAIR)  (tail PAIR)  (pair? VALUE)  (+ A B ...) and - * / % < =
//
// Zero is false. A comment runs from a semicolon to the end of its line.
#pragma once

#include <algorithm>
#include <array>
#include <cctype>
#include <cstddef>
#include <cstdint>
#include <istream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

// clang-format off
enum class Op : std::uint8_t {
  number, nil, variable, let, function, call, set, branch, loop, sequence, print,
  cons, head, tail, is_pair, add, subtract, multiply, divide, remainder, less, equal
};
// clang-format on

inline int calculate(Op op, std::int64_t a, std::int64_t b) {
  if (op == Op::less) return a < b ? 1 : 0;
  if (op == Op::equal) return a == b ? 1 : 0;
  if (b == 0 && (op == Op::divide || op == Op::remainder))
    throw std::runtime_error("division by zero");
  const std::int64_t result = op == Op::add        ? a + b
                              : op == Op::subtract ? a - b
                              : op == Op::multiply ? a * b
                              : op == Op::divide   ? a / b
                                                   : a % b;
  if (!std::in_range<int>(result)) throw std::runtime_error("overflow");
  return static_cast<int>(result);
}

/// The start of an expression.
struct Form {
  Op op;
  std::size_t operands = 0;
  int number = 0;  ///< A number's value, or how many bindings out a variable is.
};

/// For each expression, call `open`, read its operands, and read one more until `close` succeeds.
class Reader {
 public:
  explicit Reader(std::istream& text) : text_(text) {}

  Form open() {
    const std::string word = next_word();
    if (word == "(") return open_list();
    if (word == "nil") return {Op::nil};
    if (word == "let") {
      names_.push_back(next_word());
      return {Op::let, 2};
    }
    if (std::isdigit(static_cast<unsigned char>(word[0])) != 0)
      return {Op::number, 0, std::stoi(word)};
    return {Op::variable, 0, distance_to(word)};
  }

  bool close(const Form& form) {
    if (form.op == Op::let || form.op == Op::function) names_.pop_back();
    if (form.op == Op::let || form.operands == 0) return true;
    std::string word = next_word();
    if (word == ")") return true;
    if (form.operands != 2) throw std::runtime_error("expected ) before " + word);
    put_back_ = std::move(word);
    return false;
  }

 private:
  Form open_list() {
    struct Keyword {
      const char* word;
      Form form;
    };
    static constexpr auto keywords = std::to_array<Keyword>({{"fn", {Op::function, 1}},
                                                             {"set", {Op::set, 1}},
                                                             {"if", {Op::branch, 3}},
                                                             {"while", {Op::loop, 2}},
                                                             {"do", {Op::sequence, 2}},
                                                             {"print", {Op::print, 1}},
                                                             {"cons", {Op::cons, 2}},
                                                             {"head", {Op::head, 1}},
                                                             {"tail", {Op::tail, 1}},
                                                             {"pair?", {Op::is_pair, 1}},
                                                             {"+", {Op::add, 2}},
                                                             {"-", {Op::subtract, 2}},
                                                             {"*", {Op::multiply, 2}},
                                                             {"/", {Op::divide, 2}},
                                                             {"%", {Op::remainder, 2}},
                                                             {"<", {Op::less, 2}},
                                                             {"=", {Op::equal, 2}}});
    std::string word = next_word();
    for (Keyword keyword : keywords) {
      if (word != keyword.word) continue;
      if (keyword.form.op == Op::function) names_.push_back(next_word());
      if (keyword.form.op == Op::set) keyword.form.number = distance_to(next_word());
      return keyword.form;
    }
    put_back_ = std::move(word);
    return {Op::call, 2};
  }

  [[nodiscard]] int distance_to(const std::string& name) const {
    const auto found = std::find(names_.rbegin(), names_.rend(), name);
    if (found == names_.rend()) throw std::runtime_error("unknown name " + name);
    return static_cast<int>(found - names_.rbegin());
  }

  std::string next_word() {
    if (!put_back_.empty()) return std::exchange(put_back_, {});
    char first = 0;
    for (std::string comment; text_ >> first && first == ';';) std::getline(text_, comment);
    if (!text_) throw std::runtime_error("the program ends too soon");
    std::string word(1, first);
    const auto ends_word = [](int next) {
      return next == EOF || next == '(' || next == ')' || next == ';' || std::isspace(next) != 0;
    };
    while (first != '(' && first != ')' && !ends_word(text_.peek()))
      word += static_cast<char>(text_.get());
    return word;
  }

  std::istream& text_;
  std::string put_back_;
  std::vector<std::string> names_;  ///< Those in scope, from the outermost.
};
