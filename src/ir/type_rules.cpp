// The type rules of ops.def. Each starts with `form`, and may count on what it has required so far.

#include "ir/type_rules.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "ir/access.hpp"

namespace tilec::ir {
namespace {

using ValueSpan = std::span<Value* const>;

/// What an operation lacks, as `broken_type_rule` gives it.
class Lack : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void require(bool holds, const char* what) {
  if (!holds) throw Lack(what);
}

void require_count(size_t found, size_t wanted, const char* noun) {
  if (found != wanted) throw Lack(cat(wanted, ' ', noun, wanted == 1 ? "" : "s", ", not ", found));
}

void form(const Op& op, size_t operands, size_t results = 1, size_t regions = 0) {
  require_count(op.operands.size(), operands, "operand");
  require_count(op.results.size(), results, "result");
  require_count(op.regions.size(), regions, "region");
}

/// The same for an operation whose operands and result are all tiles.
void tile_form(const Op& op, size_t operands) {
  form(op, operands);
  const auto is_tile = [](const Value* value) { return value->type.is_tile(); };
  require(is_tile(op.result()) && std::ranges::all_of(op.operands, is_tile), "tiles or scalars");
}

/// The first operand, of an operation whose form depends on it.
const Value* first_operand(const Op& op) {
  require(!op.operands.empty(), "an operand");
  return op.operands[0];
}

const Value* array_operand(const Op& op) {
  require(first_operand(op)->type.is_array(), "an array as its first operand");
  return op.operands[0];
}

void require_result(const Op& op, const Type& type) {
  if (op.result()->type != type) throw Lack(cat("a result of type ", type));
}

/// The `axis`, which must be one of the first operand's.
int axis_of(const Op& op) {
  require(op.attributes.axis >= 0 && op.attributes.axis < op.operands[0]->rank(),
          "an `axis` that its operand has");
  return op.attributes.axis;
}

bool same_types(const auto& a, const auto& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) { return x->type == y->type; });
}

bool is_scalar_of(const Value* value, DType dtype) {
  return value->type.is_scalar() && value->dtype() == dtype;
}

bool all_scalars_of(ValueSpan values, DType dtype) {
  return std::ranges::all_of(values, [&](const Value* one) { return is_scalar_of(one, dtype); });
}

bool all_are(ValueSpan values, const Type& type) {
  return std::ranges::all_of(values, [&](const Value* value) { return value->type == type; });
}

ValueSpan operands_from(const Op& op, size_t first) {
  return ValueSpan(op.operands).subspan(first);
}

// ---- Sources

void constant(const Op& op) {
  tile_form(op, 0);
  require(op.attributes.value.dtype() == op.result()->dtype(), "a `value` of its result's dtype");
}

void iota(const Op& op) {
  tile_form(op, 0);
  require(op.result()->rank() == 1, "a result of rank 1");
}

void launch_id(const Op& op) {
  form(op, 0);
  require_result(op, Type::scalar(DType::I32));
  require(op.attributes.axis >= 0 && op.attributes.axis < kMostGridAxes, "an `axis` of the grid");
}

void launch_fact(const Op& op) {
  form(op, 0);
  require_result(op, Type::scalar(DType::Bool));
}

// ---- Element-wise operations

template <size_t kOperands>
void same_type(const Op& op) {
  tile_form(op, kOperands);
  require(all_are(op.operands, op.result()->type), "operands of its result's type");
}

template <size_t kOperands>
void same_number(const Op& op) {
  same_type<kOperands>(op);
  require(op.result()->dtype() != DType::Bool, "numbers");
}

template <size_t kOperands>
void same_integer(const Op& op) {
  same_type<kOperands>(op);
  require(is_integer(op.result()->dtype()), "integers");
}

template <size_t kOperands>
void same_float(const Op& op) {
  same_type<kOperands>(op);
  require(is_float(op.result()->dtype()), "floats");
}

template <size_t kOperands>
void same_bits(const Op& op) {
  same_type<kOperands>(op);
  require(!is_float(op.result()->dtype()), "integers or bools");
}

/// Whether `value` has the shape and the layout of `tile`.
bool is_laid_like(const Value* value, const Value* tile) {
  const Type& type = value->type;
  return type.is_tile() && type.shape == tile->shape() && type.layout == tile->type.layout;
}

bool is_mask_for(const Value* mask, const Value* tile) {
  return mask->dtype() == DType::Bool && is_laid_like(mask, tile);
}

void comparison(const Op& op) {
  tile_form(op, 2);
  require(op.operands[0]->type == op.operands[1]->type, "operands of one type");
  require(is_mask_for(op.result(), op.operands[0]), "a result of bools in its operands' shape");
}

void selection(const Op& op) {
  tile_form(op, 3);
  require(is_mask_for(op.operands[0], op.result()), "a condition of bools in its result's shape");
  require(all_are(operands_from(op, 1), op.result()->type), "two choices of its result's type");
}

void conversion(const Op& op) {
  tile_form(op, 1);
  const Value* from = op.operands[0];
  require(is_laid_like(op.result(), from), "a result of its operand's shape");
  require(op.kind == OpKind::Cast || byte_size(from->dtype()) == byte_size(op.result()->dtype()),
          "dtypes of one size");
}

// ---- Shapes

void rearrangement(const Op& op, size_t operands) {
  const bool views = (op.kind == OpKind::Reshape || op.kind == OpKind::Permute) &&
                     first_operand(op)->type.is_shared();
  views ? form(op, operands) : tile_form(op, operands);
  const Type& from = op.operands[0]->type;
  require(from.kind == op.result()->type.kind && from.dtype == op.result()->dtype(),
          "a result of its operand's dtype, in the same memory");
}

void broadcast(const Op& op) {
  rearrangement(op, 1);
  const auto spreads = [](int64_t from, int64_t to) { return from == 1 || from == to; };
  require(op.operands[0]->type.is_scalar() ||
              std::ranges::equal(op.operands[0]->shape(), op.result()->shape(), spreads),
          "a scalar, or a tile whose extents are 1 or those of its result");
}

void reshape(const Op& op) {
  rearrangement(op, 1);
  require(element_count(op.operands[0]->shape()) == element_count(op.result()->shape()),
          "as many elements in its result as in its operand");
}

void permute(const Op& op) {
  rearrangement(op, 1);
  const Shape& from = op.operands[0]->shape();
  const std::vector<int>& axes = op.attributes.axes;
  const auto is_axis = [&](int axis) {
    return axis >= 0 && axis < std::ssize(from) && std::ranges::count(axes, axis) == 1;
  };
  require(axes.size() == from.size() && std::ranges::all_of(axes, is_axis),
          "`axes` that name each axis once");
  require(std::ranges::equal(axes, op.result()->shape(), {}, [&](int axis) { return from[axis]; }),
          "a result whose extents follow `axes`");
}

void require_part(const Value* part, const Value* whole, ValueSpan offsets) {
  require(all_scalars_of(offsets, DType::I32), "offsets that are i32 scalars");
  require(part->dtype() == whole->dtype() &&
              (part->type.is_scalar() ||
               std::ranges::equal(part->shape(), whole->shape(), std::less_equal())),
          "a part that fits in the whole");
}

void extract(const Op& op) {
  tile_form(op, 1 + first_operand(op)->rank());
  require_part(op.result(), op.operands[0], operands_from(op, 1));
}

void insert(const Op& op) {
  tile_form(op, 2 + first_operand(op)->rank());
  require_result(op, op.operands[0]->type);
  require_part(op.operands[1], op.result(), operands_from(op, 2));
}

void concat(const Op& op) {
  rearrangement(op, 2);
  const int axis = axis_of(op);
  const Value* second = op.operands[1];
  Type type = op.operands[0]->type;
  if (second->rank() == type.rank()) type.shape[axis] = second->shape()[axis];
  require(type == second->type, "operands that differ only along `axis`");
  type.shape[axis] += op.operands[0]->shape()[axis];
  require_result(op, type);
}

// ---- Collectives

void reduction(const Op& op) {
  const Shape& shape = first_operand(op)->shape();
  const size_t count = op.operands.size();
  form(op, count, count, 1);
  Shape left = shape;
  const int axis = axis_of(op);
  if (op.kind == OpKind::Reduce) left.erase(left.begin() + axis);
  const Region& combiner = op.region();
  require(combiner.arguments.size() == 2 * count && combiner.yields.size() == count,
          "a region that takes two scalars for each tile, and yields one");
  for (size_t i = 0; i < count; ++i) {
    const Value* tile = op.operands[i];
    const Value* result = op.result(i);
    require(tile->type.is_tile() && tile->shape() == shape, "tiles of one shape");
    require(result->type.is_tile() && result->dtype() == tile->dtype() && result->shape() == left,
            op.kind == OpKind::Reduce ? "results like its operands, without `axis`"
                                      : "results like its operands");
    const std::array scalars = {combiner.argument(i), combiner.argument(count + i),
                                combiner.yields[i]};
    require(all_scalars_of(scalars, tile->dtype()), "a region of scalars of its operands' dtypes");
  }
}

void product_shapes(const Op& op) {
  const Shape& a = op.operands[0]->shape();
  const Shape& b = op.operands[1]->shape();
  const Shape& c = op.operands[2]->shape();
  const size_t rank = c.size();
  require((rank == 2 || rank == 3) && a.size() == rank && b.size() == rank,
          "three matrices, or three batches of them");
  require(a[0] == c[0] && (rank == 2 || b[0] == c[0]) && a[rank - 2] == c[rank - 2] &&
              a[rank - 1] == b[rank - 2] && b[rank - 1] == c[rank - 1],
          "extents (m, k), (k, n) and (m, n)");
  require_result(op, op.operands[2]->type);
}

void matmul(const Op& op) {
  op.is(Gpu) ? form(op, 3) : tile_form(op, 3);
  product_shapes(op);
}

void fused_mma(const Op& op) {
  tile_form(op, std::max<size_t>(op.operands.size() | 1U, 3));
  product_shapes(op);
  for (size_t i = 3; i < op.operands.size(); ++i)
    require(op.operands[i]->type == op.operands[(i + 1) % 2]->type, "pairs of factors of one type");
  const int rank = op.result()->rank();
  require(op.attributes.axis == rank - 1 || op.attributes.axis == rank - 2,
          "an `axis` of b's matrices");
}

void same_tile(const Op& op) {
  tile_form(op, 1);
  require_result(op, op.operands[0]->type);
}

// ---- Whole-tile algorithms

void require_wide_matrix(const Value* tile) {
  require(tile->type.is_tile() && tile->rank() == 2 &&
              (tile->dtype() == DType::F32 || tile->dtype() == DType::F64),
          "matrices of f32 or f64");
}

void require_square(const Value* tile) {
  require_wide_matrix(tile);
  require(tile->shape()[0] == tile->shape()[1], "a square matrix");
}

void cholesky(const Op& op) {
  same_tile(op);
  require_square(op.operands[0]);
}

void triangular_solve(const Op& op) {
  tile_form(op, 2);
  require_square(op.operands[0]);
  require_wide_matrix(op.operands[1]);
  require(op.operands[1]->shape()[0] == op.operands[0]->shape()[0] &&
              op.operands[1]->dtype() == op.operands[0]->dtype(),
          "a right-hand side of its triangle's rows and dtype");
  require_result(op, op.operands[1]->type);
}

void fourier(const Op& op) {
  form(op, 2, 2);
  require_wide_matrix(op.operands[0]);
  require(all_are(op.operands, op.operands[0]->type) && same_types(op.operands, op.results),
          "parts of one type");
}

void sort_order(const Op& op) {
  tile_form(op, 1);
  const Value* keys = op.operands[0];
  require(keys->rank() == 1 && (keys->dtype() == DType::U32 || keys->dtype() == DType::U64),
          "a row of u32 or u64");
  require_result(op, Type::tile(DType::I32, keys->shape()));
}

void routine(const Op& op) {
  form(op, op.operands.size(), 0);
  for (const Value* operand : op.operands)
    require(operand->made_by(OpKind::Alloc) != nullptr, "buffers");
}

// ---- Lanes

void lanes_to_tile(const Op& op) {
  rearrangement(op, 1);
  require(op.operands[0]->rank() == 0 && op.result()->rank() == 1, "a scalar, to give a row");
}

void uniform(const Op& op) {
  same_type<1>(op);
  require(op.result()->rank() == 0, "a scalar");
}

// ---- Arrays

void alloc(const Op& op) {
  form(op, 0);
  const Shape& extents = op.attributes.extents;
  require(op.result()->type.is_array() && op.result()->rank() == std::ssize(extents) &&
              std::ranges::all_of(extents, [](int64_t extent) { return extent >= 0; }),
          "an array as its result, and `extents` for each of its axes");
}

void no_array(const Op& op) {
  form(op, 0);
  require(!op.result()->type.is_tile(), "an array or a list as its result");
}

void measure(const Op& op) {
  form(op, 1);
  array_operand(op);
  axis_of(op);
  require_result(op, Type::scalar(DType::I64));
}

void is_null(const Op& op) {
  form(op, 1);
  array_operand(op);
  require_result(op, Type::scalar(DType::Bool));
}

/// An array and some indices, which give an array of the same dtype and of this rank.
void view(const Op& op, size_t indices, int rank) {
  form(op, 1 + indices);
  require(all_scalars_of(operands_from(op, 1), DType::I64), "indices that are i64 scalars");
  require(rank >= 0, "an array that has an axis");
  require_result(
      op, Type::array((op.kind == OpKind::Field ? op.result() : op.operands[0])->dtype(), rank));
}

void slice(const Op& op) {
  view(op, 2, array_operand(op)->rank());
  axis_of(op);
}

void sub_array(const Op& op) {
  view(op, 1, array_operand(op)->rank() - 1);
  axis_of(op);
}

void field(const Op& op) {
  view(op, 0, array_operand(op)->rank() - 1);
  require(op.attributes.offset >= 0, "an `offset` that is not negative");
}

void address_of(const Op& op) {
  form(op, 1);
  array_operand(op);
  require_result(op, Type::scalar(DType::U64));
}

void array_at(const Op& op) {
  require(op.results.size() == 1 && op.result()->type.is_array(), "an array as its result");
  form(op, 1 + 2 * op.result()->rank());
  require(is_scalar_of(op.operands[0], DType::U64), "an address that is a u64 scalar");
  require(all_scalars_of(operands_from(op, 1), DType::I64),
          "extents and strides that are i64 scalars");
}

void raw_memory(const Op& op) {
  array_operand(op);
  view(op, 0, 1);
}

void gradient_of(const Op& op) { view(op, 0, array_operand(op)->rank()); }

void overlaps(const Op& op) {
  form(op, std::clamp<size_t>(op.operands.size(), 1, 2));
  require(!op.operands.front()->type.is_tile() && !op.operands.back()->type.is_tile(),
          "arrays or lists");
  require_result(op, Type::scalar(DType::Bool));
}

void of_list(const Op& op) {
  const bool is_item = op.kind == OpKind::ListItem;
  form(op, is_item ? 2 : 1);
  const Value* list = op.operands[0];
  require(list->type.is_list(), "a list as its first operand");
  const Value* index = op.operands.back();
  require(!is_item || (index->type.is_scalar() && is_integer(index->dtype())),
          "an index that is an integer scalar");
  require_result(op, is_item ? Type::array(list->dtype(), list->rank()) : Type::scalar(DType::I32));
}

// ---- Memory

void require_elements(const Access& access) {
  const DType dtype = access.array()->dtype();
  const Type& tile = access.tile();
  require(((tile.is_tile() && tile.dtype == dtype) || (tile.is_shared() && access.is_box())) &&
              access.values()->type.is_tile() && access.values()->dtype() == dtype,
          "values of its array's dtype");
}

void block_access(const Op& op) {
  const int rank = array_operand(op)->rank();
  form(op, 2 + rank, op.is(Reads) ? 1 : 0);
  const Access access(op);
  require_elements(access);
  require(rank > 0 && access.tile().rank() == rank, "a tile of its array's rank, above 0");
  require(all_scalars_of(operands_from(op, 2), DType::I64), "offsets that are i64 scalars");
  require(op.kind != OpKind::Load || access.padding()->rank() == 0, "a scalar to pad with");
}

void indexed_access(const Op& op) {
  const bool compares =
      op.kind == OpKind::Atomic && op.attributes.atomic == AtomicKind::CompareExchange;
  const int rank = array_operand(op)->rank();
  form(op, 3 + rank + (compares ? 1 : 0), op.is(Reads) ? 1 : 0);
  const Access access(op);
  const Type& tile = access.tile();
  require_elements(access);
  require(access.values()->type == tile && (!compares || access.expected()->type == tile),
          "values of its result's type");
  require(is_mask_for(access.mask(), access.values()), "a mask of bools in its values' shape");
  for (const Value* index : operands_from(op, 3).first(rank)) {
    require(is_integer(index->dtype()) && is_laid_like(index, access.values()),
            "integer indices in its values' shape");
  }
}

void foresee(const Op& op) {
  form(op, op.operands.size());
  require(op.operands.size() > 1 && all_scalars_of(op.operands, DType::I32),
          "two or more i32 scalars");
  require_result(op, op.operands[0]->type);
}

// ---- Reports

void print(const Op& op) {
  form(op, op.operands.size(), 0);
  for (const Value* operand : op.operands) require(operand->type.is_scalar(), "scalars");
}

void native(const Op& op) {
  form(op, op.operands.size(), op.results.size());
  for (const Value* operand : op.operands)
    require(operand->type.is_scalar() || operand->type.is_array(), "scalars and arrays");
  for (const auto& result : op.results) require(result->type.is_scalar(), "scalars as its results");
}

void assertion(const Op& op) {
  form(op, 1, 0);
  require(is_mask_for(op.operands[0], op.operands[0]), "bools");
}

/// Any operands and results.
// ---- Control

void branch(const Op& op) {
  form(op, 1, op.results.size(), 2);
  require(is_scalar_of(op.operands[0], DType::Bool), "a condition that is a bool scalar");
  for (const auto& arm : op.regions) {
    require(arm->arguments.empty(), "arms without arguments");
    require(same_types(arm->yields, op.results), "arms that yield the types of its results");
  }
}

void counted_loop(const Op& op) {
  form(op, 3 + op.results.size(), op.results.size(), 1);
  const Value* start = op.operands[0];
  require(
      is_integer(start->dtype()) && all_scalars_of(ValueSpan(op.operands).first(3), start->dtype()),
      "a start, a stop and a step that are scalars of one integer dtype");
  require(same_types(operands_from(op, 3), op.results), "initial values of its results' types");
  require(same_types(operands_from(op, 2), op.region().arguments),
          "a body that takes the index and the carried values");
  require(same_types(op.region().yields, op.results), "a body that yields the carried values");
}

void open_loop(const Op& op) {
  form(op, op.results.size(), op.results.size(), 2);
  require(same_types(op.operands, op.results), "initial values of its results' types");
  for (const auto& region : op.regions)
    require(same_types(op.operands, region->arguments), "regions that take the carried values");
  require(op.region(0).yields.size() == 1 && is_scalar_of(op.region(0).yields[0], DType::Bool),
          "a test that yields one bool");
  require(same_types(op.region(1).yields, op.results), "a body that yields the carried values");
}

void custom(const Op& op) {
  const size_t inputs = op.operands.size();
  form(op, inputs, op.results.size(), 3);
  const auto is_absent = [](const Region& region) {
    return region.arguments.empty() && region.ops.empty() && region.yields.empty();
  };
  const auto computes = [&](const Region& region) {
    return same_types(op.operands, region.arguments) && same_types(region.yields, op.results);
  };
  const Region& gradient = op.region(1);
  require(computes(op.region(0)) && (is_absent(op.region(2)) || computes(op.region(2))),
          "a body, and any replay, from its operands' types to its results'");
  require(is_absent(gradient) || (gradient.arguments.size() == inputs + op.results.size() &&
                                  gradient.yields.size() == inputs),
          "a gradient that takes its operands and its results' adjoints, and yields the operands'");
  require(!op.attributes.reverse || op.results.size() >= inputs, "a slope for each operand");
}

/// The verifier compares it with its function.
void call(const Op& op) {
  form(op, op.operands.size(), op.results.size());
  const auto is_tile = [](const auto& value) { return value->type.is_tile() && value->rank() > 0; };
  require(std::ranges::none_of(op.operands, is_tile) && std::ranges::none_of(op.results, is_tile),
          "scalars and arrays");
}

// ---- The GPU's own

void no_values(const Op& op) { form(op, 0, 0); }

void one_tile(const Op& op) {
  form(op, 1, 0);
  require(op.operands[0]->type.is_tile(), "a tile");
}

void all_true(const Op& op) {
  form(op, 1);
  require(op.operands[0]->type.is_tile() && op.operands[0]->dtype() == DType::Bool, "a bool tile");
  require(op.result()->type == Type::scalar(DType::Bool), "a bool");
}

void warp_role(const Op& op) {
  form(op, 0, 0, 1);
  require(op.parent->parent == nullptr, "a place outside every branch and loop");
}

void assumption(const Op& op) {
  form(op, 2, 0);
  for (const Value* value : op.operands)
    require(value->op == nullptr && value->region->parent == nullptr, "parameters");
}

void moves(const Op& op, Type::Kind from, Type::Kind to) {
  form(op, 1);
  const Type& type = op.operands[0]->type;
  require(type.kind == from && op.result()->type.kind == to,
          "an operand and a result in the memories that its name says");
  require(type.dtype == op.result()->dtype() && type.shape == op.result()->shape(),
          "a result of its operand's dtype and shape");
}

void layout_change(const Op& op) { moves(op, Type::Kind::Tile, Type::Kind::Tile); }
void to_shared(const Op& op) { moves(op, Type::Kind::Tile, Type::Kind::Shared); }
void from_shared(const Op& op) { moves(op, Type::Kind::Shared, Type::Kind::Tile); }

void mma(const Op& op) {
  matmul(op);
  require(op.attributes.extents.size() == 2, "`extents` along the rows and the columns");
}

void new_pipeline(const Op& op) {
  form(op, 0);
  require(op.result()->type.is_pipeline() && op.result()->rank() == 2, "a pipeline of matrices");
}

void of_pipeline(const Op& op) {
  const bool takes = op.kind == OpKind::TakeStage;
  form(op, 1, takes || op.kind == OpKind::StageCount ? 1 : 0);
  const Type& pipeline = op.operands[0]->type;
  require(pipeline.is_pipeline(), "a pipeline");
  require(!takes || (op.result()->type.is_shared() &&
                     element_count(op.result()->shape()) == element_count(pipeline.shape)),
          "a shared tile as large as a stage");
}

void pipeline_of_array(const Op& op) {
  form(op, 2, 0);
  require(op.operands[0]->type.is_pipeline() && op.operands[1]->type.is_array(),
          "a pipeline and an array");
  require(op.attributes.axis >= 0 && op.attributes.axis < op.operands[1]->rank(),
          "an `axis` of the array");
}

void async_copy(const Op& op) {
  const bool gathers = op.kind == OpKind::AsyncGather;
  require(op.operands.size() > 2 && op.operands[0]->type.is_pipeline() &&
              op.operands[1]->type.is_array() &&
              is_scalar_of(op.operands[2], op.operands[1]->dtype()),
          "a pipeline, an array and a scalar to pad with");
  form(op, op.operands[1]->rank() + (gathers ? 4 : 3), 0);
  require(gathers || all_scalars_of(operands_from(op, 3), DType::I64),
          "offsets that are i64 scalars");
}

// ---- Host functions

void view(const Op& op) {
  require(op.results.size() == 1 && op.result()->type.is_array(), "an array as its result");
  form(op, 2 + 2 * op.result()->shape().size());
  require(array_operand(op)->rank() == 1 && all_scalars_of(operands_from(op, 1), DType::I64),
          "memory, and then i64 scalars");
}

void make_list(const Op& op) {
  form(op, op.operands.size());
  require(op.result()->type.is_list() &&
              all_are(op.operands, Type::array(op.result()->dtype(), op.result()->rank())),
          "arrays of the list's dtype and rank");
}

void address(const Op& op) {
  form(op, 1);
  array_operand(op);
  require_result(op, Type::scalar(DType::I64));
}

void array_and_extents(const Op& op) {
  form(op, op.operands.size(), op.is(Pure) ? 1 : 0);
  const bool fits = op.is(Pure) || array_operand(op)->shape().size() + 1 == op.operands.size();
  require(array_operand(op) != nullptr && fits && all_scalars_of(operands_from(op, 1), DType::I64),
          "extents that are i64 scalars");
  if (op.is(Pure)) require_result(op, Type::scalar(DType::Bool));
}

void device_fact(const Op& op) {
  form(op, 0);
  require_result(op, Type::scalar(DType::I64));
  require(op.kind != OpKind::Capability || !op.attributes.axes.empty(), "capabilities as `axes`");
}

void read_back(const Op& op) {
  form(op, 1);
  require_result(op, Type::scalar(array_operand(op)->dtype()));
}

void one_array(const Op& op) {
  form(op, 1, 0);
  array_operand(op);
}

void two_arrays(const Op& op) {
  form(op, 2, 0);
  require(array_operand(op) != nullptr && op.operands[1]->type.is_array(), "two arrays");
}

void launch(const Op& op) {
  form(op, op.operands.size(), 0);
  const auto rank = static_cast<size_t>(op.attributes.axis);
  require(rank >= 1 && rank <= std::min<size_t>(kMostGridAxes, op.operands.size()) &&
              all_scalars_of(ValueSpan(op.operands).first(rank), DType::I64),
          "a grid of `axis` i64 scalars");
}

void requirement(const Op& op) {
  form(op, op.operands.size(), 0);
  const auto is_printable = [](const Value* value) {
    return is_scalar_of(value, DType::I64) || is_scalar_of(value, DType::F64);
  };
  require(is_scalar_of(first_operand(op), DType::Bool) &&
              std::ranges::all_of(operands_from(op, 1), is_printable),
          "a bool, and then i64 or f64 scalars");
}

void set_result(const Op& op) {
  form(op, 2, 0);
  require(array_operand(op)->rank() == 0 && is_scalar_of(op.operands[1], op.operands[0]->dtype()),
          "an array of rank 0 and a scalar of its dtype");
}

void allocate(const Op& op) {
  form(op, op.operands.size());
  const auto rank = static_cast<size_t>(op.attributes.axis);
  require_result(op, Type::array(op.result()->dtype(), 1));
  require(rank <= op.operands.size() &&
              all_scalars_of(ValueSpan(op.operands).first(rank), DType::I64) &&
              all_are(operands_from(op, rank), op.result()->type),
          "`axis` extents that are i64 scalars, and then memory");
}

void deferred(const Op& op) {
  form(op, 0, 0, 1);
  require(op.region().arguments.empty() && op.region().yields.empty(),
          "a region that takes and yields nothing");
}

// ---- The CPU's loops

bool are_indices(ValueSpan values) {
  return std::ranges::all_of(values, [](const Value* index) {
    return is_scalar_of(index, DType::I32) || is_scalar_of(index, DType::I64);
  });
}

void require_positions(const Region& body, size_t arguments, size_t yields) {
  require(body.arguments.size() == arguments && are_indices(body.argument_values()),
          "a region that takes its indices");
  require_count(body.yields.size(), yields, "yield");
  require(std::ranges::all_of(body.yields, [](const Value* one) { return one->type.is_scalar(); }),
          "yields that are scalars");
}

void buffer(const Op& op) {
  tile_form(op, 0);
  require(op.result()->rank() > 0 && op.attributes.buffers.size() == 1,
          "a tile, and one of `buffers`");
}

void element_loop(const Op& op) {
  form(op, 0, 0, 1);
  require_positions(op.region(), 1, 0);
  require(op.attributes.count > 0, "a `count`");
}

void element(const Op& op) {
  const Value* tile = first_operand(op);
  const size_t first = op.kind == OpKind::Element ? 1 : 2;
  const size_t count = first + tile->rank();
  form(op, op.operands.size() > count ? count + 1 : count, 2 - first);
  require(tile->type.is_tile() &&
              is_scalar_of(first == 1 ? op.result() : op.operands[1], tile->dtype()),
          "a tile, and a scalar of its dtype");
  require(are_indices(operands_from(op, first)), "indices that are i32 or i64 scalars");
  axis_of(op);
}

void first_of(const Op& op) {
  form(op, 1);
  require(all_scalars_of(std::array{op.operands[0], op.result()}, DType::I32),
          "an operand and a result of i32");
}

void ramp(const Op& op) {
  form(op, 2);
  require(op.operands[0]->type.is_scalar() && is_scalar_of(op.operands[1], DType::I32),
          "a scalar and an i32");
  require_result(op, op.operands[0]->type);
}

void prefetch(const Op& op) {
  form(op, 2, 0);
  require(array_operand(op)->rank() > 0 && is_scalar_of(op.operands[1], DType::I32),
          "an array with an axis, and an i32");
}

void row_reduction(const Op& op) {
  form(op, 0, 1, 2);
  require_positions(op.region(0), 1, 1);
  const Region& combiner = op.region(1);
  const Type type = Type::scalar(op.attributes.value.dtype());
  require(combiner.arguments.size() == 2 && combiner.yields.size() == 1 &&
              op.result()->type == type && all_are(combiner.argument_values(), type) &&
              all_are(combiner.yields, type) && all_are(op.region(0).yields, type),
          "a result, yields and a combiner of its `value`'s dtype");
}

void box_writer(const Op& op) {
  form(op, op.operands.size(), 0, 1);
  const Value* array = array_operand(op);
  const Region& body = op.region();
  require(std::ssize(op.operands) > array->rank() &&
              all_scalars_of(operands_from(op, 1).first(array->rank()), DType::I64),
          "an i64 offset for each axis");
  require(body.arguments.size() == 1 && body.yields.empty() && body.argument(0)->type.is_tile() &&
              body.argument(0)->rank() == array->rank() &&
              body.argument(0)->dtype() == array->dtype(),
          "a region that takes the box");
}

void factor_stream(const Op& op) {
  form(op, op.operands.size(), 0, 1);
  const size_t others = 1 + op.attributes.axes.size();
  require(
      op.operands.size() > others &&
          std::ranges::all_of(
              op.operands, [](const Value* one) { return one->type.is_tile() && one->rank() > 1; }),
      "matrices: a sum, factors, and one for each of `axes`");
  require_positions(op.region(), 3, op.operands.size() - others);
  axis_of(op);
}

void nibble_function(const Op& op) {
  form(op, 1, 1, 1);
  const Region& body = op.region();
  require(op.operands[0]->type.is_scalar() && is_integer(op.operands[0]->dtype()) &&
              body.arguments.size() == 1 && body.argument(0)->type == op.operands[0]->type &&
              body.yields.size() == 1 && is_scalar_of(body.yields[0], DType::F32),
          "an integer, and a region from one to an f32");
  require_result(op, body.yields[0]->type);
}

using Rule = void (*)(const Op&);

constexpr std::array kRules = {
#define OP(kind, text, traits, rule, ...) Rule{rule},
#include "ir/ops.def"
#undef OP
};

}  // namespace

std::optional<std::string> broken_type_rule(const Op& op) {
  try {
    kRules[static_cast<size_t>(op.kind)](op);
    return std::nullopt;
  } catch (const Lack& lack) {
    return lack.what();
  }
}

}  // namespace tilec::ir
