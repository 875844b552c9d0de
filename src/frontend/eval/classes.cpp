#include "frontend/eval/classes.hpp"

#include <algorithm>
#include <bit>

#include "frontend/eval/builtin.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/function.hpp"
#include "frontend/eval/program.hpp"

namespace tilec::eval {
namespace {

using syntax::Stmt;

bool is_method(const Object& member) {
  return member.as<Function>() != nullptr || member.as<Descriptor>() != nullptr;
}

/// A class's member as seen through the class, or through `self` if that is not None.
Object bind_member(Evaluator& ev, const Object& member, const Object& type, const Object& self) {
  if (const auto* field = member.as<Field>()) {
    if (!field->fallback) ev.fail("this field has no value");
    return *field->fallback;
  }
  const auto* descriptor = member.as<Descriptor>();
  if (descriptor == nullptr)
    return is_method(member) && !self.is_none() ? make<Partial>(member, Arguments{{self}}) : member;
  switch (descriptor->kind) {
    case Descriptor::Kind::Static: return descriptor->function;
    case Descriptor::Kind::Class: return make<Partial>(descriptor->function, Arguments{{type}});
    case Descriptor::Kind::Property: break;
  }
  return self.is_none() ? member : ev.call(descriptor->function, {{self}});
}

/// An object of a `typing.NamedTuple`: a tuple, with the attributes of a record of that class.
class NamedTuple : public Sequence {
 public:
  explicit NamedTuple(Object record)
      : Sequence(record.entity()->parts(), false), record_(std::move(record)) {}

  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override {
    const auto found = record_.entity()->attribute(ev, name);
    return found ? found : Sequence::attribute(ev, name);
  }
  bool equals(const Entity& other) const override {
    return Sequence(elements, false).equals(other);
  }
  bool same_form(const Entity& other) const override {
    const auto* named = dynamic_cast<const NamedTuple*>(&other);
    return named != nullptr ? record_.entity()->same_form(*named->record_.entity())
                            : Sequence::same_form(other);
  }
  Object with_parts(Objects parts) override {
    if (parts.size() != elements.size()) return make_tuple(parts);
    return make<NamedTuple>(record_.entity()->with_parts(parts));
  }

 private:
  Object record_;
};

/// The class whose member this is. In a diamond, a class comes before those that it derives from.
const Class* holder_of(const Class& type, const std::string& member) {
  if (type.members.contains(member)) return &type;
  const Class* holder = nullptr;
  for (const auto& base : type.bases) {
    const Class* other = holder_of(*base, member);
    if (other != nullptr && (holder == nullptr || other->derives_from(*holder))) holder = other;
  }
  return holder;
}

void add_field(Class& type, const Stmt& stmt) {
  const std::string& name = stmt.exprs[1].text;
  if (stmt.exprs[2].span.text().find("ClassVar") != std::string_view::npos) return;
  syntax::Parameter field{syntax::Parameter::Kind::Ordinary, stmt.span, name, stmt.exprs[2],
                          stmt.exprs[0]};
  const Field* options = type.field_options(name);
  if (options != nullptr && !options->fallback && options->factory.is_none())
    field.default_value = {};
  if (options != nullptr && options->keyword_only)
    field.kind = syntax::Parameter::Kind::KeywordOnly;
  const auto inherited = std::ranges::find(type.fields, name, &syntax::Parameter::name);
  if (inherited == type.fields.end()) {
    type.fields.push_back(field);
  } else {
    *inherited = field;
  }
}

void add_enumerator(Evaluator& ev, const std::shared_ptr<Class>& type, const std::string& name) {
  Object& member = type->members[name];
  if (name.starts_with('_') || is_method(member)) return;
  Object value = ev.known(name, member);
  if (value.is(next_enum_value())) {
    const int64_t last =
        type->enumerators.empty()
            ? 0
            : ev.constant_int(ev.attribute(type->enumerators.back(), "value"), "the last value");
    const bool doubles = type->find("_is_flag_") != nullptr;
    value = doubles ? Int{std::bit_ceil(static_cast<uint64_t>(last) + 1)} : Int{last} + 1;
  }
  for (const Object& earlier : type->enumerators) {
    if (!equal(ev.attribute(earlier, "value"), value)) continue;
    member = earlier;
    return;
  }
  member = type->enumerators.emplace_back(
      make<Instance>(type, NamedObjects{{"name", make_string(name)}, {"value", value}}));
}

/// Compares two objects of a dataclass, whose fields may be run-time values, from `field` on.
Object compare_fields(Evaluator& ev, Operator op, const Instance& left, const Instance& right,
                      size_t field) {
  if (field == left.attributes.size())
    return op == Operator::Eq || op == Operator::Le || op == Operator::Ge;
  const auto rest = [&] { return compare_fields(ev, op, left, right, field + 1); };
  const Field* options = left.type->field_options(left.attributes[field].first);
  if (options != nullptr && !options->compared) return rest();
  const auto holds = [&](Operator test) {
    return ev.condition(
        ev.binary(test, left.attributes[field].second, right.attributes[field].second));
  };
  return ev.choose(holds(Operator::Eq), rest, [&] { return holds(op); });
}

}  // namespace

Object not_implemented() {
  static const Object kMarker = make<Class>();
  return kMarker;
}

std::string method_name(Operator op, std::string_view prefix) {
  constexpr std::array kNames = {"add",    "sub",    "mul",    "truediv", "floordiv", "mod", "pow",
                                 "matmul", "lshift", "rshift", "and",     "or",       "xor", "eq",
                                 "ne",     "lt",     "le",     "gt",      "ge"};
  constexpr std::array kMirrored = {"eq", "ne", "gt", "ge", "lt", "le"};
  const auto index = static_cast<size_t>(op);
  if (prefix == "r" && syntax::is_comparison(op))
    return cat("__", kMirrored.at(index - static_cast<size_t>(Operator::Eq)), "__");
  return cat("__", prefix, kNames.at(index), "__");
}

Object next_enum_value() {
  static const Object kMarker = make<Class>();
  return kMarker;
}

Object make_class(Evaluator& ev, const std::shared_ptr<const syntax::Definition>& definition,
                  const std::shared_ptr<Scope>& scope, const Objects& bases,
                  const Variables& members) {
  const auto type = std::make_shared<Class>();
  type->name = definition->name;
  type->scope = scope;
  type->members = members;
  bool is_builtin_value = false;
  for (const Object& base : bases) {
    static const syntax::Names kValues = {"dict", "float", "int", "list", "set", "str", "tuple"};
    const auto* builtin = base.as<Builtin>();
    is_builtin_value = is_builtin_value || (builtin != nullptr && kValues.contains(builtin->name));
    auto* parent = base.as<Class>();
    if (parent == nullptr) {
      // A dialect's type says itself what deriving from it gives.
      const auto derive = base.entity() ? base.entity()->attribute(ev, "_derive_") : std::nullopt;
      if (derive) return ev.call(*derive, {{}, {members.begin(), members.end()}});
      continue;
    }
    if (parent->find("__init_subclass__") != nullptr)
      ev.fail("`__init_subclass__` is not supported", ErrorKind::Unsupported);
    for (const auto& [name, member] : members) {
      if (name.starts_with("__") && !name.ends_with("__") && parent->find(name) != nullptr)
        ev.fail(cat("a class and its base cannot both have a `", name, '`'),
                ErrorKind::Unsupported);
    }
    type->bases.push_back(std::static_pointer_cast<Class>(parent->shared_from_this()));
    type->flavour = std::max(type->flavour, parent->flavour);
    type->frozen = type->frozen || parent->frozen;
    type->generates_init = type->generates_init || parent->generates_init;
    type->generates_repr = type->generates_repr || parent->generates_repr;
    type->generates_eq = type->generates_eq || parent->generates_eq;
    type->generates_order = type->generates_order || parent->generates_order;
    type->prints_name = type->prints_name || parent->prints_name;
    std::ranges::copy(parent->fields, std::back_inserter(type->fields));
  }
  if (is_builtin_value && type->is_enum()) {
    type->flavour = Class::Flavour::IntEnum;
    type->prints_name = true;
  }
  if (is_builtin_value && !type->is_enum()) type->members.emplace("__new__", Object());
  for (const Stmt& stmt : definition->body) {
    const bool names_one = stmt.exprs.size() > 1 && stmt.exprs[1].kind == syntax::Expr::Kind::Name;
    if (!names_one) continue;
    if (stmt.kind == Stmt::Kind::Annotate) add_field(*type, stmt);
    if (type->is_enum() && members.contains(stmt.exprs[1].text))
      add_enumerator(ev, type, stmt.exprs[1].text);
  }
  return type;
}

const Object* Class::find(const std::string& member) const {
  const Class* holder = holder_of(*this, member);
  return holder == nullptr ? nullptr : &holder->members.find(member)->second;
}

const Field* Class::field_options(const std::string& field) const {
  const Object* member = find(field);
  return member == nullptr ? nullptr : member->as<Field>();
}

void Class::check_for_kernel(Evaluator& ev) const {
  const auto refuse = [&](std::string_view why) {
    ev.fail(cat("a kernel cannot use the dataclass `", name, "`, which ", why));
  };
  if (!frozen) refuse("is not frozen");
  if (!decorated) refuse("only derives from a dataclass");
  if (find("__new__") != nullptr) refuse("has a `__new__`");
  for (const syntax::Parameter& field : fields) {
    const Field* options = field_options(field.name);
    if (options != nullptr && (!options->in_constructor || !options->factory.is_none()))
      refuse(cat("gives `", field.name, "` a `default_factory` or `init=False`"));
  }
}

bool Class::derives_from(const Class& other) const {
  return this == &other ||
         std::ranges::any_of(bases, [&](const auto& base) { return base->derives_from(other); });
}

std::optional<Object> Class::attribute(Evaluator& ev, const std::string& member) {
  if (member == "__name__") return make_string(name);
  const Object* found = find(member);
  if (found == nullptr) return std::nullopt;
  return bind_member(ev, *found, shared_from_this(), {});
}

std::vector<std::string> Class::attribute_names() const {
  std::vector<std::string> names;
  for (const auto& entry : members) names.push_back(entry.first);
  return names;
}

Objects Class::contents() const {
  Objects all(bases.begin(), bases.end());
  for (const auto& entry : members) all.push_back(entry.second);
  return all;
}

void Class::set_attribute(Evaluator& ev, const std::string& member, const Object& value) {
  ev.program().changes.note(ev, *this, members);
  members[member] = value;
}

Object Class::item(Evaluator& ev, const Object& index) {
  if (is_enum()) return ev.attribute(shared_from_this(), str(index));
  const Object* own = find("__class_getitem__");
  if (own == nullptr) return shared_from_this();
  const auto* descriptor = own->as<Descriptor>();
  return ev.call(descriptor != nullptr ? descriptor->function : *own,
                 {{shared_from_this(), index}});
}

std::optional<Objects> Class::items(Evaluator& /*ev*/) {
  return is_enum() ? std::optional(enumerators) : std::nullopt;
}

Object Class::call(Evaluator& ev, const Arguments& arguments) {
  if (is_enum()) {
    if (arguments.positional.size() != 1 || !is_constant(arguments.positional[0]))
      ev.fail(cat('`', name, "` takes one constant"));
    const Object& value = arguments.positional[0];
    for (const Object& member : enumerators) {
      if (member.is(value) || equal(ev.attribute(member, "value"), value)) return member;
    }
    ev.fail(cat(eval::repr(value), " is not a valid ", name), ErrorKind::Value);
  }
  const auto self = std::make_shared<Instance>(std::static_pointer_cast<Class>(shared_from_this()),
                                               NamedObjects());
  const bool is_tuple = find("_is_tuple_") != nullptr;
  const bool in_kernel = ev.in_kernel() && flavour == Flavour::Dataclass && !is_tuple;
  if (in_kernel) check_for_kernel(ev);
  for (const char* special : {"__new__", "__getattribute__", "__get__", "__set__"}) {
    if (find(special) != nullptr)
      ev.fail(cat('`', name, "` has a `", special, "`, which is not supported"));
  }
  const Object* own =
      generates_init && decorated && !members.contains("__init__") ? nullptr : find("__init__");
  const auto* function = own == nullptr ? nullptr : own->as<Function>();
  if (in_kernel &&
      (function != nullptr ? function->role != Function::Role::Static : !generates_init))
    ev.fail(cat("a kernel can make a `", name, "` only by the `__init__` that `dataclass` writes"));
  if (own != nullptr) {
    ev.call(bind_member(ev, *own, shared_from_this(), self), arguments);
    return self;
  }
  std::vector<syntax::Parameter> parameters;
  std::ranges::copy_if(fields, std::back_inserter(parameters), [&](const auto& field) {
    const Field* options = field_options(field.name);
    return generates_init && (options == nullptr || options->in_constructor);
  });
  std::vector<syntax::Parameter> in_order = parameters;
  std::ranges::stable_sort(in_order, {}, &syntax::Parameter::kind);
  const auto values = match_arguments(ev, name, in_order, arguments);
  for (size_t i = 0; i < values.size(); ++i) {
    const Field* options = field_options(parameters[i].name);
    const auto& given =
        values[std::ranges::find(in_order, parameters[i].name, &syntax::Parameter::name) -
               in_order.begin()];
    const bool made = !given && options != nullptr && !options->factory.is_none();
    self->put(ev, parameters[i].name,
              given ? *given
                    : (made ? ev.call(options->factory, {})
                            : ev.attribute(shared_from_this(), parameters[i].name)));
  }
  if (const auto finish = self->attribute(ev, "__post_init__")) ev.call(*finish, {});
  return is_tuple ? make<NamedTuple>(self) : self;
}

std::optional<Object> Descriptor::attribute(Evaluator& /*ev*/, const std::string& name) {
  if (kind != Kind::Property || name != "setter") return std::nullopt;
  return make<Builtin>("setter", "function, /", [getter = function](Call& call) -> Object {
    const auto property = std::make_shared<Descriptor>(Kind::Property, getter);
    property->setter = call["function"];
    return property;
  });
}

std::string Instance::repr() const {
  if (type->is_enum()) return cat(type->name, '.', str(attributes[0].second));
  const auto print = [](const auto& entry) {
    return cat(entry.first, '=', eval::repr(entry.second));
  };
  return cat(type->name, '(', join(attributes, ", ", print), ')');
}

bool Instance::same_form(const Entity& other) const {
  const auto* instance = dynamic_cast<const Instance*>(&other);
  return this == &other || (instance != nullptr && instance->type == type &&
                            type->flavour == Class::Flavour::Dataclass &&
                            instance->attributes.size() == attributes.size());
}

bool Instance::equals(const Entity& other) const {
  const auto* twin = dynamic_cast<const Instance*>(&other);
  if (twin != nullptr && twin != this && type->is_namespace) {
    const auto is_shared = [&](const auto& own) {
      const Object* theirs = find_named(twin->attributes, own.first);
      return theirs != nullptr && equal(own.second, *theirs);
    };
    return twin->type->is_namespace && twin->attributes.size() == attributes.size() &&
           std::ranges::all_of(attributes, is_shared);
  }
  if (this == &other || !same_form(other) || !type->generates_eq) return this == &other;
  const Objects others = other.parts();
  for (size_t i = 0; i < others.size(); ++i) {
    const Field* options = type->field_options(attributes[i].first);
    if ((options == nullptr || options->compared) && !equal(attributes[i].second, others[i]))
      return false;
  }
  return true;
}

Objects Instance::contents() const {
  Objects values;
  for (const auto& entry : attributes) values.push_back(entry.second);
  return values;
}

Objects Instance::parts() const {
  return type->flavour == Class::Flavour::Dataclass ? contents() : Objects();
}

Object Instance::with_parts(Objects parts) {
  if (parts.empty()) return shared_from_this();
  NamedObjects changed = attributes;
  for (size_t i = 0; i < parts.size(); ++i) changed[i].second = parts[i];
  return make<Instance>(type, changed);
}

std::optional<Object> Instance::attribute(Evaluator& ev, const std::string& name) {
  if (const Object* own = find_named(attributes, name)) return *own;
  const Object* member = type->find(name);
  if (member != nullptr) return bind_member(ev, *member, type, shared_from_this());
  if (name == "__class__") return type;
  const auto fallback = name.starts_with("__") ? std::nullopt : attribute(ev, "__getattr__");
  return fallback ? std::optional(ev.call(*fallback, {{make_string(name)}})) : std::nullopt;
}

void Instance::set_attribute(Evaluator& ev, const std::string& name, const Object& value) {
  if (!is_mutable()) Entity::set_attribute(ev, name, value);
  const Object* setter = type->find("__setattr__");
  const Object* member = type->find(name);
  const auto* property = member != nullptr ? member->as<Descriptor>() : nullptr;
  if (setter != nullptr) {
    ev.call(*setter, {{shared_from_this(), make_string(name), value}});
  } else if (property != nullptr && property->kind == Descriptor::Kind::Property) {
    if (property->setter.is_none()) ev.fail(cat("the property `", name, "` has no setter"));
    ev.call(property->setter, {{shared_from_this(), value}});
  } else {
    // A member that is not known may be a descriptor, which would decide what is stored.
    const bool is_hidden = member != nullptr && member->as<Unknown>() != nullptr &&
                           std::ranges::count(type->fields, name, &syntax::Parameter::name) == 0;
    put(ev, name, is_hidden ? *member : value);
  }
}

void Instance::put(Evaluator& ev, const std::string& name, const Object& value) {
  ev.program().changes.note(ev, *this, attributes);
  const auto found = std::ranges::find(attributes, name, &NamedObjects::value_type::first);
  if (found == attributes.end()) {
    attributes.emplace_back(name, value);
  } else {
    found->second = value;
  }
}

Object Instance::call(Evaluator& ev, const Arguments& arguments) {
  const auto method = attribute(ev, "__call__");
  return method ? ev.call(*method, arguments) : Entity::call(ev, arguments);
}

Object Instance::item(Evaluator& ev, const Object& index) {
  const auto method = attribute(ev, "__getitem__");
  return method ? ev.call(*method, {{index}}) : Entity::item(ev, index);
}

void Instance::set_item(Evaluator& ev, const Object& index, const Object& value) {
  const auto method = attribute(ev, "__setitem__");
  if (!method) Entity::set_item(ev, index, value);
  ev.call(method.value_or(Object()), {{index, value}});
}

std::optional<Objects> Instance::items(Evaluator& ev) {
  const auto method = ev.in_kernel() ? std::nullopt : attribute(ev, "__iter__");
  return method ? std::optional(ev.items(ev.call(*method, {}))) : std::nullopt;
}

std::optional<Object> Instance::binary(Evaluator& ev, Operator op, const Object& other,
                                       bool reflected) {
  if (type->flavour == Class::Flavour::IntEnum) {
    const Object& value = attributes[1].second;
    return reflected ? ev.binary(op, other, value) : ev.binary(op, value, other);
  }
  const auto method = attribute(ev, method_name(op, reflected ? "r" : ""));
  if (method) {
    const Object result = ev.call(*method, {{other}});
    return result.is(not_implemented()) ? std::nullopt : std::optional(result);
  }
  if (op == Operator::Ne && type->find("__eq__") != nullptr)
    return ev.unary(Operator::Not, ev.binary(Operator::Eq, shared_from_this(), other));
  const auto* twin = other.as<Instance>();
  const bool generated =
      op == Operator::Eq || op == Operator::Ne ? type->generates_eq : type->generates_order;
  if (!syntax::is_comparison(op) || !generated || reflected || twin == nullptr || !same_form(*twin))
    return std::nullopt;
  return compare_fields(ev, op, *this, *twin, 0);
}

}  // namespace tilec::eval
