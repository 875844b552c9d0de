#include "frontend/warp/values.hpp"

#include <algorithm>

#include "frontend/eval/program.hpp"
#include "frontend/warp/arrays.hpp"
#include "frontend/warp/dialect.hpp"
#include "frontend/warp/tiles.hpp"

namespace tilec::warp {
namespace {

using Kind = Type::Kind;

/// A position, and the condition under which an index means it.
struct Candidate {
  int64_t position;
  Object condition = true;
};

/// What a subscript takes along one axis: for each place in the result, the possible sources.
struct Pick {
  std::vector<std::vector<Candidate>> places;
  bool keeps_axis = false;
};

Pick pick(Evaluator& ev, const Object& index, int64_t extent) {
  Pick result;
  if (const auto* slice = index.as<eval::Slice>()) {
    for (const int64_t position : slice->positions(ev, extent))
      result.places.push_back({{position}});
    result.keeps_axis = true;
    return result;
  }
  ir::Builder build = ev.builder();
  Value* position = integer_value(ev, index, "an index");
  position = build.cast(from_start(build, position, build.integer(extent)), DType::I32);
  std::vector<Candidate>& candidates = result.places.emplace_back();
  for (int64_t i = 0; i < extent; ++i) {
    const Object is_here = build.apply(OpKind::Eq, {position, build.integer(i)});
    if (is_here.integer() != 0) candidates.push_back({i, is_here});
  }
  // Unrolling may put such an index under a run-time condition that guards against it.
  if (candidates.empty() && build.region().parent == nullptr)
    ev.fail(cat("index ", repr(index), " is out of range for length ", extent), ErrorKind::Value);
  return result;
}

/// The components that a subscript or an attribute of a packed value names.
struct Selection {
  Type type;
  std::vector<std::vector<Candidate>> places;
};

Selection select_items(Evaluator& ev, const Type& type, const Object& index) {
  Objects indices = eval::tuple_or_single(index);
  if (!type.is_packed() || std::ssize(indices) > type.rank())
    ev.fail(cat("too many indices for ", type));
  indices.resize(type.rank(), make<eval::Slice>(Object(), Object(), Object()));
  Shape shape;
  std::vector<std::vector<Candidate>> places = {{{0}}};
  for (int axis = 0; axis < type.rank(); ++axis) {
    const Pick along = pick(ev, indices[axis], type.shape[axis]);
    if (along.keeps_axis) shape.push_back(std::ssize(along.places));
    for (const auto& outer : std::exchange(places, {})) {
      for (const auto& inner : along.places) {
        std::vector<Candidate>& both = places.emplace_back();
        for (const Candidate& a : outer) {
          for (const Candidate& b : inner) {
            both.push_back({a.position * type.shape[axis] + b.position,
                            scalar_binary(ev, Operator::BitAnd, a.condition, b.condition)});
          }
        }
      }
    }
  }
  if (shape.empty()) return {type.element(), places};
  if (places.empty()) std::ranges::fill(shape, 0);
  return {Type::of(shape.size() == 1 ? Kind::Vector : Kind::Matrix, type.element(), shape), places};
}

std::optional<Selection> select_attribute(const Type& type, const std::string& name) {
  const auto run = [&](Type part, int64_t first) {
    Selection selection{std::move(part), {}};
    for (int64_t i = 0; i < ir::element_count(selection.type.shape); ++i)
      selection.places.push_back({{first + i}});
    return selection;
  };
  if (type.is(Kind::Transform) && name == "p")
    return run(Type::of(Kind::Vector, type.element(), {3}), 0);
  if (type.is(Kind::Transform) && name == "q")
    return run(Type::of(Kind::Quaternion, type.element(), {4}), 3);
  const size_t position =
      name.size() == 1 ? std::string_view("xyzw").find(name) : std::string::npos;
  const bool has_axes = type.is(Kind::Vector) || type.is(Kind::Quaternion);
  if (!has_axes || position >= static_cast<size_t>(type.shape[0])) return std::nullopt;
  return run(type.element(), static_cast<int64_t>(position));
}

Object read(Evaluator& ev, const Aggregate& from, const Selection& selection) {
  Objects components;
  for (const auto& candidates : selection.places) {
    Object value = candidates.empty() ? zero_of(ev, from.type.element())
                                      : from.components[candidates[0].position];
    for (size_t i = 1; i < candidates.size(); ++i)
      value = select(ev, candidates[i].condition, from.components[candidates[i].position], value);
    components.push_back(value);
  }
  return selection.type.is_packed() ? make<Aggregate>(selection.type, components) : components[0];
}

Object construct_struct(Evaluator& ev, const Type& type, const Arguments& arguments) {
  std::vector<syntax::Parameter> parameters;
  for (const std::string& field : type.fields)
    parameters.push_back({.name = field, .default_value = {syntax::Expr::Kind::None}});
  const auto given = eval::match_arguments(ev, type.name, parameters, arguments);
  Objects fields;
  for (size_t i = 0; i < given.size(); ++i) {
    const auto& value = given[i];
    fields.push_back(value ? conform(ev, *value, type.parts[i], cat('`', type.fields[i], '`'))
                           : zero_of(ev, type.parts[i]));
  }
  return make<Aggregate>(type, fields);
}

/// The scalars of a packed value, from the aggregates among its constructor's arguments.
Objects gather_components(Evaluator& ev, Type& type, const Objects& given) {
  const Type first = type_of(given[0]);
  if (given.size() == 1 && first.kind == type.kind &&
      Type::of(type.kind, {}, type.shape).accepts(first)) {
    type.shape = first.shape;
    Objects components = given[0].as<Aggregate>()->components;
    for (Object& component : components) {
      if (type.element().is_concrete())
        component = cast_scalar(ev, component, type.element().dtype);
    }
    return components;
  }
  std::vector<int64_t> lengths;
  Objects components;
  for (const Object& part : given) {
    const auto* aggregate = part.as<Aggregate>();
    const bool is_line = aggregate != nullptr && aggregate->type.rank() == 1;
    lengths.push_back(is_line ? aggregate->type.shape[0] : 0);
    std::ranges::copy(is_line ? aggregate->components : Objects{part},
                      std::back_inserter(components));
  }
  if (type.is(Kind::Transform) && lengths == Shape{3}) {
    components.insert(components.end(), {0, 0, 0, 1});
    return components;
  }
  if ((type.is(Kind::Transform) && lengths == Shape{3, 4}) ||
      (type.is(Kind::Quaternion) && lengths == Shape{3, 0}) ||
      (type.is(Kind::Vector) && type.shape[0] == 6 && lengths == Shape{3, 3}))
    return components;
  if (type.is(Kind::Matrix) && lengths == Shape{3, 4, 3})
    return ev.call(Warp::of(ev).library(ev, "transform_compose"), {given}).entity()->parts();
  if (type.is(Kind::Matrix) && type.shape[0] > 0 && lengths == Shape(type.shape[1], type.shape[0]))
    return ev.call(Warp::of(ev).library(ev, "matrix_from_cols"), {given}).entity()->parts();
  ev.fail(cat("cannot make ", type, " from ", join(given, ", ", eval::type_name)));
}

/// Python code may give components as a list, or a matrix as a list of rows.
Objects without_sequences(const Objects& given) {
  Objects flat;
  for (const Object& part : given) {
    const auto* sequence = part.as<eval::Sequence>();
    std::ranges::copy(sequence != nullptr ? without_sequences(sequence->elements) : Objects{part},
                      std::back_inserter(flat));
  }
  return flat;
}

Object construct_packed(Evaluator& ev, Type type, const Arguments& arguments) {
  Objects given = arguments.positional;
  const auto& keywords = arguments.keywords;
  size_t used = 0;
  for (const char* name : {"p", "q", "ijk", "real", "x", "y", "z", "w", "v"}) {
    if (const Object* value = find_named(keywords, name)) given.push_back(*value);
    used = given.size() - arguments.positional.size();
  }
  for (const char* name : {"dtype", "length", "shape"}) used += find_named(keywords, name) ? 1 : 0;
  if (used != keywords.size()) ev.fail(cat("unknown keyword argument for ", type));
  if (Warp::of(ev).on_host) given = without_sequences(given);
  for (Object& value : given) value = decay(value);
  Objects components = given;
  if (!std::ranges::all_of(given, &Object::is_data))
    components = gather_components(ev, type, given);
  const bool has_dtype = type.element().is_concrete();
  if (!has_dtype) {
    const auto is_float = [](const Object& component) { return component.is_float(); };
    const bool is_mixed = std::ranges::all_of(components, &Object::is_number) &&
                          std::ranges::any_of(components, is_float) &&
                          !std::ranges::all_of(components, is_float);
    if (is_mixed && !Warp::of(ev).in_library)
      ev.fail("these literals mix integers and floats, so a `dtype` must be given");
    const auto known = std::ranges::find_if_not(components, &Object::is_number);
    type.parts = {components.empty() ? Type::scalar(DType::F32)
                                     : type_of(known != components.end() ? *known : components[0])};
  }
  if (type.shape == Shape{ir::kDynamic} && !components.empty())
    type.shape = {std::ssize(components)};
  // Warp writes both "any extent" and "none" as 0; a type that gives its dtype may mean the latter.
  if (has_dtype && components.empty()) std::ranges::replace(type.shape, ir::kDynamic, 0);
  if (!type.is_concrete()) ev.fail(cat("the size of this ", type, " must be given"));
  const int64_t count = ir::element_count(type.shape);
  if (components.size() <= 1) components = Objects(count, components.empty() ? 0 : components[0]);
  if (std::ssize(components) != count)
    ev.fail(cat(type, " has ", count, " components, but got ", components.size()));
  for (Object& component : components) {
    const bool converts = component.is_number() || Warp::of(ev).on_host;
    component = converts ? cast_scalar(ev, component, type.element().dtype)
                         : conform(ev, component, type.element(), cat("a component of ", type));
  }
  return make<Aggregate>(type, components);
}

Object unflatten_from(const Type& type, Values::const_iterator& next) {
  if (type.is(Kind::Scalar)) return *next++;
  Objects parts;
  if (type.is(Kind::Struct) || type.is(Kind::Tuple)) {
    for (const Type& part : type.parts) parts.push_back(unflatten_from(part, next));
  } else {
    for (size_t i = leaves_of(type).size(); i > 0; --i) parts.emplace_back(*next++);
  }
  if (type.is(Kind::Array)) return make<StoredArray>(type, parts);
  return type.is(Kind::Tuple) ? eval::make_tuple(parts) : make<Aggregate>(type, parts);
}

}  // namespace

bool Aggregate::same_form(const Entity& other) const {
  const auto* aggregate = dynamic_cast<const Aggregate*>(&other);
  return aggregate != nullptr && aggregate->type == type;
}

bool Aggregate::equals(const Entity& other) const {
  return same_form(other) && std::ranges::equal(components, other.parts(), eval::equal);
}

std::optional<Object> Aggregate::attribute(Evaluator& ev, const std::string& name) {
  const auto field = std::ranges::find(type.fields, name);
  if (field != type.fields.end()) return components[field - type.fields.begin()];
  if (const auto selection = select_attribute(type, name)) return read(ev, *this, *selection);
  if (name == "_advance_" && type.name == "BvhQuery")
    return Warp::of(ev).library(ev, "bvh_query_next");
  if (name == "_advance_" && type.name == "HashGridQuery")
    return Warp::of(ev).library(ev, "hash_grid_query_next");
  return TypeObject(type).attribute(ev, name);
}

Object Aggregate::item(Evaluator& ev, const Object& index) {
  return in_kernel(
      ev, [&](Evaluator& inner) { return read(inner, *this, select_items(inner, type, index)); });
}

std::optional<Objects> Aggregate::items(Evaluator& /*ev*/) {
  if (!type.is_packed()) return std::nullopt;
  if (!type.is(Kind::Matrix)) return components;
  Objects rows;
  for (auto row = components.begin(); row != components.end(); row += type.shape[1]) {
    rows.push_back(make<Aggregate>(Type::of(Kind::Vector, type.element(), {type.shape[1]}),
                                   Objects(row, row + type.shape[1])));
  }
  return rows;
}

std::optional<Object> Aggregate::binary(Evaluator& ev, Operator op, const Object& other,
                                        bool reflected) {
  if (ev.in_kernel()) return std::nullopt;
  const Object self = shared_from_this();
  return in_kernel(ev, [&](Evaluator& inner) {
    return apply_operator(inner, op, reflected ? other : self, reflected ? self : other);
  });
}

void Aggregate::set_attribute(Evaluator& ev, const std::string& name, const Object& value) {
  const auto change = [&](Evaluator& inner) { return replaced(inner, {name}, value); };
  ev.program().changes.note(ev, *this, components);
  components = in_kernel(ev, change).entity()->parts();
}

void Aggregate::set_item(Evaluator& ev, const Object& index, const Object& value) {
  const auto change = [&](Evaluator& inner) { return replaced(inner, {"", index}, value); };
  ev.program().changes.note(ev, *this, components);
  components = in_kernel(ev, change).entity()->parts();
}

Object Aggregate::replaced(Evaluator& ev, const eval::Step& step, const Object& value) const {
  Objects changed = components;
  if (const auto field = std::ranges::find(type.fields, step.attribute);
      field != type.fields.end()) {
    const auto i = field - type.fields.begin();
    changed[i] = conform(ev, value, type.parts[i], cat("the field `", step.attribute, '`'));
    return make<Aggregate>(type, changed);
  }
  const auto selection = step.attribute.empty() ? select_items(ev, type, step.index)
                                                : select_attribute(type, step.attribute);
  if (!selection) ev.fail(cat(type, " has no attribute `", step.attribute, '`'));
  const bool fills = step.attribute.empty() && decay(value).is_data();
  const Object given =
      conform(ev, value, fills ? type.element() : selection->type, cat("this part of ", type));
  const Objects sources =
      given.is_data() ? Objects(selection->places.size(), given) : given.entity()->parts();
  for (size_t i = 0; i < sources.size(); ++i) {
    for (const auto& [position, condition] : selection->places[i])
      changed[position] = select(ev, condition, sources[i], changed[position]);
  }
  return make<Aggregate>(type, changed);
}

Object construct(Evaluator& ev, Type type, const Arguments& arguments) {
  if (type.is(Kind::Struct)) return construct_struct(ev, type, arguments);
  if (!type.is_packed()) ev.fail(cat("cannot make a value of type ", type));
  return construct_packed(ev, std::move(type), arguments);
}

Object zero_of(Evaluator& ev, const Type& type) {
  if (type.is(Kind::Scalar)) return ir::Scalar::of_int(type.dtype, 0);
  if (!type.is(Kind::Array)) return construct(ev, type, {});
  return make<UnassignedArray>(type);
}

Object conform(Evaluator& ev, const Object& value, const Type& type, std::string_view what) {
  const Warp& warp = Warp::of(ev);
  const bool adapts = type.is(Kind::Scalar) && (warp.in_library || warp.on_host);
  Object result = typed(ev, adapts ? adapt(ev, value, type.dtype) : value);
  if (!type.accepts(type_of(result)))
    ev.fail(cat(what, " must be ", type, ", not ", type_name(result)));
  return result;
}

Values flatten(Evaluator& ev, const Object& value) {
  if (decay(value).is_data()) return {scalar_value(ev, value)};
  if (value.as<Array>() != nullptr) return descriptor_of(ev, value);
  if (value.as<Aggregate>() == nullptr && value.as<eval::Sequence>() == nullptr)
    ev.fail(cat("expected a value, not ", type_name(value)));
  Values leaves;
  for (const Object& part : value.entity()->parts())
    std::ranges::copy(flatten(ev, part), std::back_inserter(leaves));
  return leaves;
}

Object unflatten(const Type& type, const Values& leaves) {
  auto next = leaves.begin();
  return unflatten_from(type, next);
}

Object select(Evaluator& ev, const Object& condition, const Object& if_true,
              const Object& if_false) {
  const bool leads = !if_true.is_number();
  const Type type = type_of(leads || !Warp::of(ev).in_library ? if_true : if_false);
  const Object a = conform(ev, if_true, type, "the first choice");
  const Object b = conform(ev, if_false, type, "the second choice");
  if (condition.value() == nullptr) return condition.integer() == 0 ? b : a;
  if (a.is_data())
    return ev.builder().apply(OpKind::Select,
                              {condition.value(), scalar_value(ev, a), scalar_value(ev, b)});
  if ((a.as<Aggregate>() == nullptr && a.as<eval::Sequence>() == nullptr) ||
      b.as<Array>() != nullptr)
    return ev.choose(
        condition, [&] { return if_true; }, [&] { return if_false; });
  Objects parts = a.entity()->parts();
  const Objects others = b.entity()->parts();
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = select(ev, condition, parts[i], others[i]);
  return a.entity()->with_parts(parts);
}

}  // namespace tilec::warp
