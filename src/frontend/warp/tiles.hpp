#pragma once

#include "frontend/warp/arrays.hpp"

namespace tilec::warp {

/// The memory of a tile that has a name or a view: an Alloc for each scalar of its elements.
/// `promote_buffers` turns most of them back into values.
struct Buffer {
  Type type;
  Values planes;
  bool of_lanes = false;
  bool stands_in = false;  ///< for a caller's tile, which would not see changes to it
};

/// One step from a buffer towards a view of it.
struct View {
  enum class Kind : uint8_t { Window, Transpose, Broadcast, Reshape };

  Kind kind;
  Shape from;
  Shape to;
  Shape steps = {};  ///< of a window
  Objects starts = {};
};

/// A tile is the value of an expression, or else a view, perhaps the whole, of a buffer.
class Tile : public eval::Entity {
 public:
  /// `of_lanes` says that the last axis has an element for each lane of the block.
  Tile(Type of, Values planes, bool of_lanes = false)
      : type(std::move(of)), planes_(std::move(planes)), of_lanes_(of_lanes) {}
  explicit Tile(std::shared_ptr<Buffer> buffer) : type(buffer->type), buffer_(std::move(buffer)) {}
  std::string type_name() const override { return to_string(type); }
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  /// An element, a view, or the copy that a tile of indices selects.
  Object item(Evaluator& ev, const Object& index) override;
  std::optional<Objects> items(Evaluator& ev) override;
  Objects parts() const override;
  bool same_form(const Entity& other) const override;
  Object with_parts(Objects parts) override;

  const Shape& shape() const { return type.shape; }
  bool is_named() const { return home_ != nullptr; }
  bool of_lanes() const { return buffer_ ? buffer_->of_lanes && views_.empty() : of_lanes_; }

  /// An IR tile for each scalar of the elements.
  Values read(Evaluator& ev) const;
  /// Its present contents, as a value.
  Object snapshot(Evaluator& ev) const { return make<Tile>(type, read(ev), of_lanes()); }
  /// Replaces its contents by those of a tile of the same type.
  void write(Evaluator& ev, const Object& source) const;
  Cell cell(Evaluator& ev, const Objects& indices) const;
  /// The array of a whole tile of scalars, for code that may read and write it.
  Value* memory(Evaluator& ev) const;
  /// The tile itself, unless changing it in place is an error.
  const Tile& writable(Evaluator& ev) const;

  /// A tile that shares its memory. `view.from` is filled in.
  std::shared_ptr<Tile> view(Evaluator& ev, View view) const;
  /// What `name = tile` leaves in the variable: a new view stays one, and all else is copied.
  Object bound(Evaluator& ev, const std::string& name, const Object* previous) const;
  /// What a function's parameter holds: the caller's own tile.
  Object lent(Evaluator& ev) const;
  /// What it holds instead if the function may bind its name anew on some paths only.
  Object stand_in(Evaluator& ev) const;

  Type type;

 private:
  /// The tile itself, or a copy of a value, in a buffer.
  std::shared_ptr<Tile> in_memory(Evaluator& ev) const;
  /// Where scalars or tiles of indices lie in the buffer.
  Values locate(ir::Builder& build, Values indices) const;
  Values locate_all(ir::Builder& build) const;
  bool has_steps() const;

  Values planes_;
  bool of_lanes_ = false;
  std::shared_ptr<Buffer> buffer_;
  std::vector<View> views_;
  const ir::Region* home_ = nullptr;  ///< where it was bound to its name
};

/// The tile of what `function` makes of the elements of `operands`, of which those that are not
/// tiles count for every element; None if it gives nothing. In lift.cpp.
Object map_tiles(Evaluator& ev, const Objects& operands,
                 const std::function<Object(const Objects&)>& function);

/// What the library's tile functions are made of; in tile_functions.cpp.
const Members& tile_functions();

/// Warp changes a tile in place by `+=` and most of its kin, but `*=` and `/=` bind the name anew.
inline bool updates_tile_in_place(Operator op) {
  return op != Operator::Mul && op != Operator::Div;
}

}  // namespace tilec::warp
