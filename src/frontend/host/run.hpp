#pragma once

#include "frontend/eval/host_run.hpp"
#include "frontend/host/launch.hpp"
#include "frontend/host/ranges.hpp"
#include "frontend/host/scalars.hpp"
#include "frontend/host/settings.hpp"

namespace tilec::host {

/// A `raise`, or a failed `assert`, that the path in hand is sure to reach.
class Raised : public CompileError {
 public:
  Raised(Location where, std::string message)
      : CompileError(ErrorKind::StaticAssert, std::move(where), std::move(message)) {}
};

/// What the two readers of host code share: Python's arithmetic on run-time scalars, and what is
/// known of those. A Trace compiles the code, and a Survey only looks for its launches.
class Run : public eval::HostRun {
 public:
  Run(const Settings& build, Constants& constants, ir::Region& root)
      : settings(build), scalars(constants, root) {}
  /// Fails outside host code that is being run.
  static Run& of(Evaluator& ev);

  virtual void launch(Evaluator& ev, const Launch& launch) = 0;
  /// The call fails unless a condition holds. The message is made of strings and numbers.
  virtual void require(Evaluator& ev, const Object& holds, const Objects& message) = 0;
  /// Adds an operation that is not pure, and gives its result if it has one.
  virtual Object perform(Evaluator& ev, OpKind kind, const Values& operands,
                         const std::vector<ir::Type>& results = {},
                         const ir::Attributes& attributes = {});
  /// An extent, a count or the like, from whatever host code gave for it.
  virtual Object integer(Evaluator& ev, const Object& given);
  /// The configuration that stands for the outcome of an autotuning search. `attempt` takes one,
  /// and launches the kernel with it.
  virtual Object search(Evaluator& ev, const Objects& configurations, const Object& attempt) = 0;

  /// What is known where the evaluator is.
  Ranges& ranges(Evaluator& ev);
  /// A Python bool if the facts decide a condition, and else the condition.
  Object settled(Evaluator& ev, const Object& condition);

  Object evaluate(Evaluator& ev, const syntax::Expr& expr) override;
  Object call(Evaluator& ev, const Object& callee, const eval::Arguments& arguments) override;
  std::optional<Object> global(Evaluator& ev, eval::Scope& module,
                               const std::string& name) override;
  Value* to_value(Evaluator& ev, const Object& data) override;
  Object convert(Evaluator& ev, DType dtype, const Object& object) override;
  Object condition(Evaluator& ev, const Object& object) override;
  std::optional<Object> attribute(Evaluator& ev, const Object& data,
                                  const std::string& name) override;
  Object item(Evaluator& ev, const Object& data, const Object& index) override;

  // ---- builtins.cpp
  std::optional<Object> builtin(const std::string& name) override;

  // ---- arithmetic.cpp
  Object unary(Evaluator& ev, eval::Operator op, const Object& operand) override;
  Object binary(Evaluator& ev, eval::Operator op, const Object& left, const Object& right) override;

  const Settings& settings;
  Scalars scalars;

 protected:
  /// Notes what holds from here to the end of `region`.
  void learn(const ir::Region& region, Fact fact);
  /// Whether a module-level dictionary that only remembers results is this object.
  bool is_cache(const eval::Entity& entity) const;
  /// Fixes the run-time numbers that a kernel takes from the functions around it.
  void fix_captured(Evaluator& ev, const eval::Function& kernel);

 private:
  Object arithmetic(Evaluator& ev, eval::Operator op, const Object& left, const Object& right);
  Object power(Evaluator& ev, const Object& base, const Object& exponent);
  void check_overflow(Evaluator& ev, OpKind kind, const Object& left, const Object& right);
  Object compare_parts(Evaluator& ev, eval::Operator op, const Objects& left, const Objects& right);

  std::vector<std::pair<const ir::Region*, Fact>> facts_;
  std::map<const ir::Region*, Ranges> ranges_;
  std::map<std::pair<const eval::Scope*, std::string>, Object> caches_;
};

/// A function or a class of the host library, as in `library(ev, "arrays", "Array")`.
Object library(Evaluator& ev, const std::string& module, const std::string& name);
/// Calls a method that takes no arguments.
Object call_method(Evaluator& ev, const Object& object, const std::string& name);
/// Whether a block does nothing but end in `raise`, or in a call that ends the program.
bool only_raises(const syntax::Block& block);

}  // namespace tilec::host
