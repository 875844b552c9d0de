#pragma once

#include "frontend/cutile/inference.hpp"
#include "frontend/eval/builtin.hpp"
#include "frontend/eval/containers.hpp"

namespace tilec::cutile {

using eval::Builtin;
using eval::Call;
using eval::Evaluator;
using eval::Members;
using eval::Object;
using eval::Objects;
using eval::Operator;
using eval::type_name;
using ir::DType;
using ir::OpKind;
using ir::Shape;
using ir::Value;

/// cuTile's rules, and the state of the kernel that is being evaluated under them.
class CuTile : public eval::Dialect {
 public:
  CuTile(const ir::Kernel& kernel, Inference& guesses) : inference(guesses), kernel_(kernel) {}
  /// Fails outside a cuTile kernel.
  static CuTile& of(Evaluator& ev);

  void check_syntax(Evaluator& ev, const syntax::Definition& function) override;
  std::optional<Object> builtin(const std::string& name) override;
  Value* to_value(Evaluator& ev, const Object& data) override;
  Object convert(Evaluator& ev, DType dtype, const Object& object) override;
  Object condition(Evaluator& ev, const Object& object) override;
  Object unary(Evaluator& ev, Operator op, const Object& operand) override;
  Object binary(Evaluator& ev, Operator op, const Object& left, const Object& right) override;
  std::optional<Object> attribute(Evaluator& ev, const Object& data,
                                  const std::string& name) override;
  Object item(Evaluator& ev, const Object& data, const Object& index) override;
  Object assign(Evaluator& ev, const eval::Assignment& assignment) override;
  std::variant<eval::Bounds, Objects> iteration(Evaluator& ev, const syntax::Stmt& loop,
                                                const Object& iterable) override;

  /// An array's extent or stride in its index dtype; a constant if the signature fixes it.
  Object measure(Evaluator& ev, Value* array, OpKind what, int axis) const;
  /// A loop's body was typed for the arrays that enter it, so wider ones must not follow them.
  void check_index_widths() const;

  Inference& inference;
  std::vector<std::string> advice;  ///< notes for the error, should the kernel fail

 private:
  const ir::Kernel& kernel_;
  std::set<const syntax::Definition*> checked_;
};

/// What `ct.static_iter` gives: the only thing but a range that `for` accepts.
class StaticItems : public eval::Entity {
 public:
  explicit StaticItems(Objects all) : items_(std::move(all)) {}
  std::string type_name() const override { return "static_iter"; }
  std::optional<Objects> items(Evaluator& /*ev*/) override { return items_; }

 private:
  Objects items_;
};

// The functions of `cuda.tile`, by family. Each is in the source file of that name.
const Members& arithmetic_functions();
const Members& shape_functions();
const Members& memory_functions();
const Members& reduction_functions();
const Members& product_functions();
const Members& conversion_functions();
const Members& printing_functions();
const Members& static_functions();
/// `slice`, `tiled_view` and `get_raw_memory`; in views.cpp.
const Members& array_methods();

/// `function`, with keyword arguments for the hints that tune NVIDIA's compiler. All are checked,
/// and only `occupancy` is kept. One that only Python could compute does no harm; in hints.cpp.
Object taking_hints(Object function);
/// The same kernel, for this many blocks on each multiprocessor; in kernel.cpp.
Object with_occupancy(const Object& kernel, int occupancy);
/// The same builtins, refusing to run in `static_eval` and in host code; in static.cpp.
Members kernel_only(Members functions);

/// `left op right` and `op operand` on numbers and tiles; in arithmetic.cpp.
Object apply_operator(Evaluator& ev, Operator op, const Object& left, const Object& right,
                      const ir::Attributes& attributes = {});
Object apply_operator(Evaluator& ev, Operator op, const Object& operand);
/// `x @ y`; in products.cpp.
Object matrix_product(Evaluator& ev, const Object& x, const Object& y);

}  // namespace tilec::cutile
