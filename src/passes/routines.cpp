#include "passes/routines.hpp"

#include <bit>

#include "ir/builder.hpp"
#include "passes/passes.hpp"
#include "support/arithmetic.hpp"

// The runtime's routines.hpp of each target says what its routines ask of their buffers.

namespace tilec::passes {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Shape;
using ir::Value;
using ir::Values;

Value* allocate(Builder& build, ir::DType dtype, const Shape& extents, std::string name) {
  Value* buffer = build.alloc(dtype, extents);
  buffer->name = std::move(name);
  return buffer;
}

Value* stored(Builder& build, Value* tile, const Shape& extents, std::string name) {
  Value* buffer = allocate(build, tile->dtype(), extents, std::move(name));
  build.store(buffer, build.origin(tile), tile, {.in_bounds = true});
  return buffer;
}

Value* loaded(Builder& build, Value* buffer, const Shape& shape) {
  return build.load(buffer, build.origin(buffer), shape, nullptr, {.in_bounds = true});
}

void call(Builder& build, std::string name, Shape sizes, Values buffers) {
  build.create(OpKind::Routine, std::move(buffers), {},
               {.extents = std::move(sizes), .text = std::move(name)});
}

class Lowering {
 public:
  explicit Lowering(bool on_gpu) : on_gpu_(on_gpu) {}

  /// What replaces the results of an operation, or nothing.
  Values lower(const Op& op, Builder build) {
    switch (op.kind) {
      case OpKind::Cholesky: return {cholesky(build, op.operands[0])};
      case OpKind::TriangularSolve: return {solve(build, op)};
      case OpKind::Fourier: return fourier(build, op.operands);
      case OpKind::SortOrder: return {sort_order(build, op.operands[0])};
      default: return {};
    }
  }

 private:
  static constexpr int64_t kWidestPanel = 8;

  Shape matrix_extents(const Value* matrix) const {
    const int64_t bytes = ir::byte_size(matrix->dtype());
    const int64_t order = round_up(matrix->shape()[0], on_gpu_ ? kWidestPanel : 64 / bytes);
    return {order, on_gpu_ ? order + 16 / bytes : order};
  }

  /// A GPU thread takes a row of the factor, and a SIMD vector part of a column.
  Value* cholesky(Builder& build, Value* matrix) {
    const auto oriented = [&](Value* tile) { return on_gpu_ ? tile : build.transpose(tile); };
    Values buffers = {stored(build, oriented(matrix), matrix_extents(matrix), "triangle")};
    if (on_gpu_)
      buffers.push_back(allocate(build, matrix->dtype(), {kWidestPanel * kWidestPanel}, "corner"));
    call(build, "cholesky", {matrix->shape()[0]}, buffers);
    Value* factor = loaded(build, buffers[0], matrix->shape());
    triangles_[factor] = buffers[0];
    return oriented(factor);
  }

  Value* solve(Builder& build, const Op& op) {
    Value* triangle = op.operands[0];
    bool is_transposed = op.attributes.reverse;
    for (; triangle->made_by(OpKind::Permute) != nullptr; triangle = triangle->op->operands[0])
      is_transposed = is_transposed != (triangle->op->attributes.axes[0] == 1);
    const Shape extents = matrix_extents(triangle);
    Value*& buffer = triangles_[triangle];
    if (buffer == nullptr || !buffer->home()->encloses(op.parent))
      buffer = stored(build, triangle, extents, "triangle");
    const Shape& shape = op.result()->shape();
    // A GPU's lanes each take a row, so those lie an odd number of banks apart.
    const int64_t pitch = on_gpu_ && shape[1] > 1 ? round_up(shape[1], int64_t{4}) + 1 : shape[1];
    Value* unknowns = stored(build, op.operands[1], {shape[0], pitch}, "unknowns");
    call(build, op.attributes.reverse ? "solve_upper" : "solve_lower",
         {shape[0], shape[1], is_transposed ? 1 : extents[1], is_transposed ? extents[1] : 1},
         {buffer, unknowns});
    return loaded(build, unknowns, shape);
  }

  Values fourier(Builder& build, const Values& parts) const {
    const Shape& shape = parts[0]->shape();
    Values buffers = {stored(build, parts[0], shape, "real"),
                      stored(build, parts[1], shape, "imaginary")};
    if (!on_gpu_) buffers.push_back(allocate(build, parts[0]->dtype(), {2 * shape[1]}, "spare"));
    call(build, "fourier", shape, buffers);
    return {loaded(build, buffers[0], shape), loaded(build, buffers[1], shape)};
  }

  static Value* sort_order(Builder& build, Value* keys) {
    const int64_t count = keys->shape()[0];
    const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
    const Values buffers = {stored(build, keys, {count}, "keys"),
                            allocate(build, ir::DType::I32, {padded}, "order"),
                            allocate(build, keys->dtype(), {2 * padded}, "spare")};
    call(build, "sort_order", {count, padded}, buffers);
    return loaded(build, buffers[1], {count});
  }

  bool on_gpu_;
  ir::ValueMap triangles_;  ///< the buffer that holds each, and that nothing changes
};

}  // namespace

void call_routines(ir::Kernel& kernel) {
  std::vector<Op*> ops;
  ir::walk(*kernel.body, [&](Op& op) { ops.push_back(&op); });
  Lowering lowering(kernel.gpu.has_value());
  ir::ValueMap replaced;
  for (Op* op : ops) {
    for (Value*& operand : op->operands) operand = ir::mapped(replaced, operand);
    const Values results = lowering.lower(*op, Builder::before(*op));
    for (size_t i = 0; i < results.size(); ++i) {
      results[i]->name = op->result(i)->name;
      replaced[op->result(i)] = results[i];
    }
  }
  if (replaced.empty()) return;
  ir::replace_uses(*kernel.body, replaced);
  remove_dead_code(kernel);
}

}  // namespace tilec::passes
