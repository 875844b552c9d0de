#include <algorithm>

#include "frontend/cutile/operands.hpp"

namespace tilec::cutile {
namespace {

/// The accumulators that these inputs may have; the first is the one that `@` uses.
std::vector<DType> accumulators_for(DType input) {
  switch (input) {
    case DType::F16:
    case DType::F8E4M3:
    case DType::F8E5M2: return {DType::F16, DType::F32};
    case DType::BF16:
    case DType::F32:
    case DType::TF32: return {DType::F32};
    case DType::F64: return {DType::F64};
    case DType::I8:
    case DType::U8: return {DType::I32};
    default: return {};
  }
}

std::string describe(const Value* tile) {
  return cat(tile->name.empty() ? "" : cat('`', tile->name, "` "), ir::shape_text(tile->shape()));
}

Shape product_shape(Evaluator& ev, const Value* x, const Value* y) {
  if (x->rank() < 2 || y->rank() < 2)
    ev.fail(cat("cannot multiply ", describe(x), " by ", describe(y), ": each needs two axes"));
  const Shape& a = x->shape();
  const Shape& b = y->shape();
  if (a.back() != b[b.size() - 2]) {
    ev.fail(cat("cannot multiply ", describe(x), " by ", describe(y), ": ", a.back(), " and ",
                b[b.size() - 2], " differ"));
  }
  Shape shape = common_shape(ev, {a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  shape.insert(shape.end(), {a[a.size() - 2], b.back()});
  check_tile_shape(ev, shape);
  return shape;
}

/// x y + acc, with the batch axes broadcast and flattened into at most one.
Value* multiply(Evaluator& ev, Value* x, Value* y, Value* acc) {
  ir::Builder build = ev.builder();
  const Shape batch(acc->shape().begin(), acc->shape().end() - 2);
  const auto stacked = [&](Value* tile) {
    Shape matrix(tile->shape().end() - 2, tile->shape().end());
    Shape whole = batch;
    whole.insert(whole.end(), matrix.begin(), matrix.end());
    if (ir::element_count(batch) > 1) matrix.insert(matrix.begin(), ir::element_count(batch));
    return build.reshape(build.broadcast(tile, whole), matrix);
  };
  const ir::Values operands = {stacked(x), stacked(y), stacked(acc)};
  return build.reshape(build.matmul(operands[0], operands[1], operands[2]), acc->shape());
}

Object mma(Call& call) {
  Evaluator& ev = call.ev;
  Value* x = tile_operand(ev, call["x"], call.describe("x"));
  Value* y = tile_operand(ev, call["y"], call.describe("y"));
  Value* acc = tile_operand(ev, call["acc"], call.describe("acc"));
  const Shape shape = product_shape(ev, x, y);
  if (acc->shape() != shape)
    ev.fail(cat("the product has shape ", ir::shape_text(shape), ", but the accumulator is ",
                describe(acc)));
  Inference& inference = CuTile::of(ev).inference;
  if (acc->dtype() != DType::F32)
    inference.used_as(x, acc->dtype() == DType::I32 ? DType::I8 : acc->dtype());
  if (x->dtype() != DType::F32) inference.used_as(y, x->dtype());
  inference.used_as(x, y->dtype());
  const std::vector<DType> allowed = accumulators_for(x->dtype());
  const bool bytes = allowed == std::vector{DType::I32} && allowed == accumulators_for(y->dtype());
  if (allowed.empty() || (x->dtype() != y->dtype() && !bytes))
    ev.fail(cat("`mma` cannot multiply ", x->dtype(), " by ", y->dtype()));
  if (std::ranges::count(allowed, acc->dtype()) == 0) {
    ev.fail(cat("a product of ", x->dtype(), " accumulates in ", join(allowed, " or "), ", not ",
                acc->dtype()));
  }
  if (call.flag("use_fast_acc") && x->dtype() != DType::F8E4M3 && x->dtype() != DType::F8E5M2)
    ev.fail("`use_fast_acc` is for 8-bit floats");
  return multiply(ev, x, y, acc);
}

/// `tile` times its scales, each of which serves a run of elements along `axis`. The product of
/// two such narrow floats is exact in bfloat16.
Value* scaled(Call& call, const std::string& name, int axis_from_end) {
  Evaluator& ev = call.ev;
  Value* tile = tile_operand(ev, call[name], call.describe(name));
  Value* scales = tile_operand(ev, call[name + "_scale"], call.describe(name + "_scale"));
  if (tile->rank() < 2 || tile->rank() > 3 || scales->rank() != tile->rank())
    ev.fail(cat('`', name, "` and its scales must both have rank 2 or both 3"));
  const int axis = tile->rank() - axis_from_end;
  const int64_t run = tile->shape()[axis] / scales->shape()[axis];
  const bool nibbles = tile->dtype() == DType::F4E2M1;
  const bool bytes = tile->dtype() == DType::F8E4M3 || tile->dtype() == DType::F8E5M2;
  const bool by_powers = scales->dtype() == DType::F8E8M0;
  if (by_powers ? !nibbles && !bytes : !nibbles || scales->dtype() != DType::F8E4M3)
    ev.fail(cat("`mma_scaled` cannot scale ", tile->dtype(), " by ", scales->dtype()));
  Shape spread = scales->shape();
  spread[axis] *= run;
  if (spread != tile->shape() || !((run == 32 && by_powers) || (run == 16 && nibbles)))
    ev.fail(
        cat("scales of shape ", ir::shape_text(scales->shape()), " do not suit ", type_name(tile)));
  ir::Builder build = ev.builder();
  spread = scales->shape();
  spread.insert(spread.begin() + axis + 1, 1);
  scales = build.reshape(build.cast(scales, DType::F32), spread);
  spread[axis + 1] = run;
  scales = build.reshape(build.broadcast(scales, spread), tile->shape());
  return build.cast(build.apply(OpKind::Mul, {build.cast(tile, DType::F32), scales}), DType::BF16);
}

Object mma_scaled(Call& call) {
  const auto dtype = [&](const char* name) {
    return operand_type(call.ev, call[name], call.describe(name)).dtype;
  };
  if (dtype("x") != dtype("y") || dtype("x_scale") != dtype("y_scale"))
    call.ev.fail("`mma_scaled` needs factors of one dtype, and scales of one dtype");
  return call.ev.call(product_functions().at("mma"),
                      {{scaled(call, "x", 1), scaled(call, "y", 2), call["acc"]}});
}

}  // namespace

Object matrix_product(Evaluator& ev, const Object& x, const Object& y) {
  const DType dtype = promote(ev, x, y);
  const std::vector<DType> allowed = accumulators_for(dtype);
  if (allowed.empty()) ev.fail(cat("cannot multiply matrices of ", dtype));
  ir::Builder build = ev.builder();
  Value* a = cast_to(ev, x, dtype);
  Value* b = cast_to(ev, y, dtype);
  const bool is_row = a->rank() == 1;
  const bool is_column = b->rank() == 1;
  if (is_row) a = build.reshape(a, {1, a->shape()[0]});
  if (is_column) b = build.reshape(b, {b->shape()[0], 1});
  Shape shape = product_shape(ev, a, b);
  Value* product = multiply(ev, a, b, build.filled(ir::Type::tile(allowed[0], shape), 0));
  if (is_row) shape.erase(shape.end() - 2);
  if (is_column) shape.pop_back();
  return build.cast(build.reshape(product, shape), dtype);
}

const Members& product_functions() {
  static const Members kFunctions = eval::members({
      {"mma", "x, y, /, acc, *, use_fast_acc?", mma},
      {"mma_scaled", "x, x_scale, y, y_scale, /, acc", mma_scaled},
      {"matmul", "x, y, /",
       [](Call& call) { return matrix_product(call.ev, call["x"], call["y"]); }},
  });
  return kFunctions;
}

}  // namespace tilec::cutile
