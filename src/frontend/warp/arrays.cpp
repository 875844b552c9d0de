#include "frontend/warp/arrays.hpp"

#include <algorithm>

#include "frontend/eval/program.hpp"
#include "frontend/warp/dialect.hpp"
#include "frontend/warp/functions.hpp"
#include "frontend/warp/tiles.hpp"

namespace tilec::warp {
namespace {

using ir::AtomicKind;
using Kind = Type::Kind;

ir::Attributes atomic_attributes(AtomicKind kind) {
  // A lock is taken and released by exchanges, which must order the accesses between them.
  const bool exchanges = kind == AtomicKind::Exchange || kind == AtomicKind::CompareExchange;
  return {.atomic = kind,
          .order = exchanges ? ir::MemoryOrder::AcquireRelease : ir::MemoryOrder::Relaxed,
          .in_bounds = true,
          .per_lane = true};
}

/// The atomic that `op=` is on scalars of this dtype, if it is one.
std::optional<AtomicKind> atomic_for(std::optional<Operator> op, const Type& type) {
  const bool is_whole = std::ranges::all_of(leaves_of(type), ir::is_integer, &Leaf::dtype);
  if (op == Operator::Add || op == Operator::Sub) return AtomicKind::Add;
  if (op == Operator::BitAnd && is_whole) return AtomicKind::And;
  if (op == Operator::BitOr && is_whole) return AtomicKind::Or;
  if (op == Operator::BitXor && is_whole) return AtomicKind::Xor;
  return std::nullopt;
}

/// Whether no other lane can reach the array.
bool is_private(const Value* array) {
  while (array->op != nullptr && array->op->is(ir::Pure) && !array->op->operands.empty())
    array = array->op->operands[0];
  return array->made_by(OpKind::Alloc) != nullptr && array->op->attributes.per_lane;
}

Value* is_null(ir::Builder& build, Value* array) {
  return build.value(OpKind::IsNull, {array}, ir::Type::scalar(DType::Bool));
}

Object negated(Evaluator& ev, const Object& value) {
  Values leaves = flatten(ev, value);
  for (Value*& leaf : leaves) {
    if (leaf->dtype() != DType::Bool) leaf = ev.builder().apply(OpKind::Neg, {leaf});
  }
  return unflatten(type_of(value), leaves);
}

Builtin atomic(const char* name, AtomicKind kind, bool negates = false) {
  return {
      name, "arr, *operands, i?, j?, k?, l?, compare?, value?", [=](Call& call) {
        Evaluator& ev = call.ev;
        Objects indices = call.rest("operands");
        for (const char* keyword : {"i", "j", "k", "l", "compare", "value"}) {
          if (call.has(keyword)) indices.push_back(call[keyword]);
        }
        const auto* tile = call["arr"].as<Tile>();
        const Object array = reachable(ev, call["arr"]);
        if (tile == nullptr && array.as<Array>() == nullptr) call.get<Array>("arr");
        const int rank = type_of(array).rank();
        const bool compares = kind == AtomicKind::CompareExchange;
        if (std::ssize(indices) != rank + (compares ? 2 : 1))
          ev.fail(cat('`', name, "` takes an array, one index for each of its axes, and a value"));
        const Object value = indices.back();
        const Object expected = compares ? indices[rank] : Object();
        indices.resize(rank);
        const Cell cell = tile != nullptr ? tile->writable(ev).cell(ev, indices)
                                          : array.as<Array>()->cell(ev, indices);
        return cell.update(ev, kind, negates ? negated(ev, value) : value, expected);
      }};
}

/// `wp.zeros` in a kernel: an array of each lane's own.
Object local_array(Call& call, bool is_cleared) {
  Evaluator& ev = call.ev;
  if (!ev.in_kernel()) ev.fail("an array that host code makes has no value here");
  const Shape shape = shape_argument(ev, call["shape"]);
  const Type type =
      Type::of(Kind::Array, type_argument(ev, call["dtype"]), Shape(shape.size(), ir::kDynamic));
  if (shape.size() > 4 || std::ranges::count(shape, ir::kDynamic) != 0 || !type.is_concrete())
    ev.fail("a local array needs a type, and 1 to 4 positive extents");
  auto [dtype, extents] = storage_of(type.element());
  extents.insert(extents.begin(), shape.begin(), shape.end());
  ir::Builder build = ev.builder();
  const auto array = std::make_shared<Array>(type, build.alloc(dtype, extents, true));
  if (!is_cleared) return array;
  Objects indices;
  for (const int64_t extent : shape) {
    ir::Region& body =
        build.counted_loop({build.integer(0), build.integer(extent), build.integer(1)}).region();
    indices.emplace_back(body.argument(0));
    build = build.inside(body);
  }
  ev.in_region(build.region(), [&] {
    array->cell(ev, indices).assign(ev, {.value = zero_of(ev, type.element())});
    return Object();
  });
  return array;
}

}  // namespace

Object Cell::load(Evaluator& ev) const {
  Values leaves;
  for (const Place& place : places_)
    leaves.push_back(
        ev.builder().gather(place.array, place.indices, {}, nullptr, nullptr, {.in_bounds = true}));
  return unflatten(type_, leaves);
}

void Cell::assign(Evaluator& ev, const eval::Assignment& assignment) const {
  // The assignment is made to a loaded copy; the scalars that differ afterwards are the ones meant.
  eval::Assignment local = assignment;
  local.root = load(ev);
  Object part = local.root;
  for (auto step = local.steps.begin(); step != local.steps.end(); ++step) {
    if (part.as<StoredArray>() != nullptr) {  // the rest leads into another array
      Warp::of(ev).assign(ev, {part, {step, local.steps.end()}, local.op, local.value});
      return;
    }
    part = follow(ev, part, *step);
  }
  const bool is_shared = !places_.empty() && !is_private(places_[0].array);
  const bool is_plain =
      is_shared && type_of(part) == type_of(local.value) && !type_of(part).is(Kind::Array);
  const bool is_authors = local.op && !local.steps.empty() &&
                          user_operator(ev, *local.op, {part, local.value}) != nullptr;
  const auto kind = is_plain && !is_authors ? atomic_for(local.op, type_of(part)) : std::nullopt;
  if (kind && std::exchange(local.op, std::nullopt) == Operator::Sub)
    local.value = negated(ev, local.value);
  const Values before = flatten(ev, local.root);
  const Values after =
      flatten(ev, conform(ev, Warp::of(ev).assign(ev, local), type_, "the value stored"));
  const std::vector<bool> is_summed = summed_leaves(type_);
  // A part that is read at a run-time index and put back is a choice among old scalars.
  const std::function<bool(Value*)> is_old = [&](Value* value) {
    const ir::Op* choice = value->made_by(OpKind::Select);
    return std::ranges::count(before, value) > 0 ||
           (choice != nullptr && is_old(choice->operands[1]) && is_old(choice->operands[2]));
  };
  ir::Builder build = ev.builder();
  for (size_t i = 0; i < after.size(); ++i) {
    Value* value = after[i];
    Value* mask = nullptr;
    while (value->made_by(OpKind::Select) != nullptr && value != before[i]) {
      // A run-time index selects between the new scalar and the old one.
      Value* other = value->op->operands[2];
      if (!is_old(other)) break;
      mask = mask == nullptr ? value->op->operands[0]
                             : build.apply(OpKind::And, {mask, value->op->operands[0]});
      value = value->op->operands[1];
    }
    if (is_old(value) || (kind && !is_summed[i])) continue;
    const Place& place = places_[i];
    if (kind) {
      build.atomic(place.array, place.indices, value, mask, atomic_attributes(*kind));
    } else {
      build.scatter(place.array, place.indices, value, mask, {.in_bounds = true, .per_lane = true});
    }
  }
}

Object Cell::update(Evaluator& ev, AtomicKind kind, const Object& value,
                    const Object& expected) const {
  Values leaves = flatten(ev, conform(ev, value, type_, "the value of an atomic"));
  const Values compared =
      expected.is_none() ? Values(leaves.size())
                         : flatten(ev, conform(ev, expected, type_, "the value to compare with"));
  const std::vector<bool> is_summed = summed_leaves(type_);
  const bool on_bits = kind == AtomicKind::And || kind == AtomicKind::Or || kind == AtomicKind::Xor;
  ir::Builder build = ev.builder();
  for (size_t i = 0; i < leaves.size(); ++i) {
    const DType dtype = leaves[i]->dtype();
    const bool compares = kind == AtomicKind::Min || kind == AtomicKind::Max;
    const bool exists = ir::bit_width(dtype) >= 32 ||
                        (ir::is_float(dtype) && kind == AtomicKind::Add) ||
                        (dtype == DType::BF16 && compares);
    if ((on_bits && !ir::is_integer(dtype)) || (!exists && !type_.is(Kind::Struct)))
      ev.fail(cat("this atomic does not apply to ", type_));
    const Place& place = places_[i];
    leaves[i] = is_summed[i] ? build.atomic(place.array, place.indices, leaves[i], nullptr,
                                            atomic_attributes(kind), compared[i])
                             : build.gather(place.array, place.indices, {});
  }
  return unflatten(type_, leaves);
}

Array::Array(Type of, Value* memory, Shape steps, Values lookups)
    : type(std::move(of)), memory_(memory), steps_(std::move(steps)), lookups_(std::move(lookups)) {
  steps_.resize(type.rank(), 1);
}

Objects Array::parts() const {
  Objects all = {memory_};
  all.insert(all.end(), lookups_.begin(), lookups_.end());
  return all;
}

Object Array::with_parts(Objects parts) {
  Values lookups = lookups_;
  for (size_t i = 1; i < parts.size(); ++i) lookups[i - 1] = parts[i].value();
  return make<Array>(type, parts[0].value(), steps_, lookups);
}

bool Array::same_form(const Entity& other) const {
  const auto* array = dynamic_cast<const Array*>(&other);
  return array != nullptr && array->type == type && array->steps_ == steps_;
}

Value* Array::extent(ir::Builder& build, int axis) const {
  Value* covered = build.cast(build.extent(memory_, axis), DType::I32);
  if (!lookups_.empty()) {
    Value* listed = build.cast(build.extent(lookups_[axis], 0), DType::I32);
    return build.apply(OpKind::Select, {is_null(build, lookups_[axis]), covered, listed});
  }
  return build.apply(OpKind::CeilDiv, {covered, build.integer(std::abs(steps_[axis]))});
}

std::optional<Object> Array::attribute(Evaluator& ev, const std::string& name) {
  if (name == "_has_steps")
    return std::ranges::count(steps_, 1) != type.rank() || !lookups_.empty();
  if (name == "ptr")
    return ev.builder().value(OpKind::AddressOf, {memory_}, ir::Type::scalar(DType::U64));
  if (name != "shape" && name != "size") return TypeObject(type).attribute(ev, name);
  ir::Builder build = ev.builder();
  Objects extents(4, ir::Scalar::of_int(DType::I32, 0));  // Warp's shape always has four entries
  Value* size = build.integer(1);
  for (int axis = 0; axis < type.rank(); ++axis) {
    Value* length = extent(build, axis);
    extents[axis] = length;
    size = build.apply(OpKind::Mul, {size, length});
  }
  if (name == "size") return size;
  return make<Aggregate>(Type::of(Kind::Vector, Type::scalar(DType::I32), {4}), extents);
}

Value* Array::position(Evaluator& ev, const Object& index, int axis) const {
  ir::Builder build = ev.builder();
  Value* at = integer_value(ev, index, "an index");
  if (!is_natural(at)) at = from_start(build, at, extent(build, axis));
  if (!lookups_.empty()) {
    at = build.cast(at, DType::I32);
    Value* is_listed = build.apply(OpKind::Not, {is_null(build, lookups_[axis])});
    return build.gather(lookups_[axis], {at}, {}, is_listed, at);
  }
  if (steps_[axis] == 1) return at;
  at = build.apply(OpKind::Mul,
                   {build.cast(at, DType::I64), build.integer(steps_[axis], DType::I64)});
  if (steps_[axis] > 0) return at;
  Value* last =
      build.apply(OpKind::Sub, {build.extent(memory_, axis), build.integer(1, DType::I64)});
  return build.apply(OpKind::Add, {last, at});
}

Object Array::sliced(Evaluator& ev, const eval::Slice& slice, int axis) const {
  const int64_t step =
      slice.step.is_none() ? 1 : ev.constant_int(slice.step, "the step of a slice");
  if (!lookups_.empty()) ev.fail("an indexed array cannot be sliced", ErrorKind::Unsupported);
  if (step == 0) ev.fail("the step of a slice cannot be zero", ErrorKind::Value);
  ir::Builder build = ev.builder();
  const auto plus = [&](Value* a, int64_t b) {
    return build.apply(OpKind::Add, {a, build.integer(b)});
  };
  Value* length = extent(build, axis);
  // Bounds are put in rising order, and clamped as Python does.
  const auto bound = [&](const Object& given, Value* missing) {
    if (given.is_none()) return missing;
    Value* at =
        from_start(build, build.cast(integer_value(ev, given, "a bound"), DType::I32), length);
    at = build.apply(OpKind::Max, {plus(at, step < 0 ? 1 : 0), build.integer(0)});
    return build.apply(OpKind::Min, {at, length});
  };
  Value* low = bound(step > 0 ? slice.start : slice.stop, build.integer(0));
  Value* high = bound(step > 0 ? slice.stop : slice.start, length);
  const int64_t old = steps_[axis];
  Value* span = build.apply(OpKind::Sub, {high, low});
  span = plus(build.apply(OpKind::Mul, {span, build.integer(std::abs(old))}), 1 - std::abs(old));
  Value* first = build.apply(OpKind::Max, {old > 0 ? low : plus(high, -1), build.integer(0)});
  Shape steps = steps_;
  steps[axis] *= step;
  const auto result =
      std::make_shared<Array>(type,
                              build.slice(memory_, axis, position(ev, first, axis),
                                          build.apply(OpKind::Max, {span, build.integer(0)})),
                              steps);
  const auto start =
      slice.start.is_none() && step > 0 ? ir::Int{0} : slice.start.integer().value_or(-1);
  const auto stop = slice.stop.integer().value_or(-1);
  if (axis == 0 && start >= 0 && stop >= 0)
    result->fixed_length_ = std::ssize(ev.items(make<eval::Range>(start, stop, step)));
  return result;
}

Object Array::item(Evaluator& ev, const Object& index) {
  const Objects indices = eval::tuple_or_single(index);
  if (std::ssize(indices) > type.rank()) ev.fail(cat("too many indices for ", type));
  const auto is_slice = [](const Object& item) { return item.as<eval::Slice>() != nullptr; };
  if (std::ssize(indices) == type.rank() && std::ranges::none_of(indices, is_slice))
    return cell(ev, indices).load(ev);
  Object result = shared_from_this();
  for (auto axis = static_cast<int>(indices.size()); axis-- > 0;) {
    const Array& whole = *result.as<Array>();
    if (is_slice(indices[axis])) {
      result = whole.sliced(ev, *indices[axis].as<eval::Slice>(), axis);
      continue;
    }
    Shape steps = whole.steps_;
    steps.erase(steps.begin() + axis);
    Values lookups = whole.lookups_;
    if (!lookups.empty()) lookups.erase(lookups.begin() + axis);
    Type rest = whole.type;
    rest.shape.pop_back();
    result = make<Array>(
        rest, ev.builder().sub_array(whole.memory_, axis, whole.position(ev, indices[axis], axis)),
        steps, lookups);
  }
  return result;
}

std::optional<Objects> Array::items(Evaluator& ev) {
  if (!fixed_length_) return std::nullopt;
  Objects all;
  for (int64_t i = 0; i < *fixed_length_; ++i) all.push_back(item(ev, i));
  return all;
}

Cell Array::cell(Evaluator& ev, const Objects& indices) const {
  Values positions;
  for (int axis = 0; axis < type.rank(); ++axis)
    positions.push_back(position(ev, indices[axis], axis));
  const Type& element = type.element();
  std::vector<Cell::Place> places;
  if (element.is(Kind::Struct)) {
    for (Value* plane : planes(ev)) places.push_back({plane, positions});
    return {element, places};
  }
  const Shape strides = ir::row_major_strides(element.shape);
  for (int64_t i = 0; i < ir::element_count(element.shape); ++i) {
    Values& all = places.emplace_back(Cell::Place{memory_, positions}).indices;
    for (int axis = 0; axis < element.rank(); ++axis)
      all.push_back(ev.builder().integer(i / strides[axis] % element.shape[axis]));
  }
  return {element, places};
}

Values Array::planes(Evaluator& ev) const {
  ir::Builder build = ev.builder();
  Values planes;
  if (type.element().is(Kind::Struct)) {
    for (const Leaf& leaf : leaves_of(type.element()))
      planes.push_back(build.value(OpKind::Field, {memory_},
                                   ir::Type::array(leaf.dtype, type.rank()),
                                   {.offset = leaf.offset}));
    return planes;
  }
  planes = {memory_};
  for (const int64_t extent : type.element().shape) {
    for (Value* whole : std::exchange(planes, {})) {
      for (int64_t i = 0; i < extent; ++i)
        planes.push_back(build.sub_array(whole, type.rank(), build.integer(i)));
    }
  }
  return planes;
}

std::optional<Object> StoredArray::attribute(Evaluator& ev, const std::string& name) {
  if (name == "ptr") return components[0];
  if (name == "size") return ev.attribute(reachable(ev, shared_from_this()), name);
  if (name != "shape") return TypeObject(type).attribute(ev, name);
  const Object extents = type_object(Type::of(Kind::Vector, Type::scalar(DType::I32), {4}));
  // They follow the descriptor's two pointers.
  return ev.call(arithmetic_functions().at("cast"),
                 {{eval::make_tuple({components[2], components[3]}), extents}});
}

Object StoredArray::item(Evaluator& ev, const Object& index) {
  return ev.item(reachable(ev, shared_from_this()), index);
}

std::vector<bool> summed_leaves(const Type& type, bool is_field) {
  std::vector<bool> all;
  if (type.is(Kind::Struct)) {
    for (const Type& part : type.parts)
      std::ranges::copy(summed_leaves(part, true), std::back_inserter(all));
    return all;
  }
  for (const Leaf& leaf : leaves_of(type)) {
    const bool is_small = ir::is_integer(leaf.dtype) && ir::bit_width(leaf.dtype) < 32;
    all.push_back(!type.is(Kind::Array) && leaf.dtype != DType::Bool && !(is_field && is_small));
  }
  return all;
}

std::pair<DType, Shape> storage_of(const Type& element) {
  if (element.is(Kind::Struct)) return {DType::U8, {size_of(element)}};
  return {element.is_packed() ? element.element().dtype : element.dtype, element.shape};
}

const Members& array_functions() {
  static const Members kFunctions = eval::members({
      {"zeros", "shape, dtype", [](Call& call) { return local_array(call, true); }},
      {"empty", "shape, dtype", [](Call& call) { return local_array(call, false); }},
      atomic("atomic_add", AtomicKind::Add),
      atomic("atomic_sub", AtomicKind::Add, true),
      atomic("atomic_min", AtomicKind::Min),
      atomic("atomic_max", AtomicKind::Max),
      atomic("atomic_and", AtomicKind::And),
      atomic("atomic_or", AtomicKind::Or),
      atomic("atomic_xor", AtomicKind::Xor),
      atomic("atomic_exch", AtomicKind::Exchange),
      atomic("atomic_cas", AtomicKind::CompareExchange),
  });
  return kFunctions;
}

}  // namespace tilec::warp
