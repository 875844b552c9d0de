#include "codegen/cpu/choose_products.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "codegen/cpu/halves.hpp"
#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/tiles.hpp"
#include "ir/control.hpp"
#include "ir/queries.hpp"
#include "passes/passes.hpp"
#include "runtime/cpu/matmul.hpp"

namespace tilec::codegen::cpu {
namespace {

using ir::DType;
using ir::Op;
using ir::OpKind;
using ir::Value;

constexpr int64_t kFewRows = 8;
constexpr int64_t kDotSide = 16;  ///< of AMX's tiles, and of the widest vectors of sums

bool is_byte(const Value* tile) { return tile->dtype() == DType::I8 || tile->dtype() == DType::U8; }

bool is_rearranged(const Value* tile) {
  return tile->made_by(OpKind::Permute) != nullptr || tile->made_by(OpKind::Reshape) != nullptr;
}

bool is_transpose(const Value* tile) {
  if (!is_rearranged(tile) || tile->rank() != 2) return false;
  const ir::Shape& shape = tile->shape();
  return tile->op->operands[0]->shape() == ir::Shape{shape[1], shape[0]} &&
         (tile->op->kind == OpKind::Permute || std::ranges::min(shape) == 1);
}

/// Whether the tile is, or is a view of, one that has to be in memory anyway.
bool is_stored(const Value* tile) {
  if (!can_fuse(tile->op)) return tile->made_by(OpKind::Concat) == nullptr;
  return (is_rearranged(tile) || tile->made_by(OpKind::Extract) != nullptr) &&
         is_stored(tile->op->operands[0]);
}

/// The axis along which the memory that a tile is computed from is contiguous, if any is as large.
std::optional<int> contiguous_axis(const Value* tile, int depth = 8) {
  const Op* op = tile->op;
  if (op == nullptr || depth == 0) return row_axis(tile->shape());
  if (op->kind == OpKind::Broadcast || op->kind == OpKind::Constant) return std::nullopt;
  if (op->is(ir::Elementwise)) {
    for (const Value* operand : op->operands) {
      if (const auto axis = contiguous_axis(operand, depth - 1)) return axis;
    }
    return std::nullopt;
  }
  const auto followed = followed_axes(*op);
  const auto inner = followed ? contiguous_axis(op->operands[0], depth - 1) : std::nullopt;
  return inner && *inner >= 0 && (*followed)[*inner] >= 0 ? (*followed)[*inner]
                                                          : row_axis(tile->shape());
}

int vector_axis(const Value* b) {
  const int last = b->rank() - 1;
  return std::max(contiguous_axis(b).value_or(last), last - 1);
}

/// Whether a whole register of the tile's bytes can be computed at once, with nothing wider.
bool is_bytewise(const Value* tile, int depth = 8) {
  constexpr std::array kPlain = {OpKind::Constant, OpKind::Cast, OpKind::Bitcast, OpKind::Add,
                                 OpKind::Sub,      OpKind::Mul,  OpKind::And,     OpKind::Or,
                                 OpKind::Xor,      OpKind::Shl,  OpKind::Shr};
  if (!is_real_tile(tile)) return true;
  if (!is_byte(tile) || depth == 0) return false;
  const Op* op = tile->op;
  if (!can_fuse(op)) return true;
  return (followed_axes(*op) || std::ranges::count(kPlain, op->kind) > 0) &&
         std::ranges::all_of(op->operands,
                             [&](const Value* input) { return is_bytewise(input, depth - 1); });
}

bool has_few_rows(int64_t m, int64_t n, int64_t k) {
  constexpr int64_t kLeastElements = 256;  // below it, the code would be longer than it is worth
  return m <= kFewRows && m <= n && n % 4 == 0 && k % 4 == 0 && n * k >= kLeastElements;
}

/// Builds what replaces one MatMul.
class Chooser {
 public:
  explicit Chooser(Op& op)
      : build_(ir::Builder::before(op)),
        sum_(ir::byte_size(op.result()->dtype()) < 4 ? DType::I32 : op.result()->dtype()) {}

  Value* product(Value* a, Value* b, Value* c) {
    return build_.cast(choose(a, b, build_.cast(c, sum_)), c->dtype());
  }

 private:
  Value* choose(Value* a, Value* b, Value* c) {
    const int64_t m = c->shape().end()[-2];
    const int64_t n = c->shape().back();
    const int64_t k = a->shape().back();
    if (has_few_rows(m, n, k)) return streamed(a, b, c);
    if (has_few_rows(n, m, k)) {
      const Factors swapped = {build_.transpose(b), build_.transpose(a)};
      return build_.transpose(streamed(swapped.a, swapped.b, build_.transpose(c)));
    }
    if (are_narrow(a, b) && (m | n) % kDotSide == 0)
      return build_.value(OpKind::NarrowMma, {a, b, c}, c->type);
    const Factors wide = {widened(a), widened(b)};
    return build_.matmul(wide.a, wide.b, c);
  }

  bool are_narrow(const Value* a, const Value* b) const {
    const bool of_bfloat16 =
        a->dtype() == DType::BF16 && b->dtype() == DType::BF16 && sum_ == DType::F32;
    return (of_bfloat16 || (is_byte(a) && is_byte(b) && sum_ == DType::I32)) &&
           a->shape().back() % kDotSide == 0;
  }

  /// Converts a tile before it is transposed, while its rows are still contiguous.
  Value* widened(Value* tile) {
    if (tile->dtype() == sum_ || !is_rearranged(tile)) return build_.cast(tile, sum_);
    return same_view(*tile->op, widened(tile->op->operands[0]));
  }

  Value* same_view(const Op& view, Value* of) {
    return build_.value(view.kind, {of}, ir::Type::tile(of->dtype(), view.result()->shape()),
                        view.attributes);
  }

  /// The stored tile of which this is only a conversion, or null.
  Value* unconverted(Value* tile) {
    if (is_stored(tile)) return tile;
    const Op* op = tile->op;
    if (op->kind == OpKind::Cast && op->attributes == ir::Attributes{})
      return is_stored(op->operands[0]) ? op->operands[0] : nullptr;
    Value* inner = is_rearranged(tile) ? unconverted(op->operands[0]) : nullptr;
    return inner != nullptr ? same_view(*op, inner) : nullptr;
  }

  /// The small factor must be row-major. A loop copies so little sooner than a Load would.
  Value* compact(Value* tile) {
    const bool is_fresh =
        tile->made_by(OpKind::Load) != nullptr && tile->home() == &build_.region();
    return is_fresh ? build_.value(OpKind::Copy, {tile}, tile->type) : tile;
  }

  Value* streamed(Value* a, Value* b, Value* c) {
    if (are_narrow(a, b) && is_byte(b) && !is_stored(b)) {
      const std::vector<Factors> cut = parts({a, b});
      const auto runs_down_columns = [](const Factors& part) {
        return is_bytewise(part.b) && vector_axis(part.b) == part.b->rank() - 2 &&
               part.a->shape().back() % kDotSide == 0;
      };
      if (std::ranges::all_of(cut, runs_down_columns)) return fused(cut, c);
    }
    if (are_narrow(a, b) && (is_byte(b) || is_stored(b)))
      return build_.value(OpKind::StreamedMma, {compact(a), b, c}, c->type);
    a = widened(a);
    b = widened(b);
    if (Value* stored = unconverted(b))
      return build_.value(OpKind::StreamedMma, {compact(a), stored, c}, c->type);
    return fused(parts({a, b}), c);
  }

  Value* fused(const std::vector<Factors>& parts, Value* c) {
    ir::Values operands;
    for (const Factors& part : parts) operands.insert(operands.end(), {compact(part.a), part.b});
    operands.insert(operands.begin() + 2, c);
    return build_.value(OpKind::FusedMma, operands, c->type, {.axis = vector_axis(operands[1])});
  }

  /// Products of one shape whose sum is this one, cut along the depth at the seams of b.
  std::vector<Factors> parts(Factors whole) {
    std::vector<Factors> parts = {whole};
    if (whole.b->rank() != 2 || !std::has_single_bit(static_cast<uint64_t>(
                                    ir::element_count(whole.b->shape()) * whole.a->shape()[0])))
      return parts;
    const int64_t n = whole.b->shape()[1];
    while (std::ssize(parts) < tilec::cpu::kMostParts && parts[0].b->shape()[0] > 4) {
      const auto seam = find_seam(parts[0].b);
      if (!seam || *seam < n) break;
      std::vector<Factors> halves;
      for (const int side : {0, 1}) {
        Halver halver(build_, side);
        for (const auto [a, b] : parts)
          halves.push_back({halver.half(a, *seam / n), halver.half(b, *seam)});
      }
      parts = std::move(halves);
    }
    return parts;
  }

  ir::Builder build_;
  DType sum_;
};

/// Converts a scale before it is broadcast, so once and not for each weight.
void cast_before_broadcasts(ir::Kernel& kernel) {
  ir::ValueMap replaced;
  for (Op* cast : ir::find_ops(*kernel.body, OpKind::Cast)) {
    const Op* spread = cast->operands[0]->made_by(OpKind::Broadcast);
    if (spread == nullptr) continue;
    ir::Builder build = ir::Builder::before(*cast);
    Value* source = spread->operands[0];
    Value* converted =
        build.value(OpKind::Cast, {source},
                    ir::Type::tile(cast->result()->dtype(), source->shape()), cast->attributes);
    replaced[cast->result()] = build.broadcast(converted, cast->result()->shape());
  }
  ir::replace_uses(*kernel.body, replaced);
}

/// A product of few columns works on the transpose of its sum, so its loop had better carry that.
void carry_transposes(ir::Kernel& kernel) {
  ir::UseCounts uses = ir::count_uses(*kernel.body);
  ir::ValueMap replaced;
  for (Op* op : ir::find_ops(*kernel.body, OpKind::For)) {
    const ir::Loop loop(*op);
    for (size_t i = 0, count = loop.carried_count(); i < count; ++i) {
      Op* product = is_transpose(loop.next(i)) ? loop.next(i)->op->operands[0]->op : nullptr;
      if (product == nullptr || !is_product(*product) || product->parent != &loop.body()) continue;
      Value*& addend = product->operands[2];
      if (!is_transpose(addend) || addend->op->operands[0] != loop.carried(i) ||
          uses[loop.carried(i)] != 1 || uses[addend] != 1)
        continue;
      const size_t slot = loop.add_carried(ir::Builder::before(*op).transpose(loop.initial(i)));
      addend = loop.carried(slot);
      addend->name = loop.carried(i)->name;
      loop.next(slot) = product->result();
      replaced[op->result(i)] = ir::Builder::after(*op).transpose(op->result(slot));
    }
  }
  ir::replace_uses(*kernel.body, replaced);
  if (!replaced.empty()) passes::remove_dead_code(kernel);
}

}  // namespace

bool computes_factor_along_depth(const Op& product) {
  const auto [m, n, k] = ProductSizes(product);
  if (!has_few_rows(m, n, k) && !has_few_rows(n, m, k)) return false;
  const bool is_right = has_few_rows(m, n, k);
  const Value* large = product.operands[is_right ? 1 : 0];
  const Value* source = large;
  while (is_rearranged(source) || source->made_by(OpKind::Cast) != nullptr)
    source = source->op->operands[0];
  return !is_stored(source) && contiguous_axis(large) == large->rank() - (is_right ? 2 : 1);
}

void choose_products(ir::Kernel& kernel) {
  ir::ValueMap replaced;
  for (Op* op : ir::find_ops(*kernel.body, OpKind::MatMul)) {
    Value* product = Chooser(*op).product(op->operands[0], op->operands[1], op->operands[2]);
    product->name = op->result()->name;
    replaced[op->result()] = product;
  }
  ir::replace_uses(*kernel.body, replaced);
  if (!ir::find_ops(*kernel.body, OpKind::FusedMma).empty()) cast_before_broadcasts(kernel);
  passes::remove_dead_code(kernel);
  if (!replaced.empty()) carry_transposes(kernel);
}

}  // namespace tilec::codegen::cpu
