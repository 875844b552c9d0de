#include "ir/ir.hpp"

#include <algorithm>
#include <array>

namespace tilec::ir {
namespace {

struct OpDescription {
  const char* text;
  unsigned traits;
  uint64_t attributes;  ///< a bit for each
};

constexpr uint64_t bits(std::initializer_list<Attribute> attributes) {
  uint64_t all = 0;
  for (const Attribute attribute : attributes) all |= uint64_t{1} << static_cast<int>(attribute);
  return all;
}

constexpr auto describe_ops() {
  using enum Attribute;
  return std::array{
#define OP(kind, name, traits, rule, ...) OpDescription{name, traits, bits({__VA_ARGS__})},
#include "ir/ops.def"
#undef OP
  };
}

constexpr auto kOps = describe_ops();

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

bool takes_attribute(OpKind kind, Attribute attribute) {
  const uint64_t implied =
      has_trait(kind, Elementwise) ? bits({Attribute::rounding, Attribute::flush_to_zero}) : 0;
  return ((kOps[static_cast<size_t>(kind)].attributes | implied) & bits({attribute})) != 0;
}

std::string to_string(AtomicKind kind) {
  constexpr std::array kNames = {"add",    "min",     "max",      "bit_and",
                                 "bit_or", "bit_xor", "exchange", "compare_exchange"};
  return kNames[static_cast<size_t>(kind)];
}

std::vector<std::string> split_names(std::string_view list) {
  std::vector<std::string> names(1);
  for (const char c : list) {
    if (c == ',') names.emplace_back();
    if (c != ',' && c != ' ') names.back() += c;
  }
  return names;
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
