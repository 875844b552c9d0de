#include "frontend/cutile/dialect.hpp"

#include <algorithm>
#include <span>

#include "frontend/cutile/operands.hpp"
#include "frontend/cutile/releases.hpp"
#include "frontend/eval/library.hpp"
#include "frontend/eval/numbers.hpp"
#include "frontend/eval/signature.hpp"
#include "ir/control.hpp"

namespace tilec::cutile {
namespace {

using syntax::Stmt;

/// Whether any parameter that an array may be a view of has 64-bit extents and strides.
bool has_wide_indices(const ir::Kernel& kernel, Value* array) {
  ir::Values seen = {array};
  for (size_t next = 0; next < seen.size(); ++next) {
    const Value* value = seen[next];
    if (value->op == nullptr && value->region->parent == nullptr &&
        kernel.parameters[value->index()].wide_indices)
      return true;
    ir::Values sources = ir::incoming_values(value);
    if (sources.empty() && value->op != nullptr && !value->op->operands.empty())
      sources = {value->op->operands[0]};
    std::ranges::copy_if(sources, std::back_inserter(seen),
                         [&](Value* source) { return std::ranges::count(seen, source) == 0; });
  }
  return false;
}

/// An extent or a stride that the signature or a slice fixes; otherwise kDynamic.
int64_t fixed_measure(const ir::Kernel& kernel, const Value* array, OpKind what, int axis) {
  if (array->op == nullptr) {
    if (array->region->parent != nullptr) return ir::kDynamic;
    const ir::Parameter& parameter = kernel.parameters[array->index()];
    return (what == OpKind::Extent ? parameter.extents : parameter.strides)[axis];
  }
  const ir::Op& op = *array->op;
  if (op.kind == OpKind::Slice && what == OpKind::Extent && op.attributes.axis == axis)
    return static_cast<int64_t>(Object(op.operands[2]).integer().value_or(ir::kDynamic));
  if (op.kind == OpKind::Slice || op.kind == OpKind::ListItem)
    return fixed_measure(kernel, op.operands[0], what, axis);
  if (op.kind != OpKind::If) return ir::kDynamic;
  std::set<int64_t> arms;
  for (const Value* arm : ir::incoming_values(array)) {
    if (arm->made_by(OpKind::NoArray) == nullptr)
      arms.insert(fixed_measure(kernel, arm, what, axis));
  }
  return arms.size() == 1 ? *arms.begin() : ir::kDynamic;
}

Object length(Call& call) {
  CuTile::of(call.ev).inference.used_as_list(call["items"]);
  Value* list = call["items"].value();
  if (list == nullptr || !list->type.is_list())
    return call.ev.call(eval::python_builtins().at("len"), {{call["items"]}});
  return call.ev.builder().value(OpKind::ListLength, {list}, ir::Type::scalar(DType::I32));
}

Object range(Call& call) {
  for (const Object& bound : call.rest("bounds")) {
    CuTile::of(call.ev).inference.used_as(bound, DType::I32);
    signed_scalar(call.ev, bound, "a bound of `range`");
  }
  Object made = call.ev.call(eval::python_builtins().at("range"), {call.rest("bounds")});
  const auto step = made.as<eval::Range>()->step.integer();
  if (step && *step <= 0) call.ev.fail(cat("Step must be positive, got ", ir::int_text(*step)));
  return made;
}

Object truth(Call& call) {
  const bool at_run_time = call["x"].value() != nullptr && !chose_before(call.ev, {1, 7});
  return at_run_time ? call.ev.condition(call["x"])
                     : call.ev.call(eval::python_builtins().at("bool"), {{call["x"]}});
}

/// `x[None, :, ...]`, which can only add axes of extent 1.
Object add_axes(Evaluator& ev, Value* tile, const Object& subscript) {
  constexpr const char* kUsage =
      "a tile's subscript is `None`, or a tuple of `None`, `:` and `...`; `ct.extract` takes a "
      "part";
  if (!subscript.is_none() && subscript.as<eval::Sequence>() == nullptr && chose_before(ev, {1, 8}))
    ev.fail(kUsage);
  const Objects index = eval::tuple_or_single(subscript);
  const auto is_slice = [](const Object& item) { return item.as<eval::Slice>() != nullptr; };
  const auto is_ellipsis = [](const Object& item) { return item.is(eval::ellipsis()); };
  const auto named = std::ranges::count_if(index, is_slice);
  if (named > tile->rank() || std::ranges::count_if(index, is_ellipsis) > 1) {
    ev.fail(cat("too many indices for a tile of shape ", ir::shape_text(tile->shape())));
  }
  Shape shape;
  auto next = tile->shape().begin();
  for (const Object& item : index) {
    if (item.is_none()) {
      shape.push_back(1);
    } else if (is_ellipsis(item)) {
      for (auto i = named; i < tile->rank(); ++i) shape.push_back(*next++);
    } else if (is_slice(item) && item.as<eval::Slice>()->is_whole()) {
      shape.push_back(*next++);
    } else {
      ev.fail(kUsage);
    }
  }
  shape.insert(shape.end(), next, tile->shape().end());
  return ev.builder().reshape(tile, shape);
}

/// `==` of tuples, which may hold run-time scalars.
Object tuples_equal(Evaluator& ev, const Objects& left, const Objects& right) {
  Object all = left.size() == right.size();
  for (size_t i = 0; left.size() == right.size() && i < left.size(); ++i) {
    const Object same = ev.binary(Operator::Eq, left[i], right[i]);
    all = ev.binary(Operator::BitAnd, all, ev.condition(same));
  }
  return all;
}

/// Comparisons of strings, dtypes, enum members, tuples and the like.
Object compare_objects(Evaluator& ev, Operator op, const Object& left, const Object& right) {
  const auto* a = left.as<eval::Sequence>();
  const auto* b = right.as<eval::Sequence>();
  const bool equality = op == Operator::Eq || op == Operator::Ne;
  const bool alike = left.is_none() || right.is_none() || (!left.is_data() && !right.is_data());
  if (!alike || (a != nullptr && !equality))
    ev.fail(cat('`', op, "` does not apply to ", type_name(left), " and ", type_name(right)));
  if (a == nullptr || b == nullptr || (is_constant(left) && is_constant(right)))
    return eval::python_binary(ev, op, left, right);
  const Object same = tuples_equal(ev, a->elements, b->elements);
  return op == Operator::Eq ? same : ev.unary(Operator::Not, same);
}

}  // namespace

CuTile& CuTile::of(Evaluator& ev) {
  auto* dialect = dynamic_cast<CuTile*>(&ev.dialect());
  if (dialect == nullptr) ev.fail("cuTile's functions can be used only in a cuTile kernel");
  return *dialect;
}

std::optional<Object> CuTile::builtin(const std::string& name) {
  static const Members kOwn = [] {
    Members table = eval::members(
        {{"len", "items, /", length}, {"range", "*bounds", range}, {"bool", "x, /", truth}});
    for (const auto& [python, own] : {std::pair{"min", "minimum"},
                                      {"max", "maximum"},
                                      {"abs", "abs"},
                                      {"pow", "pow"},
                                      {"divmod", "divmod"}}) {
      table[python] = arithmetic_functions().at(own);
    }
    table["print"] = printing_functions().at("print");
    return table;
  }();
  const auto found = kOwn.find(name);
  return found == kOwn.end() ? std::nullopt : std::optional(found->second);
}

Value* CuTile::to_value(Evaluator& ev, const Object& data) {
  return data.value() != nullptr ? data.value() : tile_operand(ev, data, "this");
}

Object CuTile::convert(Evaluator& ev, DType dtype, const Object& object) {
  if (dtype == DType::F4E2M1)
    ev.fail(cat("a scalar cannot be made of ", dtype, "; use `astype` on a tile"));
  if (object.as<eval::String>() != nullptr)
    return cast_to(
        ev, ev.call(eval::python_builtins().at(ir::is_float(dtype) ? "float" : "int"), {{object}}),
        dtype);
  if (!operand_type(ev, object, cat("the argument of `", dtype, '`')).is_scalar()) {
    ev.fail(cat("Expected a scalar or a 0D tile as the argument of `", dtype,
                "`; use `astype` for ", type_name(object)));
  }
  check_conversion(ev, object, dtype);
  return cast_to(ev, object, dtype);
}

Object CuTile::condition(Evaluator& ev, const Object& object) {
  Value* value = object.value();
  if (value == nullptr) return object;
  if (!value->type.is_scalar())
    ev.fail(cat("Expected a scalar or a 0D tile as a condition, not ", type_name(object)));
  inference.used_as(object, DType::Bool, true);
  return ev.builder().cast(value, DType::Bool);
}

Object CuTile::unary(Evaluator& ev, Operator op, const Object& operand) {
  return apply_operator(ev, op, operand);
}

Object CuTile::binary(Evaluator& ev, Operator op, const Object& left, const Object& right) {
  if (!left.is_data() || !right.is_data()) {
    return syntax::is_comparison(op) ? compare_objects(ev, op, left, right)
                                     : eval::python_binary(ev, op, left, right);
  }
  return op == Operator::MatMul ? matrix_product(ev, left, right)
                                : apply_operator(ev, op, left, right);
}

void CuTile::check_index_widths() const {
  ir::walk(*kernel_.body, [&](ir::Op& op) {
    for (size_t i = 0; ir::Loop::matches(op) && i < op.results.size(); ++i) {
      if (op.result(i)->type.is_tile() || has_wide_indices(kernel_, ir::Loop(op).initial(i)) ||
          !has_wide_indices(kernel_, op.result(i)))
        continue;
      throw CompileError(
          ErrorKind::Type, op.location,
          "an array with 32-bit indices cannot become one with 64-bit indices in a loop");
    }
  });
}

Object CuTile::measure(Evaluator& ev, Value* array, OpKind what, int axis) const {
  const DType dtype = has_wide_indices(kernel_, array) ? DType::I64 : DType::I32;
  const int64_t fixed = fixed_measure(kernel_, array, what, axis);
  if (fixed != ir::kDynamic) return ir::Scalar::of_int(dtype, fixed);
  ir::Builder build = ev.builder();
  return build.cast(build.value(what, {array}, ir::Type::scalar(DType::I64), {.axis = axis}),
                    dtype);
}

std::optional<Object> CuTile::attribute(Evaluator& ev, const Object& data,
                                        const std::string& name) {
  if (name == "shape" || name == "strides" || name == "ndim" || array_methods().contains(name))
    inference.used_as_array(data);
  const ir::Type type =
      data.value() != nullptr ? data.value()->type : operand_type(ev, data, "this");
  if (type.is_list()) return std::nullopt;
  if (name == "dtype") return eval::make_dtype(type.dtype);
  if (name == "ndim") return type.rank();
  if (type.is_tile()) {
    static const syntax::Names kMethods = {"extract", "insert", "permute", "reshape", "transpose"};
    if (name == "astype") return find_method(conversion_functions(), name, data);
    if (name == "shape") return eval::shape_tuple(type.shape);
    if (name == "item")
      return eval::make<eval::Partial>(shape_functions().at("reshape"),
                                       eval::Arguments{{data, eval::make_tuple({})}});
    return kMethods.contains(name) ? find_method(shape_functions(), name, data) : std::nullopt;
  }
  if (name == "foreign_pointer")
    ev.fail("foreign pointers are not supported", ErrorKind::Unsupported);
  if (name != "shape" && name != "strides") return find_method(array_methods(), name, data);
  Objects measures;
  for (int axis = 0; axis < type.rank(); ++axis) {
    measures.push_back(
        measure(ev, data.value(), name == "shape" ? OpKind::Extent : OpKind::Stride, axis));
  }
  return eval::make_tuple(measures);
}

Object CuTile::item(Evaluator& ev, const Object& data, const Object& index) {
  if (index.is_data()) inference.used_as_list(data);
  Value* value = to_value(ev, data);
  if (value->type.is_tile()) return add_axes(ev, value, index);
  if (value->type.is_array()) ev.fail("an array cannot be indexed; use `ct.load` or `ct.gather`");
  inference.used_as(index, DType::I32);
  const ir::Type type = operand_type(ev, index, "the index of a list");
  if (!type.is_scalar() || !ir::is_integer(type.dtype))
    ev.fail(cat("the index of a list must be an integer scalar, not ", type_name(index)));
  ir::Builder build = ev.builder();
  Value* position = cast_to(ev, index, DType::I64);
  return build.value(OpKind::ListItem, {value, position},
                     ir::Type::array(value->dtype(), value->rank()));
}

Object CuTile::assign(Evaluator& ev, const eval::Assignment& assignment) {
  if (assignment.op && assignment.steps.empty())
    return ev.binary(*assignment.op, assignment.root, assignment.value);
  Object owner = assignment.root;
  for (const eval::Step& step : std::span(assignment.steps).first(assignment.steps.size() - 1))
    owner =
        step.attribute.empty() ? ev.item(owner, step.index) : ev.attribute(owner, step.attribute);
  const auto method =
      owner.entity() == nullptr ? std::nullopt : owner.entity()->attribute(ev, "__setitem__");
  if (!method) ev.fail("items cannot be assigned; use `ct.store`, `ct.scatter` or `ct.insert`");
  const Object& index = assignment.steps.back().index;
  ev.call(*method, {{index, assignment.op
                                ? ev.binary(*assignment.op, ev.item(owner, index), assignment.value)
                                : assignment.value}});
  return assignment.root;
}

std::variant<eval::Bounds, Objects> CuTile::iteration(Evaluator& ev, const Stmt& /*loop*/,
                                                      const Object& iterable) {
  if (iterable.as<StaticItems>() != nullptr) return ev.items(iterable);
  const auto* counted = iterable.as<eval::Range>();
  if (counted == nullptr)
    ev.fail(cat("`for` takes a `range` or a `ct.static_iter`, not ", type_name(iterable)));
  DType dtype = DType::I32;
  for (const Object& bound : counted->parts())
    dtype = std::max(dtype, signed_scalar(ev, bound, "a bound of `range`")->dtype());
  return eval::Bounds{cast_to(ev, counted->start, dtype), cast_to(ev, counted->stop, dtype),
                      cast_to(ev, counted->step, dtype)};
}

}  // namespace tilec::cutile
