#pragma once

#include "ir/ir.hpp"

namespace tilec::ir {

/// Adds operations at one place in a region. The functions that give a Value fold what they can,
/// so the value may be an older one or a constant.
class Builder {
 public:
  /// Appends to a region.
  explicit Builder(Region& region, Location where = {})
      : location(std::move(where)), region_(&region), position_(region.ops.end()) {}
  /// Inserts next to an operation, under its location.
  static Builder before(Op& op);
  static Builder after(Op& op);
  /// Inserts in front of what a region holds.
  static Builder at_start(Region& region, Location where = {});

  Region& region() const { return *region_; }
  /// A builder that appends to `inner` under the same location.
  Builder inside(Region& inner) const { return Builder(inner, location); }

  /// Adds exactly this operation.
  Op& create(OpKind kind, Values operands, const std::vector<Type>& results = {},
             Attributes attributes = {});
  /// Adds an operation with one result, unless it folds.
  Value* value(OpKind kind, Values operands, const Type& type, Attributes attributes = {});
  /// Adds a deep copy of `op`, with operands taken through `map`, and records its results there.
  Op& copy(const Op& op, ValueMap& map);
  /// Copies a region's operations here with `arguments` for its own, and gives what it yields.
  Values inline_region(const Region& source, const Values& arguments, ValueMap& map);

  Value* constant(Scalar scalar, Shape shape = {});
  Value* integer(Int number, DType dtype = DType::I32) {
    return constant(Scalar::of_int(dtype, number));
  }
  Value* boolean(bool truth) { return constant(Scalar::of_bool(truth)); }
  /// A tile of this type filled with one number.
  Value* filled(const Type& type, double number);
  Value* is_finite(Value* floats);
  /// A value of this type that nothing will read.
  Value* placeholder(const Type& type);
  /// The offsets of the first element of a tile or an array.
  Values origin(const Value* of) { return Values(of->rank(), integer(0, DType::I64)); }
  /// Each element's own index along `axis`, in a tile of this shape.
  Value* coordinate(const Shape& shape, int axis, DType dtype = DType::I32);

  /// An element-wise operation but Cast and Bitcast. Scalar operands are broadcast to the others.
  Value* apply(OpKind kind, Values operands, Attributes attributes = {});
  Value* cast(Value* tile, DType dtype, Rounding rounding = Rounding::Nearest);
  Value* bitcast(Value* tile, DType dtype);

  /// Broadcasts as NumPy does, adding leading axes.
  Value* broadcast(Value* tile, const Shape& shape);
  Value* reshape(Value* tile, const Shape& shape);
  Value* permute(Value* tile, const std::vector<int>& axes);
  /// Swaps the last two axes.
  Value* transpose(Value* tile);
  Value* extract(Value* tile, const Values& offsets, const Shape& shape);
  Value* insert(Value* tile, Value* part, const Values& offsets);
  Value* concat(Value* first, Value* second, int axis);

  /// Adds a Reduce or a Scan whose region has its arguments and is otherwise to be filled.
  Op& collective(OpKind kind, const Values& tiles, int axis, bool reverse = false);
  /// A Reduce or a Scan by one binary operation.
  Value* combine(OpKind kind, Value* tile, int axis, OpKind combiner, bool reverse = false);
  Value* matmul(Value* a, Value* b, Value* accumulator);

  Value* alloc(DType dtype, const Shape& extents, bool per_lane = false);
  Value* extent(Value* array, int axis);
  Value* slice(Value* array, int axis, Value* start, Value* length);
  Value* sub_array(Value* array, int axis, Value* index);

  /// Offsets may be of any integer dtype. A null padding is zero, and a null mask is true; scalar
  /// paddings, masks, values and indices are broadcast to `shape`.
  Value* load(Value* array, const Values& offsets, const Shape& shape, Value* padding = nullptr,
              Attributes attributes = {});
  Op& store(Value* array, const Values& offsets, Value* tile, Attributes attributes = {});
  Value* gather(Value* array, const Values& indices, const Shape& shape, Value* mask = nullptr,
                Value* padding = nullptr, Attributes attributes = {});
  Op& scatter(Value* array, const Values& indices, Value* values, Value* mask = nullptr,
              Attributes attributes = {});
  Value* atomic(Value* array, const Values& indices, Value* values, Value* mask,
                Attributes attributes, Value* expected = nullptr);

  /// Control operations with empty regions, no results and nothing carried; see ir/control.hpp.
  Op& branch(Value* condition);
  /// Takes the start, the stop and the step in braces, which every C++ compiler evaluates in order.
  Op& counted_loop(const Values& bounds);
  Op& open_loop();

  Location location;

 private:
  Values box_operands(Value* array, Value* data, const Values& offsets);
  Values indexed_operands(Value* array, Value* data, Value* mask, const Values& indices);

  Region* region_;
  OpList::iterator position_;
};

/// Fills the empty region `to` with a deep copy of `from`, recording each new value in `map`.
void copy_region(const Region& from, Region& to, ValueMap& map);

}  // namespace tilec::ir
