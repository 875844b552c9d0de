#include "passes/autodiff/sweep.hpp"

#include <algorithm>
#include <ranges>

#include "analysis/memory.hpp"
#include "ir/queries.hpp"

namespace tilec::passes::autodiff {

using ir::Op;
using ir::OpKind;
using ir::Value;
using ir::Values;

namespace {

bool is_outside(const Value* value, const Op& op) { return value->home()->encloses(op.parent); }

}  // namespace

void refuse(const Op& op, std::string_view why, std::string advice) {
  Diagnostic diagnostic = {Severity::Error, ErrorKind::Unsupported, op.location,
                           cat("cannot differentiate this: ", why)};
  if (!advice.empty()) diagnostic.notes.push_back(std::move(advice));
  diagnostic.notes.emplace_back("`.options(backward=False)` builds a kernel without its gradient");
  throw CompileError(diagnostic);
}

void Sweep::write(ir::Kernel& backward) {
  ir::Region& body = *backward.body;
  functions_ = &backward.functions;
  Builder build(body, forward_.location);
  lie_apart_ = build.value(OpKind::LaunchFact, {}, ir::Type::scalar(ir::DType::Bool));
  lie_apart_->name = "lie_apart";
  if (!chains_.reads.empty()) check_chains(build, body.argument_values());
  reverse(build, *forward_.body, body.argument_values(), {});
  build.location = forward_.location;
  for (const Value* parameter : forward_.body->argument_values()) {
    if (adjoints_.contains(parameter)) write_scalar_gradient(build, parameter);
  }
}

Values Sweep::slopes(Builder& build, const Values& arguments) {
  for (const Value* output : forward_.body->yields) {
    if (output->type.is_tile()) contribute(build, output, build.filled(output->type, 1));
  }
  reverse(build, *forward_.body, arguments, {});
  Values all;
  for (const Value* input : forward_.body->argument_values()) {
    all.push_back(input->type.is_tile() ? build.cast(adjoint(build, input), input->dtype())
                                        : build.placeholder(input->type));
  }
  return all;
}

Values Sweep::primals(const Values& values) const {
  Values twins;
  for (const Value* value : values) twins.push_back(primal(value));
  return twins;
}

Values Sweep::replay(Builder& build, const ir::Region& region, const Values& arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) primal_[region.argument(i)] = arguments[i];
  for (const auto& op : region.ops) replay(build, *op);
  return primals(region.yields);
}

Location Sweep::reversed(const Location& location) {
  const CallSite* site = location.caller.get();
  if (site == nullptr) return location;
  std::shared_ptr<const CallSite>& twin = reversed_calls_[site];
  if (twin == nullptr) {
    twin = std::make_shared<CallSite>(
        CallSite{reversed(site->location), site->function, site->callee + "_backward"});
  }
  return {location.span, twin};
}

void Sweep::replay(Builder& build, Op& op, bool needs_twin) {
  build.location = op.location;
  if (ir::Access::matches(op)) return replay_access(build, op);
  if (op.kind == OpKind::Custom) {
    twins_[&op] = &build.branch(build.boolean(true));  // marks the place; simplify removes it
    const Values results =
        replay(build, op.region(has_own_replay(op) ? 2 : 0), primals(op.operands));
    for (size_t i = 0; i < results.size(); ++i) primal_[op.result(i)] = results[i];
  } else if (op.is(ir::Control)) {
    if (needs_twin || !replay_by_call(build, op)) replay_regions(build, op);
  } else if (!op.results.empty()) {  // the rest only have effects, which are not repeated
    build.copy(op, primal_);
  }
}

void Sweep::replay_regions(Builder& build, Op& op) {
  Op& twin = build.create(op.kind, primals(op.operands), {}, op.attributes);
  twins_[&op] = &twin;
  for (const auto& region : op.regions) {
    ir::Region& copy = twin.add_region();
    for (const auto& argument : region->arguments)
      copy.add_argument(argument->type, argument->name);
    Builder inner = build.inside(copy);
    copy.yields = replay(inner, *region, copy.argument_values());
  }
  for (const auto& result : op.results) {
    primal_[result.get()] = twin.add_result(result->type);
    primal(result.get())->name = result->name;
  }
}

Value* Sweep::adjoint(Builder& build, const Value* value) {
  const auto found = adjoints_.find(value);
  Value* sum = found != adjoints_.end()
                   ? found->second
                   : build.filled(ir::Type::tile(adjoint_dtype(value->dtype()), value->shape()), 0);
  if (sum->name.empty() && !value->name.empty()) sum->name = "grad_" + value->name;
  return sum;
}

Value* Sweep::block_adjoint(Builder& build, const Value* value) {
  Value* own = adjoint(build, value);
  if (!activity_.is_split(value)) return own;
  Value* all = build.value(OpKind::LanesToTile, {own},
                           ir::Type::tile(own->dtype(), {forward_.launch.block_dim}));
  return build.combine(OpKind::Reduce, all, 0, OpKind::Add);
}

void Sweep::contribute(Builder& build, const Value* value, Value* contribution, bool split) {
  if (!activity_.is_active(value) || ir::is_zero(contribution)) return;
  ensure(!split || activity_.is_split(value), "a split adjoint reached a block's value");
  contribution = build.cast(contribution, adjoint_dtype(value->dtype()));
  if (activity_.is_split(value) && !split) {
    Value* lane = build.value(OpKind::LaneId, {}, ir::Type::scalar(ir::DType::I32));
    Value* is_first = build.apply(OpKind::Eq, {lane, build.integer(0)});
    contribution =
        build.apply(OpKind::Select, {is_first, contribution, build.filled(contribution->type, 0)});
  }
  Value*& sum = adjoints_[value];
  sum = sum == nullptr || ir::is_zero(sum) ? contribution
                                           : build.apply(OpKind::Add, {sum, contribution});
}

void Sweep::reverse(Builder& build, const ir::Region& region, const Values& arguments,
                    const Values& results) {
  for (size_t i = 0; i < arguments.size(); ++i) primal_[region.argument(i)] = arguments[i];
  for (const auto& op : region.ops) replay(build, *op, true);
  for (size_t i = 0; i < results.size(); ++i) {
    if (adjoints_.contains(results[i]))
      contribute(build, region.yields[i], adjoint(build, results[i]),
                 activity_.is_split(results[i]));
  }
  std::unordered_set<const Value*> written;
  for (const auto& op : std::views::reverse(region.ops)) {
    for (const Value* buffer : buffers_of(*op, ir::Writes)) written.insert(buffer);
    const bool has_adjoint = std::ranges::any_of(
        op->results, [&](const auto& result) { return adjoints_.contains(result.get()); });
    if (!activity_.is_active(*op) || !(has_adjoint || op->is(ir::Control) || op->is(ir::Writes)))
      continue;
    build.location = reversed(op->location);
    reverse(build, {*op, op->is(ir::Control) ? *twins_.at(op.get()) : *op, written});
    for (const auto& result : op->results) adjoints_.erase(result.get());
  }
}

void Sweep::reverse(Builder& build, const Site& site) {
  const Op& op = site.op;
  if (op.is(ir::Elementwise) || op.kind == OpKind::Uniform) return reverse_elementwise(build, op);
  if (op.is(ir::Writes)) return reverse_write(build, op);
  if (op.is(ir::Reads)) return reverse_read(build, op);
  switch (op.kind) {
    case OpKind::If: return reverse_branch(build, site);
    case OpKind::For:
    case OpKind::While: return reverse_loop(build, site);
    case OpKind::Custom: return reverse_custom(build, site);
    case OpKind::Reduce:
    case OpKind::Scan: return reverse_collective(build, op);
    case OpKind::MatMul: return reverse_matmul(build, op);
    case OpKind::Cholesky: return reverse_cholesky(build, op);
    case OpKind::TriangularSolve: return reverse_solve(build, op);
    case OpKind::Fourier: return reverse_fourier(build, op);
    case OpKind::Extract: return reverse_extract(build, op);
    default: return reverse_rearrangement(build, op);
  }
}

Values Sweep::captured(const Op& op) const {
  Values values;
  std::unordered_set<const Value*> seen;
  for (const auto& region : op.regions) {
    ir::for_each_use(*region, [&](Value*& use) {
      if (use->type.is_tile() && activity_.is_active(use) && seen.insert(use).second &&
          is_outside(use, op)) {
        values.push_back(use);
      }
    });
  }
  return values;
}

Values Sweep::buffers_of(const Op& op, ir::Trait use) const {
  Values buffers;
  const auto visit = [&](const Op& inner) {
    if (!ir::Access::matches(inner) || !inner.is(use)) return;
    for (Value* root : analysis::memory_roots(inner.operands[0])) {
      if (root->op != nullptr && is_outside(root, op) && !gradients_.buffers.contains(root) &&
          std::ranges::count(buffers, root) == 0) {
        buffers.push_back(root);
      }
    }
  };
  visit(op);
  for (const auto& region : op.regions) ir::walk(*region, visit);
  return buffers;
}

Value* Sweep::snapshot(const Site& site, const Value* buffer) const {
  const Op& like = *buffer->op;
  if (!like.attributes.per_lane && activity_.divergence.is_divergent(site.op)) {
    refuse(site.op, "only some lanes get here, and it needs the old values of a tile that changes",
           "read the tile's elements before the lanes part ways");
  }
  Builder build = Builder::before(site.twin);
  Value* copy = build.alloc(buffer->dtype(), like.attributes.extents, like.attributes.per_lane);
  copy->name = "saved";
  copy_buffer(build, like, copy, primal(buffer));
  return copy;
}

void Sweep::restore_buffers(const Site& site, Op& reversal) const {
  const Values buffers = buffers_of(site.op, static_cast<ir::Trait>(ir::Reads | ir::Writes));
  if (buffers.empty()) return;
  std::unordered_set<const Value*> read;
  for (const auto& region : reversal.regions) {
    Liveness liveness(*region, primals(buffers));
    liveness.need_outcome();
    liveness.sweep();
    for (const Value* buffer : buffers) {
      if (liveness.is_read(primal(buffer))) read.insert(buffer);
    }
  }
  Builder build = Builder::before(reversal);
  for (const Value* buffer : buffers) {
    if (read.contains(buffer) && site.written_since.contains(buffer))
      copy_buffer(build, *buffer->op, primal(buffer), snapshot(site, buffer));
  }
}

void Sweep::reverse_branch(Builder& build, const Site& site) {
  const Op& op = site.op;
  const Values inputs = captured(op);
  Values before;
  for (const Value* input : inputs) before.push_back(adjoint(build, input));
  Op& reversal = build.branch(primal(op.operands[0]));
  for (size_t arm = 0; arm < 2; ++arm) {
    for (size_t i = 0; i < inputs.size(); ++i) adjoints_[inputs[i]] = before[i];
    Builder inner = build.inside(reversal.region(arm));
    reverse(inner, op.region(arm), {}, op.result_values());
    for (const Value* input : inputs) inner.region().yields.push_back(adjoint(inner, input));
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    adjoints_[inputs[i]] = reversal.add_result(before[i]->type);
  restore_buffers(site, reversal);
}

/// The reversal is wrapped in an If that is always taken, which gives it a region of its own.
void Sweep::reverse_custom(Builder& build, const Site& site) {
  const Op& op = site.op;
  const bool own = has_own_gradient(op);
  const auto is_split = [&](const Value* value) {
    return activity_.is_split(value) &&
           (!analysis::is_collective(op) || activity_.divergence.varies(value));
  };
  Values arguments = primals(op.operands);
  for (const Value* result : own ? op.result_values() : Values()) {
    if (!activity_.is_active(result)) {
      arguments.push_back(build.placeholder(result->type));
      continue;
    }
    Value* given = is_split(result) ? adjoint(build, result) : block_adjoint(build, result);
    arguments.push_back(build.cast(given, result->dtype()));
  }
  const Values outer = own ? Values() : captured(op);
  Op& reversal = build.branch(build.boolean(true));
  Builder inner = build.inside(reversal.region());
  Values& yields = reversal.region().yields;
  if (own) {
    yields = inner.inline_region(op.region(1), arguments, primal_);
  } else {
    reverse(inner, op.region(), arguments, op.result_values());
    for (const Value* argument : op.region().argument_values()) {
      yields.push_back(argument->type.is_tile() ? adjoint(inner, argument) : primal(argument));
      adjoints_.erase(argument);
    }
    for (const Value* value : outer) yields.push_back(adjoint(inner, value));
  }
  for (const Value* yielded : yields) {
    reversal.region(1).yields.push_back(
        build.inside(reversal.region(1)).placeholder(yielded->type));
    reversal.add_result(yielded->type);
  }
  restore_buffers(site, reversal);
  for (size_t i = 0; i < outer.size(); ++i)
    adjoints_[outer[i]] = reversal.result(op.operands.size() + i);
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const Value* input = op.operands[i];
    if (!input->type.is_tile()) continue;
    contribute(build, input, reversal.result(i),
               own ? is_split(input) : activity_.is_split(op.region().argument(i)));
  }
}

}  // namespace tilec::passes::autodiff
