#include "frontend/warp/types.hpp"

#include <algorithm>

#include "frontend/eval/signature.hpp"
#include "frontend/warp/address_of.hpp"
#include "frontend/warp/arrays.hpp"
#include "frontend/warp/dialect.hpp"
#include "frontend/warp/host.hpp"
#include "frontend/warp/tiles.hpp"
#include "support/arithmetic.hpp"
#include "support/limits.hpp"

namespace tilec::warp {
namespace {

using Kind = Type::Kind;

constexpr int64_t kArrayBytes = 56;
constexpr int64_t kIndexedArrayBytes = 104;
constexpr std::array<std::pair<DType, const char*>, 11> kSuffixes = {{
    {DType::F32, "f"},
    {DType::F64, "d"},
    {DType::F16, "h"},
    {DType::I8, "b"},
    {DType::U8, "ub"},
    {DType::I16, "s"},
    {DType::U16, "us"},
    {DType::I32, "i"},
    {DType::U32, "ui"},
    {DType::I64, "l"},
    {DType::U64, "ul"},
}};

std::string packed_name(const Type& type) {
  const auto* suffix =
      std::ranges::find(kSuffixes, type.element().dtype, &decltype(kSuffixes)::value_type::first);
  const bool is_short = type.element().is(Kind::Scalar) && suffix != kSuffixes.end();
  const std::string end = is_short ? suffix->second : cat('_', type.element());
  const auto extent = [](int64_t n) { return n == ir::kDynamic ? "N" : cat(n); };
  if (type.is(Kind::Quaternion)) return "quat" + end;
  if (type.is(Kind::Transform)) return "transform" + end;
  const bool is_wide = std::ranges::max(type.shape) > 9;
  return cat(type.is(Kind::Vector) ? "vec" : "mat", join(type.shape, is_wide ? "x" : "", extent),
             end);
}

std::optional<Type> generic_type(const eval::Generic& generic) {
  if (generic.origin == "Any") return Type();
  if (generic.origin != "tuple") return std::nullopt;
  Type tuple{Kind::Tuple};
  for (const Object& item : generic.arguments) {
    if (item.is(eval::ellipsis())) return Type();
    tuple.parts.push_back(as_type(item).value_or(Type()));
  }
  return tuple;
}

int64_t extent_argument(Evaluator& ev, const Object& object) {
  const auto* generic = object.as<eval::Generic>();
  if (generic != nullptr && generic->origin == "Literal")
    return extent_argument(ev, generic->arguments[0]);
  if (as_type(object)) return ir::kDynamic;
  if (object.is_bool()) ev.fail("an extent cannot be a bool");
  const int64_t extent = ev.constant_int(decay(object), "an extent");
  if (extent < 0) ev.fail("an extent cannot be negative", ErrorKind::Value);
  return extent == 0 ? ir::kDynamic : extent;
}

/// `wp.array[...]` or `wp.tile[...]`, from the type of the elements and the rank or the extents.
Object narrowed(Evaluator& ev, Type type, const Object& element, const Object& size) {
  if (!element.is_none()) type.parts = {type_argument(ev, element)};
  if (size.is_none()) {
    if (type.is(Kind::Array) && type.shape.empty()) type.shape = {ir::kDynamic};
    return type_object(type);
  }
  type.shape = shape_argument(ev, size);
  if (type.is(Kind::Array)) {
    if (type.rank() != 1 || type.shape[0] > 4) ev.fail("an array has 1 to 4 dimensions");
    type.shape = Shape(std::max<int64_t>(type.shape[0], 0), ir::kDynamic);
  }
  return type_object(type);
}

/// `wp.types.vector` and its kin give a type on the host, and a value in a kernel.
Builtin family(const char* name, Kind kind, const Shape& open) {
  return {name, "*values, length?, shape?, dtype?, **parts", [=](Call& call) -> Object {
            Evaluator& ev = call.ev;
            Objects values = call.rest("values");
            Object size = call.has("length") ? call["length"] : call["shape"];
            Object dtype = call["dtype"];
            const bool names_type = !ev.in_kernel() || (!values.empty() && as_type(values.back()));
            if (names_type && !values.empty() && as_type(values.back()) && dtype.is_none()) {
              dtype = values.back();
              values.pop_back();
            }
            if (names_type && values.size() == 1 && size.is_none())
              size = std::exchange(values, {})[0];
            const Type type = Type::of(kind, dtype.is_none() ? Type() : type_argument(ev, dtype),
                                       size.is_none() ? open : shape_argument(ev, size));
            if (type.shape.size() != open.size()) ev.fail("a matrix has two extents, a vector one");
            int64_t count = 1;
            for (const int64_t extent : type.shape) {
              if (extent == ir::kDynamic || extent == 0) continue;
              if (extent < 0 || extent > limits::kAggregateScalars / count)
                ev.fail(cat("a ", name, " has from 1 to ", limits::kAggregateScalars, " scalars"),
                        ErrorKind::Limit);
              count *= extent;
            }
            if (names_type && values.empty()) return type_object(type);
            Arguments arguments{values};
            const auto& parts = call.get<eval::Dict>("parts");
            for (size_t i = 0; i < parts.keys.size(); ++i)
              arguments.keywords.emplace_back(str(parts.keys[i]), parts.values[i]);
            return ev.call(type_object(type), arguments);
          }};
}

void add_packed_types(Members& table) {
  const auto add = [&](const std::string& stem, Kind kind, const Shape& shape, size_t dtypes) {
    for (size_t i = 0; i < dtypes; ++i) {
      table[stem + kSuffixes.at(i).second] =
          type_object(Type::of(kind, Type::scalar(kSuffixes.at(i).first), shape));
    }
    table[stem] = table[stem + 'f'];
  };
  constexpr size_t kFloats = 3;
  for (const int64_t n : {2, 3, 4}) {
    add(cat("vec", n), Kind::Vector, {n}, kSuffixes.size());
    add(cat("mat", n, n), Kind::Matrix, {n, n}, kFloats);
  }
  add("quat", Kind::Quaternion, {4}, kFloats);
  add("transform", Kind::Transform, {7}, kFloats);
  add("spatial_vector", Kind::Vector, {6}, kFloats);
  add("spatial_matrix", Kind::Matrix, {6, 6}, kFloats);
}

}  // namespace

bool Type::is_concrete() const {
  if (is(Kind::Any) || !std::ranges::all_of(parts, &Type::is_concrete)) return false;
  return is(Kind::Array) ? !shape.empty() : std::ranges::count(shape, ir::kDynamic) == 0;
}

bool Type::accepts(const Type& actual) const {
  if (is(Kind::Reference)) return element().accepts(actual);
  if (is(Kind::Any)) {
    if (name.empty()) return true;
    return actual.is(Kind::Scalar) &&
           (ir::is_float(actual.dtype) ? name != "Int"
                                       : name != "Float" && actual.dtype != DType::Bool);
  }
  const auto fits = [](int64_t wanted, int64_t given) {
    return wanted == ir::kDynamic || wanted == given;
  };
  // A function on arrays is inlined, so it serves indexed ones too.
  const bool is_kin = name == actual.name || (is(Kind::Array) && name.empty());
  return kind == actual.kind && dtype == actual.dtype && is_kin && fields == actual.fields &&
         (shape.empty() || std::ranges::equal(shape, actual.shape, fits)) &&
         std::ranges::equal(parts, actual.parts, std::mem_fn(&Type::accepts));
}

std::string to_string(const Type& type) {
  switch (type.kind) {
    case Kind::Any: return type.name.empty() ? "Any" : type.name;
    case Kind::Scalar: return type.dtype == DType::Bool ? "bool" : to_string(type.dtype);
    case Kind::Struct: return type.name;
    case Kind::Tuple: return cat("tuple[", join(type.parts), ']');
    case Kind::Array:
      return cat(type.name, "array", type.rank() > 1 ? cat(type.rank(), 'd') : "", '[',
                 type.element(), ']');
    case Kind::Tile:
      return cat("tile[", type.element(), type.shape.empty() ? "" : ", ", join(type.shape), ']');
    case Kind::Reference: return cat("ref[", type.element(), ']');
    default: return packed_name(type);
  }
}

bool TypeObject::equals(const Entity& other) const {
  const auto* object = dynamic_cast<const TypeObject*>(&other);
  return object != nullptr && object->type == type;
}

std::optional<Object> TypeObject::attribute(Evaluator& ev, const std::string& name) {
  if (members.contains(name)) return members.at(name);
  if (name == "__instancecheck__" && ev.host_run() != nullptr) return instance_test(type);
  if (name == "__name__" || name == "key") return eval::make_string(repr());
  if (type.parts.empty() || type.is(Kind::Struct)) return std::nullopt;
  if (name == "dtype" || name == "_wp_scalar_type_") return type_object(type.element());
  if (name == "ndim") return type.rank();
  if (type.is(Kind::Array)) return std::nullopt;
  if (name == "_derive_") {  // a subclass of a vector or a matrix is that type
    return make<Builtin>(repr(), "**members", [own = type, inherited = members](Call& call) {
      Members all = inherited;
      for (const auto& [member, value] : call.get<eval::Dict>("members").named()) {
        if (member == "__init__" || member == "__new__")
          call.ev.fail(cat("a subclass of ", own, " cannot have its own `", member, '`'));
        all[member] = value;
      }
      return make<TypeObject>(own, all);
    });
  }
  if (name == "length" || name == "_length_") return ir::element_count(type.shape);
  if (name == "shape" || name == "_shape_") return eval::shape_tuple(type.shape);
  return std::nullopt;
}

Object TypeObject::call(Evaluator& ev, const Arguments& arguments) {
  if (auto made = ev.host_run() != nullptr ? construct_on_host(ev, type, arguments) : std::nullopt)
    return *made;
  const auto keyword = [&](std::string_view name) {
    const Object* found = find_named(arguments.keywords, name);
    return found != nullptr ? *found : Object();
  };
  if (type.is(Kind::Tile) && !keyword("dtype").is_none())
    return narrowed(ev, type, keyword("dtype"), keyword("shape"));
  if (type.is(Kind::Tile)) return ev.call(Warp::of(ev).library(ev, "_tile_of_lanes"), arguments);
  if (type.is(Kind::Array)) {
    if (ev.in_kernel() && !keyword("ptr").is_none()) {
      const Object dtype = keyword("dtype");
      return array_from_pointer(ev, dtype.is_none() ? type.element() : type_argument(ev, dtype),
                                keyword("ptr"), keyword("shape"));
    }
    if (!arguments.positional.empty() || !keyword("data").is_none() || !keyword("ptr").is_none())
      ev.fail("an array cannot be made from data or a pointer here", ErrorKind::Unsupported);
    if (keyword("shape").is_none()) return narrowed(ev, type, keyword("dtype"), keyword("ndim"));
    const Objects extents = eval::tuple_or_single(keyword("shape"));
    if (extents.empty()) ev.fail("an array has 1 to 4 dimensions");
    return narrowed(ev, type, keyword("dtype"), std::ssize(extents));
  }
  return in_kernel(ev, [&](Evaluator& inner) { return construct(inner, type, arguments); });
}

Object TypeObject::item(Evaluator& ev, const Object& index) {
  const Objects given = eval::tuple_or_single(index);
  if (type.is(Kind::Reference)) return type_object(Type::of(type.kind, type_argument(ev, index)));
  if (!type.is(Kind::Array) && !type.is(Kind::Tile))
    return make<eval::ArraySpec>(ev, shared_from_this(), index);
  if (given.empty()) ev.fail("the type of the elements is missing");
  const Objects rest(given.begin() + 1, given.end());
  return narrowed(ev, type, given[0],
                  rest.empty() ? Object() : (rest.size() == 1 ? rest[0] : eval::make_tuple(rest)));
}

Object type_object(const Type& type) {
  return type.is(Kind::Scalar) ? eval::make_dtype(type.dtype) : make<TypeObject>(type);
}

std::optional<Type> as_type(const Object& object) {
  if (const auto* own = object.as<TypeObject>()) return own->type;
  if (const auto* scalar = object.as<eval::DTypeObject>()) return Type::scalar(scalar->dtype);
  if (const auto* generic = object.as<eval::Generic>()) return generic_type(*generic);
  if (const auto* spec = object.as<eval::ArraySpec>()) {
    return Type::of(Kind::Array, as_type(spec->element).value_or(Type()),
                    Shape(spec->extents.size(), ir::kDynamic));
  }
  const auto* python = object.as<Builtin>();
  if (python == nullptr) return std::nullopt;
  if (python->name == "float") return Type::scalar(DType::F32);
  if (python->name == "int") return Type::scalar(DType::I32);
  if (python->name == "bool") return Type::scalar(DType::Bool);
  return python->name == "Callable" || python->name == "tuple" ? std::optional(Type())
                                                               : std::nullopt;
}

Type type_argument(Evaluator& ev, const Object& object) {
  auto type = as_type(object);
  if (!type) ev.fail(cat(repr(object), " is not a type that a Warp kernel can use"));
  return *type;
}

Type type_of(const Object& object) {
  if (object.is_data()) return Type::scalar(dtype_of(object));
  if (const auto* aggregate = object.as<Aggregate>()) return aggregate->type;
  if (const auto* array = object.as<Array>()) return array->type;
  if (const auto* tile = object.as<Tile>()) return tile->type;
  if (object.as<VariableAddress>() != nullptr) return Type::scalar(DType::U64);
  const auto* sequence = object.as<eval::Sequence>();
  if (sequence == nullptr) return decay(object).is_data() ? type_of(decay(object)) : Type();
  Type tuple{Kind::Tuple};
  for (const Object& item : sequence->elements) tuple.parts.push_back(type_of(item));
  return tuple;
}

Shape shape_argument(Evaluator& ev, const Object& object) {
  const auto* generic = object.as<eval::Generic>();
  const auto* sequence = object.as<eval::Sequence>();
  Objects extents = sequence != nullptr ? sequence->elements : Objects{object};
  if (generic != nullptr && generic->origin == "tuple") extents = generic->arguments;
  Shape shape;
  for (const Object& extent : extents) shape.push_back(extent_argument(ev, extent));
  return shape;
}

int64_t alignment_of(const Type& type) {
  if (type.is(Kind::Array)) return alignof(void*);
  int64_t most = type.is(Kind::Scalar) ? ir::byte_size(type.dtype) : 1;
  for (const Type& part : type.parts) most = std::max(most, alignment_of(part));
  return most;
}

std::vector<int64_t> field_offsets(const Type& type) {
  std::vector<int64_t> offsets;
  int64_t end = 0;
  for (const Type& part : type.parts) {
    end = offsets.emplace_back(round_up(end, alignment_of(part))) + size_of(part);
  }
  return offsets;
}

int64_t size_of(const Type& type) {
  if (type.is(Kind::Scalar)) return ir::byte_size(type.dtype);
  if (type.is(Kind::Array)) return type.name == kIndexed ? kIndexedArrayBytes : kArrayBytes;
  if (type.is_packed()) return ir::element_count(type.shape) * size_of(type.element());
  if (type.parts.empty()) return 1;
  return round_up(field_offsets(type).back() + size_of(type.parts.back()), alignment_of(type));
}

std::vector<Leaf> leaves_of(const Type& type) {
  std::vector<Leaf> leaves;
  if (type.is(Kind::Struct) || type.is(Kind::Tuple)) {
    const std::vector<int64_t> offsets = field_offsets(type);
    for (size_t i = 0; i < offsets.size(); ++i) {
      for (const Leaf& leaf : leaves_of(type.parts[i]))
        leaves.push_back({leaf.dtype, offsets[i] + leaf.offset});
    }
    return leaves;
  }
  DType dtype = type.is_packed() ? type.element().dtype : type.dtype;
  if (type.is(Kind::Array)) dtype = DType::U64;
  for (int64_t at = 0; at < size_of(type); at += ir::byte_size(dtype))
    leaves.push_back({dtype, at});
  return leaves;
}

const Members& type_members() {
  static const Members kTypes = [] {
    Members table = eval::members({
        family("vector", Kind::Vector, {ir::kDynamic}),
        family("matrix", Kind::Matrix, {ir::kDynamic, ir::kDynamic}),
        family("quaternion", Kind::Quaternion, {4}),
        family("transformation", Kind::Transform, {7}),
    });
    table["vec"] = table["vector"];
    table["mat"] = table["matrix"];
    for (const auto& entry : kSuffixes)
      table[to_string(entry.first)] = eval::make_dtype(entry.first);
    table["bfloat16"] = eval::make_dtype(DType::BF16);
    table["bool"] = eval::make_dtype(DType::Bool);
    table["int"] = table["int32"];
    table["float"] = table["float32"];
    table["handle"] = table["uint64"];
    add_packed_types(table);
    for (const char* name : {"Float", "Int", "Scalar"}) table[name] = type_object({.name = name});
    table["Function"] = type_object({});
    for (const char* family : {"", kIndexed}) {
      for (int rank = 0; rank <= 4; ++rank) {
        Type type = Type::of(Kind::Array, {}, Shape(rank, ir::kDynamic));
        type.name = family;
        table[cat(family, "array", rank == 0 ? "" : cat(rank, 'd'))] = type_object(type);
      }
    }
    table["fixedarray"] = table["array"];
    table["tile"] = type_object(Type::of(Kind::Tile, {}));
    table["ref"] = type_object(Type::of(Kind::Reference, {}));
    return table;
  }();
  return kTypes;
}

}  // namespace tilec::warp
