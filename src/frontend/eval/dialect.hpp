#pragma once

#include "frontend/eval/object.hpp"
#include "frontend/syntax/walk.hpp"

namespace tilec::eval {

/// One `.name` or `[index]` of an assignment's target.
struct Step {
  std::string attribute;  ///< empty for a subscript
  Object index = {};
};

/// `root.a[i] = value`, or `root.a[i] op= value`.
struct Assignment {
  Object root;
  std::vector<Step> steps;
  std::optional<Operator> op;
  Object value;
};

/// The bounds of a loop that runs at run time: integer scalars of one dtype.
struct Bounds {
  ir::Value* start;
  ir::Value* stop;
  ir::Value* step;
};

/// What Python means inside the kernels of one language. The evaluator asks only in kernel code;
/// host code follows Python's own rules.
class Dialect {
 public:
  virtual ~Dialect() = default;

  /// Refuses the constructs that the language lacks, even in code that never runs.
  virtual void check_syntax(Evaluator& ev, const syntax::Definition& function) = 0;
  /// The language's own version of a Python builtin such as `range` or `min`.
  virtual std::optional<Object> builtin(const std::string& name) = 0;

  /// The IR value of any data, giving a Python number the language's default dtype.
  virtual ir::Value* to_value(Evaluator& ev, const Object& data) = 0;
  /// `dtype(object)`.
  virtual Object convert(Evaluator& ev, ir::DType dtype, const Object& object) = 0;
  /// The truth of an object: a Python bool, or a run-time bool scalar.
  virtual Object condition(Evaluator& ev, const Object& object) = 0;
  virtual Object unary(Evaluator& ev, Operator op, const Object& operand) = 0;
  /// Arithmetic and the six comparisons, unless an operand is an Entity that has the operator.
  virtual Object binary(Evaluator& ev, Operator op, const Object& left, const Object& right) = 0;

  /// These two are asked about data only: an Entity answers for itself.
  virtual std::optional<Object> attribute(Evaluator& ev, const Object& data,
                                          const std::string& name) = 0;
  virtual Object item(Evaluator& ev, const Object& data, const Object& index) = 0;

  /// Carries out an assignment with steps or an operator, and gives the root's new value.
  virtual Object assign(Evaluator& ev, const Assignment& assignment) = 0;
  /// What a variable holds after `name = value`; `previous` is null if it had no value.
  virtual Object bind(Evaluator& /*ev*/, const std::string& /*name*/, const Object* /*previous*/,
                      const Object& value) {
    return value;
  }

  /// How `for` goes through an object: at run time, or unrolled over its items.
  virtual std::variant<Bounds, Objects> iteration(Evaluator& ev, const syntax::Stmt& loop,
                                                  const Object& iterable) = 0;
  /// What a variable holds where `alias` names one of the values that a loop carries.
  virtual Object carried(const syntax::Stmt& /*stmt*/, ir::Op& /*loop*/, size_t /*slot*/,
                         ir::Value* alias) {
    return alias;
  }
  /// Whether a variable that only some paths assign stays usable after them.
  virtual bool keeps_partly_assigned() const { return false; }
  /// Whether an expression asks to be evaluated at compile time.
  virtual bool is_static(const syntax::Expr& /*expr*/) const { return false; }
  /// The object in the form of `model`, if the language has two forms for values of their type.
  virtual Object conform(Evaluator& /*ev*/, const Object& value, const Object& /*model*/) {
    return value;
  }
  /// Adds the variables that a statement may change other than by binding them: through their
  /// parts, or by handing them to a call.
  virtual void add_changed_names(Evaluator& /*ev*/, const syntax::Stmt& /*stmt*/,
                                 syntax::Names& /*names*/) {}
  /// What a function returns, or one arm of a conditional gives, in a form that other paths'
  /// results can be joined with.
  virtual Object result(Evaluator& /*ev*/, const Object& value) { return value; }
  /// The values for `count` targets, where the language has its own rule.
  virtual std::optional<Objects> unpack(Evaluator& /*ev*/, const Object& /*value*/,
                                        size_t /*count*/) {
    return std::nullopt;
  }
};

}  // namespace tilec::eval
