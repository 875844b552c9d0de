#pragma once

#include <functional>
#include <set>

#include "frontend/syntax/ast.hpp"

namespace tilec::syntax {

using Names = std::set<std::string>;

/// Visits an expression and all inside it, but not the bodies of lambdas.
void walk(const Expr& expr, const std::function<void(const Expr&)>& visit);
/// Visits a statement and all inside it, but not the bodies of functions and classes.
void walk(const Stmt& stmt, const std::function<void(const Stmt&)>& visit);
/// Visits every statement of a block, those of nested functions and classes too.
void walk_nested(const Block& block, const std::function<void(const Stmt&)>& visit);
void walk_nested_expressions(const Block& block, const std::function<void(const Expr&)>& visit);
/// Visits the names, attributes and subscripts that the statement itself assigns or deletes.
void walk_targets(const Stmt& stmt, const std::function<void(const Expr&)>& visit);
/// Visits every expression of a statement and of those inside it.
void walk_expressions(const Stmt& stmt, const std::function<void(const Expr&)>& visit);

/// The name that `a`, `a.b`, `a[i].c` and the like start from; null for other expressions.
const std::string* root_name(const Expr& expr);

/// Every name in the body of a function or a class, and in those inside it.
Names mentioned_names(const Definition& definition);
/// Adds the names that a statement binds in its own scope. `from m import *` counts as "*".
void add_bound_names(const Stmt& stmt, Names& names);
/// Adds the names through which it assigns an item or an attribute.
void add_written_names(const Stmt& stmt, Names& names);

}  // namespace tilec::syntax
