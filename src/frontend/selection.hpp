#pragma once

#include "frontend/eval/program.hpp"
#include "frontend/eval/signature.hpp"

namespace tilec::frontend {

using Modules = std::vector<eval::SourceModule*>;

/// The scope in which signatures and -D values are evaluated: the names of the kernel files, then
/// each file by its stem, then the dtypes.
std::shared_ptr<eval::Scope> signature_scope(const Modules& modules);

/// Evaluates the right side of a signature. Beyond plain Python, `outer.inner(...)` reaches a
/// function nested in another without calling that, and a plain function counts as a host
/// function if it launches, and else as a kernel.
eval::Signature evaluate_signature(eval::Evaluator& ev, const std::shared_ptr<eval::Scope>& scope,
                                   const syntax::Expr& expr);

/// Fails unless a statement is `name = value`. `form` says in the error what was expected.
const syntax::Stmt& as_assignment(const syntax::Stmt& stmt, std::string_view form);

/// The kernels that a module defines at its top level, by name. One that is marked as a kernel but
/// cannot be evaluated is Unknown.
eval::NamedObjects module_kernels(eval::Evaluator& ev, eval::SourceModule& module);

}  // namespace tilec::frontend
