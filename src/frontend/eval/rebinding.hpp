#pragma once

#include "frontend/syntax/walk.hpp"

namespace tilec::eval {

/// A way to give a module's name another value without assigning to that name, such as
/// `globals()[key] = value`, `exec(text)` or `setattr(settings, key, value)`.
struct Rebinding {
  Span where;
  const syntax::Expr* owner = nullptr;  ///< what may be another module; null for the file's own
  std::string start = {};               ///< of every name that it may change
  bool is_exact = false;                ///< that is the whole name
  bool lasts = false;                   ///< it may happen at any later time
};

/// Those of a statement of a module, and of the functions inside it.
std::vector<Rebinding> find_rebindings(const syntax::Stmt& stmt);

}  // namespace tilec::eval
