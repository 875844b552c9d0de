#include "frontend/syntax/walk.hpp"

#include <span>

namespace tilec::syntax {
namespace {

std::span<const Expr> targets_of(const Stmt& stmt) {
  const std::span<const Expr> all = stmt.exprs;
  switch (stmt.kind) {
    case Stmt::Kind::Assign:
    case Stmt::Kind::Augment:
    case Stmt::Kind::For:
    case Stmt::Kind::With: return all.subspan(1);
    case Stmt::Kind::Annotate: return all.subspan(1, all[0].present() ? 1 : 0);
    case Stmt::Kind::Delete: return all;
    default: return {};
  }
}

/// Visits the names, attributes and subscripts among possibly nested targets.
void visit_targets(std::span<const Expr> targets, const std::function<void(const Expr&)>& visit) {
  for (const Expr& target : targets) {
    const bool nests = target.kind == Expr::Kind::Tuple || target.kind == Expr::Kind::List ||
                       target.kind == Expr::Kind::Starred;
    nests ? visit_targets(target.children, visit) : visit(target);
  }
}

void add_root(const Expr& expr, Names& names) {
  if (const std::string* name = root_name(expr)) names.insert(*name);
}

}  // namespace

void walk(const Expr& expr, const std::function<void(const Expr&)>& visit) {
  visit(expr);
  for (const Expr& child : expr.children) walk(child, visit);
}

void walk(const Stmt& stmt, const std::function<void(const Stmt&)>& visit) {
  visit(stmt);
  for (const Block& block : stmt.blocks) {
    for (const Stmt& inner : block) walk(inner, visit);
  }
}

void walk_nested(const Block& block, const std::function<void(const Stmt&)>& visit) {
  for (const Stmt& stmt : block) {
    walk(stmt, [&](const Stmt& inner) {
      visit(inner);
      if (inner.definition) walk_nested(inner.definition->body, visit);
    });
  }
}

void walk_nested_expressions(const Block& block, const std::function<void(const Expr&)>& visit) {
  walk_nested(block, [&](const Stmt& stmt) {
    for (const Expr& expr : stmt.exprs) walk(expr, visit);
  });
}

void walk_targets(const Stmt& stmt, const std::function<void(const Expr&)>& visit) {
  visit_targets(targets_of(stmt), visit);
}

void walk_expressions(const Stmt& stmt, const std::function<void(const Expr&)>& visit) {
  walk(stmt, [&](const Stmt& inner) {
    for (const Expr& expr : inner.exprs) walk(expr, visit);
  });
}

const std::string* root_name(const Expr& expr) {
  if (expr.kind == Expr::Kind::Name) return &expr.text;
  const bool reaches = expr.kind == Expr::Kind::Attribute || expr.kind == Expr::Kind::Subscript;
  return reaches ? root_name(expr[0]) : nullptr;
}

Names mentioned_names(const Definition& definition) {
  Names names;
  walk_nested_expressions(definition.body, [&](const Expr& expr) {
    if (expr.kind == Expr::Kind::Name) names.insert(expr.text);
    if (expr.definition) names.merge(mentioned_names(*expr.definition));
  });
  return names;
}

void add_bound_names(const Stmt& stmt, Names& names) {
  walk(stmt, [&](const Stmt& inner) {
    if (inner.definition) names.insert(inner.definition->name);
    for (const ImportedName& imported : inner.imports) names.insert(imported.bound_name());
    walk_targets(inner, [&](const Expr& target) {
      if (target.kind == Expr::Kind::Name) names.insert(target.text);
    });
  });
  walk_expressions(stmt, [&](const Expr& expr) {
    if (expr.kind != Expr::Kind::Unsupported || expr.text != "`:=`") return;
    names.emplace(expr.span.text().substr(0, expr.span.text().find_first_of(" \t:")));
  });
}

void add_written_names(const Stmt& stmt, Names& names) {
  walk(stmt, [&](const Stmt& inner) {
    walk_targets(inner, [&](const Expr& target) {
      if (target.kind != Expr::Kind::Name) add_root(target, names);
    });
  });
}

}  // namespace tilec::syntax
