#include <algorithm>

#include "frontend/warp/arrays.hpp"
#include "frontend/warp/dialect.hpp"
#include "frontend/warp/rewrites.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"

// Arrays that are reached through an address, and Warp's descriptor of an array: its data and its
// gradient, four int32 extents, four int32 strides in bytes, and its rank.

namespace tilec::warp {
namespace {

constexpr int kMostRank = 4;
constexpr size_t kExtentsWord = 2;
constexpr size_t kStridesWord = 4;

/// `extents` and `strides` are int64, and the strides count the scalars of the elements.
std::shared_ptr<Array> array_at(Evaluator& ev, const Type& type, Value* address, Values extents,
                                Values strides) {
  ir::Builder build = ev.builder();
  const auto [dtype, inner] = storage_of(type.element());
  for (const int64_t extent : inner) extents.push_back(build.integer(extent, DType::I64));
  for (const int64_t stride : ir::row_major_strides(inner))
    strides.push_back(build.integer(stride, DType::I64));
  Values operands = {address};
  operands.insert(operands.end(), extents.begin(), extents.end());
  operands.insert(operands.end(), strides.begin(), strides.end());
  return std::make_shared<Array>(
      type, build.value(OpKind::ArrayAt, operands,
                        ir::Type::array(dtype, static_cast<int>(extents.size()))));
}

}  // namespace

Object array_from_pointer(Evaluator& ev, const Type& element, const Object& pointer,
                          const Object& shape) {
  ir::Builder build = ev.builder();
  Values extents;
  for (const Object& extent : eval::tuple_or_single(shape))
    extents.push_back(build.cast(integer_value(ev, extent, "an extent"), DType::I64));
  const Type type = Type::of(Type::Kind::Array, element, Shape(extents.size(), ir::kDynamic));
  if (!type.is_concrete() || type.rank() > kMostRank)
    ev.fail("an array at an address needs a type, and 1 to 4 extents");
  Values strides(extents.size(),
                 build.integer(ir::element_count(storage_of(element).second), DType::I64));
  for (size_t axis = extents.size() - 1; axis-- > 0;)
    strides[axis] = build.apply(OpKind::Mul, {strides[axis + 1], extents[axis + 1]});
  integer_value(ev, pointer, "`ptr`");
  const auto array =
      array_at(ev, type, scalar_value(ev, cast_scalar(ev, pointer, DType::U64)), extents, strides);
  if (!Warp::of(ev).in_library) Warp::of(ev).addressed.push_back(array->memory());
  return array;
}

Object reachable(Evaluator& ev, const Object& value) {
  const auto* stored = value.as<StoredArray>();
  if (stored == nullptr) return value;
  if (stored->type.name == kIndexed)
    ev.fail("an indexed array in a struct cannot be reached", ErrorKind::Unsupported);
  ir::Builder build = ev.builder();
  const Values words = flatten(ev, value);
  const auto field = [&](size_t first, int axis) {
    Value* word = build.apply(OpKind::Shr,
                              {words[first + axis / 2], build.integer(axis % 2 * 32, DType::U64)});
    return build.cast(build.cast(word, DType::I32), DType::I64);
  };
  Value* size = build.integer(ir::byte_size(storage_of(stored->type.element()).first), DType::I64);
  Values extents;
  Values strides;
  for (int axis = 0; axis < stored->type.rank(); ++axis) {
    extents.push_back(field(kExtentsWord, axis));
    strides.push_back(build.apply(OpKind::Div, {field(kStridesWord, axis), size}));
  }
  const auto array = array_at(ev, stored->type, words[0], extents, strides);
  if (!Warp::of(ev).in_library) Warp::of(ev).addressed.push_back(array->memory());
  return array;
}

Object Warp::conform(Evaluator& ev, const Object& value, const Object& model) {
  if (model.as<Array>() != nullptr) return reachable(ev, value);
  const auto* array = value.as<Array>();
  if (array == nullptr || model.as<StoredArray>() == nullptr) return value;
  const Values words = descriptor_of(ev, value);
  return make<StoredArray>(array->type, Objects(words.begin(), words.end()));
}

Values descriptor_of(Evaluator& ev, const Object& value) {
  const Array& array = *value.as<Array>();
  if (ev.truth(ev.attribute(value, "_has_steps")))
    ev.fail("an indexed array, or a slice with a step, cannot be stored", ErrorKind::Unsupported);
  ir::Builder build = ev.builder();
  Values words(leaves_of(array.type).size(), build.integer(0, DType::U64));
  words.front() = build.value(OpKind::AddressOf, {array.memory()}, ir::Type::scalar(DType::U64));
  words.back() = build.integer(array.type.rank(), DType::U64);
  const auto put = [&](size_t first, int axis, Value* number) {
    Value* bits = build.cast(build.cast(number, DType::U32), DType::U64);
    Value*& word = words[first + axis / 2];
    word = build.apply(
        OpKind::Or,
        {word, build.apply(OpKind::Shl, {bits, build.integer(axis % 2 * 32, DType::U64)})});
  };
  Value* size = build.integer(ir::byte_size(array.memory()->dtype()), DType::I64);
  for (int axis = 0; axis < array.type.rank(); ++axis) {
    Value* stride = build.value(OpKind::Stride, {array.memory()}, size->type, {.axis = axis});
    put(kExtentsWord, axis, build.extent(array.memory(), axis));
    put(kStridesWord, axis, build.apply(OpKind::Mul, {stride, size}));
  }
  return words;
}

std::optional<Diagnostic> untracked_access(const ir::Region& body, const Values& addressed) {
  const std::function<bool(const Value*, int)> is_addressed = [&](const Value* array, int depth) {
    constexpr int kDeepest = 8;
    Values sources = ir::incoming_values(array);
    if (array->op != nullptr && array->op->is(ir::Pure) && !array->op->operands.empty())
      sources = {array->op->operands[0]};
    return std::ranges::count(addressed, array) != 0 ||
           (array->type.is_array() && depth < kDeepest &&
            std::ranges::any_of(
                sources, [&](const Value* source) { return is_addressed(source, depth + 1); }));
  };
  std::optional<Diagnostic> found;
  if (addressed.empty()) return found;
  ir::walk(body, [&](const ir::Op& op) {
    if (found || !ir::Access::matches(op) || !ir::is_float(op.operands[0]->dtype()) ||
        !is_addressed(op.operands[0], 0))
      return;
    found = {.kind = ErrorKind::Unsupported,
             .location = op.location,
             .message = "this array is reached through an address, so its gradient is unknown",
             .notes = {"pass the array as a parameter, or give the function a `wp.func_grad`"}};
  });
  return found;
}

}  // namespace tilec::warp
