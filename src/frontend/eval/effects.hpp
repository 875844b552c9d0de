#pragma once

#include "frontend/eval/scope.hpp"

// What host code that was not evaluated, or failed halfway, may have changed in place. It is told
// from the text of the functions that the code calls, through their parameters and aliases:
//
//     def grow(sizes):
//         first = sizes[0]
//         first.append(8)    # so `grow(TABLE)` changes TABLE

namespace tilec::eval {

/// What a name, or a chain of attributes, stands for in `scope`. None if that cannot be had.
Object resolve_callee(Evaluator& ev, const std::shared_ptr<Scope>& scope,
                      const syntax::Expr& callee);

/// The names in `scope` whose objects the calls in a statement may change: arguments, the objects
/// of methods, and functions that change what they capture.
syntax::Names changed_by_calls(Evaluator& ev, const std::shared_ptr<Scope>& scope,
                               const syntax::Stmt& stmt);

/// Whether a statement is a bare call that hands `name` to a function of which nothing is known,
/// as in `random.shuffle(name)`. Such a call is made for its effect.
bool hands_to_unknown_function(Evaluator& ev, const std::shared_ptr<Scope>& scope,
                               const syntax::Stmt& stmt, const std::string& name);

/// Whether a function defined in `scope` may change `value`, which it knows as `name`.
bool function_may_change(Evaluator& ev, const std::shared_ptr<Scope>& scope,
                         const syntax::Definition& definition, const std::string& name,
                         const Object& value);

/// Whether a statement changes an object that no name leads to, as in `settings()["tile"] = 64`.
bool changes_unnamed(const syntax::Stmt& stmt);

}  // namespace tilec::eval
