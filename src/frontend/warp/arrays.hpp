#pragma once

#include <algorithm>

#include "frontend/eval/leftover.hpp"
#include "frontend/warp/values.hpp"

namespace tilec::warp {

/// One element of an array or a tile, which a lane reads or writes on its own.
class Cell {
 public:
  /// Where one of the element's scalars lies.
  struct Place {
    Value* array;
    Values indices;
  };

  Cell(Type type, std::vector<Place> places) : type_(std::move(type)), places_(std::move(places)) {}

  const Type& type() const { return type_; }
  const std::vector<Place>& places() const { return places_; }
  Object load(Evaluator& ev) const;
  /// Carries out an assignment whose steps lead into the element. It writes only the scalars that
  /// it names, and `+=`, `-=` and the bitwise operators are atomic.
  void assign(Evaluator& ev, const eval::Assignment& assignment) const;
  /// Gives the old value. Each scalar is atomic on its own.
  Object update(Evaluator& ev, ir::AtomicKind kind, const Object& value,
                const Object& expected = {}) const;

 private:
  Type type_;
  std::vector<Place> places_;
};

/// An array. The IR array has more axes where the elements are vectors or matrices; structs are
/// rows of bytes.
class Array : public eval::Entity {
 public:
  /// An indexed array has `lookups`: for each axis a list of indices, which may be null.
  Array(Type of, Value* memory, Shape steps = {}, Values lookups = {});
  std::string type_name() const override { return to_string(type); }
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  /// An element, or the array that fewer indices or slices leave.
  Object item(Evaluator& ev, const Object& index) override;
  /// The elements of a slice with constant bounds, for `*a[:3]`.
  std::optional<Objects> items(Evaluator& ev) override;
  Objects parts() const override;
  bool same_form(const Entity& other) const override;
  Object with_parts(Objects parts) override;

  Value* memory() const { return memory_; }
  Value* extent(ir::Builder& build, int axis) const;
  Cell cell(Evaluator& ev, const Objects& indices) const;
  /// For each scalar of the elements, an IR array of this one's rank that holds it. Steps are left
  /// out.
  Values planes(Evaluator& ev) const;

  const Type type;

 private:
  /// Where an index along an axis lies in `memory_`.
  Value* position(Evaluator& ev, const Object& index, int axis) const;
  Object sliced(Evaluator& ev, const eval::Slice& slice, int axis) const;

  Value* memory_;
  Shape steps_;  ///< of the slices taken along each axis; a negative one starts at the far end
  Values lookups_;
  std::optional<int64_t> fixed_length_;
};

/// The descriptor of an array, as a struct in memory holds it.
class StoredArray : public Aggregate {
 public:
  using Aggregate::Aggregate;
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  Object item(Evaluator& ev, const Object& index) override;
  Object with_parts(Objects parts) override { return make<StoredArray>(type, std::move(parts)); }
};

/// What a new struct has in a field that is an array.
class UnassignedArray : public StoredArray, public eval::Blank {
 public:
  explicit UnassignedArray(const Type& of)
      : StoredArray(of, Objects(leaves_of(of).size(), ir::Scalar::of_int(DType::U64, 0))) {}
  bool can_become(const Entity& model) const override {
    return dynamic_cast<const Array*>(&model) != nullptr;
  }
  Object with_parts(Objects parts) override {
    const bool stays =
        std::ranges::all_of(parts, [](const Object& word) { return word.integer() == 0; });
    return stays ? Object(shared_from_this()) : StoredArray::with_parts(std::move(parts));
  }
};

// ---- In addresses.cpp.

/// The Array that a StoredArray describes; any other object as it is.
Object reachable(Evaluator& ev, const Object& value);
/// The words of an Array's descriptor.
Values descriptor_of(Evaluator& ev, const Object& value);
/// `wp.array(ptr=..., shape=..., dtype=...)` in a kernel.
Object array_from_pointer(Evaluator& ev, const Type& element, const Object& pointer,
                          const Object& shape);

// ---- In arrays.cpp.

/// Which scalars of a value take part in sums and atomics. A struct's flags, arrays and integers of
/// under 32 bits are only carried along.
std::vector<bool> summed_leaves(const Type& type, bool is_field = false);

/// The dtype of the IR array that holds such elements, and the extents of its extra axes.
std::pair<DType, Shape> storage_of(const Type& element);

/// `wp.zeros` and the atomics.
const Members& array_functions();

}  // namespace tilec::warp
