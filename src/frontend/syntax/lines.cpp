#include "frontend/syntax/lines.hpp"

#include <algorithm>
#include <array>
#include <locale>

#include "support/diagnostic.hpp"
#include "support/limits.hpp"

namespace tilec::syntax {
namespace {

struct Token {
  std::string_view text;
  uint32_t begin;
  size_t depth;  ///< of brackets, not counting the token itself
};

/// Python measures each indentation twice, with tabs of 8 and of 1, and wants the two to agree.
struct Indent {
  int wide = 0;
  int narrow = 0;
};

bool is_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0;
}

class Splitter {
 public:
  explicit Splitter(const SourceFile& file) : file_(file), source_(file.text()) {
    lines_.text = file.text();
  }

  Lines run() {
    check_encoding();
    while (at_ < source_.size()) logical_line();
    if (opens_block_) fail(lines_.ends.back() - 1, "expected an indented block");
    lines_.text += '\n';
    lines_.without_annotations = lines_.text;
    for (const auto& [begin, end] : lines_.annotations) {
      lines_.without_annotations.replace(begin, end - begin, end - begin, ' ')[begin] = '_';
    }
    return std::move(lines_);
  }

 private:
  [[noreturn]] void fail(uint32_t at, std::string message,
                         ErrorKind kind = ErrorKind::Syntax) const {
    throw CompileError(kind, {{&file_, at, at}}, std::move(message));
  }

  void check_encoding() const {
    const auto* bytes = reinterpret_cast<const char8_t*>(source_.data());
    std::mbstate_t state{};
    const auto valid = static_cast<uint32_t>(
        std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic())
            .length(state, bytes, bytes + source_.size(), source_.size()));
    if (valid == source_.size() && source_.find('\0') == std::string_view::npos) return;
    const auto first = static_cast<uint32_t>(std::min<size_t>(valid, source_.find('\0')));
    throw CompileError(ErrorKind::File, {},
                       cat(file_.path(), " is not UTF-8 text (line ", file_.line_of(first),
                           "); save it as UTF-8"));
  }

  char peek(uint32_t ahead = 0) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0';
  }
  void blank() { lines_.text[at_++] = ' '; }

  void logical_line() {
    Indent indent;
    for (; peek() == ' ' || peek() == '\t' || peek() == '\f'; ++at_) {
      const int wide = peek() == '\t' ? indent.wide / 8 * 8 + 8 : indent.wide + 1;
      indent = peek() == '\f' ? Indent{} : Indent{wide, indent.narrow + 1};
    }
    tokens_.clear();
    while (peek() != '\0' && (peek() != '\n' || !brackets_.empty())) token();
    if (!brackets_.empty())
      fail(brackets_.back(), cat('`', source_[brackets_.back()], "` is never closed"));
    if (!tokens_.empty()) {
      check_indent(indent);
      opens_block_ = tokens_.back().text == ":";
      lines_.ends.push_back(at_);
      find_annotations();
    }
    ++at_;
  }

  void check_indent(Indent indent) {
    const uint32_t at = tokens_.front().begin;
    const bool deeper = indent.wide > indents_.back().wide;
    if (deeper != opens_block_)
      fail(at, deeper ? "unexpected indent" : "expected an indented block");
    while (indent.wide < indents_.back().wide) indents_.pop_back();
    if (!deeper && indent.wide != indents_.back().wide)
      fail(at, "this indentation matches no outer block");
    if (deeper ? indent.narrow <= indents_.back().narrow
               : indent.narrow != indents_.back().narrow) {
      fail(at, "inconsistent use of tabs and spaces in indentation");
    }
    if (deeper) indents_.push_back(indent);
    check_nesting(indents_.size(), at);
  }

  void check_nesting(size_t depth, uint32_t at) const {
    if (depth > limits::kNesting)
      fail(at, cat("nested more than ", limits::kNesting, " deep"), ErrorKind::Limit);
  }

  void token() {
    const uint32_t begin = at_;
    const char c = peek();
    if (c == '#') {
      while (peek() != '\0' && peek() != '\n') blank();
      lines_.comments.push_back({&file_, begin, at_});
      return;
    }
    if (c == '\\' && peek(1) == '\n') blank();
    if (std::isspace(static_cast<unsigned char>(peek())) != 0) return blank();
    if (c == '"' || c == '\'') {
      string();
    } else if (is_word(c)) {
      while (is_word(peek())) ++at_;
    } else {
      at_ += peek(1) == '=' && std::string_view("=!<>:").find(c) != std::string_view::npos ? 2 : 1;
      if (c == '-' && peek() == '>') ++at_;
    }
    if (const size_t kind = std::string_view(")]}").find(c); kind != std::string_view::npos) {
      if (brackets_.empty() || source_[brackets_.back()] != "([{"[kind])
        fail(begin, cat("unmatched `", c, '`'));
      brackets_.pop_back();
    }
    tokens_.push_back({source_.substr(begin, at_ - begin), begin, brackets_.size()});
    if (c == '(' || c == '[' || c == '{') brackets_.push_back(begin);
    check_nesting(brackets_.size(), begin);
  }

  void string() {
    const uint32_t begin = at_;
    const std::string_view quote =
        source_.substr(at_, peek(1) == peek() && peek(2) == peek() ? 3 : 1);
    for (at_ += quote.size(); source_.substr(at_, quote.size()) != quote; ++at_) {
      if (peek() == '\0' || (peek() == '\n' && quote.size() == 1))
        fail(begin, "this string is never closed");
      if (peek() == '\\' && peek(1) != '\0') ++at_;
    }
    at_ += quote.size();
  }

  /// The first token from `first` on that is one of `stops` at `depth`, or lies further out.
  size_t find_stop(size_t first, size_t depth, std::string_view stops) const {
    const auto stop = std::find_if(
        tokens_.begin() + static_cast<ptrdiff_t>(first), tokens_.end(), [&](const Token& token) {
          return token.depth < depth || (token.depth == depth && token.text.size() == 1 &&
                                         stops.find(token.text) != std::string_view::npos);
        });
    return stop - tokens_.begin();
  }

  void mark_annotation(size_t first, size_t depth, std::string_view stops) {
    const size_t stop = find_stop(first, depth, stops);
    if (stop == first) return;
    const Token& last = tokens_[stop - 1];
    lines_.annotations[tokens_[first].begin] = last.begin + last.text.size();
  }

  void find_annotations() {
    constexpr std::array<std::string_view, 5> kBareHeaders = {"else", "try", "except", "finally",
                                                              "lambda"};
    if (tokens_[0].text != "def") {
      const bool annotated =
          tokens_.size() > 2 && tokens_[1].text == ":" && is_word(tokens_[0].text[0]);
      if (annotated && std::ranges::count(kBareHeaders, tokens_[0].text) == 0)
        mark_annotation(2, 0, "=;");
      return;
    }
    size_t at = find_stop(0, 0, "(") + 1;
    if (at > tokens_.size()) return;
    const size_t close = find_stop(at, 1, "");
    while (at < close) {
      const size_t mark = find_stop(at, 1, ":=,");
      if (mark < close && tokens_[mark].text == ":") mark_annotation(mark + 1, 1, "=,");
      at = find_stop(at, 1, ",") + 1;
    }
    if (close + 1 < tokens_.size() && tokens_[close + 1].text == "->")
      mark_annotation(close + 2, 0, ":");
  }

  const SourceFile& file_;
  std::string_view source_;
  Lines lines_;
  uint32_t at_ = 0;
  std::vector<Token> tokens_;
  std::vector<uint32_t> brackets_;
  std::vector<Indent> indents_ = {{}};
  bool opens_block_ = false;
};

}  // namespace

Lines split_lines(const SourceFile& file) { return Splitter(file).run(); }

}  // namespace tilec::syntax
