#include <algorithm>
#include <map>
#include <tuple>

#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/shared_memory.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/architectures.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

constexpr int kGroupWarps = 4;  ///< in a warpgroup

class ProductPlacer {
 public:
  ProductPlacer(ir::Kernel& kernel, Remarks& remarks)
      : kernel_(kernel),
        remarks_(remarks),
        warps_(kernel.gpu->threads / kWarpSize),
        chained_(has_chained_products(kernel)),
        after_products_(after_products(kernel, [](const Op&) { return true; })) {}

  void place(Op& op) {
    if (is_better_transposed(op)) transpose(op);
    Mma product = Mma::of(op);
    const std::array sources = {Source::of(op.operands[0]), Source::of(op.operands[1])};
    const bool fresh_b = is_fresh_b(op, sources[1]);
    if (!fits_tensor_cores(op)) {
      split_among_threads(product, op, sources[1].transposed);
    } else if (!split_among_warpgroups(product, op)) {
      split_among_warps(product, fresh_b);
    }
    op.kind = product.unit;
    op.attributes.extents = {product.split_m, product.split_n};
    if (product.unit == OpKind::ScalarMma) op.attributes.count = product.run;

    const std::array in_registers = {
        stays_in_registers(product, op, sources[0]),
        fresh_b && product.unit == OpKind::WarpMma && product.split_m == 1};
    // 8-bit floats are exact as float16, which mma.sync needs, and wgmma for an A in registers.
    const bool widens =
        product.unit == OpKind::WarpMma || (in_registers[0] && !sources[1].transposed);
    for (size_t i = 0; i < sources.size(); ++i) {
      DType dtype = op.operands[i]->dtype();
      if (widens && is_float8(dtype)) dtype = DType::F16;
      const bool narrow = ir::byte_size(dtype) == 2;
      if ((narrow && in_registers[i]) || (i == 0 && turns_in_registers(product, op))) {
        op.operands[i] = Builder::before(op).cast(op.operands[i], dtype);
        continue;
      }
      // wgmma transposes only 16-bit operands.
      const bool k_major = sources[i].transposed == (i == 1);
      op.operands[i] = staged(sources[i], op.operands[i], dtype,
                              product.unit == OpKind::WarpgroupMma && !narrow && !k_major);
    }
  }

 private:
  /// wgmma reads tfloat32 from shared memory only along the depth, but takes A from registers too.
  static bool lies_across(const Op& op, size_t factor) {
    const Source source = Source::of(op.operands[factor]);
    return op.operands[factor]->dtype() == DType::TF32 && source.is_loaded() &&
           source.transposed == (factor == 0);
  }

  static bool turns_in_registers(const Mma& product, const Op& op) {
    return product.unit == OpKind::WarpgroupMma && lies_across(op, 0);
  }

  bool is_better_transposed(const Op& op) const {
    const Mma product = Mma::of(op);
    return kernel_.gpu->tier == ir::Tier::Hopper && op.result()->rank() == 2 && !chained_ &&
           fits_tensor_cores(op) && lies_across(op, 1) && !lies_across(op, 0) &&
           warps_ >= kGroupWarps && product.n >= int64_t{kBand} * warps_ && product.m >= kBand;
  }

  /// A B is the transpose of B' A'.
  static void transpose(Op& op) {
    Builder build = Builder::before(op);
    op.operands = {build.transpose(op.operands[1]), build.transpose(op.operands[0]),
                   build.transpose(op.operands[2])};
    Op& back =
        Builder::after(op).create(OpKind::Permute, {}, {op.operands[2]->type}, {.axes = {1, 0}});
    std::swap(op.results, back.results);
    op.result()->op = &op;
    back.result()->op = &back;
    back.operands = {op.result()};
  }

  void split_among_threads(Mma& product, const Op& op, bool b_is_k_major) const {
    product.unit = OpKind::ScalarMma;
    const int64_t share = product.m * product.n / kernel_.gpu->threads;
    const int64_t widest = std::min(4, kVectorBytes / ir::byte_size(op.result()->dtype()));
    product.run = static_cast<int>(
        b_is_k_major ? 1 : std::clamp<int64_t>(share / 2, 1, std::min(widest, product.n)));
    while (product.split_m * product.split_n < kernel_.gpu->threads) {
      const int64_t rows = product.m / product.split_m;
      const int64_t columns = product.n / product.split_n;
      if (rows == 1 && columns == product.run) break;
      (columns > product.run && columns >= rows ? product.split_n
                                                : (rows > 1 ? product.split_m : product.split_n)) *=
          2;
    }
  }

  /// Whether B is made element by element, as weights are unpacked and scaled, and so can be made
  /// in the layout that mma.sync wants.
  bool is_fresh_b(const Op& op, const Source& b) const {
    const DType dtype = op.operands[1]->dtype();
    return (is_float8(dtype) || (ir::byte_size(dtype) == 2 && !b.is_loaded())) &&
           op.result()->rank() == 2 && b.tile->home() == op.parent &&
           !after_products_.contains(b.tile);
  }

  /// Warps that share columns would each make a fresh B.
  void split_among_warps(Mma& product, bool fresh_b) const {
    constexpr int kMostRowsOfAWarp = 128;
    product.unit = OpKind::WarpMma;
    while (product.split_m * product.split_n < warps_) {
      const int64_t rows = product.m / product.split_m;
      const int64_t columns = product.n / product.split_n;
      if (rows <= kBand && columns <= kStrip) break;
      const bool by_columns = fresh_b && rows <= kMostRowsOfAWarp && columns > kStrip;
      (rows > kBand && (chained_ || (rows >= columns && !by_columns)) ? product.split_m
                                                                      : product.split_n) *= 2;
    }
  }

  bool split_among_warpgroups(Mma& product, const Op& op) {
    constexpr int kPanelBytes = 128;
    const DType dtype = op.operands[0]->dtype();
    if (kernel_.gpu->tier != ir::Tier::Hopper || !ir::is_float(dtype) || op.result()->rank() > 2)
      return false;
    const int64_t split_m = std::min<int64_t>(warps_, product.m / kBand);
    if (std::min(product.m, product.n) < kBand) return false;  // memory bounds it on any unit
    if (split_m < kGroupWarps ||
        (split_m < warps_ && product.n / (warps_ / split_m) * ir::byte_size(dtype) < kPanelBytes)) {
      remark(remarks_, op, "this product is too small for wgmma, and uses mma.sync",
             {"wgmma needs 64 rows of the result for each 128 threads"});
      return false;
    }
    if (lies_across(op, 1) || (lies_across(op, 0) && split_m < warps_)) {
      remark(remarks_, op, "this product of tfloat32 uses mma.sync instead of wgmma",
             {"for wgmma, one factor must be contiguous along the axis that is summed"});
      return false;
    }
    product.unit = OpKind::WarpgroupMma;
    product.split_m = split_m;
    product.split_n = warps_ / split_m;
    return true;
  }

  /// An A that was just computed has, at best, the layout of an accumulator already.
  static bool stays_in_registers(const Mma& product, const Op& op, const Source& a) {
    return product.unit != OpKind::ScalarMma && product.split_n == 1 && op.result()->rank() == 2 &&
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
      staged_[key] =
          build.create(OpKind::ToShared, {tile}, {ir::Type::shared(dtype, tile->shape())}).result();
      staged_[key]->name = operand->name.empty() ? source.tile->name : operand->name;
    }
    Value* tile = staged_[key];
    if (source.transposed == flipped) return tile;
    const ir::Type turned = ir::Type::shared(dtype, operand->shape());
    return after_definition(tile)
        .create(OpKind::Permute, {tile}, {turned}, {.axes = {1, 0}})
        .result();
  }

  ir::Kernel& kernel_;
  Remarks& remarks_;
  int warps_;
  bool chained_;
  std::unordered_set<const Value*> after_products_;
  std::map<std::tuple<Value*, ir::Shape, DType, bool>, Value*> staged_;
};

}  // namespace

void place_products(ir::Kernel& kernel, Remarks& remarks) {
  ProductPlacer placer(kernel, remarks);
  for (Op* op : ir::find_ops(*kernel.body, OpKind::MatMul)) placer.place(*op);
  passes::remove_dead_code(kernel);
}

void stage_stores(ir::Kernel& kernel) {
  constexpr int64_t kMostBytes = 8 * kKibi;
  if (kernel.gpu->tier != ir::Tier::Hopper) return;
  const auto results = after_products(kernel, [](const Op&) { return true; });
  for (Op* store : ir::find_ops(*kernel.body, OpKind::Store)) {
    Value*& tile = store->operands[1];
    const int64_t bytes = SharedTile::of(tile).bytes();
    if (!results.contains(tile) || enclosing_loop(*store) == nullptr ||
        ir::byte_size(tile->dtype()) != 2 || bytes > kMostBytes ||
        bytes < int64_t{kVectorBytes} * kernel.gpu->threads ||
        bytes != 2 * ir::element_count(tile->shape()) || tile->shape().back() < 8)
      continue;
    Builder build = Builder::before(*store);
    Value* staged =
        build.create(OpKind::ToShared, {tile}, {ir::Type::shared(tile->dtype(), tile->shape())})
            .result();
    staged->name = "epilogue";
    tile = build.create(OpKind::FromShared, {staged}, {tile->type}).result();
  }
}

void load_directly(ir::Kernel& kernel) {
  const Users users = find_users(*kernel.body);
  ir::ValueMap replaced;
  for (Op* staging : ir::find_ops(*kernel.body, OpKind::ToShared)) {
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
        ir::squeezed(box->shape()) == ir::Shape{tile.height, tile.width} &&
        std::none_of(box->op->position, staging->position,
                     [](const auto& op) { return ir::has_effects(*op); })) {
      Builder build = Builder::before(*staging);
      const Value* staged = staging->result();
      Value* direct =
          build
              .create(OpKind::Load, box->op->operands,
                      {ir::Type::shared(staged->dtype(), box->shape())}, box->op->attributes)
              .result();
      direct->name = staged->name;
      if (direct->type != staged->type)
        direct = build.create(OpKind::Reshape, {direct}, {staged->type}).result();
      replaced[staged] = direct;
    }
  }
  ir::replace_uses(*kernel.body, replaced);
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cuda
