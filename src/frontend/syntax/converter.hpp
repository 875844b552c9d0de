#pragma once

#include <tree_sitter/api.h>

#include <optional>

#include "frontend/syntax/ast.hpp"
#include "frontend/syntax/lines.hpp"

namespace tilec::syntax {

using Nodes = std::vector<TSNode>;

std::string_view type_of(TSNode node);
TSNode field(TSNode node, std::string_view name);
Nodes children_of(TSNode node);  ///< with punctuation and keywords
Nodes named_children(TSNode node);

/// Turns tree-sitter's tree into ours through an allow-list of node types, and corrects the
/// grammar's misparses on the way.
class Converter {
 public:
  explicit Converter(const SourceFile& file);
  Module convert();

 private:
  using Tree = std::unique_ptr<TSTree, void (*)(TSTree*)>;

  // parse.cpp
  Tree parse_text(std::string_view text);
  Span span_of(TSNode node) const;
  std::string text_of(TSNode node) const { return std::string(span_of(node).text()); }
  [[noreturn]] void fail(TSNode node, std::string message) const;
  Expr annotation(TSNode node);

  // statements.cpp
  Block block(TSNode node);
  Stmt statement(TSNode node);
  Stmt compound_statement(TSNode node);
  Stmt simple_statement(TSNode node);
  Stmt assignment(TSNode node);
  Stmt if_statement(TSNode node);
  Stmt with_statement(TSNode node);
  Stmt try_statement(TSNode node);
  Stmt import_statement(TSNode node);
  Stmt definition(TSNode node);
  Block else_block(TSNode node);
  std::vector<Parameter> parameters(TSNode node);
  Parameter parameter(TSNode node);
  void check_one_line(TSNode node, uint32_t end) const;

  // expressions.cpp
  Expr expression(TSNode node);
  Expr expression_of_type(TSNode node, std::string_view type);
  Expr make(Expr::Kind kind, TSNode node, const Nodes& parts = {}, std::string text = "");
  Expr sequence(Expr::Kind kind, TSNode node, const Nodes& items);
  Expr tuple_or_item(TSNode node, const Nodes& items);
  std::string identifier(TSNode node) const;
  Expr number(TSNode node);
  Expr string(TSNode node);
  void add_string_parts(TSNode node, uint32_t begin, uint32_t end, bool raw, bool formatted,
                        Expr& into);
  Expr binary_chain(TSNode node);
  Expr comparison(TSNode node);
  Expr subscript(TSNode node);
  Expr slice(TSNode node);
  Expr call(TSNode node);
  Expr lambda(TSNode node);
  Expr comprehension(Expr::Kind kind, TSNode node);

  const SourceFile& file_;
  Lines lines_;
  std::unique_ptr<TSParser, void (*)(TSParser*)> parser_;
  uint32_t base_ = 0;  ///< where the text of the tree in hand starts in the file
  int depth_ = 0;
};

/// The binary or comparison operator that is spelt so.
std::optional<Operator> operator_named(std::string_view spelling);

}  // namespace tilec::syntax
