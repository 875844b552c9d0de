#include "frontend/host/parameters.hpp"

#include <algorithm>
#include <filesystem>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/program.hpp"
#include "frontend/host/run.hpp"
#include "ir/record.hpp"

namespace tilec::host {
namespace {

using eval::NamedObjects;

/// "torch", "numpy" or "warp", whose arrays differ in a few methods and in how dtypes promote: the
/// first that the function itself uses, or else that its file imports.
std::string library_of(const eval::Function& function) {
  syntax::Names used = syntax::mentioned_names(*function.definition);
  for (const syntax::Parameter& parameter : function.definition->parameters)
    syntax::walk(parameter.annotation, [&](const syntax::Expr& expr) { used.insert(expr.text); });
  for (const bool only_used : {true, false}) {
    for (const std::string module : {"torch", "cupy", "warp", "numpy"}) {
      bool found = false;
      syntax::walk_nested(function.closure->module.tree.body, [&](const syntax::Stmt& stmt) {
        for (const syntax::ImportedName& imported : stmt.imports)
          found |=
              imported.module == module && (!only_used || used.contains(imported.bound_name()));
      });
      // A function that only computes with NumPy's scalars takes the arrays of its file.
      if (found && (module != "numpy" || !only_used)) return module == "cupy" ? "numpy" : module;
    }
  }
  return "torch";
}

std::optional<DType> scalar_type(const Object& given) {
  if (const auto* dtype = given.as<eval::DTypeObject>()) return dtype->dtype;
  const std::string name =
      given.as<eval::Builtin>() != nullptr ? given.as<eval::Builtin>()->name : "";
  if (name == "int" || name == "float") return name == "int" ? DType::I32 : DType::F32;
  return name == "bool" ? std::optional(DType::Bool) : std::nullopt;
}

/// `point_cloud` becomes `PointCloud`.
std::string capitalised(const std::string& name) {
  std::string text;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool starts = i == 0 || name[i - 1] == '_';
    if (name[i] != '_') text += starts ? static_cast<char>(std::toupper(name[i])) : name[i];
  }
  return text;
}

/// The fields of a dataclass, each with the type that its annotation gives.
NamedObjects annotated_fields(Evaluator& ev, const eval::Class& type) {
  NamedObjects fields;
  for (const syntax::Parameter& field : type.fields) {
    const Object annotated =
        ev.at(field.span, [&] { return ev.evaluate_in(type.scope, field.annotation); });
    const auto* plain_class = annotated.as<eval::Class>();
    if (annotated.as<eval::Generic>() != nullptr ||
        (plain_class != nullptr &&
         (plain_class->fields.empty() || plain_class->scope->module.is_prelude))) {
      ev.fail(cat("the annotation of `", type.name, '.', field.name,
                  "` does not give a dtype and a rank; write the types out, as in ", type.name, '(',
                  field.name, "=float32[:], ...)"),
              ErrorKind::Signature);
    }
    fields.emplace_back(field.name, annotated);
  }
  return fields;
}

}  // namespace

Parameters::Parameters(ir::Kernel& entry, eval::Function& function, DialectParameter declare_own)
    : of_dialect(std::move(declare_own)),
      entry_(entry),
      function_(function),
      library_(library_of(function)) {}

std::string Parameters::fresh(std::string name) const {
  while (std::ranges::count(entry_.parameters, name, &ir::Parameter::name) != 0) name += '_';
  return name;
}

Maker Parameters::declare(Evaluator& ev, const std::string& name, const Object& given) {
  ir::Bundle place{name};
  Maker maker = declare(ev, name, given, place);
  if (!place.parts.empty()) entry_.host.value().bundles.push_back(std::move(place));
  return maker;
}

Maker Parameters::declare(Evaluator& ev, const std::string& name, const Object& given,
                          ir::Bundle& place) {
  const auto first = static_cast<int>(entry_.parameters.size());
  if (const auto dtype = scalar_type(given)) {
    place.parameter = first;
    Value* scalar = entry_.add_parameter({fresh(name), ir::Type::scalar(*dtype)});
    return [scalar](Evaluator& inner) {
      return Run::of(inner).scalars.convert(inner, scalar, python_dtype(scalar));
    };
  }
  const auto* spec = given.as<eval::ArraySpec>();
  if (const auto dtype = spec != nullptr ? scalar_type(spec->element) : std::nullopt) {
    place.parameter = first;
    const auto type = ir::Type::array(*dtype, static_cast<int>(spec->extents.size()));
    Value* array = entry_.add_parameter({fresh(name), type, spec->extents, spec->strides});
    return [this, array](Evaluator& inner) { return argument(inner, array, {}); };
  }
  if (is_library_object(given, "Declared")) {
    const Maker pairs = declare(ev, name, ev.attribute(given, "pairs"), place);
    make_complex(entry_.parameters.back());
    return [pairs](Evaluator& inner) {
      return inner.call(library(inner, "complex", "view_as_complex"), {{pairs(inner)}});
    };
  }
  if (is_library_object(given, "State")) {
    place.parameter = first;
    return declare_state(ev, name, given);
  }
  const ArrayMaker arrays = [this](Evaluator& inner, Value* array, const Object& element) {
    return argument(inner, array, element);
  };
  if (auto maker = of_dialect(ev, entry_, function_, fresh(name), given, arrays)) {
    place.parameter = first;
    return *maker;
  }
  if (const auto* generic = given.as<eval::Generic>()) {
    ev.fail(cat('`', name, "` cannot be ", generic->repr(),
                "; a list is written with its items, as in [float32[:]] * 4"),
            ErrorKind::Signature);
  }
  return declare_container(ev, name, given, place);
}

Maker Parameters::declare_state(Evaluator& ev, const std::string& name, const Object& given) {
  std::optional<ir::State>& declared = entry_.host.value().state;
  if (declared) ev.fail("a function can take only one recording's state", ErrorKind::Signature);
  const auto number = [&](const Object& value) { return ev.constant_int(value, "a measure"); };
  const auto numbers = [&](const Object& values) {
    ir::Shape all;
    for (const Object& value : ev.items(values)) all.push_back(number(value));
    return all;
  };
  ir::State state{str(ev.attribute(given, "file")), number(ev.attribute(given, "size")),
                  number(ev.attribute(given, "layout"))};
  if (state.size <= 0) ev.fail("a state needs at least one byte", ErrorKind::Signature);
  ev.program().other_files.insert(std::filesystem::weakly_canonical(state.file));
  for (const Object& named :
       ev.items(ev.call(library(ev, "recordings", "named_arrays"), {{given}}))) {
    const Objects parts = ev.items(named);
    state.arrays.push_back({str(parts[0]), parts[1].as<eval::DTypeObject>()->dtype,
                            number(parts[2]), numbers(parts[3]), numbers(parts[4])});
  }
  Value* whole = entry_.add_parameter({.name = fresh(name),
                                       .type = ir::Type::array(DType::U8, 1),
                                       .extents = {state.size},
                                       .strides = {1},
                                       .wide_indices = true});
  declared = std::move(state);
  return [given, whole](Evaluator& inner) {
    return inner.call(library(inner, "recordings", "opened"), {{given, whole}});
  };
}

Maker Parameters::declare_container(Evaluator& ev, const std::string& name, const Object& given,
                                    ir::Bundle& place) {
  const auto* sequence = given.as<eval::Sequence>();
  const auto* dict = given.as<eval::Dict>();
  const auto* instance = given.as<eval::Instance>();
  auto* type = instance != nullptr ? instance->type.get() : given.as<eval::Class>();
  if (type != nullptr && (type->is_enum() || (instance == nullptr && type->fields.empty())))
    type = nullptr;
  NamedObjects parts;
  if (type != nullptr)
    parts = instance != nullptr ? instance->attributes : annotated_fields(ev, *type);
  if (dict != nullptr) parts = dict->named();
  for (const Object& item : sequence != nullptr ? sequence->elements : Objects())
    parts.emplace_back(cat(parts.size()), item);

  std::vector<Maker> makers;
  for (const auto& [key, part] : parts) {
    ir::Bundle inner{sequence != nullptr ? "item" + key : key};
    makers.push_back(declare(ev, cat(name, '_', key), ev.known(key, part), inner));
    if (inner.parameter >= 0 || !inner.parts.empty()) place.parts.push_back(std::move(inner));
  }
  if (place.parts.empty()) return [given](Evaluator& /*inner*/) { return given; };
  place.type = type != nullptr && type->name != "namespace" ? type->name : capitalised(place.name);
  place.is_sequence = sequence != nullptr;
  return [=](Evaluator& inner) {
    NamedObjects made = parts;
    Objects values;
    for (size_t i = 0; i < parts.size(); ++i) values.push_back(made[i].second = makers[i](inner));
    if (type == nullptr) return given.entity()->with_parts(values);
    return eval::make<eval::Instance>(
        std::static_pointer_cast<eval::Class>(type->shared_from_this()), made);
  };
}

void Parameters::declare_gradient(size_t array) {
  const ir::Parameter model = entry_.parameters[array];
  entry_.add_parameter({.name = fresh("grad_" + model.name),
                        .type = model.type,
                        .nullable = true,
                        .float_fields = model.float_fields,
                        .gradient_of = model.name,
                        .element = model.element});
}

Value* Parameters::gradient_of(const Value* parameter) const {
  const auto found = std::ranges::find(
      entry_.parameters, entry_.parameters[parameter->index()].name, &ir::Parameter::gradient_of);
  return found == entry_.parameters.end()
             ? nullptr
             : entry_.body->argument(found - entry_.parameters.begin());
}

Object Parameters::array(Evaluator& ev, Value* parameter, const Object& element) const {
  const ir::Parameter& declared = entry_.parameters[parameter->index()];
  Scalars& scalars = Run::of(ev).scalars;
  const auto measures = [&](OpKind kind, const ir::Shape& promised) {
    Objects all;
    for (const int64_t fixed : promised) {
      const ir::Attributes axis{.axis = static_cast<int>(all.size())};
      all.push_back(fixed != ir::kDynamic
                        ? Object(fixed)
                        : scalars.emit(ev, kind, {parameter}, ir::Type::scalar(DType::I64), axis));
    }
    return eval::make_tuple(all);
  };
  const DType dtype = parameter->dtype();
  return ev.call(
      library(ev, "arrays", "parameter"),
      {{scalars.emit(ev, OpKind::RawMemory, {parameter}, ir::Type::array(dtype, 1)),
        measures(OpKind::Extent, declared.extents), measures(OpKind::Stride, declared.strides),
        eval::make_dtype(dtype), eval::make_string(library_), element}});
}

Object Parameters::argument(Evaluator& ev, Value* parameter, const Object& element) const {
  const Object values = array(ev, parameter, element);
  if (!differentiates || !has_gradient(entry_.parameters[parameter->index()])) return values;
  Value* gradient = gradient_of(parameter);
  return ev.call(library(ev, "gradients", "watch"),
                 {{values, gradient != nullptr ? array(ev, gradient, {}) : Object()}});
}

bool is_library_object(const Object& object, std::string_view type) {
  const auto* instance = object.as<eval::Instance>();
  return instance != nullptr && instance->type->name == type &&
         instance->type->scope->module.is_prelude;
}

void make_complex(ir::Parameter& pairs) {
  const DType part = pairs.type.dtype;
  const auto rank = static_cast<size_t>(pairs.type.rank());
  pairs.extents.resize(rank, ir::kDynamic);
  pairs.strides.resize(rank, ir::kDynamic);
  pairs.extents.back() = 2;
  pairs.strides.back() = 1;
  pairs.element = std::make_shared<ir::Record>(ir::Record{
      .name = cat("complex", 2 * ir::bit_width(part)),
      .size = int64_t{2} * ir::byte_size(part),
      .fields = {{"real", part}, {"imag", part}},
      .extents = {2},
  });
}

bool has_gradient(const ir::Parameter& parameter) {
  return !parameter.type.is_tile() &&
         (ir::is_float(parameter.type.dtype) || parameter.float_fields);
}

}  // namespace tilec::host
