#include "passes/gradient_schedules/plan.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/access.hpp"
#include "ir/print.hpp"
#include "passes/autodiff/buffers.hpp"
#include "passes/passes.hpp"

namespace tilec::passes::schedules {
namespace {

using ir::Builder;
using ir::DType;
using ir::OpKind;
using ir::Value;
using ir::Values;

Value* are_apart(Builder& build, const Values& arrays) {
  return build.apply(OpKind::Not,
                     {build.value(OpKind::Overlaps, arrays, ir::Type::scalar(DType::Bool))});
}

/// Parameters that were added have come after the marks.
void put_marks_last(Launch& launch) {
  ir::Kernel& kernel = launch.kernel;
  const auto first = std::ranges::find(launch.operands, nullptr) - launch.operands.begin();
  const auto end = first + std::ranges::count(launch.operands, nullptr);
  const auto rotate = [&](auto& list) {
    std::rotate(list.begin() + first, list.begin() + end, list.end());
  };
  rotate(kernel.parameters);
  rotate(kernel.body->arguments);
  rotate(kernel.requirements->arguments);
  std::erase(launch.operands, nullptr);
}

/// Whether the first launch then changes nothing.
bool is_idle_under_fact(Plan& plan) {
  ir::Kernel& kernel = plan.first.kernel;
  bool is_idle = true;
  ir::walk(*kernel.body, [&](const ir::Op& op) {
    if (!op.is(ir::Writes)) return;
    const Value* array = ir::Access::matches(op) ? op.operands[0] : nullptr;
    const bool is_parameter =
        array != nullptr && array->op == nullptr && array->region->parent == nullptr;
    const auto marks = is_parameter ? kernel.parameters[array->index()].marks : std::nullopt;
    is_idle = is_idle && (plan.idle_under_fact.contains(array) || (marks && !marks->always));
  });
  return is_idle;
}

/// Gives the name under which `kernels` then has this one. If its own is taken, it gets the suffix.
std::string keep(ir::Kernel kernel, ir::Module& kernels, std::string_view suffix) {
  const std::string stem = cat(kernel.name, suffix);
  for (int number = 1;; ++number) {
    const auto namesake = std::ranges::find(kernels, kernel.name, &ir::Kernel::name);
    if (namesake == kernels.end()) return kernels.emplace_back(std::move(kernel)).name;
    if (to_string(*namesake) == to_string(kernel)) return kernel.name;
    kernel.name = number == 1 ? stem : cat(stem, '_', number);
  }
}

}  // namespace

Value* Launch::receive(Value* of_host, ir::Parameter form) {
  const auto known = std::ranges::find(operands, of_host);
  if (known != operands.end()) return kernel.body->argument(known - operands.begin());
  operands.push_back(of_host);
  while (std::ranges::count(kernel.parameters, form.name, &ir::Parameter::name) != 0)
    form.name += '2';
  return kernel.add_parameter(std::move(form));
}

Value* Launch::receive(Value* of_host) {
  const bool is_count = of_host->type.is_scalar() && of_host->dtype() != DType::Bool;
  const ir::Type type = is_count ? ir::Type::scalar(DType::I32) : of_host->type;
  ir::Shape extents;
  for (int axis = 0; axis < type.rank() && of_host->made_by(OpKind::View) != nullptr; ++axis) {
    const auto known = of_host->op->operands[2 + axis]->constant();
    extents.push_back(known ? static_cast<int64_t>(known->as_int()) : ir::kDynamic);
  }
  return receive(of_host, {.name = of_host->name.empty() ? "count" : of_host->name,
                           .type = type,
                           .extents = extents,
                           .wide_indices = type.is_array()});
}

Plan::Plan(const ir::Kernel& backward, ir::Region& code, Values parameters, bool is_cpu)
    : for_cpu(is_cpu),
      deterministic(backward.sums == ir::GradientSums::Deterministic),
      name(backward.name),
      host(code, backward.location),
      arguments(std::move(parameters)),
      blocks(number(host, 1, DType::I64)),
      first{backward.clone(), {}, arguments} {
  for (int axis = 0; axis < backward.launch.most_rank; ++axis) {
    grid.push_back(grid_value(host, OpKind::GridExtent, axis).named(cat("grid", axis)).value);
    blocks = blocks * grid.back();
  }
  blocks = blocks.named("blocks");
  first.grid = grid;
  first.operands.resize(backward.parameters.size(), nullptr);
  first.kernel.name += "_first_launch";
  first.kernel.is_internal = true;
  first.kernel.constants.clear();
  simplify(first.kernel);
  for (Value* parameter : first.kernel.body->argument_values()) {
    if (std::ranges::count(backward.fresh_grads, name_of(parameter)) != 0)
      fresh.push_back(parameter);
  }
}

Launch Plan::start(const std::string& suffix) const {
  return {{.name = cat(name, '_', suffix),
           .python_name = first.kernel.python_name,
           .location = first.kernel.location,
           .forbids_backward = true,
           .stage = first.kernel.stage,
           .is_internal = true}};
}

Value* Plan::share(Launch& launch, const Value* parameter) const {
  ir::Parameter form = first.kernel.parameters[parameter->index()];
  form.record = nullptr;
  form.record_name.clear();
  form.offset = 0;
  return launch.receive(first.operands[parameter->index()], form);
}

Value* Plan::temporary(const std::string& label, DType dtype, const Values& extents, bool cleared) {
  const auto rank = static_cast<int>(extents.size());
  Values operands;
  for (Value* extent : extents) operands.push_back(host.cast(extent, DType::I64));
  Value* memory =
      host.create(OpKind::Allocate, operands, {ir::Type::array(dtype, 1)}, {.axis = rank}).result();
  memory->name = label + "_memory";
  Count stride = number(host, 1, DType::I64);
  for (Value* extent : std::views::reverse(extents)) {
    operands.insert(operands.begin() + rank, stride.value);
    stride = stride * extent;
  }
  operands.insert(operands.begin(), {memory, host.integer(0, DType::I64)});
  Value* array = host.value(OpKind::View, operands, ir::Type::array(dtype, rank));
  array->name = label;
  if (cleared) host.create(OpKind::Clear, {array});
  return array;
}

Count Plan::extent(const Value* parameter, int axis) {
  return {&host, host.extent(first.operands[parameter->index()], axis)};
}

Count Plan::processors() {
  return {&host, host.value(OpKind::Processors, {}, ir::Type::scalar(DType::I64))};
}

const std::string& Plan::name_of(const Value* gradient) const {
  return first.kernel.parameters[gradient->index()].gradient_of;
}

Count Plan::is_given(const Value* gradient) {
  const Count address = {&host, host.value(OpKind::Address, {arguments[gradient->index()]},
                                           ir::Type::scalar(DType::I64))};
  return address.apply(OpKind::Ne, 0);
}

Count Plan::launch_fact() {
  return {&host, on_host(*this, host, first.kernel.requirements->yields.at(0), {})};
}

Count Plan::lie_apart(const Values& gradients) {
  Count all = {&host, host.boolean(true)};
  for (const Value* gradient : gradients) {
    Value* own = arguments[gradient->index()];
    all = all.also(are_apart(host, {own}));
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Value* other = first.kernel.body->argument(i);
      const bool matters = std::ranges::count(fresh, gradient) != 0
                               ? !name_of(other).empty() && other->type.is_array()
                               : std::ranges::count(gradients, other) != 0;
      if (matters && other != gradient) all = all.also(are_apart(host, {own, arguments[i]}));
    }
  }
  return all;
}

void Plan::add_owned(Launch& launch, Builder& build, const Value* gradient, const Values& offsets,
                     Value* tile, Count is_alone, const std::string& remark) {
  const autodiff::Place place = {share(launch, gradient), offsets, nullptr, tile->shape()};
  const auto plain = [&](Builder& inner) {
    place.write(inner,
                inner.apply(OpKind::Add, {inner.cast(place.read(inner), tile->dtype()), tile}));
    return Values();
  };
  if (deterministic) {
    Builder check(*first.kernel.requirements, build.location);
    check.create(OpKind::Assert, {are_apart(check, {check.region().argument(gradient->index())})},
                 {},
                 {.text = cat("each element of ", gradient->name,
                              " has its own memory, as a deterministic gradient needs")});
    plain(build);
    return;
  }
  autodiff::choose(build, launch.receive(is_alone.value), plain, [&](Builder& inner) {
    place.update(inner, ir::AtomicKind::Add, tile)->op->attributes.text = remark;
    return Values();
  });
}

Builder Plan::set_if(Count condition, Launch& launch, Builder& build, const Value* gradient,
                     const Values& offsets, Value* tile) {
  set_whole[gradient] = condition.named("sets_" + gradient->name).value;
  const ir::Op& branch = build.branch(launch.receive(condition.value));
  Builder inner = build.inside(branch.region(0));
  Value* array = share(launch, gradient);
  inner.store(array, offsets, inner.cast(tile, gradient->dtype()));
  return build.inside(branch.region(1));
}

void Plan::finish(std::vector<Launch> earlier, ir::Module& kernels) {
  host.create(
      OpKind::Require, {(blocks <= INT32_MAX).value}, {},
      {.text = "the grid has too many blocks for this gradient, unless it has one_launch=True"});
  if (!idle_under_fact.empty() && is_idle_under_fact(*this))
    first.grid[0] = Count{&host, first.grid[0]}.only_if(launch_fact().negated()).value;
  put_marks_last(first);
  earlier.push_back(std::move(first));
  later.insert(later.begin(), std::move_iterator(earlier.begin()),
               std::move_iterator(earlier.end()));
  for (Launch& launch : later) {
    Values operands;
    for (Value* extent : launch.grid) operands.push_back(host.cast(extent, DType::I64));
    for (size_t i = 0; i < launch.operands.size(); ++i) {
      Value* given = launch.operands[i];
      operands.push_back(given->type.is_scalar()
                             ? host.cast(given, launch.kernel.parameters[i].type.dtype)
                             : given);
    }
    simplify(launch.kernel);
    hoist_invariants(launch.kernel);
    host.create(OpKind::Launch, operands, {},
                {.axis = static_cast<int>(launch.grid.size()),
                 .text = keep(std::move(launch.kernel), kernels, for_cpu ? "_on_cpu" : "")});
  }
}

Count spans(Plan& plan, const Sum& sum, int axis, const analysis::Integers& integers) {
  const analysis::Affine& start = integers.form(sum.offsets[axis]);
  const int64_t reach = start.terms.empty() && start.constant == 0 ? sum.box->shape()[axis] : 0;
  return plan.extent(sum.gradient, axis) <= reach;
}

Value* on_host(Plan& plan, Builder& build, const Value* value, const Values& ids) {
  const ir::Op* op = value->op;
  if (op == nullptr) return plan.arguments[value->index()];
  if (op->kind == OpKind::BlockId) return build.cast(ids[op->attributes.axis], DType::I32);
  Values operands;
  for (const Value* operand : op->operands) operands.push_back(on_host(plan, build, operand, ids));
  return build.value(op->kind, operands, value->type, op->attributes);
}

}  // namespace tilec::passes::schedules
