#pragma once

#include <functional>

#include "frontend/eval/dialect.hpp"
#include "frontend/eval/scope.hpp"

namespace tilec::eval {

/// One run through the Python that launches kernels, under Mode::Launching. That follows Python's
/// rules, but a number may be a run-time scalar. The evaluator hands each step to the run, which
/// may hand it back through the evaluator's `_plainly` functions.
class HostRun : public Dialect {
 public:
  virtual Object evaluate(Evaluator& ev, const syntax::Expr& expr) = 0;
  virtual void execute(Evaluator& ev, const syntax::Stmt& stmt) = 0;
  virtual Object call(Evaluator& ev, const Object& callee, const Arguments& arguments) = 0;
  /// Calls `proceed` with a run-time condition to take both arms, or with a bool to take one.
  virtual void branch(Evaluator& ev, ir::Value* condition,
                      const std::function<void(const Object&)>& proceed) = 0;
  /// The number that a run-time scalar is in this run, for code that needs a constant.
  virtual Object constant(Evaluator& ev, ir::Value* scalar) = 0;
  /// What a name of a module stands for in this run.
  virtual std::optional<Object> global(Evaluator& ev, Scope& module, const std::string& name) = 0;
  /// Fails if the object must not be changed in place here.
  virtual void before_change(Evaluator& ev, Entity& owner) = 0;

  // Only kernel code asks these.
  void check_syntax(Evaluator& /*ev*/, const syntax::Definition& /*function*/) final {}
  Object assign(Evaluator& /*ev*/, const Assignment& /*assignment*/) final {
    internal_error("host code assigns by Python's rules");
  }
  std::variant<Bounds, Objects> iteration(Evaluator& /*ev*/, const syntax::Stmt& /*loop*/,
                                          const Object& /*iterable*/) final {
    internal_error("a run goes through its loops itself");
  }
};

}  // namespace tilec::eval
