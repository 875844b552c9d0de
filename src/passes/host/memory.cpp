#include <algorithm>
#include <map>
#include <set>

#include "analysis/memory.hpp"
#include "ir/builder.hpp"
#include "ir/control.hpp"
#include "passes/host/passes.hpp"
#include "passes/host/undoing.hpp"
#include "passes/passes.hpp"

namespace tilec::passes::host {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// The parameter that a View describes again from its memory, extents and strides, or null.
Value* viewed_whole(const ir::Kernel& function, const Op& view) {
  const Op* raw = view.operands[0]->made_by(OpKind::RawMemory);
  const auto offset = view.operands[1]->constant();
  if (raw == nullptr || raw->operands[0]->op != nullptr || !offset || !offset->is(0))
    return nullptr;
  Value* array = raw->operands[0];
  if (array->home() != function.body.get() || array->type != view.result()->type) return nullptr;
  const ir::Parameter& parameter = function.parameters[array->index()];
  const auto is_own = [&](const Value* given, OpKind kind, const ir::Shape& fixed, int axis) {
    if (const Op* asked = given->made_by(kind))
      return asked->operands[0] == array && asked->attributes.axis == axis;
    const auto number = given->constant();
    return number && axis < std::ssize(fixed) && fixed[axis] != ir::kDynamic &&
           number->as_int() == fixed[axis];
  };
  for (int axis = 0; axis < array->rank(); ++axis) {
    if (!is_own(view.operands[2 + axis], OpKind::Extent, parameter.extents, axis) ||
        !is_own(view.operands[2 + array->rank() + axis], OpKind::Stride, parameter.strides, axis))
      return nullptr;
  }
  return array;
}

void pass_parameters_on(ir::Kernel& function) {
  ir::ValueMap parameters;
  for (const Op* view : ir::find_ops(*function.body, OpKind::View)) {
    if (Value* whole = viewed_whole(function, *view)) parameters[view->result()] = whole;
  }
  ir::replace_uses(*function.body, parameters);
}

using Written = std::map<std::string, std::vector<bool>>;

void remove_needless_saves(ir::Kernel& function, const ir::Module& module, const Written& written) {
  const Undoing undoing(function, module);
  std::vector<Op*> saves = ir::find_ops(*function.body, OpKind::Save);
  std::erase_if(saves, [&](const Op* save) {
    return written.at(save->attributes.text)[save->attributes.axis] && !undoing.is_needless(*save);
  });
  for (Op* save : saves) save->erase();
}

void remove_needless_clears(ir::Kernel& function) {
  std::set<const Value*> used;
  for_each_access(function, [&](const Op& op, Value* array) {
    for (const Value* memory : op.kind == OpKind::Clear ? ir::Values() : memories_of(array))
      used.insert(memory);
  });
  for (Op* clear : ir::find_ops(*function.body, OpKind::Clear)) {
    const auto is_idle = [&](const Value* memory) {
      return memory->op != nullptr && !used.contains(memory);
    };
    if (std::ranges::all_of(memories_of(clear->operands[0]), is_idle)) clear->erase();
  }
}

void note_written(ir::Kernel& function, const Written& written) {
  ir::Host& host = function.host.value();
  std::set<int> parameters(host.results.begin(), host.results.end());
  for (const Op* launch : ir::find_ops(*function.body, OpKind::Launch)) {
    const std::vector<bool>& writes = written.at(launch->attributes.text);
    for (size_t i = launch->attributes.axis; i < launch->operands.size(); ++i) {
      for (const Value* memory :
           writes[i - launch->attributes.axis] ? memories_of(launch->operands[i]) : ir::Values()) {
        if (memory->op == nullptr) parameters.insert(memory->index());
      }
    }
  }
  host.written.assign(parameters.begin(), parameters.end());
  host.reads_back = !ir::find_ops(*function.body, OpKind::ReadBack).empty();
}

/// Fails for IR text whose launches do not fit their kernels.
void check_launches(const ir::Kernel& function, const ir::Module& module) {
  ir::walk(*function.body, [&](const Op& op) {
    if (op.kind != OpKind::Launch && op.kind != OpKind::Save) return;
    const auto callee = std::ranges::find(module, op.attributes.text, &ir::Kernel::name);
    const size_t count = callee != module.end() && !callee->host ? callee->passed_count() : 0;
    const auto axis = static_cast<size_t>(op.attributes.axis);
    const bool fits = op.kind == OpKind::Save ? axis < count : op.operands.size() == axis + count;
    if (callee == module.end() || callee->host || !fits)
      throw CompileError(ErrorKind::Type, op.location,
                         cat("no kernel `", op.attributes.text, "` takes these arguments"));
  });
}

/// Whether all the paths that make this memory give it as this result, and as no other.
bool is_sole_source(const Op& place, const std::vector<Op*>& places,
                    const std::vector<Op*>& results) {
  const ir::Region& scope = *place.operands[1]->home();
  const auto is_its = [&](const Op* op) {
    return scope.encloses(op->parent) && op->operands[0] == place.operands[0];
  };
  const auto is_alike = [&](const Op* other) { return other->operands == place.operands; };
  const auto is_rival = [&](const Op* other) {
    return other->operands[1] == place.operands[1] && !is_alike(other);
  };
  return std::ranges::count_if(results, is_its) == std::ranges::count_if(places, is_alike) &&
         std::ranges::none_of(places, is_rival);
}

void place(ir::Kernel& function, Value* out, Op& allocate) {
  ir::Builder build = ir::Builder::before(allocate);
  ir::Values operands = allocate.operands;
  operands.insert(operands.begin(), out);
  const ir::Type truth = ir::Type::scalar(ir::DType::Bool);
  Value* suits = build.value(OpKind::CanHold, operands, truth);
  for (Value* other : function.body->argument_values()) {
    const auto& scalars = function.host.value().scalar_results;
    if (other == out || !other->type.is_array() || std::ranges::count(scalars, other->index()) != 0)
      continue;
    suits = build.apply(
        OpKind::And,
        {suits, build.apply(OpKind::Not, {build.value(OpKind::Overlaps, {out, other}, truth)})});
  }
  suits->name = out->name + "_suits";
  Op& choice = build.branch(suits);
  Value* memory = choice.add_result(allocate.result()->type);
  memory->name = allocate.result()->name;
  ir::replace_uses(*function.body, {{allocate.result(), memory}});
  choice.region(0).yields = {
      build.inside(choice.region(0)).value(OpKind::RawMemory, {out}, memory->type)};
  allocate.move_before(choice.region(1), choice.region(1).ops.end());
  allocate.result()->name = "temporary";
  choice.region(1).yields = {allocate.result()};
}

void pack(ir::Kernel& function, const Undoing& undoing) {
  const ir::Region& body = *function.body;
  const bool undoes =
      !ir::find_ops(body, OpKind::Defer).empty() || !ir::find_ops(body, OpKind::Save).empty();
  Places places = places_in(body);
  const std::pair whole_call(0, static_cast<int>(places.size()));
  std::map<const Value*, int> last_uses;
  for_each_access(function, [&](const Op& user, Value* array) {
    for (const Value* memory : memories_of(array)) {
      int& last = last_uses[memory];
      last = std::max(last, places[&user].first);
      for (const Op* outer = user.parent->parent; outer != nullptr; outer = outer->parent->parent) {
        if (ir::Loop::matches(*outer) &&
            std::ranges::none_of(
                outer->regions, [&](const auto& inner) { return inner->encloses(memory->home()); }))
          last = std::max(last, places[outer].second);
      }
    }
  });
  auto& lifetimes = function.host.value().lifetimes;
  for (Op* allocate : ir::find_ops(body, OpKind::Allocate)) {
    std::pair lifetime(places[allocate].first, last_uses[allocate->result()]);
    if (undoes && !undoing.ends_before(*allocate)) {
      Op* clear = undoing.clear_of_gradient(*allocate);
      if (clear == nullptr) continue;  // it is kept
      clear->attributes.reverse = true;
      lifetime = whole_call;
    }
    // What an earlier trip made here may still be held, so it takes turns among several buffers.
    for (Op* outer = allocate->parent->parent; outer != nullptr; outer = outer->parent->parent) {
      for (size_t slot = 0; ir::Loop::matches(*outer) && slot < outer->results.size(); ++slot) {
        const ir::Region& part = outer->region(outer->region(0).encloses(allocate->parent) ? 0 : 1);
        Value* held = part.argument(part.arguments.size() - outer->results.size() + slot);
        if (held->type.is_tile() || std::ranges::count(memories_of(held), allocate->result()) == 0)
          continue;
        allocate->operands.push_back(held);
        lifetime = {std::min(lifetime.first, places[outer].first),
                    std::max(lifetime.second, places[outer].second)};
      }
    }
    allocate->attributes.batched = undoing.starts_cleared(*allocate);
    allocate->attributes.offset = std::ssize(lifetimes);
    allocate->attributes.count =
        static_cast<int>(allocate->operands.size()) - allocate->attributes.axis + 1;
    lifetimes.insert(lifetimes.end(), allocate->attributes.count, lifetime);
  }
}

}  // namespace

ir::Values memories_of(Value* array) {
  ir::Values seen = {array};
  ir::Values memories;
  for (size_t next = 0; next < seen.size(); ++next) {
    Value* value = seen[next];
    ir::Values sources = ir::incoming_values(value);
    if (value->made_by(OpKind::MakeList) != nullptr) sources = value->op->operands;
    if (value->made_by(OpKind::View) != nullptr || value->made_by(OpKind::RawMemory) != nullptr)
      sources = {value->op->operands[0]};
    if (sources.empty() && value->made_by(OpKind::NoArray) == nullptr) memories.push_back(value);
    std::ranges::copy_if(sources, std::back_inserter(seen),
                         [&](Value* source) { return std::ranges::count(seen, source) == 0; });
  }
  return memories;
}

void restore_before_gradient(ir::Kernel& function, const std::string& kernel) {
  for (const Op* launch : ir::find_ops(*function.body, OpKind::Launch)) {
    Op* defer = launch->parent->parent;
    if (launch->attributes.text != kernel + "_backward") continue;
    ir::Region& region = *defer->parent;
    auto last = std::ranges::find(region.ops, defer, &std::unique_ptr<Op>::get);
    std::vector<Op*> moved;  // its launch, and the Saves in front of that
    for (auto op = std::make_reverse_iterator(last); op != region.ops.rend(); ++op) {
      if ((*op)->kind == (moved.empty() ? OpKind::Launch : OpKind::Save))
        moved.push_back(op->get());
      else if (!moved.empty() && !(*op)->is(ir::Pure))
        break;
    }
    for (Op* op : moved) op->move_before(region, std::next(last));
  }
}

void find_written(ir::Module& module) {
  if (std::ranges::none_of(module, [](const ir::Kernel& each) { return each.host.has_value(); }))
    return;
  Written written;
  for (const ir::Kernel& kernel : module) {
    if (!kernel.host) written[kernel.name] = analysis::written_parameters(kernel);
  }
  for (ir::Kernel& function : module) {
    if (!function.host) continue;
    check_launches(function, module);
    simplify(function);
    pass_parameters_on(function);
    remove_needless_saves(function, module, written);
    remove_needless_clears(function);
    remove_dead_code(function);
    note_written(function, written);
  }
}

void place_results(ir::Kernel& function) {
  const std::vector<Op*> places = ir::find_ops(*function.body, OpKind::Place);
  const std::vector<Op*> results = ir::find_ops(*function.body, OpKind::Result);
  std::vector<std::pair<Value*, Op*>> chosen;
  for (const Op* hint : places) {
    const std::pair pair(hint->operands[0], hint->operands[1]->made_by(OpKind::Allocate));
    if (pair.second != nullptr && hint->operands[1]->dtype() == pair.first->dtype() &&
        is_sole_source(*hint, places, results) && std::ranges::count(chosen, pair) == 0)
      chosen.push_back(pair);
  }
  for (Op* hint : places) hint->erase();
  for (const auto& [out, allocate] : chosen) place(function, out, *allocate);
}

void pack_temporaries(ir::Module& module) {
  for (ir::Kernel& function : module) {
    if (function.host) pack(function, Undoing(function, module));
  }
}

}  // namespace tilec::passes::host
