#pragma once

#include "frontend/warp/types.hpp"

namespace tilec::warp {

// ---- Scalars, in scalars.cpp. A Python number is a literal: an int32 or a float32 unless it is
// ---- converted at once. In the library it takes the type of the other operand.

DType dtype_of(const Object& scalar);
/// The value of an IntEnum's member; any other object as it is.
Object decay(const Object& object);
/// The object with every literal in it given its dtype.
Object typed(Evaluator& ev, const Object& object);
Value* scalar_value(Evaluator& ev, const Object& scalar);
Object cast_scalar(Evaluator& ev, const Object& scalar, DType dtype);
/// A literal in this dtype, unless that would drop a fraction; any other object as it is.
Object adapt(Evaluator& ev, const Object& object, DType dtype);
/// An index or a bound: any integer. `what` names it in the error.
Value* integer_value(Evaluator& ev, const Object& scalar, std::string_view what);
Object scalar_unary(Evaluator& ev, Operator op, const Object& operand);
Object scalar_binary(Evaluator& ev, Operator op, const Object& left, const Object& right);
/// Whether an integer is known never to be negative.
bool is_natural(const Value* integer);
/// An index into `extent` things, with a negative one counted from the end.
Value* from_start(ir::Builder& build, Value* index, Value* extent);

// ---- Everything that is made of scalars, in values.cpp.

/// A vector, a quaternion, a transform or a matrix, as its scalars in row-major order; or a struct,
/// as its fields.
class Aggregate : public eval::Entity {
 public:
  Aggregate(Type of, Objects all) : type(std::move(of)), components(std::move(all)) {}
  std::string type_name() const override { return to_string(type); }
  std::string repr() const override {
    return cat(type, '(', join(components, ", ", eval::repr), ')');
  }
  bool equals(const Entity& other) const override;
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  std::vector<std::string> attribute_names() const override { return type.fields; }
  Object item(Evaluator& ev, const Object& index) override;
  std::optional<Objects> items(Evaluator& ev) override;
  std::optional<Object> binary(Evaluator& ev, Operator op, const Object& other,
                               bool reflected) override;
  bool is_mutable() const override { return true; }
  void set_attribute(Evaluator& ev, const std::string& name, const Object& value) override;
  void set_item(Evaluator& ev, const Object& index, const Object& value) override;
  Objects parts() const override { return components; }
  bool same_form(const Entity& other) const override;
  Object with_parts(Objects parts) override { return make<Aggregate>(type, std::move(parts)); }

  /// A copy with one field, component, row or slice replaced.
  Object replaced(Evaluator& ev, const eval::Step& step, const Object& value) const;

  const Type type;
  Objects components;
};

/// `wp.vec3(...)`, `Particle(...)`. What the type leaves open comes from the arguments.
Object construct(Evaluator& ev, Type type, const Arguments& arguments);
Object zero_of(Evaluator& ev, const Type& type);
/// Fails unless the value has this type, and gives it with its literals typed.
Object conform(Evaluator& ev, const Object& value, const Type& type, std::string_view what);

/// The scalars of a value, as memory holds them; see `leaves_of`.
Values flatten(Evaluator& ev, const Object& value);
Object unflatten(const Type& type, const Values& leaves);
/// `if_true if condition else if_false`, with both evaluated.
Object select(Evaluator& ev, const Object& condition, const Object& if_true,
              const Object& if_false);

// ---- In arithmetic.cpp.

/// Warp's function for an operator, such as `add`; null for a comparison.
const char* operator_name(Operator op);
/// Any operator on scalars and aggregates.
Object apply_operator(Evaluator& ev, Operator op, const Object& left, const Object& right);
Object apply_operator(Evaluator& ev, Operator op, const Object& operand);
const Members& arithmetic_functions();

}  // namespace tilec::warp
