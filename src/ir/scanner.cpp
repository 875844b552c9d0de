#include "ir/scanner.hpp"

#include <algorithm>
#include <charconv>

#include "ir/fields.hpp"

namespace tilec::ir {
namespace {

template <class Number, class... Base>
bool convert(std::string_view text, Number& number, Base... base) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc() && end == text.end();
}

}  // namespace

Location Scanner::since(size_t begin) const {
  const size_t end = last_end_ > begin ? last_end_ : std::min(begin + 1, text_.size());
  return {{&file_, static_cast<uint32_t>(begin), static_cast<uint32_t>(end)}};
}

void Scanner::fail(size_t begin, std::string message) const {
  throw CompileError(ErrorKind::Syntax, since(begin), std::move(message));
}

void Scanner::fail_expecting(std::string_view what) const {
  if (!at_end()) fail(at_, cat("expected ", what));
  fail(last_end_ - std::min<size_t>(last_end_, 1), cat("expected ", what, ", but the file ends"));
}

void Scanner::skip_blanks() {
  at_ = std::min(text_.find_first_not_of(" \t", at_), text_.size());
  if (text_.substr(at_, 2) == "//") at_ = std::min(text_.find('\n', at_), text_.size());
}

void Scanner::skip_lines() {
  while (sees('\n')) {
    ++at_;
    skip_blanks();
  }
}

std::string_view Scanner::take(size_t length) {
  const std::string_view token = text_.substr(at_, length);
  last_end_ = at_ += length;
  skip_blanks();
  return token;
}

size_t Scanner::count_while(bool (*belongs)(char)) const {
  const std::string_view rest = text_.substr(at_);
  return std::ranges::find_if_not(rest, belongs) - rest.begin();
}

bool Scanner::accept(char c) { return sees(c) && !take(1).empty(); }

void Scanner::expect(char c) {
  if (!accept(c)) fail_expecting(cat('`', c, '`'));
}

std::string_view Scanner::word(std::string_view what) {
  const size_t length = count_while(is_name_character);
  if (length == 0) fail_expecting(what);
  return take(length);
}

bool Scanner::accept_word(std::string_view wanted) {
  return text_.substr(at_, count_while(is_name_character)) == wanted &&
         !take(wanted.size()).empty();
}

std::string Scanner::string() {
  if (!sees('"')) fail_expecting("a string");
  std::string text;
  for (size_t i = at_ + 1; i < text_.size() && text_[i] != '\n'; ++i) {
    if (text_[i] == '"') {
      take(i + 1 - at_);
      return text;
    }
    if (text_[i] != '\\') {
      text += text_[i];
      continue;
    }
    const std::string_view escape = text_.substr(++i, 1);
    if (uint8_t byte = 0; escape == "x" && convert(text_.substr(i + 1, 2), byte, 16)) {
      text += static_cast<char>(byte);
      i += 2;
    } else if (escape == "n" || escape == "\"" || escape == "\\") {
      text += escape == "n" ? "\n" : escape;
    } else {
      fail(i - 1, R"(a string's escapes are \n, \", \\ and \x00)");
    }
  }
  fail(at_, "this string does not end on its line");
}

std::string Scanner::name() { return sees('"') ? string() : std::string(word("a name")); }

std::string_view Scanner::literal() {
  const size_t length =
      count_while([](char c) { return is_name_character(c) || c == '.' || c == '+' || c == '-'; });
  if (length == 0) fail_expecting("a number");
  return take(length);
}

Int Scanner::integer(Int least, Int most) {
  const size_t begin = at_;
  return to_integer(begin, literal(), least, most);
}

Int Scanner::to_integer(size_t begin, std::string_view literal, Int least, Int most) const {
  const Int sign = literal.starts_with('-') ? -1 : 1;
  const std::string_view digits = literal.substr(sign < 0 ? 1 : 0);
  Int number = 0;
  const bool valid = !digits.empty() && std::ranges::all_of(digits, [&](char digit) {
    return digit >= '0' && digit <= '9' && !__builtin_mul_overflow(number, 10, &number) &&
           !__builtin_add_overflow(number, sign * (digit - '0'), &number);
  });
  if (!valid || number < least || number > most)
    fail(begin, cat("expected an integer from ", int_text(least), " to ", int_text(most)));
  return number;
}

double Scanner::to_float(size_t begin, std::string_view literal) const {
  double number = 0;
  if (!convert(literal, number)) fail(begin, "expected a number");
  return number;
}

}  // namespace tilec::ir
