#include "ir/ir.hpp"

#include <algorithm>
#include <array>

namespace tilec::ir {
namespace {

struct OpDescription {
  const char* text;
  unsigned traits;
};

constexpr std::array kOps = {
#define OP(kind, text, traits, rule) OpDescription{text, traits},
#include "ir/ops.def"
#undef OP
};

Values pointers_to(const std::vector<std::unique_ptr<Value>>& owned) {
  Values values;
  for (const auto& value : owned) values.push_back(value.get());
  return values;
}

}  // namespace

std::string to_string(OpKind kind) { return kOps[static_cast<size_t>(kind)].text; }

bool has_trait(OpKind kind, Trait trait) {
  return (kOps[static_cast<size_t>(kind)].traits & trait) != 0;
}

int Value::index() const {
  const auto& siblings = op != nullptr ? op->results : region->arguments;
  return static_cast<int>(std::ranges::find(siblings, this, &std::unique_ptr<Value>::get) -
                          siblings.begin());
}

Op* Value::made_by(OpKind kind) const { return op != nullptr && op->kind == kind ? op : nullptr; }

std::optional<Scalar> Value::constant() const {
  if (made_by(OpKind::Constant) == nullptr) return std::nullopt;
  return op->attributes.value;
}

Region* Value::home() const { return op != nullptr ? op->parent : region; }

Values Region::argument_values() const { return pointers_to(arguments); }

Value* Region::add_argument(Type type, std::string name) {
  arguments.push_back(
      std::make_unique<Value>(Value{std::move(type), nullptr, this, std::move(name)}));
  return arguments.back().get();
}

bool Region::encloses(const Region* inner) const {
  while (inner != this && inner->parent != nullptr) inner = inner->parent->parent;
  return inner == this;
}

Values Op::result_values() const { return pointers_to(results); }

Value* Op::add_result(Type type) {
  results.push_back(std::make_unique<Value>(Value{std::move(type), this}));
  return results.back().get();
}

Region& Op::add_region() {
  regions.push_back(std::make_unique<Region>());
  regions.back()->parent = this;
  return *regions.back();
}

void Op::erase() { parent->ops.erase(position); }

void Op::move_before(Region& region, OpList::iterator where) {
  region.ops.splice(where, parent->ops, position);
  parent = &region;
}

void walk(const Region& region, const std::function<void(Op&)>& visit) {
  for (const auto& op : region.ops) {
    visit(*op);
    for (const auto& inner : op->regions) walk(*inner, visit);
  }
}

std::vector<Op*> find_ops(const Region& region, OpKind kind) {
  std::vector<Op*> found;
  walk(region, [&](Op& op) {
    if (op.kind == kind) found.push_back(&op);
  });
  return found;
}

void for_each_use(Op& op, const std::function<void(Value*&)>& visit) {
  for (Value*& operand : op.operands) visit(operand);
  for (const auto& inner : op.regions) for_each_use(*inner, visit);
}

void for_each_use(Region& region, const std::function<void(Value*&)>& visit) {
  for (const auto& op : region.ops) for_each_use(*op, visit);
  for (Value*& yielded : region.yields) visit(yielded);
}

Value* mapped(const ValueMap& map, Value* value) {
  for (auto found = map.find(value); found != map.end(); found = map.find(value)) {
    value = found->second;
  }
  return value;
}

void replace_uses(Region& region, const ValueMap& map) {
  if (!map.empty()) for_each_use(region, [&](Value*& use) { use = mapped(map, use); });
}

bool has_effects(const Op& op) {
  if (op.is(Writes) || op.attributes.order != MemoryOrder::Weak) return true;
  return std::ranges::any_of(op.regions, [](const auto& region) {
    return std::ranges::any_of(region->ops, [](const auto& inner) { return has_effects(*inner); });
  });
}

}  // namespace tilec::ir
