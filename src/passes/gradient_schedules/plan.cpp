#include "passes/gradient_schedules/plan.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "analysis/memory.hpp"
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

Value* lie_apart(Builder& build, const Values& arrays) {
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
  const ir::Type type = of_host->type.is_scalar() ? ir::Type::scalar(DType::I32) : of_host->type;
  return receive(of_host, {.name = of_host->name.empty() ? "count" : of_host->name,
                           .type = type,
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

void Plan::add_owned(Launch& launch, Builder& build, const Value* gradient, const Values& offsets,
                     Value* tile, const std::string& remark) {
  const autodiff::Place place = {share(launch, gradient), offsets, nullptr, tile->shape()};
  const auto plain = [&](Builder& inner) {
    place.write(inner,
                inner.apply(OpKind::Add, {inner.cast(place.read(inner), tile->dtype()), tile}));
    return Values();
  };
  if (deterministic) {
    Builder check(*first.kernel.requirements, build.location);
    check.create(OpKind::Assert, {lie_apart(check, {check.region().argument(gradient->index())})},
                 {},
                 {.text = cat("each element of ", gradient->name,
                              " has its own memory, as a deterministic gradient needs")});
    plain(build);
    return;
  }
  strengthen_launch_fact(launch.kernel, [&](Builder& check) {
    Value* own = check.region().argument(place.array->index());
    Count all = {&check, lie_apart(check, {own})};
    const std::vector<bool> written = analysis::written_parameters(launch.kernel);
    for (Value* other : check.region().argument_values()) {
      if (other != own && written[other->index()]) all = all.also(lie_apart(check, {own, other}));
    }
    return all.value;
  });
  Value* is_alone = build.value(OpKind::LaunchFact, {}, ir::Type::scalar(DType::Bool));
  autodiff::choose(build, is_alone, plain, [&](Builder& inner) {
    place.update(inner, ir::AtomicKind::Add, tile)->op->attributes.text = remark;
    return Values();
  });
}

void Plan::finish(ir::Module& kernels) {
  host.create(
      OpKind::Require, {(blocks <= INT32_MAX).value}, {},
      {.text = "the grid has too many blocks for this gradient, unless it has one_launch=True"});
  put_marks_last(first);
  later.insert(later.begin(), std::move(first));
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

void strengthen_launch_fact(ir::Kernel& kernel, const std::function<Value*(Builder&)>& test) {
  Builder build(*kernel.requirements, kernel.location);
  Values& facts = kernel.requirements->yields;
  Value* holds = test(build);
  facts = {facts.empty() ? holds : build.apply(OpKind::And, {facts[0], holds})};
}

}  // namespace tilec::passes::schedules
