#include "frontend/cutile/access.hpp"
#include "frontend/eval/signature.hpp"

namespace tilec::cutile {
namespace {

/// What `Array.tiled_view` gives.
class TiledView : public eval::Entity {
 public:
  TiledView(Tiling cut, ir::Scalar fill) : tiling(std::move(cut)), padding(fill) {}
  std::string type_name() const override { return "tiled view"; }
  std::string repr() const override {
    return cat("<tiled view ", ir::shape_text(tiling.shape), '>');
  }
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  Objects parts() const override { return {tiling.array}; }
  bool same_form(const Entity& other) const override {
    const auto* view = dynamic_cast<const TiledView*>(&other);
    return view != nullptr && view->tiling.shape == tiling.shape &&
           view->tiling.steps == tiling.steps && view->padding == padding;
  }
  Object with_parts(Objects parts) override {
    Tiling moved = tiling;
    moved.array = parts[0].value();
    return eval::make<TiledView>(moved, padding);
  }

  const Tiling tiling;
  const ir::Scalar padding;
};

/// What `Array.get_raw_memory` gives.
class RawMemory : public eval::Entity {
 public:
  explicit RawMemory(Value* flat) : memory(flat) {}
  std::string type_name() const override { return "raw memory"; }
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  Objects parts() const override { return {memory}; }
  bool same_form(const Entity& other) const override {
    return dynamic_cast<const RawMemory*>(&other) != nullptr;
  }
  Object with_parts(Objects parts) override { return eval::make<RawMemory>(parts[0].value()); }

  Value* const memory;
};

Elements view_elements(Call& call) {
  const Tiling& tiling = call.get<TiledView>("self").tiling;
  Elements at{tiling.array, tile_offsets(call, tiling), tiling.shape};
  ir::Builder build = call.ev.builder();
  for (int axis = 0; axis < std::ssize(at.shape); ++axis)
    at.indices[axis] =
        build.apply(OpKind::Add, {build.coordinate(at.shape, axis, DType::I64), at.indices[axis]});
  return at;
}

Members view_methods() {
  Members table = eval::members({
      {"num_tiles", "self, axis",
       [](Call& call) { return count_tiles(call, call.get<TiledView>("self").tiling); }},
      {"load", "self, index, *, check_bounds?, latency?, allow_tma?",
       [](Call& call) {
         const TiledView& view = call.get<TiledView>("self");
         return load_tile(call, view.tiling, call.ev.builder().constant(view.padding));
       }},
      {"store", "self, index, tile, *, check_bounds?, latency?, allow_tma?",
       [](Call& call) {
         const Tiling& tiling = call.get<TiledView>("self").tiling;
         Value* tile = stored_value(call, "tile", tiling.array);
         store_tile(call, tiling, broadcast_to(call.ev, tile, tiling.shape, call.describe("tile")));
         return Object();
       }},
  });
  for (const AtomicName& atomic : kAtomics) {
    if (atomic.kind >= ir::AtomicKind::Exchange) continue;
    table.merge(eval::members(
        {{cat("atomic_store_", atomic.name), "self, index, update, /", [&atomic](Call& call) {
            update_elements(call, view_elements(call), atomic.kind, ir::MemoryOrder::Relaxed);
            return Object();
          }}}));
  }
  return table;
}

Elements raw_elements(Call& call) {
  Elements at = find_elements(call, call.get<RawMemory>("self").memory, {call["offset"]});
  at.unchecked = true;
  return at;
}

Members raw_methods() {
  Members table = eval::members({
      {"load_offset", "self, offset, /, *, mask?, padding_value?, latency?",
       [](Call& call) { return gather_elements(call, raw_elements(call)); }},
      {"store_offset", "self, offset, value, /, *, mask?, latency?",
       [](Call& call) { return scatter_elements(call, raw_elements(call)); }},
  });
  for (const AtomicName& atomic : kAtomics) {
    table.merge(eval::members(
        {{cat("atomic_", atomic.name, "_offset"),
          cat("self, offset, ", atomic.operands, ", /, *, mask?, memory_order?, memory_scope?"),
          [&atomic](Call& call) {
            return update_elements(call, raw_elements(call), atomic.kind);
          }}}));
  }
  return table;
}

std::optional<Object> TiledView::attribute(Evaluator& /*ev*/, const std::string& name) {
  static const Members kMethods = kernel_only(view_methods());
  if (name == "dtype") return eval::make_dtype(tiling.array->dtype());
  if (name == "tile_shape") return eval::shape_tuple(tiling.shape);
  if (name == "traversal_steps") return eval::shape_tuple(tiling.steps);
  return find_method(kMethods, name, shared_from_this());
}

std::optional<Object> RawMemory::attribute(Evaluator& /*ev*/, const std::string& name) {
  static const Members kMethods = kernel_only(raw_methods());
  if (name == "dtype") return eval::make_dtype(memory->dtype());
  return find_method(kMethods, name, shared_from_this());
}

Object tiled_view(Call& call) {
  Tiling tiling =
      make_tiling(call, array_operand(call, "self", -1), shape_argument(call, "tile_shape"));
  if (call.has("traversal_steps")) {
    const Objects steps = eval::tuple_or_single(call["traversal_steps"]);
    if (steps.size() != tiling.steps.size())
      call.ev.fail(cat("the array has rank ", tiling.steps.size(), ", but ", steps.size(),
                       " steps are given"));
    for (size_t axis = 0; axis < steps.size(); ++axis) {
      tiling.steps[axis] = call.ev.constant_int(steps[axis], "each of `traversal_steps`");
      if (tiling.steps[axis] <= 0) call.ev.fail("each of `traversal_steps` must be positive");
    }
  }
  return eval::make<TiledView>(tiling, padding_argument(call, tiling.array->dtype()));
}

Object slice(Call& call) {
  Evaluator& ev = call.ev;
  Value* array = array_operand(call, "self", -1);
  const int axis = axis_in(ev, call["axis"], array->rank());
  ir::Builder build = ev.builder();
  Value* start = build.cast(index_scalar(ev, call["start"], "the start of a slice"), DType::I64);
  Value* stop = build.cast(index_scalar(ev, call["stop"], "the end of a slice"), DType::I64);
  const ir::Int first = call["start"].integer().value_or(0);
  if (first < 0 || call["stop"].integer().value_or(first) < first)
    ev.fail("a slice needs 0 <= start <= stop");
  return build.slice(array, axis, start, build.apply(OpKind::Sub, {stop, start}));
}

}  // namespace

const Members& array_methods() {
  static const Members kMethods = kernel_only(eval::members({
      {"slice", "self, axis, start, stop", slice},
      {"tiled_view", "self, tile_shape, *, padding_mode?, traversal_steps?", tiled_view},
      {"get_raw_memory", "self",
       [](Call& call) {
         Value* array = array_operand(call, "self", -1);
         return eval::make<RawMemory>(call.ev.builder().value(OpKind::RawMemory, {array},
                                                              ir::Type::array(array->dtype(), 1)));
       }},
  }));
  return kMethods;
}

}  // namespace tilec::cutile
