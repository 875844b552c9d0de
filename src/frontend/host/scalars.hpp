#pragma once

#include <map>

#include "frontend/eval/evaluator.hpp"

namespace tilec::host {

using eval::Evaluator;
using eval::Object;
using eval::Objects;
using ir::DType;
using ir::OpKind;
using ir::Value;
using ir::Values;

/// The constants of one host function, at the start of its body, where every path can use them.
class Constants {
 public:
  explicit Constants(ir::Region& body) : body_(body) {}
  Value* get(const ir::Scalar& scalar);

 private:
  ir::Region& body_;
  std::map<ir::Scalar, Value*> made_;
};

/// Builds the pure operations of one path. A Python int is an int64 and a float is a float64. Each
/// operation is built once, outside every loop and branch that it does not depend on, so that the
/// same computation is always the same Value.
class Scalars {
 public:
  Scalars(Constants& constants, ir::Region& root) : constants_(constants), root_(root) {}

  ir::Region& root() const { return root_; }
  /// Whether a value exists outside every loop and branch.
  bool is_at_root(const Value* value) const { return value->home()->encloses(&root_); }
  /// Builds in `home`, in front of the loop or branch that the evaluator is inside.
  static ir::Builder builder_in(Evaluator& ev, ir::Region& home);

  Value* emit(Evaluator& ev, OpKind kind, const Values& operands, const ir::Type& type,
              const ir::Attributes& attributes = {});
  /// An element-wise operation on numbers, each converted to `dtype`.
  Object apply(Evaluator& ev, OpKind kind, const Objects& numbers, DType dtype);
  /// `if_true if condition else if_false`, of two numbers.
  Object select(Evaluator& ev, const Object& condition, const Object& if_true,
                const Object& if_false);
  Value* convert(Evaluator& ev, const Object& number, DType dtype);
  /// A run-time scalar that keeps this dtype as a kernel's argument, as `np.float64(x)` does.
  Value* typed(Evaluator& ev, const Object& number, DType dtype);

 private:
  Constants& constants_;
  ir::Region& root_;
  std::map<std::pair<OpKind, Values>, Values> made_;
};

/// A Python number or a scalar, whether constant or not.
bool is_number(const Object& object);
/// Bool, I64 or F64: the dtype in which Python's rules compute with a number.
DType python_dtype(const Object& number);
/// The dtype that a number has as a kernel's argument.
DType argument_dtype(const Object& number);
/// A constant as a Python number, and any other value as it is.
Object plain(Value* value);
Object plain(const ir::Scalar& constant);

}  // namespace tilec::host
