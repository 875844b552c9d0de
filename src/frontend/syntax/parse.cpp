#include "frontend/syntax/parse.hpp"

#include <utility>

#include "frontend/syntax/converter.hpp"
#include "support/diagnostic.hpp"

extern "C" const TSLanguage* tree_sitter_python();

namespace tilec::syntax {
namespace {

TSNode first_error(TSNode node) {
  for (bool deeper = true; deeper;) {
    deeper = false;
    for (const TSNode child : children_of(node)) {
      if (!ts_node_has_error(child)) continue;
      node = child;
      deeper = true;
      break;
    }
  }
  return node;
}

}  // namespace

std::string_view type_of(TSNode node) { return ts_node_type(node); }

TSNode field(TSNode node, std::string_view name) {
  return ts_node_child_by_field_name(node, name.data(), name.size());
}

Nodes children_of(TSNode node) {
  Nodes children;
  TSTreeCursor cursor = ts_tree_cursor_new(node);
  for (bool more = ts_tree_cursor_goto_first_child(&cursor); more;
       more = ts_tree_cursor_goto_next_sibling(&cursor)) {
    children.push_back(ts_tree_cursor_current_node(&cursor));
  }
  ts_tree_cursor_delete(&cursor);
  return children;
}

Nodes named_children(TSNode node) {
  Nodes children = children_of(node);
  std::erase_if(children,
                [](TSNode child) { return !ts_node_is_named(child) || ts_node_is_extra(child); });
  return children;
}

Converter::Converter(const SourceFile& file)
    : file_(file), lines_(split_lines(file)), parser_(ts_parser_new(), ts_parser_delete) {
  ensure(ts_parser_set_language(parser_.get(), tree_sitter_python()),
         "the grammar does not fit tree-sitter");
}

Module Converter::convert() {
  const Tree tree = parse_text(lines_.without_annotations);
  return {block(ts_tree_root_node(tree.get())), lines_.comments};
}

Converter::Tree Converter::parse_text(std::string_view text) {
  Tree tree(ts_parser_parse_string(parser_.get(), nullptr, text.data(), text.size()),
            ts_tree_delete);
  const TSNode root = ts_tree_root_node(tree.get());
  if (ts_node_has_error(root)) fail(first_error(root), "invalid syntax");
  return tree;
}

Span Converter::span_of(TSNode node) const {
  const auto size = static_cast<uint32_t>(file_.text().size());
  return {&file_, std::min(base_ + ts_node_start_byte(node), size),
          std::min(base_ + ts_node_end_byte(node), size)};
}

void Converter::fail(TSNode node, std::string message) const {
  throw CompileError(ErrorKind::Syntax, {span_of(node)}, std::move(message));
}

Expr Converter::annotation(TSNode node) {
  if (ts_node_is_null(node)) return {};
  const auto found = lines_.annotations.find(span_of(node).begin);
  if (found == lines_.annotations.end())
    return make(Expr::Kind::Unsupported, node, {}, "this annotation");
  const auto [begin, end] = *found;
  const uint32_t outer = std::exchange(base_, begin - 1);
  const Tree tree = parse_text(cat('[', lines_.text.substr(begin, end - begin), "]\n"));
  const Expr list = expression(ts_node_child(ts_node_child(ts_tree_root_node(tree.get()), 0), 0));
  base_ = outer;
  return list[0];
}

Module parse(const SourceFile& file) { return Converter(file).convert(); }

}  // namespace tilec::syntax
