#include <algorithm>
#include <set>

#include "frontend/syntax/converter.hpp"
#include "frontend/syntax/strings.hpp"
#include "support/diagnostic.hpp"
#include "support/limits.hpp"

namespace tilec::syntax {
namespace {

using Kind = Expr::Kind;

int precedence(Operator op) {
  switch (op) {
    case Operator::BitOr: return 1;
    case Operator::BitXor: return 2;
    case Operator::BitAnd: return 3;
    case Operator::Shl:
    case Operator::Shr: return 4;
    case Operator::Add:
    case Operator::Sub: return 5;
    default: return 6;
  }
}

Expr binary(Operator op, Expr left, Expr right) {
  Expr joined{Kind::Binary, {left.span.file, left.span.begin, right.span.end}};
  joined.operators = {op};
  joined.children.push_back(std::move(left));
  joined.children.push_back(std::move(right));
  return joined;
}

/// In `*a[1:], b` the grammar gives the star to `a` alone. Lifts it over the whole item.
Expr lift_star(Expr item) {
  const auto starts_with_operand = [](const Expr& expr) {
    return expr.kind == Kind::Attribute || expr.kind == Kind::Subscript ||
           expr.kind == Kind::Call || expr.kind == Kind::Binary;
  };
  Expr* leftmost = &item;
  while (starts_with_operand(*leftmost)) leftmost = leftmost->children.data();
  if (leftmost == &item || leftmost->kind != Kind::Starred) return item;
  Expr operand = std::move(leftmost->children[0]);
  *leftmost = std::move(operand);
  Expr starred{Kind::Starred, item.span};
  starred.children.push_back(std::move(item));
  return starred;
}

bool has_surrogate(const std::string& text) {
  const auto starts_one = [](unsigned char a, unsigned char b) { return a == 0xED && b >= 0xA0; };
  return std::ranges::adjacent_find(text, starts_one) != text.end();
}

bool has_comma(TSNode node) { return std::ranges::count(children_of(node), ",", type_of) != 0; }

}  // namespace

std::optional<Operator> operator_named(std::string_view spelling) {
  for (int i = 0; i <= static_cast<int>(Operator::NotIn); ++i) {
    if (to_string(static_cast<Operator>(i)) == spelling) return static_cast<Operator>(i);
  }
  return std::nullopt;
}

Expr Converter::expression(TSNode node) {
  if (ts_node_is_null(node)) return {};
  if (++depth_ > limits::kExpressionDepth) {
    throw CompileError(
        ErrorKind::Limit, {span_of(node)},
        cat("this expression is more than ", limits::kExpressionDepth, " operators deep"));
  }
  Expr result = expression_of_type(node, type_of(node));
  --depth_;
  return result;
}

Expr Converter::expression_of_type(TSNode node, std::string_view type) {
  // Nodes whose named children are our children, in order.
  static const std::map<std::string_view, Kind> kPlain = {{"none", Kind::None},
                                                          {"true", Kind::True},
                                                          {"false", Kind::False},
                                                          {"ellipsis", Kind::Ellipsis},
                                                          {"tuple", Kind::Tuple},
                                                          {"expression_list", Kind::Tuple},
                                                          {"pattern_list", Kind::Tuple},
                                                          {"list", Kind::List},
                                                          {"list_pattern", Kind::List},
                                                          {"set", Kind::Set},
                                                          {"dictionary", Kind::Dict},
                                                          {"pair", Kind::Pair},
                                                          {"list_splat", Kind::Starred},
                                                          {"list_splat_pattern", Kind::Starred},
                                                          {"dictionary_splat", Kind::DoubleStarred},
                                                          {"if_clause", Kind::IfClause}};
  static const std::map<std::string_view, Kind> kComprehensions = {
      {"generator_expression", Kind::Generator},
      {"list_comprehension", Kind::ListComprehension},
      {"set_comprehension", Kind::SetComprehension},
      {"dictionary_comprehension", Kind::DictComprehension}};
  if (type == "identifier") return make(Kind::Name, node, {}, identifier(node));
  if (type == "attribute")
    return make(Kind::Attribute, node, {field(node, "object")},
                identifier(field(node, "attribute")));
  if (type == "keyword_argument")
    return make(Kind::Keyword, node, {field(node, "value")}, identifier(field(node, "name")));
  if (type == "integer" || type == "float") return number(node);
  if (type == "string" || type == "concatenated_string") return string(node);
  if (type == "call") return call(node);
  if (type == "binary_operator") return binary_chain(node);
  if (type == "comparison_operator") return comparison(node);
  if (type == "subscript") return subscript(node);
  if (type == "slice") return slice(node);
  if (type == "lambda") return lambda(node);

  const Nodes parts = named_children(node);
  if (const auto plain = kPlain.find(type); plain != kPlain.end())
    return sequence(plain->second, node, parts);
  if (const auto found = kComprehensions.find(type); found != kComprehensions.end()) {
    return comprehension(found->second, node);
  }
  if (type.starts_with("parenthesized_") || type == "tuple_pattern")
    return tuple_or_item(node, parts);
  if (type == "conditional_expression")
    return make(Kind::Conditional, node, {parts[1], parts[0], parts[2]});
  if (type == "boolean_operator")
    return make(type_of(field(node, "operator")) == "and" ? Kind::And : Kind::Or, node, parts);
  if (type == "unary_operator" || type == "not_operator") {
    static const std::map<std::string_view, Operator> kUnary = {{"-", Operator::Negate},
                                                                {"+", Operator::Plus},
                                                                {"~", Operator::Invert},
                                                                {"not", Operator::Not}};
    Expr unary = make(Kind::Unary, node, parts);
    unary.operators = {kUnary.at(type_of(ts_node_child(node, 0)))};
    return unary;
  }
  if (type == "yield") {
    if (std::ranges::count(children_of(node), "from", type_of) != 0)
      return make(Kind::Unsupported, node, {}, "`yield from`");
    Expr yield = make(Kind::Yield, node, parts);
    yield.children.resize(1);
    return yield;
  }
  if (type == "named_expression") {
    // Host functions follow it, but not where it assigns beyond its own scope.
    bool is_local = true;
    for (TSNode outer = node; !ts_node_is_null(outer); outer = ts_node_parent(outer)) {
      const std::string_view kind = type_of(outer);
      is_local = is_local && !kind.ends_with("comprehension") && kind != "generator_expression";
    }
    return make(Kind::Unsupported, node, is_local ? named_children(node) : Nodes(), "`:=`");
  }
  if (type == "await") return make(Kind::Unsupported, node, {}, "`await`");
  if (type == "as_pattern") return make(Kind::Unsupported, node, {}, "`as` in this place");
  fail(node, "invalid syntax");
}

Expr Converter::make(Kind kind, TSNode node, const Nodes& parts, std::string text) {
  Expr made{kind, span_of(node), std::move(text)};
  for (const TSNode part : parts) made.children.push_back(expression(part));
  return made;
}

Expr Converter::sequence(Kind kind, TSNode node, const Nodes& items) {
  Expr made = make(kind, node, items);
  for (Expr& item : made.children) item = lift_star(std::move(item));
  return made;
}

Expr Converter::tuple_or_item(TSNode node, const Nodes& items) {
  return items.size() == 1 && !has_comma(node) ? expression(items[0])
                                               : sequence(Kind::Tuple, node, items);
}

std::string Converter::identifier(TSNode node) const {
  static const std::set<std::string, std::less<>> kKeywords = {
      "and",    "as",   "assert", "async",  "await",  "break",   "class",    "continue",
      "def",    "del",  "elif",   "else",   "except", "finally", "for",      "from",
      "global", "if",   "import", "in",     "is",     "lambda",  "nonlocal", "not",
      "or",     "pass", "raise",  "return", "try",    "while",   "with",     "yield"};
  std::string name = text_of(node);
  if (kKeywords.contains(name)) fail(node, cat("invalid syntax: `", name, "` is a keyword"));
  return name;
}

Expr Converter::number(TSNode node) {
  std::string text = text_of(node);
  const bool integer = type_of(node) == "integer";
  const char last = static_cast<char>(std::tolower(text.back()));
  if (last == 'j') return make(Kind::Unsupported, node, {}, "a complex number");
  std::erase(text, '_');
  const bool old_octal = integer && text[0] == '0' && std::isdigit(text[1]) != 0 &&
                         text.find_first_not_of('0') != std::string::npos;
  if (last == '_' || last == 'l' || old_octal) fail(node, "invalid number");
  return make(integer ? Kind::Integer : Kind::Float, node, {}, text);
}

/// Adds the text between `begin` and `end`, and the replacement fields that `node` has there.
void Converter::add_string_parts(TSNode node, uint32_t begin, uint32_t end, bool raw,
                                 bool formatted, Expr& into) {
  const auto add_text = [&](uint32_t from, uint32_t to, bool braces) {
    const Span span{&file_, from, to};
    if (into.children.empty() || into.children.back().kind != Kind::String) {
      if (from == to) return;
      into.children.push_back({Kind::String, span});
    }
    into.children.back().text += decode_string(span.text(), raw, braces);
  };
  for (const TSNode child : named_children(node)) {
    if (type_of(child) != "interpolation" && type_of(child) != "format_expression") continue;
    add_text(begin, span_of(child).begin, formatted);
    begin = span_of(child).end;
    Expr value = make(Kind::Formatted, child, {field(child, "expression"), {}});
    const TSNode conversion = field(child, "type_conversion");
    const TSNode format = field(child, "format_specifier");
    const Nodes pieces = children_of(child);
    if (const auto echo = std::ranges::find(pieces, "=", type_of); echo != pieces.end()) {
      add_text(span_of(child).begin + 1, span_of(echo[1]).begin, false);
      if (ts_node_is_null(format)) value.text = "r";
    }
    if (!ts_node_is_null(conversion)) value.text = text_of(conversion).substr(1);
    if (!ts_node_is_null(format)) {
      value.children[1] = make(Kind::FString, format);
      add_string_parts(format, span_of(format).begin + 1, begin - 1, raw, false, value.children[1]);
    }
    into.children.push_back(std::move(value));
  }
  add_text(begin, end, formatted);
}

Expr Converter::string(TSNode node) {
  Expr whole = make(Kind::FString, node);
  bool any_formatted = false;
  for (const TSNode piece : type_of(node) == "string" ? Nodes{node} : named_children(node)) {
    const Nodes parts = children_of(piece);
    const std::string prefix = text_of(parts.front());
    const auto has = [&](const char* letters) {
      return prefix.find_first_of(letters) != std::string::npos;
    };
    if (has("`") || (has("uU") && has("rRbBfF"))) fail(piece, "invalid syntax: this is Python 2");
    if (has("bB")) return make(Kind::Unsupported, node, {}, "a bytes literal");
    if (!has("rR") && span_of(piece).text().find("\\N{") != std::string_view::npos)
      return make(Kind::Unsupported, node, {}, "a `\\N{...}` escape");
    any_formatted = any_formatted || has("fF");
    const auto quotes = static_cast<uint32_t>(prefix.size() - prefix.find_first_of("'\""));
    add_string_parts(piece, span_of(parts.front()).end, span_of(piece).end - quotes, has("rR"),
                     has("fF"), whole);
  }
  if (std::ranges::any_of(whole.children, has_surrogate, &Expr::text))
    return make(Kind::Unsupported, node, {}, "a lone surrogate");
  if (any_formatted) return whole;
  return make(Kind::String, node, {}, whole.children.empty() ? "" : whole[0].text);
}

/// The grammar swaps the precedences of `^` and `&`, so a chain is flattened and grouped afresh.
Expr Converter::binary_chain(TSNode node) {
  const auto operator_of = [](TSNode link) {
    return operator_named(type_of(field(link, "operator"))).value();
  };
  if (operator_of(node) == Operator::Pow) {
    return binary(Operator::Pow, expression(field(node, "left")), expression(field(node, "right")));
  }
  std::vector<Expr> operands;
  std::vector<Operator> waiting;
  const auto group_down_to = [&](int level) {
    for (; !waiting.empty() && precedence(waiting.back()) >= level; waiting.pop_back()) {
      Expr right = std::move(operands.back());
      operands.pop_back();
      operands.back() = binary(waiting.back(), std::move(operands.back()), std::move(right));
    }
  };
  const int outer_depth = depth_;
  for (Nodes pending = {node}; !pending.empty();) {
    const TSNode next = pending.back();
    pending.pop_back();
    if (!ts_node_is_named(next)) {
      const Operator op = operator_named(type_of(next)).value();
      group_down_to(precedence(op));
      waiting.push_back(op);
      ++depth_;
    } else if (type_of(next) == "binary_operator" && operator_of(next) != Operator::Pow) {
      pending.insert(pending.end(),
                     {field(next, "right"), field(next, "operator"), field(next, "left")});
    } else {
      operands.push_back(expression(next));
      operands.back().span = span_of(next);
    }
  }
  depth_ = outer_depth;
  group_down_to(0);
  return std::move(operands[0]);
}

Expr Converter::comparison(TSNode node) {
  Expr compare = make(Kind::Compare, node, named_children(node));
  for (const TSNode child : children_of(node)) {
    if (ts_node_is_named(child)) continue;
    const auto op = operator_named(type_of(child));
    if (!op) fail(child, "invalid syntax: this is Python 2");
    compare.operators.push_back(*op);
  }
  return compare;
}

Expr Converter::subscript(TSNode node) {
  Nodes items = named_children(node);
  Expr made = make(Kind::Subscript, node, {items[0]});
  items.erase(items.begin());
  Expr index = sequence(Kind::Tuple, node, items);
  const bool single = items.size() == 1 && !has_comma(node) && index[0].kind != Kind::Starred;
  made.children.push_back(std::move(single ? index.children[0] : index));
  return made;
}

Expr Converter::slice(TSNode node) {
  Expr made = make(Kind::Slice, node, {{}, {}, {}});
  size_t part = 0;
  for (const TSNode child : children_of(node)) {
    if (type_of(child) == ":") {
      ++part;
    } else {
      made.children[part] = expression(child);
    }
  }
  return made;
}

Expr Converter::call(TSNode node) {
  const TSNode list = field(node, "arguments");
  const Nodes arguments = type_of(list) == "argument_list" ? named_children(list) : Nodes{list};
  if (arguments.empty() && has_comma(list)) fail(list, "invalid syntax");
  Expr made = sequence(Kind::Call, node, arguments);
  bool after_keyword = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const bool keyword = made[i].kind == Kind::Keyword || made[i].kind == Kind::DoubleStarred;
    if (after_keyword && !keyword && made[i].kind != Kind::Starred) {
      fail(arguments[i], "a positional argument follows a keyword argument");
    }
    after_keyword = after_keyword || keyword;
  }
  made.children.insert(made.children.begin(), expression(field(node, "function")));
  return made;
}

Expr Converter::lambda(TSNode node) {
  Expr made = make(Kind::Lambda, node);
  const TSNode body = field(node, "body");
  made.definition = std::make_shared<Definition>(
      Definition{.name = "<lambda>",
                 .span = made.span,
                 .parameters = parameters(field(node, "parameters")),
                 .body = {{Stmt::Kind::Return, span_of(body), {expression(body)}}}});
  return made;
}

Expr Converter::comprehension(Kind kind, TSNode node) {
  Expr made = make(kind, node);
  for (const TSNode part : named_children(node)) {
    if (type_of(part) != "for_in_clause") {
      made.children.push_back(expression(part));
      continue;
    }
    if (has_comma(part))
      fail(part, "invalid syntax: a generator expression needs its own parentheses");
    if (type_of(ts_node_child(part, 0)) == "async")
      return make(Kind::Unsupported, node, {}, "`async`");
    made.children.push_back(
        make(Kind::ForClause, part, {field(part, "left"), field(part, "right")}));
  }
  return made;
}

}  // namespace tilec::syntax
