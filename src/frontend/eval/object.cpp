#include "frontend/eval/object.hpp"

#include <algorithm>
#include <bit>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/evaluator.hpp"

namespace tilec::eval {

namespace {

uint64_t entity_count = 0;

}  // namespace

uint64_t Entity::count() { return entity_count; }
uint64_t Entity::next_age() { return entity_count++; }

Object::Object(ir::Value* value) : data_(value) {
  const auto constant = value->constant();
  if (constant && value->type.is_scalar()) data_ = *constant;
}

std::optional<Int> Object::integer() const {
  if (is_bool()) return std::get<bool>(data_) ? 1 : 0;
  if (is_int()) return std::get<Int>(data_);
  if (typed() != nullptr && !ir::is_float(typed()->dtype())) return typed()->as_int();
  return std::nullopt;
}

std::optional<double> Object::real() const {
  if (is_float()) return std::get<double>(data_);
  if (typed() != nullptr) return typed()->as_float();
  if (const auto whole = integer()) return static_cast<double>(*whole);
  return std::nullopt;
}

ir::Value* Object::value() const {
  ir::Value* const* found = std::get_if<ir::Value*>(&data_);
  return found == nullptr ? nullptr : *found;
}

Entity* Object::entity() const {
  const auto* found = std::get_if<std::shared_ptr<Entity>>(&data_);
  return found == nullptr ? nullptr : found->get();
}

bool Object::is(const Object& other) const {
  if (!is_float() || !other.is_float()) return data_ == other.data_;
  return std::bit_cast<uint64_t>(std::get<double>(data_)) ==
         std::bit_cast<uint64_t>(std::get<double>(other.data_));
}

const Object* find_named(const NamedObjects& objects, std::string_view name) {
  const auto found = std::ranges::find(objects, name, &NamedObjects::value_type::first);
  return found == objects.end() ? nullptr : &found->second;
}

std::optional<Object> Entity::attribute(Evaluator& /*ev*/, const std::string& /*name*/) {
  return std::nullopt;
}
std::optional<Objects> Entity::items(Evaluator& /*ev*/) { return std::nullopt; }
std::optional<Object> Entity::binary(Evaluator& /*ev*/, Operator /*op*/, const Object& /*other*/,
                                     bool /*reflected*/) {
  return std::nullopt;
}
Object Entity::with_parts(Objects /*parts*/) { return shared_from_this(); }

Object Entity::call(Evaluator& ev, const Arguments& /*arguments*/) {
  ev.fail(cat("cannot call ", repr()));
}
Object Entity::item(Evaluator& ev, const Object& /*index*/) {
  ev.fail(cat("cannot index ", repr()));
}

void Entity::set_attribute(Evaluator& ev, const std::string& name, const Object& /*value*/) {
  ev.fail(cat("cannot assign attribute `", name, "` of ", type_name()));
}

void Entity::set_item(Evaluator& ev, const Object& /*index*/, const Object& /*value*/) {
  ev.fail(cat("cannot assign an item of ", type_name()));
}

std::string type_name(const Object& object) {
  if (object.entity() != nullptr) return object.entity()->type_name();
  if (object.typed() != nullptr) return to_string(object.typed()->dtype());
  if (const ir::Value* value = object.value()) {
    if (value->type.is_scalar()) return to_string(value->dtype());
    if (value->type.is_tile()) return cat("tile ", value->dtype(), '[', join(value->shape()), ']');
    const std::string array =
        cat(value->dtype(), '[', join(value->shape(), ", ", [](int64_t) { return ':'; }), ']');
    return value->type.is_array() ? "array " + array : cat("list[", array, ']');
  }
  if (object.is_none()) return "None";
  return object.is_bool() ? "bool" : (object.is_int() ? "int" : "float");
}

std::string repr(const Object& object) {
  if (object.entity() != nullptr) return object.entity()->repr();
  if (object.value() != nullptr) return cat('<', type_name(object), '>');
  if (object.typed() != nullptr) return cat(type_name(object), '(', *object.typed(), ')');
  if (object.is_bool()) return object.integer() == 1 ? "True" : "False";
  if (const auto whole = object.integer()) return ir::int_text(*whole);
  const auto number = object.real();
  return number ? float_text(*number) : "None";
}

std::partial_ordering compare_numbers(const Object& a, const Object& b) {
  if (a.integer() && b.integer()) return a.integer() <=> b.integer();
  if (a.real() != b.real() || (!a.integer() && !b.integer())) return a.real() <=> b.real();
  // The integer may have been rounded to the float, which is therefore whole.
  const auto whole = [](const Object& x) {
    return x.integer().value_or(
        static_cast<Int>(std::clamp(x.real().value_or(0), -0x1p126, 0x1p126)));
  };
  return whole(a) <=> whole(b);
}

bool equal(const Object& a, const Object& b) {
  for (const auto& [one, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    const auto* instance = one->as<Instance>();
    if (instance == nullptr || a.is(b)) continue;
    if (instance->type->flavour == Class::Flavour::IntEnum && other->as<Instance>() == nullptr)
      return equal(instance->attributes[1].second, *other);
    if (instance->type->find("__eq__") != nullptr) {
      throw CompileError(
          ErrorKind::Unsupported, {},
          cat("a `", instance->type->name,
              "` has its own `__eq__`, so it cannot be a key or be compared in a container"));
    }
  }
  if (a.real() && b.real()) return std::is_eq(compare_numbers(a, b));
  if (a.entity() != nullptr && b.entity() != nullptr) return a.entity()->equals(*b.entity());
  return a.is(b);
}

bool is_constant(const Object& object) {
  if (object.entity() == nullptr) return object.value() == nullptr;
  return std::ranges::all_of(object.entity()->parts(), is_constant);
}

}  // namespace tilec::eval
