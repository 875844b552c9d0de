#include "frontend/cutile/access.hpp"

namespace tilec::cutile {
namespace {

Object grid_value(Call& call, OpKind kind) {
  const int64_t axis = call.integer("axis");
  if (axis < 0 || axis > 2) call.ev.fail(cat("a grid has the axes 0, 1 and 2, not ", axis));
  return call.ev.builder().value(kind, {}, ir::Type::scalar(DType::I32),
                                 {.axis = static_cast<int>(axis)});
}

Tiling tiling_of(Call& call, const Shape& shape) {
  const size_t rank =
      call.has("index") ? eval::tuple_or_single(call["index"]).size() : shape.size();
  const bool tells_rank = call.has("index") || !shape.empty();
  return make_tiling(call, array_operand(call, "array", tells_rank ? static_cast<int>(rank) : -1),
                     shape);
}

Object load(Call& call) {
  const Tiling tiling = tiling_of(call, shape_argument(call, "shape"));
  return load_tile(call, tiling,
                   call.ev.builder().constant(padding_argument(call, tiling.array->dtype())));
}

Object store(Call& call) {
  const Tiling tiling =
      tiling_of(call, operand_type(call.ev, call["tile"], call.describe("tile")).shape);
  store_tile(call, tiling, stored_value(call, "tile", tiling.array));
  return {};
}

/// The rank-1 tile of indices that one item of an advanced index stands for.
Value* index_line(Evaluator& ev, const Object& item) {
  if (type_name(item) != "Slice") {
    Value* line = tile_operand(ev, item, "an index that is not a `ct.Slice`");
    if (line->rank() != 1) ev.fail(cat("a tile of indices must have rank 1, not ", line->rank()));
    return line;
  }
  const Shape length = {
      ev.constant_int(ev.attribute(item, "length"), "the length of a `ct.Slice`")};
  check_tile_shape(ev, length);
  Value* start = index_scalar(ev, ev.attribute(item, "start"), "the start of a `ct.Slice`");
  const DType dtype = std::max(start->dtype(), DType::I32);
  ir::Builder build = ev.builder();
  return build.apply(OpKind::Add, {build.coordinate(length, 0, dtype), build.cast(start, dtype)});
}

Elements advanced_elements(Call& call) {
  const Objects& items = call.rest("indices");
  Value* array = array_operand(call, "array", static_cast<int>(items.size()));
  if (array->rank() < 2)
    call.ev.fail(cat('`', call.function, "` needs an array of rank 2 or more"));
  Objects indices;
  int tiles = 0;
  for (const Object& item : items) {
    Value* line = index_line(call.ev, item);
    Shape shape(items.size(), 1);
    shape[indices.size()] = line->shape()[0];
    indices.emplace_back(call.ev.builder().reshape(line, shape));
    tiles += item.is_data() ? 1 : 0;
  }
  if (tiles != 1)
    call.ev.fail(
        cat("one index must be a tile and the rest `ct.Slice`s, but ", tiles, " are tiles"));
  return find_elements(call, array, indices);
}

Object store_advanced(Call& call) {
  const Elements at = advanced_elements(call);
  if (operand_type(call.ev, call["tile"], call.describe("tile")).shape != at.shape) {
    call.ev.fail(cat("the indices have shape ", ir::shape_text(at.shape), ", but the value is ",
                     type_name(call["tile"])));
  }
  return scatter_elements(call, at);
}

/// Launches on one stream never overlap here, so there is nothing to wait for or to release.
Object order_launches(Call& /*call*/) { return {}; }

}  // namespace

const Members& memory_functions() {
  static const Members kFunctions = [] {
    Members table = eval::members({
        {"bid", "axis", [](Call& call) { return grid_value(call, OpKind::BlockId); }},
        {"num_blocks", "axis", [](Call& call) { return grid_value(call, OpKind::GridExtent); }},
        {"num_tiles", "array, /, axis, shape, order?",
         [](Call& call) {
           return count_tiles(call, tiling_of(call, shape_argument(call, "shape")));
         }},
        {"load",
         "array, /, index, shape, *, order?, padding_mode?, check_bounds?, latency?, allow_tma?, "
         "memory_order?, memory_scope?",
         load},
        {"store",
         "array, /, index, tile, *, order?, check_bounds?, latency?, allow_tma?, memory_order?, "
         "memory_scope?",
         store},
        {"gather", "array, indices, /, *, mask?, padding_value?, check_bounds?, latency?",
         [](Call& call) { return gather_elements(call, indexed_elements(call)); }},
        {"scatter", "array, indices, value, /, *, mask?, check_bounds?, latency?",
         [](Call& call) { return scatter_elements(call, indexed_elements(call)); }},
        {"load_advanced_indexing", "array, indices, /, *, padding_mode?, latency?, allow_tma?",
         [](Call& call) { return gather_elements(call, advanced_elements(call)); }},
        {"store_advanced_indexing", "array, indices, tile, /, *, latency?, allow_tma?",
         store_advanced},
        {"grid_dependency_control_wait", "", order_launches},
        {"grid_dependency_control_launch_dependents", "", order_launches},
    });
    for (const AtomicName& atomic : kAtomics) {
      table.merge(eval::members({{cat("atomic_", atomic.name),
                                  cat("array, indices, ", atomic.operands,
                                      ", /, *, check_bounds?, memory_order?, memory_scope?"),
                                  [&atomic](Call& call) {
                                    return update_elements(call, indexed_elements(call),
                                                           atomic.kind);
                                  }}}));
    }
    return kernel_only(table);
  }();
  return kFunctions;
}

}  // namespace tilec::cutile
