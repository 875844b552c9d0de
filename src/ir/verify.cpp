#include "ir/verify.hpp"

#include <algorithm>
#include <span>
#include <unordered_set>

#include "ir/access.hpp"
#include "ir/print.hpp"

namespace tilec::ir {
namespace {

using ValueSpan = std::span<Value* const>;

bool same_types(ValueSpan a, ValueSpan b) {
  return std::ranges::equal(a, b, {}, &Value::type, &Value::type);
}

bool all_are(ValueSpan values, const Type& type) {
  return std::ranges::all_of(values, [&](const Value* value) { return value->type == type; });
}

ValueSpan operands_from(const Op& op, size_t first) {
  return ValueSpan(op.operands).subspan(first);
}

bool free_form(const Op& /*op*/) { return true; }
bool source(const Op& op) { return op.operands.empty() && op.results.size() == 1; }
bool of_array(const Op& op) {
  return op.operands[0]->type.is_array() && all_are(operands_from(op, 1), Type::scalar(DType::I64));
}

bool same_type(const Op& op) {
  return op.result()->type.is_tile() && all_are(op.operands, op.result()->type);
}
bool same_number(const Op& op) { return same_type(op) && op.result()->dtype() != DType::Bool; }
bool same_integer(const Op& op) { return same_type(op) && is_integer(op.result()->dtype()); }
bool same_float(const Op& op) { return same_type(op) && is_float(op.result()->dtype()); }
bool same_bits(const Op& op) { return same_type(op) && !is_float(op.result()->dtype()); }

bool comparison(const Op& op) {
  return all_are(op.operands, op.operands[0]->type) &&
         op.result()->type == op.operands[0]->type.with(DType::Bool);
}

bool selection(const Op& op) {
  return op.operands[0]->type == op.result()->type.with(DType::Bool) &&
         all_are(operands_from(op, 1), op.result()->type);
}

bool conversion(const Op& op) {
  const Value* from = op.operands[0];
  return from->type.is_tile() && from->type.with(op.result()->dtype()) == op.result()->type &&
         (op.kind == OpKind::Cast || byte_size(from->dtype()) == byte_size(op.result()->dtype()));
}

bool keeps_dtype(const Op& op) {
  const Type& from = op.operands[0]->type;
  const bool views = op.kind == OpKind::Reshape || op.kind == OpKind::Permute;
  return (from.is_tile() || (from.is_shared() && views)) && from.kind == op.result()->type.kind &&
         from.dtype == op.result()->dtype();
}

bool broadcast(const Op& op) {
  const auto spreads = [](int64_t from, int64_t to) { return from == 1 || from == to; };
  return keeps_dtype(op) &&
         (op.operands[0]->type.is_scalar() ||
          std::ranges::equal(op.operands[0]->shape(), op.result()->shape(), spreads));
}

bool reshape(const Op& op) {
  return keeps_dtype(op) &&
         element_count(op.operands[0]->shape()) == element_count(op.result()->shape());
}

bool permute(const Op& op) {
  return reshape(op) && std::ssize(op.attributes.axes) == op.result()->rank();
}

bool is_part(const Value* part, const Value* whole, ValueSpan offsets) {
  return part->dtype() == whole->dtype() && std::ssize(offsets) == whole->rank() &&
         all_are(offsets, Type::scalar(DType::I32)) &&
         (part->type.is_scalar() ||
          std::ranges::equal(part->shape(), whole->shape(), std::less_equal()));
}

bool extract(const Op& op) { return is_part(op.result(), op.operands[0], operands_from(op, 1)); }
bool insert(const Op& op) { return is_part(op.operands[1], op.result(), operands_from(op, 2)); }

bool concat(const Op& op) {
  Type rest = op.result()->type;
  rest.shape[op.attributes.axis] -= op.operands[0]->shape()[op.attributes.axis];
  return keeps_dtype(op) && rest == op.operands[1]->type;
}

bool reduction(const Op& op) {
  const size_t count = op.operands.size();
  const Values arguments = op.region().argument_values();
  return op.results.size() == count && arguments.size() == 2 * count &&
         op.attributes.axis < op.operands[0]->rank() &&
         same_types(op.region().yields, ValueSpan(arguments).first(count));
}

bool matmul(const Op& op) {
  const Shape& a = op.operands[0]->shape();
  const Shape& b = op.operands[1]->shape();
  const Shape& c = op.operands[2]->shape();
  const size_t rank = c.size();
  return (rank == 2 || rank == 3) && a.size() == rank && b.size() == rank &&
         op.result()->type == op.operands[2]->type && a[0] == c[0] && (rank == 2 || b[0] == c[0]) &&
         a[rank - 2] == c[rank - 2] && a[rank - 1] == b[rank - 2] && b[rank - 1] == c[rank - 1];
}

bool block_access(const Op& op) {
  const Access access(op);
  const Value* array = access.array();
  return array->type.is_array() && array->rank() > 0 &&
         std::ssize(op.operands) == 2 + array->rank() &&
         all_are(access.indices(), Type::scalar(DType::I64)) &&
         access.tile().rank() == array->rank() &&
         (access.tile().dtype == array->dtype() || access.tile().is_shared()) &&
         access.values()->dtype() == array->dtype();
}

bool indexed_access(const Op& op) {
  const Access access(op);
  const Type& tile = access.tile();
  return access.array()->type.is_array() && std::ssize(op.operands) >= 3 + access.array()->rank() &&
         tile.dtype == access.array()->dtype() && access.values()->type == tile &&
         access.mask()->type == tile.with(DType::Bool) &&
         std::ranges::all_of(access.indices(), [&](const Value* index) {
           return is_integer(index->dtype()) && index->type == tile.with(index->dtype());
         });
}

bool branch(const Op& op) {
  return all_are(op.operands, Type::scalar(DType::Bool)) &&
         same_types(op.region(0).yields, op.result_values()) &&
         same_types(op.region(1).yields, op.result_values());
}

bool counted_loop(const Op& op) {
  const Values arguments = op.region().argument_values();
  const ValueSpan initial = operands_from(op, 3);
  return is_integer(arguments[0]->dtype()) &&
         all_are(ValueSpan(op.operands).first(3), arguments[0]->type) &&
         same_types(initial, ValueSpan(arguments).subspan(1)) &&
         same_types(initial, op.region().yields) && same_types(initial, op.result_values());
}

bool open_loop(const Op& op) {
  return op.region(0).yields.size() == 1 &&
         all_are(op.region(0).yields, Type::scalar(DType::Bool)) &&
         same_types(op.operands, op.region(0).argument_values()) &&
         same_types(op.operands, op.region(1).argument_values()) &&
         same_types(op.operands, op.region(1).yields) &&
         same_types(op.operands, op.result_values());
}

bool custom(const Op& op) {
  return op.regions.size() == 3 && same_types(op.operands, op.region().argument_values()) &&
         same_types(op.region().yields, op.result_values());
}

bool has_counts(const Op& op, size_t operands, size_t results) {
  return op.operands.size() == operands && op.results.size() == results;
}

bool no_values(const Op& op) { return has_counts(op, 0, 0); }
bool one_tile(const Op& op) { return has_counts(op, 1, 0) && op.operands[0]->type.is_tile(); }
bool warp_role(const Op& op) {
  return no_values(op) && op.regions.size() == 1 && op.parent->parent == nullptr;
}

bool assumption(const Op& op) {
  return has_counts(op, 2, 0) && std::ranges::all_of(op.operands, [](const Value* value) {
           return value->op == nullptr && value->region->parent == nullptr;
         });
}

bool moves(const Op& op, Type::Kind from, Type::Kind to) {
  return has_counts(op, 1, 1) && op.operands[0]->type.kind == from &&
         op.result()->type.kind == to && op.operands[0]->dtype() == op.result()->dtype() &&
         op.operands[0]->shape() == op.result()->shape();
}

bool layout_change(const Op& op) { return moves(op, Type::Kind::Tile, Type::Kind::Tile); }
bool to_shared(const Op& op) { return moves(op, Type::Kind::Tile, Type::Kind::Shared); }
bool from_shared(const Op& op) { return moves(op, Type::Kind::Shared, Type::Kind::Tile); }

bool mma(const Op& op) {
  return has_counts(op, 3, 1) && matmul(op) && op.attributes.extents.size() == 2;
}

bool new_pipeline(const Op& op) {
  return source(op) && op.result()->type.is_pipeline() && op.result()->rank() == 2;
}

bool of_pipeline(const Op& op) {
  const bool takes = op.kind == OpKind::TakeStage;
  return has_counts(op, 1, takes || op.kind == OpKind::StageCount ? 1 : 0) &&
         op.operands[0]->type.is_pipeline() &&
         (!takes || (op.result()->type.is_shared() && element_count(op.result()->shape()) ==
                                                          element_count(op.operands[0]->shape())));
}

bool async_copy(const Op& op) {
  const bool gathers = op.kind == OpKind::AsyncGather;
  return op.operands.size() > 2 && op.operands[0]->type.is_pipeline() &&
         op.operands[1]->type.is_array() &&
         op.operands[2]->type == Type::scalar(op.operands[1]->dtype()) &&
         has_counts(op, op.operands[1]->rank() + (gathers ? 4 : 3), 0) &&
         (gathers || all_are(operands_from(op, 3), Type::scalar(DType::I64)));
}

constexpr std::array kRules = {
#define OP(kind, text, traits, rule) &(rule),
#include "ir/ops.def"
#undef OP
};

class Verifier {
 public:
  Verifier(const Kernel& kernel, std::string_view stage) : kernel_(kernel), stage_(stage) {}

  void check(const Region& region) {
    for (const auto& argument : region.arguments) defined_.insert(argument.get());
    for (const auto& op : region.ops) {
      if (op->parent != &region) fail(op.get(), "has the wrong parent");
      if (!all_defined(op->operands)) fail(op.get(), "uses a value that is not defined there");
      for (const auto& inner : op->regions) check(*inner);
      if (!kRules[static_cast<size_t>(op->kind)](*op)) {
        fail(op.get(), cat("breaks its type rule in\n", kernel_));
      }
      for (const auto& result : op->results) defined_.insert(result.get());
    }
    if (!all_defined(region.yields))
      fail(region.parent, "yields a value that is not defined there");
    for (const auto& argument : region.arguments) defined_.erase(argument.get());
    for (const auto& op : region.ops) {
      for (const auto& result : op->results) defined_.erase(result.get());
    }
  }

 private:
  bool all_defined(const Values& values) const {
    return std::ranges::all_of(values,
                               [&](const Value* value) { return defined_.contains(value); });
  }

  [[noreturn]] void fail(const Op* op, std::string_view problem) const {
    const std::string subject =
        op == nullptr ? kernel_.name
                      : cat('`', op->kind, "` from ", short_position(op->location.span));
    internal_error(cat("after ", stage_, ", ", subject, ' ', problem));
  }

  const Kernel& kernel_;
  std::string_view stage_;
  std::unordered_set<const Value*> defined_;
};

}  // namespace

void verify(const Kernel& kernel, std::string_view stage) {
  Verifier verifier(kernel, stage);
  verifier.check(*kernel.requirements);
  verifier.check(*kernel.body);
}

}  // namespace tilec::ir
