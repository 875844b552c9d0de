#include <algorithm>
#include <ranges>

#include "frontend/syntax/converter.hpp"
#include "support/diagnostic.hpp"
#include "support/limits.hpp"

namespace tilec::syntax {
namespace {

Stmt unsupported(const Span& span, std::string construct) {
  return {Stmt::Kind::Unsupported, span, {{Expr::Kind::Unsupported, span, std::move(construct)}}};
}

void check_target(const Expr& target, bool may_unpack) {
  switch (target.kind) {
    case Expr::Kind::Name:
    case Expr::Kind::Attribute:
    case Expr::Kind::Subscript: return;
    case Expr::Kind::Tuple:
    case Expr::Kind::List:
    case Expr::Kind::Starred:
      if (!may_unpack) break;
      for (const Expr& item : target.children) check_target(item, true);
      return;
    default: break;
  }
  throw CompileError(ErrorKind::Syntax, {target.span}, "cannot assign to this");
}

}  // namespace

Block Converter::block(TSNode node) {
  Block statements;
  for (const TSNode child : named_children(node)) statements.push_back(statement(child));
  return statements;
}

/// The grammar lets an unfinished line run on into the next.
void Converter::check_one_line(TSNode node, uint32_t end) const {
  const auto line_end = std::ranges::upper_bound(lines_.ends, span_of(node).begin);
  if (line_end != lines_.ends.end() && *line_end < end) {
    throw CompileError(ErrorKind::Syntax, {{&file_, *line_end, *line_end}},
                       "invalid syntax: the line ends too soon");
  }
}

Stmt Converter::statement(TSNode node) {
  if (type_of(node) == "decorated_definition") return definition(node);
  const Nodes children = children_of(node);
  const auto colon = std::ranges::find(children, ":", type_of);
  const bool compound = colon != children.end();
  check_one_line(node, span_of(compound ? *colon : node).end);
  if (type_of(children[0]) == "async") return unsupported(span_of(node), "`async`");
  return compound ? compound_statement(node) : simple_statement(node);
}

Stmt Converter::compound_statement(TSNode node) {
  const std::string_view type = type_of(node);
  if (type == "if_statement") return if_statement(node);
  if (type == "with_statement") return with_statement(node);
  if (type == "try_statement") return try_statement(node);
  if (type == "function_definition" || type == "class_definition") return definition(node);
  if (type != "for_statement" && type != "while_statement") {
    Stmt match = unsupported(span_of(node), "`match`");
    for (const TSNode clause : named_children(field(node, "body"))) {
      match.blocks.push_back(block(field(clause, "consequence")));
    }
    return match;
  }
  Stmt loop{type == "for_statement" ? Stmt::Kind::For : Stmt::Kind::While, span_of(node)};
  loop.exprs.push_back(
      expression(field(node, loop.kind == Stmt::Kind::For ? "right" : "condition")));
  if (loop.kind == Stmt::Kind::For)
    check_target(loop.exprs.emplace_back(expression(field(node, "left"))), true);
  loop.blocks.push_back(block(field(node, "body")));
  loop.blocks.push_back(else_block(field(node, "alternative")));
  return loop;
}

Block Converter::else_block(TSNode node) {
  return ts_node_is_null(node) ? Block() : block(field(node, "body"));
}

Stmt Converter::if_statement(TSNode node) {
  Nodes clauses = named_children(node);
  clauses.erase(clauses.begin(), clauses.begin() + 2);  // the condition and the first block
  clauses.insert(clauses.begin(), node);
  if (clauses.size() > limits::kExpressionDepth) {
    throw CompileError(ErrorKind::Limit, {span_of(node)},
                       cat("this `if` has more than ", limits::kExpressionDepth, " branches"));
  }
  Block rest;
  for (const TSNode clause : std::views::reverse(clauses)) {
    if (type_of(clause) == "else_clause") {
      rest = else_block(clause);
      continue;
    }
    Stmt branch{Stmt::Kind::If, span_of(clause), {expression(field(clause, "condition"))}};
    branch.blocks.push_back(block(field(clause, "consequence")));
    branch.blocks.push_back(std::move(rest));
    rest = {};
    rest.push_back(std::move(branch));
  }
  return std::move(rest[0]);
}

Stmt Converter::with_statement(TSNode node) {
  Block body = block(field(node, "body"));
  const Nodes items = named_children(named_children(node)[0]);
  for (const TSNode item : std::views::reverse(items)) {
    TSNode value = field(item, "value");
    while (type_of(value) == "parenthesized_expression") value = named_children(value)[0];
    Stmt with{Stmt::Kind::With, span_of(node)};
    if (type_of(value) == "as_pattern") {
      with.exprs = {expression(named_children(value)[0]),
                    expression(named_children(field(value, "alias"))[0])};
    } else {
      with.exprs = {expression(value), {}};
    }
    with.blocks.push_back(std::move(body));
    body = {};
    body.push_back(std::move(with));
  }
  return std::move(body[0]);
}

Stmt Converter::try_statement(TSNode node) {
  Stmt attempt{Stmt::Kind::Try, span_of(node), {}, {block(field(node, "body")), {}, {}}};
  for (const TSNode clause : named_children(node)) {
    const std::string_view type = type_of(clause);
    if (type == "block") continue;
    Block body = block(named_children(clause).back());
    if (type == "else_clause" || type == "finally_clause") {
      attempt.blocks[type == "else_clause" ? 1 : 2] = std::move(body);
    } else {
      attempt.blocks.push_back(std::move(body));
    }
  }
  return attempt;
}

Stmt Converter::definition(TSNode node) {
  const Span whole = span_of(node);
  auto made = std::make_shared<Definition>();
  if (type_of(node) == "decorated_definition") {
    for (const TSNode child : named_children(node)) {
      if (type_of(child) == "decorator")
        made->decorators.push_back(expression(named_children(child)[0]));
    }
    node = field(node, "definition");
    if (type_of(ts_node_child(node, 0)) == "async") return unsupported(whole, "`async`");
  }
  const bool is_class = type_of(node) == "class_definition";
  made->name = identifier(field(node, "name"));
  made->span = span_of(field(node, "name"));
  made->parameters = parameters(field(node, "parameters"));
  made->returns = annotation(field(node, "return_type"));
  if (const TSNode bases = field(node, "superclasses"); !ts_node_is_null(bases)) {
    made->bases = sequence(Expr::Kind::Tuple, bases, named_children(bases)).children;
  }
  made->body = block(field(node, "body"));
  return {.kind = is_class ? Stmt::Kind::Class : Stmt::Kind::Function,
          .span = whole,
          .definition = made};
}

Parameter Converter::parameter(TSNode node) {
  Parameter result{.span = span_of(node), .annotation = annotation(field(node, "type"))};
  result.default_value = expression(field(node, "value"));
  TSNode name = type_of(node).ends_with("_parameter") ? named_children(node)[0] : node;
  if (type_of(name).ends_with("splat_pattern")) {
    result.kind = type_of(name) == "list_splat_pattern" ? Parameter::Kind::Rest
                                                        : Parameter::Kind::KeywordRest;
    name = named_children(name)[0];
  }
  if (type_of(name) != "identifier") fail(name, "invalid syntax: expected a parameter's name");
  result.name = identifier(name);
  result.span = span_of(name);
  return result;
}

std::vector<Parameter> Converter::parameters(TSNode node) {
  std::vector<Parameter> list;
  if (ts_node_is_null(node)) return list;
  bool keyword_only = false;
  for (const TSNode child : named_children(node)) {
    if (type_of(child) == "positional_separator") {
      for (Parameter& earlier : list) earlier.kind = Parameter::Kind::PositionalOnly;
    } else if (type_of(child) == "keyword_separator") {
      keyword_only = true;
    } else {
      Parameter next = parameter(child);
      if (keyword_only && next.kind == Parameter::Kind::Ordinary)
        next.kind = Parameter::Kind::KeywordOnly;
      keyword_only = keyword_only || next.kind == Parameter::Kind::Rest;
      if (std::ranges::count(list, next.name, &Parameter::name) != 0) {
        fail(child, cat("two parameters are called `", next.name, '`'));
      }
      if (next.kind == Parameter::Kind::Ordinary && !next.default_value.present() &&
          !list.empty() && list.back().default_value.present()) {
        fail(child, "a parameter without a default follows one with a default");
      }
      list.push_back(std::move(next));
    }
  }
  return list;
}

Stmt Converter::simple_statement(TSNode node) {
  static const std::map<std::string_view, Stmt::Kind> kPlain = {
      {"return_statement", Stmt::Kind::Return},     {"break_statement", Stmt::Kind::Break},
      {"continue_statement", Stmt::Kind::Continue}, {"pass_statement", Stmt::Kind::Pass},
      {"assert_statement", Stmt::Kind::Assert},     {"raise_statement", Stmt::Kind::Raise},
      {"global_statement", Stmt::Kind::Global},     {"nonlocal_statement", Stmt::Kind::Nonlocal},
      {"delete_statement", Stmt::Kind::Delete}};
  const std::string_view type = type_of(node);
  const Nodes parts = named_children(node);
  if (type == "expression_statement") {
    if (parts.size() == 1 && type_of(parts[0]).ends_with("assignment")) return assignment(parts[0]);
    return {Stmt::Kind::Expression, span_of(node), {tuple_or_item(node, parts)}};
  }
  if (type.find("import_") != std::string_view::npos) return import_statement(node);
  if (type == "exec_statement" || (type == "print_statement" && type_of(parts[0]) != "chevron")) {
    fail(node, "invalid syntax: this is Python 2");
  }
  const auto plain = kPlain.find(type);
  if (plain == kPlain.end()) return unsupported(span_of(node), "this statement");
  Stmt stmt{plain->second, span_of(node), sequence(Expr::Kind::Tuple, node, parts).children};
  if (stmt.kind == Stmt::Kind::Return || stmt.kind == Stmt::Kind::Raise) stmt.exprs.resize(1);
  if (stmt.kind == Stmt::Kind::Assert) stmt.exprs.resize(2);
  if (stmt.kind == Stmt::Kind::Delete) check_target(stmt.exprs[0], true);
  return stmt;
}

Stmt Converter::assignment(TSNode node) {
  Stmt stmt{Stmt::Kind::Assign, span_of(node), {{}, expression(field(node, "left"))}};
  TSNode value = field(node, "right");
  if (type_of(node) == "augmented_assignment") {
    const std::string_view spelling = type_of(field(node, "operator"));
    stmt.kind = Stmt::Kind::Augment;
    stmt.op = operator_named(spelling.substr(0, spelling.size() - 1)).value();
  } else if (!ts_node_is_null(field(node, "type"))) {
    stmt.kind = Stmt::Kind::Annotate;
  } else {
    for (; type_of(value) == "assignment" && ts_node_is_null(field(value, "type"));
         value = field(value, "right")) {
      stmt.exprs.push_back(expression(field(value, "left")));
    }
  }
  for (size_t i = 1; i < stmt.exprs.size(); ++i)
    check_target(stmt.exprs[i], stmt.kind == Stmt::Kind::Assign);
  stmt.exprs[0] = expression(value);
  if (stmt.kind == Stmt::Kind::Annotate) stmt.exprs.push_back(annotation(field(node, "type")));
  return stmt;
}

Stmt Converter::import_statement(TSNode node) {
  const auto dotted = [&](TSNode name) {
    return join(named_children(name), ".", [&](TSNode part) { return identifier(part); });
  };
  Nodes items = named_children(node);
  ImportedName from;
  if (type_of(node) == "future_import_statement") from.module = "__future__";
  if (type_of(node) == "import_from_statement") {
    if (type_of(items[0]) == "relative_import") {
      const Nodes parts = named_children(items[0]);
      from.dots = static_cast<int>(std::ranges::count(text_of(parts[0]), '.'));
      if (parts.size() > 1) from.module = dotted(parts[1]);
    } else {
      from.module = dotted(items[0]);
    }
    items.erase(items.begin());
  }
  Stmt stmt{Stmt::Kind::Import, span_of(node)};
  for (TSNode item : items) {
    ImportedName& imported = stmt.imports.emplace_back(from);
    if (type_of(item) == "aliased_import") {
      imported.alias = identifier(field(item, "alias"));
      item = field(item, "name");
    }
    (type_of(node) == "import_statement" ? imported.module : imported.name) =
        type_of(item) == "wildcard_import" ? "*" : dotted(item);
  }
  return stmt;
}

}  // namespace tilec::syntax
