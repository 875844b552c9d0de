#include "frontend/warp/parameters.hpp"

#include <algorithm>

#include "frontend/eval/signature.hpp"
#include "frontend/warp/dialect.hpp"
#include "frontend/warp/functions.hpp"
#include "ir/record.hpp"

namespace tilec::warp {
namespace {

using Kind = Type::Kind;

Object declare_array(ir::Kernel& kernel, ir::Parameter parameter, const Type& type,
                     const eval::ArraySpec* promises) {
  const auto [dtype, inner] = storage_of(type.element());
  parameter.type = ir::Type::array(dtype, type.rank() + static_cast<int>(inner.size()));
  parameter.extents = parameter.strides = type.shape;
  if (promises != nullptr) {
    parameter.extents = promises->extents;
    for (int axis = 0; axis < type.rank(); ++axis) {
      const int64_t stride = promises->strides[axis];
      if (stride != ir::kDynamic) parameter.strides[axis] = stride * ir::element_count(inner);
    }
  }
  std::ranges::copy(inner, std::back_inserter(parameter.extents));
  std::ranges::copy(ir::row_major_strides(inner), std::back_inserter(parameter.strides));
  parameter.float_fields =
      type.element().is(Kind::Struct) &&
      std::ranges::any_of(leaves_of(type.element()), ir::is_float, &Leaf::dtype);
  return make<Array>(type, kernel.add_parameter(parameter));
}

/// The names that a C struct gives the parts of a value; none where it holds a C array.
std::vector<std::string> part_names(const Type& type) {
  if (type.is(Kind::Struct)) return type.fields;
  if (type.rank() != 1 || type.shape[0] > 4) return {};
  std::vector<std::string> names = {"x", "y", "z", "w"};
  names.resize(type.shape[0]);
  return names;
}

/// A factory may make several structs of one name. The second is `Name_2`, and so on.
std::string unique_name(Evaluator& ev, const Type& type) {
  Objects& known = Warp::of(ev).library(ev, "_records").as<eval::Sequence>()->elements;
  int number = 1;
  bool is_known = false;
  for (const Object& other : known) {
    is_known = is_known || as_type(other) == type;
    if (!is_known && repr(other) == to_string(type)) ++number;
  }
  if (!is_known) known.push_back(type_object(type));
  return number == 1 ? to_string(type) : cat(type, '_', number);
}

std::shared_ptr<const ir::Record> record_for(Evaluator& ev, const Type& type) {
  if (!type.is_packed() && !type.is(Kind::Struct)) return nullptr;
  ir::Record record{unique_name(ev, type), size_of(type), {}, storage_of(type).second};
  const auto add = [&](const std::string& name, const Type& part, const Shape& extents = {}) {
    record.fields.push_back(
        {name, part.dtype, extents, record_for(ev, part), part.is(Kind::Array)});
  };
  const std::vector<std::string> names = part_names(type);
  for (size_t i = 0; i < names.size(); ++i) add(names[i], type.parts[type.is_packed() ? 0 : i]);
  if (type.is(Kind::Transform)) {
    add("p", Type::of(Kind::Vector, type.element(), {3}));
    add("q", Type::of(Kind::Quaternion, type.element(), {4}));
  } else if (type.is_packed() && names.empty()) {
    add("data", type.element(), type.shape);
  }
  if (type.is_packed() && type.element().dtype == DType::F32)
    record.alias = record.name.substr(0, record.name.size() - 1);
  return std::make_shared<ir::Record>(record);
}

/// What a host passes for an indexed array: its data, and a list of indices for each axis.
Type with_indices(Type array) {
  Type whole{.kind = Kind::Struct,
             .fields = {"data"},
             .name = cat("indexed", array.rank(), "d_", array.element())};
  array.name.clear();
  whole.parts = {array};
  for (int axis = 0; axis < array.rank(); ++axis) {
    whole.fields.push_back(cat("indices_", axis));
    whole.parts.push_back(Type::of(Kind::Array, Type::scalar(DType::I32), {ir::kDynamic}));
  }
  return whole;
}

/// `place` has the name, and says where in a record the value lies.
Object declare_part(Evaluator& ev, ir::Kernel& kernel, ir::Parameter place, const Type& type,
                    const eval::ArraySpec* promises = nullptr) {
  if (type.is(Kind::Scalar)) {
    place.type = ir::Type::scalar(type.dtype);
    return kernel.add_parameter(place);
  }
  const Type& element = type.is(Kind::Array) ? type.element() : type;
  if (!type.is_concrete() ||
      !(element.is(Kind::Scalar) || element.is_packed() || element.is(Kind::Struct)))
    ev.fail(cat("a kernel cannot take ", type), ErrorKind::Signature);
  if (type.is(Kind::Array) && type.name == kIndexed) {
    if (place.record) ev.fail("a struct cannot hold an indexed array", ErrorKind::Unsupported);
    Values arrays;
    for (const Object& part : declare_part(ev, kernel, place, with_indices(type)).entity()->parts())
      arrays.push_back(part.as<Array>()->memory());
    return make<Array>(type, arrays[0], Shape(), Values(arrays.begin() + 1, arrays.end()));
  }
  if (type.is(Kind::Array)) {
    place.element = record_for(ev, element);
    return declare_array(kernel, place, type, promises);
  }
  if (!place.record) {
    place.record = record_for(ev, type);
    place.record_name = place.name;
  }
  const std::vector<std::string> names = part_names(type);
  const size_t count = type.is_packed() ? ir::element_count(type.shape) : names.size();
  Objects parts;
  for (size_t i = 0; i < count; ++i) {
    ir::Parameter part = place;
    part.name += '_' + (names.empty() ? cat(i) : names[i]);
    part.offset += type.is_packed() ? static_cast<int64_t>(i) * size_of(type.element())
                                    : field_offsets(type)[i];
    parts.push_back(declare_part(ev, kernel, part, type.parts[type.is_packed() ? 0 : i]));
  }
  if (count == 0)
    declare_part(ev, kernel, place, Type::scalar(DType::U8));  // an empty struct is one byte
  return make<Aggregate>(type, parts);
}

}  // namespace

Type assumed_type(Type type) {
  if (type.is(Kind::Any)) return Type::scalar(type.name == "Int" ? DType::I32 : DType::F32);
  if (type.is(Kind::Array) && type.shape.empty()) type.shape = {ir::kDynamic};
  for (Type& part : type.parts) part = assumed_type(part);
  return type;
}

std::string signature_text(const Type& type) {
  if (type.is(Kind::Scalar)) return to_string(type.dtype);
  if (!type.is(Kind::Array)) return type.is_packed() ? cat("wp.", type) : type.name;
  return cat(signature_text(type.element()), '[',
             join(type.shape, ", ", [](int64_t) { return ':'; }), ']');
}

Object declare_parameter(Evaluator& ev, ir::Kernel& kernel, eval::Function& function,
                         const syntax::Parameter& parameter, const Object* given,
                         std::vector<Diagnostic>& notes) {
  const std::string& name = parameter.name;
  if (parameter.kind == syntax::Parameter::Kind::Rest ||
      parameter.kind == syntax::Parameter::Kind::KeywordRest)
    ev.fail("a kernel cannot take `*` or `**` parameters", ErrorKind::Syntax);
  if (given == nullptr || given->is(eval::ellipsis())) {
    const Type annotated = annotated_type(ev, function, parameter.annotation);
    const Type type = assumed_type(annotated);
    if (type != annotated)
      notes.push_back(
          {Severity::Note, ErrorKind::Signature, ev.here(),
           cat("assuming ", name, '=', signature_text(type), " in `", kernel.python_name, '`')});
    return declare_part(ev, kernel, {name}, type);
  }
  const Type annotated = annotated_type_or_any(ev, function, parameter.annotation);
  const auto type = as_type(*given);
  if (!type) {  // a value is built in
    const Object value = annotated.is(Kind::Scalar) ? adapt(ev, *given, annotated.dtype) : *given;
    return conform(ev, value, annotated, cat('`', name, '`'));
  }
  if (!annotated.accepts(*type) && !function.attribute(ev, kRetyped))
    ev.fail(cat('`', name, "` is annotated as ", annotated, ", but the signature gives ", *type),
            ErrorKind::Signature);
  return declare_part(ev, kernel, {name}, *type, given->as<eval::ArraySpec>());
}

}  // namespace tilec::warp
