#include "frontend/cutile/parameters.hpp"

#include <algorithm>
#include <span>

#include "frontend/cutile/operands.hpp"
#include "frontend/eval/classes.hpp"

namespace tilec::cutile {
namespace {

using Kind = ir::Type::Kind;

std::vector<int64_t> axes_in(Evaluator& ev, const Object& marker, const std::string& field) {
  std::vector<int64_t> axes;
  for (const Object& axis : ev.items(ev.attribute(marker, field)))
    axes.push_back(ev.constant_int(axis, field));
  return axes;
}

void add_annotation(Evaluator& ev, const Object& object, Annotation& into) {
  const std::string type = type_name(object);
  const std::string name = object.as<Builtin>() != nullptr ? object.as<Builtin>()->name : "";
  if (const auto* generic = object.as<eval::Generic>()) {
    if (generic->origin == "list") into.kind = Kind::List;
    for (const Object& part : generic->arguments) {
      if (generic->origin == "Annotated") add_annotation(ev, part, into);
      if (generic->origin == "tuple" && !part.is(eval::ellipsis()))
        add_annotation(ev, part, into.items.emplace_back());
    }
    if (into.constant) into.items.clear();
  } else if (name == "int" || name == "float" || name == "bool") {
    into.kind = Kind::Tile;
    into.dtype = name == "int" ? DType::I32 : (name == "float" ? DType::F32 : DType::Bool);
  } else if (name == "str") {
    into.is_text = true;
  } else if (type == "ConstantAnnotation") {
    into.constant = true;
  } else if (type == "ScalarAnnotation") {
    into.kind = Kind::Tile;
    into.dtype = ir::dtype_named(repr(ev.attribute(object, "dtype")));
  } else if (type == "ArrayAnnotation") {
    into.kind = Kind::Array;
    into.wide_indices = repr(ev.attribute(object, "index_dtype")) == "int64";
    into.static_extents = axes_in(ev, object, "static_shape_dims");
    into.static_strides = axes_in(ev, object, "static_stride_dims");
  } else if (type == "ListAnnotation" || name == "list") {
    if (name.empty()) add_annotation(ev, ev.attribute(object, "element"), into);
    into.kind = Kind::List;
  } else if (repr(object) == "<class Array>") {
    into.kind = Kind::Array;
  }
}

void export_constant(ir::Kernel& kernel, const std::string& name, const Object& value) {
  if (const auto whole = value.integer()) {
    kernel.constants.push_back({name, *whole});
    if (value.is_bool()) kernel.constants.back().value = *whole != 0;
  } else if (const auto number = value.real()) {
    kernel.constants.push_back({name, *number});
  } else {
    kernel.constants.push_back({name, eval::str(value)});
  }
}

ir::Parameter guessed_parameter(Evaluator& ev, const std::string& name,
                                const Annotation& annotation) {
  Guess& guess = CuTile::of(ev).inference.guess(name);
  if (annotation.kind && !guess.kind_known) {
    guess.type = {*annotation.kind, annotation.dtype.value_or(DType::F32),
                  Shape(annotation.kind == Kind::Tile ? 0 : 1, ir::kDynamic)};
    guess.kind_known = true;
    guess.dtype_known = annotation.dtype.has_value();
  }
  return {name, guess.type};
}

/// An annotation says which axes are static, but only a signature can give their values. Without
/// them the kernel may still build, so this is only advice for when it does not.
void advise_on_static_axes(Evaluator& ev, const ir::Parameter& parameter,
                           const Annotation& annotation) {
  const auto any_open = [](const std::vector<int64_t>& axes, const Shape& given) {
    return std::ranges::any_of(axes, [&](int64_t axis) {
      const int64_t index = axis < 0 ? axis + std::ssize(given) : axis;
      return index < 0 || index >= std::ssize(given) || given[index] == ir::kDynamic;
    });
  };
  if (any_open(annotation.static_extents, parameter.extents) ||
      any_open(annotation.static_strides, parameter.strides)) {
    CuTile::of(ev).advice.push_back(cat("the static extents and strides of `", parameter.name,
                                        "` are constants only if a signature gives them, as in ",
                                        parameter.name, "=float32[64, ::1]"));
  }
}

/// Nothing if `given` is a value rather than a type.
std::optional<ir::Parameter> typed_parameter(Evaluator& ev, const std::string& name,
                                             const Object& given) {
  if (const auto* scalar = given.as<eval::DTypeObject>())
    return ir::Parameter{name, ir::Type::scalar(scalar->dtype)};
  Annotation python;
  add_annotation(ev, given, python);
  if (python.dtype) return ir::Parameter{name, ir::Type::scalar(*python.dtype)};
  const auto* list = given.as<eval::Generic>();
  const bool is_list = list != nullptr && list->origin == "list" && list->arguments.size() == 1;
  const auto* array = (is_list ? list->arguments[0] : given).as<eval::ArraySpec>();
  if (array == nullptr && !is_list) return std::nullopt;
  const auto* element = array == nullptr ? nullptr : array->element.as<eval::DTypeObject>();
  if (element == nullptr)
    ev.fail(cat('`', name, "` must be given as an array or a list of arrays of a dtype"),
            ErrorKind::Signature);
  const ir::Type type{is_list ? Kind::List : Kind::Array, element->dtype,
                      Shape(array->extents.size(), ir::kDynamic)};
  return ir::Parameter{name, type, array->extents, array->strides};
}

/// Whether a dataclass has a field that is given as a type. A bare dtype may be a field's value.
bool has_typed_part(const Object& given) {
  return given.as<eval::ArraySpec>() != nullptr || given.as<eval::Generic>() != nullptr ||
         (given.entity() != nullptr &&
          std::ranges::any_of(given.entity()->parts(), has_typed_part));
}

}  // namespace

Annotation read_annotation(Evaluator& ev, const eval::Function& function,
                           const syntax::Parameter& parameter) {
  Annotation annotation;
  try {
    add_annotation(ev, function.annotation(ev, parameter.annotation), annotation);
  } catch (const CompileError&) {
    return {};
  }
  return annotation;
}

Object declare_parameter(Evaluator& ev, ir::Kernel& kernel, const std::string& name,
                         const Annotation& annotation, const Object* given) {
  if (given == nullptr) {
    ir::Parameter parameter = guessed_parameter(ev, name, annotation);
    parameter.wide_indices = annotation.wide_indices;
    advise_on_static_axes(ev, parameter, annotation);
    Value* value = kernel.add_parameter(parameter);
    CuTile::of(ev).inference.bind(value, name);
    return value;
  }
  if (const auto* marked = given->as<eval::Generic>();
      marked != nullptr && marked->origin == "Annotated") {
    Annotation more = annotation;
    for (const Object& marker : std::span(marked->arguments).subspan(1))
      add_annotation(ev, marker, more);
    return declare_parameter(ev, kernel, name, more, marked->arguments.data());
  }
  if (const auto* tuple = given->as<eval::Sequence>()) {
    Objects items;
    for (const Object& item : tuple->elements) {
      const Annotation& own =
          annotation.items.empty()
              ? annotation
              : annotation.items[std::min(items.size(), annotation.items.size() - 1)];
      items.push_back(declare_parameter(ev, kernel, cat(name, '_', items.size()), own, &item));
    }
    return eval::make_tuple(items);
  }
  if (auto* record = given->as<eval::Instance>();
      record != nullptr && !annotation.constant && has_typed_part(*given)) {
    record->type->check_for_kernel(ev);
    Objects fields;
    for (const auto& [field, item] : record->attributes)
      fields.push_back(declare_parameter(ev, kernel, cat(name, '_', field), annotation, &item));
    return record->with_parts(fields);
  }
  if (annotation.constant && (given->as<eval::ArraySpec>() != nullptr ||
                              (annotation.dtype && given->entity() != nullptr))) {
    ev.fail(cat('`', name, "` is a Constant, so it needs a value, not ", type_name(*given)),
            ErrorKind::Signature);
  }
  if (auto parameter = annotation.constant ? std::nullopt : typed_parameter(ev, name, *given)) {
    parameter->wide_indices = annotation.wide_indices;
    advise_on_static_axes(ev, *parameter, annotation);
    return kernel.add_parameter(*parameter);
  }
  // A number for an ordinary parameter is built in, with the dtype that it would have at a launch.
  export_constant(kernel, name, *given);
  return annotation.constant || !given->is_number() ? *given : tile_operand(ev, *given, name);
}

}  // namespace tilec::cutile
