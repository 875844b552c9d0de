#include <algorithm>
#include <tuple>

#include "codegen/cuda/steps.hpp"
#include "codegen/cuda/units.hpp"
#include "passes/affine.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;
using Unit = Product::Unit;

constexpr int kBand = 16;       ///< the rows of a warp's instruction
constexpr int kGroupWarps = 4;  ///< in a warpgroup

/// An operand, as a matrix that exists already.
struct Source {
  Value* tile;
  bool transposed = false;

  bool is_loaded() const { return tile->made_by(OpKind::Load) != nullptr; }
};

Source find_source(Value* operand) {
  Source source{operand};
  if (operand->rank() > 2 || passes::squeezed(operand->shape()).size() < 2) return source;
  for (const Op* op = operand->op; op != nullptr && !op->operands.empty(); op = source.tile->op) {
    const bool reshapes =
        op->kind == OpKind::Reshape &&
        passes::squeezed(op->operands[0]->shape()) == passes::squeezed(source.tile->shape());
    if (!reshapes && op->kind != OpKind::Permute && !rounds_to_tfloat32(*op)) break;
    if (op->kind == OpKind::Permute && source_bits(*op).front() != 0)
      source.transposed = !source.transposed;
    source.tile = op->operands[0];
  }
  return source;
}

class ProductPlacer {
 public:
  explicit ProductPlacer(Plan& plan)
      : plan_(plan),
        warps_(plan.threads / kWarpSize),
        chained_(has_chained_products(plan.kernel)) {}

  void place(Op& op) {
    const ir::Shape& shape = op.result()->shape();
    Product& product = plan_.products[&op];
    product.batch = shape.size() > 2 ? padded(shape[0]) : 1;
    product.m = padded(shape.end()[-2]);
    product.n = padded(shape.back());
    product.k = padded(op.operands[0]->shape().back());
    const std::array sources = {find_source(op.operands[0]), find_source(op.operands[1])};
    if (!fits_tensor_cores(op)) {
      split_among_threads(product, op, sources[1].transposed);
    } else if (!split_among_warpgroups(product, op, sources)) {
      split_among_warps(product);
    }

    for (size_t i = 0; i < sources.size(); ++i) {
      DType dtype = op.operands[i]->dtype();
      if (product.unit == Unit::Warp && is_float8(dtype)) dtype = DType::F16;
      const bool narrow = ir::byte_size(dtype) == 2;
      if (i == 0 && narrow && stays_in_registers(product, op, sources[0])) {
        op.operands[0] = Builder::before(op).cast(op.operands[0], dtype);
        continue;
      }
      // wgmma transposes only 16-bit operands.
      const bool k_major = sources[i].transposed == (i == 1);
      op.operands[i] = staged(sources[i], op.operands[i], dtype,
                              product.unit == Unit::Warpgroup && !narrow && !k_major);
    }
  }

 private:
  void split_among_threads(Product& product, const Op& op, bool b_is_k_major) const {
    const int64_t share = product.m * product.n / plan_.threads;
    const int64_t widest = std::min(4, kVectorBytes / ir::byte_size(op.result()->dtype()));
    product.run = static_cast<int>(
        b_is_k_major ? 1 : std::clamp<int64_t>(share / 2, 1, std::min(widest, product.n)));
    while (product.split_m * product.split_n < plan_.threads) {
      const int64_t rows = product.m / product.split_m;
      const int64_t columns = product.n / product.split_n;
      if (rows == 1 && columns == product.run) break;
      (columns > product.run && columns >= rows ? product.split_n
                                                : (rows > 1 ? product.split_m : product.split_n)) *=
          2;
    }
  }

  void split_among_warps(Product& product) const {
    product.unit = Unit::Warp;
    while (product.split_m * product.split_n < warps_) {
      const int64_t rows = product.m / product.split_m;
      const int64_t columns = product.n / product.split_n;
      if (rows == kBand && columns == kBand) break;
      (rows > kBand && (chained_ || rows >= columns) ? product.split_m : product.split_n) *= 2;
    }
  }

  bool split_among_warpgroups(Product& product, const Op& op,
                              const std::array<Source, 2>& sources) {
    constexpr int kPanelBytes = 128;
    const DType dtype = op.operands[0]->dtype();
    if (plan_.tier != Tier::Hopper || !ir::is_float(dtype) || op.result()->rank() > 2) return false;
    const auto split_m = static_cast<int>(std::min<int64_t>(warps_, product.m / kBand));
    if (split_m < kGroupWarps ||
        (split_m < warps_ && product.n / (warps_ / split_m) * ir::byte_size(dtype) < kPanelBytes)) {
      plan_.remark(op, "this product is too small for wgmma, and uses mma.sync",
                   {"wgmma needs 64 rows of the result for each 128 threads"});
      return false;
    }
    if (dtype == DType::TF32 && ((sources[0].is_loaded() && sources[0].transposed) ||
                                 (sources[1].is_loaded() && !sources[1].transposed))) {
      plan_.remark(op, "this product of tfloat32 uses mma.sync instead of wgmma",
                   {"for wgmma, both factors must be contiguous along the axis that is summed"});
      return false;
    }
    product.unit = Unit::Warpgroup;
    product.split_m = split_m;
    product.split_n = warps_ / split_m;
    return true;
  }

  /// An A that was just computed has, at best, the layout of the sums already.
  static bool stays_in_registers(const Product& product, const Op& op, const Source& a) {
    return product.unit != Unit::Scalar && product.split_n == 1 && op.result()->rank() == 2 &&
           !a.is_loaded() && !a.transposed && a.tile->home() == op.parent;
  }

  /// The operand in shared memory. It lies as its source does, unless `flipped`.
  Value* staged(const Source& source, const Value* operand, DType dtype, bool flipped) {
    ir::Shape shape = operand->shape();
    if (source.transposed) std::ranges::reverse(shape);
    const auto key = std::tuple(source.tile, shape, dtype, flipped);
    if (!staged_.contains(key)) {
      Builder build = after_definition(source.tile);
      Value* tile =
          build.reshape(build.cast(build.cast(source.tile, operand->dtype()), dtype), shape);
      if (flipped) tile = build.permute(tile, {1, 0});
      staged_[key] = build.create(OpKind::Reshape, {tile}, {tile->type}).result();
      staged_[key]->name = operand->name.empty() ? source.tile->name : operand->name;
      plan_.shared.insert(staged_[key]);
      plan_.stagings.insert(staged_[key]->op);
    }
    Value* tile = staged_[key];
    if (source.transposed == flipped) return tile;
    const ir::Type turned = ir::Type::tile(dtype, operand->shape());
    tile =
        after_definition(tile).create(OpKind::Permute, {tile}, {turned}, {.axes = {1, 0}}).result();
    plan_.shared.insert(tile);
    return tile;
  }

  Plan& plan_;
  int warps_;
  bool chained_;
  std::map<std::tuple<Value*, ir::Shape, DType, bool>, Value*> staged_;
};

}  // namespace

void place_products(Plan& plan) {
  ProductPlacer placer(plan);
  for (Op* op : ir::find_ops(*plan.kernel.body, OpKind::MatMul)) placer.place(*op);
  passes::remove_dead_code(plan.kernel);
}

void load_directly(Plan& plan) {
  const Users users = find_users(*plan.kernel.body);
  for (const Op* staging : plan.stagings) {
    ir::Values steps = {staging->operands[0]};
    const auto is_step = [&](const Op* op) {
      return op != nullptr && op->attributes == ir::Attributes{} &&
             (op->kind == OpKind::Reshape ||
              (op->kind == OpKind::Cast && op->result()->dtype() == staging->result()->dtype()));
    };
    while (is_step(steps.back()->op)) steps.push_back(steps.back()->op->operands[0]);
    const Value* box = steps.back();
    const SharedTile tile = SharedTile::of(staging->result());
    // The copy happens at the staging, so no write may come between that and the Load.
    const bool alone =
        std::ranges::all_of(steps, [&](const Value* step) { return users.at(step).size() == 1; });
    if (alone && box->made_by(OpKind::Load) != nullptr && box->home() == staging->parent &&
        box->shape().back() == tile.width &&
        passes::squeezed(box->shape()) == ir::Shape{tile.height, tile.width} &&
        std::none_of(box->op->position, staging->position,
                     [](const auto& op) { return ir::has_effects(*op); }))
      plan.shared.insert(steps.begin(), steps.end());
  }
}

Layout product_layout(const Plan& plan, const Product& product, int64_t width) {
  const int row = bits_for(width);
  Layout layout{bit_count({product.batch, product.m, width})};
  const auto add = [&](int first, int64_t count) {
    for (int i = 0; i < bits_for(count); ++i) layout.threads.push_back(first + i);
  };
  if (product.unit == Unit::Scalar) {
    add(bits_for(product.run), product.split_n);
    add(row, product.split_m);
  } else {
    add(1, 4);  // a lane has two neighbours in each of the rows lane / 4 and lane / 4 + 8
    add(row, 8);
    add(row + bits_for(kBand), product.split_m);
    add(row - bits_for(product.split_n), product.split_n);
  }
  layout.threads.resize(bits_for(plan.threads), kNoBit);
  return layout;
}

}  // namespace tilec::codegen::cuda
