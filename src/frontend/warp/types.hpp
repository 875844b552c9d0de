#pragma once

#include "frontend/eval/builtin.hpp"
#include "frontend/eval/containers.hpp"

namespace tilec::warp {

using eval::Arguments;
using eval::Builtin;
using eval::Call;
using eval::Evaluator;
using eval::make;
using eval::Members;
using eval::Object;
using eval::Objects;
using eval::Operator;
using ir::DType;
using ir::OpKind;
using ir::Shape;
using ir::Value;
using ir::Values;

/// The type of a value in a kernel, or a pattern of them as in an annotation.
struct Type {
  enum class Kind : uint8_t {
    Any,  ///< `name` may narrow it to the scalars of "Float", "Int" or "Scalar"
    Scalar,
    Vector,
    Quaternion,
    Transform,
    Matrix,
    Struct,
    Tuple,
    Array,
    Tile,
    Reference,
  };

  Kind kind = Kind::Any;
  DType dtype = DType::Bool;  ///< of a scalar
  /// kDynamic where any extent will do, and empty where any rank will.
  Shape shape = {};
  std::vector<Type> parts = {};  ///< the type of the elements, or of each field or item
  std::vector<std::string> fields = {};
  std::string name = {};

  static Type scalar(DType dtype) { return {Kind::Scalar, dtype}; }
  static Type of(Kind kind, Type element, Shape shape = {}) {
    return {kind, DType::Bool, std::move(shape), {std::move(element)}};
  }

  bool is(Kind which) const { return kind == which; }
  /// A vector, a quaternion, a transform or a matrix: packed scalars of one dtype.
  bool is_packed() const { return kind >= Kind::Vector && kind <= Kind::Matrix; }
  /// Whether nothing in it is left open, but the extents of arrays.
  bool is_concrete() const;
  const Type& element() const { return parts[0]; }
  int rank() const { return static_cast<int>(shape.size()); }
  /// Whether a value of type `actual` fits this pattern.
  bool accepts(const Type& actual) const;

  bool operator==(const Type&) const = default;
};

/// The `name` of an array type whose axes go through lists of indices.
inline constexpr const char* kIndexed = "indexed";

/// Warp's name for it where it has one: "vec3f", "mat22d", "array2d[float32]".
std::string to_string(const Type& type);

/// `wp.vec3`, `wp.array2d[float]`, a struct: every type but the scalars, which are DTypeObjects.
class TypeObject : public eval::Entity {
 public:
  explicit TypeObject(Type described, Members own = {})
      : type(std::move(described)), members(std::move(own)) {}
  std::string type_name() const override { return "type"; }
  std::string repr() const override { return to_string(type); }
  bool equals(const Entity& other) const override;
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  /// Makes a value; `wp.array(dtype=...)` and `wp.tile(dtype=...)` make a narrower type.
  Object call(Evaluator& ev, const Arguments& arguments) override;
  Object item(Evaluator& ev, const Object& index) override;

  const Type type;
  const Members members;  ///< of a subclass
};

Object type_object(const Type& type);
/// What an annotation or a `dtype=` argument means; nothing if it is no type.
std::optional<Type> as_type(const Object& object);
Type type_argument(Evaluator& ev, const Object& object);
/// The type of a value; Any for a function, a string and the like.
Type type_of(const Object& object);
/// An int or a tuple of them. A zero or `Any` leaves an extent open.
Shape shape_argument(Evaluator& ev, const Object& object);

/// One scalar of a value, and where it lies in memory.
struct Leaf {
  DType dtype;
  int64_t offset;
};

/// Memory follows C's rules.
int64_t size_of(const Type& type);
int64_t alignment_of(const Type& type);
std::vector<int64_t> field_offsets(const Type& type);
/// In the order of `flatten`. An array counts as the 64-bit words of its descriptor.
std::vector<Leaf> leaves_of(const Type& type);

/// The types of the `warp` module, and the functions that make more.
const Members& type_members();

}  // namespace tilec::warp
