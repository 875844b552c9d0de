#include "frontend/warp/dialect.hpp"

#include <algorithm>
#include <cmath>

#include "frontend/eval/library.hpp"
#include "frontend/eval/program.hpp"
#include "frontend/warp/address_of.hpp"
#include "frontend/warp/functions.hpp"
#include "frontend/warp/tiles.hpp"

namespace tilec::warp {
namespace {

using eval::Assignment;
using syntax::Expr;
using syntax::Stmt;

constexpr int64_t kMostUnrolled = 16;

/// A variable keeps its type, but for the rank of an array.
bool may_become(const Type& old, const Type& type) {
  const bool are_arrays = old.is(Type::Kind::Array) && type.is(Type::Kind::Array);
  return are_arrays ? old.element() == type.element() : old == type;
}

/// Whether a `break` or a `continue` belongs to the loop with this body.
bool jumps(const syntax::Block& body) {
  return std::ranges::any_of(body, [](const Stmt& stmt) {
    return stmt.kind == Stmt::Kind::Break || stmt.kind == Stmt::Kind::Continue ||
           (stmt.kind == Stmt::Kind::If && std::ranges::any_of(stmt.blocks, jumps));
  });
}

/// Whether the loop needs its variable at compile time, for a `wp.static`.
bool needs_unrolling(const Stmt& loop) {
  bool found = false;
  for (const Stmt& stmt : loop.blocks[0]) {
    syntax::walk_expressions(stmt, [&](const Expr& call) {
      if (call.kind != Expr::Kind::Call || call[0].text != "static") return;
      syntax::walk(call, [&](const Expr& name) {
        found = found || (name.kind == Expr::Kind::Name &&
                          (name.text == loop.exprs[1].text || !jumps(loop.blocks[0])));
      });
    });
  }
  return found;
}

Assignment rest_of(const Assignment& assignment, Object root) {
  return {std::move(root),
          {assignment.steps.begin() + 1, assignment.steps.end()},
          assignment.op,
          assignment.value};
}

/// `m[i][j]` and `m[i].x` as `m[i, j]`, so that run-time indices name single components.
Assignment with_one_subscript(Assignment assignment) {
  auto& steps = assignment.steps;
  if (steps.size() < 2 || !steps[0].attribute.empty() || !decay(steps[0].index).is_data())
    return assignment;
  const auto axis = static_cast<int64_t>(std::string_view("xyzw").find(steps[1].attribute));
  if (axis < 0) return assignment;
  steps[0].index =
      eval::make_tuple({steps[0].index, steps[1].attribute.empty() ? steps[1].index : axis});
  steps.erase(steps.begin() + 1);
  return assignment;
}

bool is_element(const Type& container, const eval::Step& step) {
  const Objects indices = eval::tuple_or_single(step.index);
  return step.attribute.empty() && std::ssize(indices) == container.rank() &&
         std::ranges::all_of(indices, [](const Object& index) { return decay(index).is_data(); });
}

std::optional<double> host_math(OpKind kind, double a, double b) {
  static const std::map<OpKind, double (*)(double)> kFunctions = {
      {OpKind::Exp, std::exp},     {OpKind::Log, std::log},   {OpKind::Log2, std::log2},
      {OpKind::Log10, std::log10}, {OpKind::Cbrt, std::cbrt}, {OpKind::Sin, std::sin},
      {OpKind::Cos, std::cos},     {OpKind::Tan, std::tan},   {OpKind::Asin, std::asin},
      {OpKind::Acos, std::acos},   {OpKind::Atan, std::atan}, {OpKind::Sinh, std::sinh},
      {OpKind::Cosh, std::cosh},   {OpKind::Tanh, std::tanh}, {OpKind::Erf, std::erf},
      {OpKind::Erfc, std::erfc}};
  if (kind == OpKind::Pow) return std::pow(a, b);
  if (kind == OpKind::Atan2) return std::atan2(a, b);
  const auto found = kFunctions.find(kind);
  return found == kFunctions.end() ? std::nullopt : std::optional(found->second(a));
}

}  // namespace

Warp& Warp::of(Evaluator& ev) {
  auto* dialect = ev.in_kernel() ? dynamic_cast<Warp*>(&ev.dialect()) : nullptr;
  if (dialect == nullptr) ev.fail("this function of Warp can be used only in a Warp kernel");
  return *dialect;
}

Object Warp::library(Evaluator& ev, const std::string& name) const {
  return ev.attribute(program_.native_module("warp").value_or(Object()), name);
}

void Warp::check_syntax(Evaluator& ev, const syntax::Definition& function) {
  for (const Stmt& outer : function.body) {
    syntax::walk(outer, [&](const Stmt& stmt) {
      constexpr std::array kRefused = {Stmt::Kind::Try,      Stmt::Kind::Class,  Stmt::Kind::Import,
                                       Stmt::Kind::Nonlocal, Stmt::Kind::Global, Stmt::Kind::Delete,
                                       Stmt::Kind::With};
      if (std::ranges::count(kRefused, stmt.kind) == 0) return;
      throw CompileError(ErrorKind::Syntax, {stmt.span, ev.here().caller},
                         "a Warp kernel cannot have this kind of statement");
    });
  }
}

std::optional<Object> Warp::builtin(const std::string& name) {
  // Warp's functions need no `wp.` in front, and some of them stand in for Python's.
  static const syntax::Names kReplaced = {"abs", "bool", "float", "int",      "len",   "max",
                                          "min", "pow",  "print", "reversed", "round", "type"};
  if (name.starts_with('_') ||
      (eval::python_builtins().contains(name) && !kReplaced.contains(name)))
    return std::nullopt;
  Evaluator host(program_);
  return program_.native_module("warp").value_or(Object()).entity()->attribute(host, name);
}

Object Warp::condition(Evaluator& ev, const Object& object) {
  ir::Builder build = ev.builder();
  if (const auto* array = object.as<Array>()) {
    Value* is_null = build.value(OpKind::IsNull, {array->memory()}, ir::Type::scalar(DType::Bool));
    return build.apply(OpKind::Not, {is_null});
  }
  if (const auto* stored = object.as<StoredArray>()) return condition(ev, stored->components[0]);
  if (object.as<Aggregate>() != nullptr || object.as<Tile>() != nullptr)
    ev.fail(cat("a condition must be a scalar, not ", type_name(object)));
  return object.value() != nullptr ? build.cast(object.value(), DType::Bool) : decay(object);
}

Object Warp::binary(Evaluator& ev, Operator op, const Object& left, const Object& right) {
  Func* own = user_operator(ev, op, {left, right});
  return own != nullptr ? own->call(ev, {{left, right}}) : apply_operator(ev, op, left, right);
}

std::optional<Object> Warp::attribute(Evaluator& /*ev*/, const Object& data,
                                      const std::string& name) {
  if (name == "value" && data.value() == nullptr) return data;
  return name == "dtype" ? std::optional(type_object(type_of(data))) : std::nullopt;
}

Object Warp::item(Evaluator& ev, const Object& data, const Object& /*index*/) {
  ev.fail(cat("cannot index ", type_of(data)));
}

Object Warp::assign(Evaluator& ev, const Assignment& assignment) {
  const Object& root = assignment.root;
  auto* tile = root.as<Tile>();
  if (assignment.steps.empty()) {
    if (!assignment.op) return assignment.value;
    const Object changed = ev.binary(*assignment.op, root, assignment.value);
    if (tile == nullptr || in_library || assignment.value.as<Tile>() == nullptr ||
        !updates_tile_in_place(*assignment.op))
      return changed;
    tile->write(ev, changed);
    return root;
  }
  if (root.as<StoredArray>() != nullptr) {
    assign(ev, {reachable(ev, root), assignment.steps, assignment.op, assignment.value});
    return root;
  }
  const eval::Step& step = assignment.steps[0];
  const bool is_last = assignment.steps.size() == 1;
  const auto* array = root.as<Array>();
  if ((array != nullptr || tile != nullptr) && is_element(type_of(root), step)) {
    const Objects indices = eval::tuple_or_single(step.index);
    (array != nullptr ? array->cell(ev, indices) : tile->writable(ev).cell(ev, indices))
        .assign(ev, rest_of(assignment, {}));
    return root;
  }
  if (auto* table = root.as<AdjointTable>()) {
    table->assign(ev, step.index, rest_of(assignment, {}));
    return root;
  }
  const auto* aggregate = root.as<Aggregate>();
  const Assignment merged = aggregate != nullptr && aggregate->type.is(Type::Kind::Matrix)
                                ? with_one_subscript(assignment)
                                : assignment;
  const Object part = follow(ev, root, merged.steps[0]);
  if (tile != nullptr && is_last && part.as<Tile>() != nullptr) {
    if (assignment.op)
      ev.fail("a tile view cannot be updated in place; assign it, as in `t[i] = t[i] + v`");
    part.as<Tile>()->write(ev, assignment.value);
    return root;
  }
  const Object changed = assign(ev, rest_of(merged, part));
  if (changed.is(part) && merged.steps.size() > 1) return root;
  if (aggregate == nullptr) ev.fail(cat("cannot assign to this part of ", type_name(root)));
  return aggregate->replaced(ev, merged.steps[0], changed);
}

Object Warp::bind(Evaluator& ev, const std::string& name, const Object* previous,
                  const Object& value) {
  if (in_library) return value;
  if (value.as<VariableAddress>() != nullptr)
    ev.fail(VariableAddress::kOnlyUse, ErrorKind::Unsupported);
  const auto* sequence = value.as<eval::Sequence>();
  if ((sequence != nullptr && sequence->is_list) || value.as<eval::Dict>() != nullptr)
    ev.fail("a kernel has no lists or dictionaries; use a tuple, a vector or `wp.zeros`");
  if (previous != nullptr && name != "_" && !may_become(type_of(*previous), type_of(value))) {
    ev.fail(cat('`', name, "` is ", type_name(*previous), ", and cannot become ",
                type_name(typed(ev, value))));
  }
  if (const auto* tile = value.as<Tile>()) return tile->bound(ev, name, previous);
  const auto whole = value.is_int() ? value.integer() : std::nullopt;
  if (whole && !ir::fits(*whole, DType::I32)) return value;  // good for a conversion
  // `wp.float64(name)` gets all of a literal's bits, but `int(name)` sees a float32.
  const double real = value.real().value_or(0);
  if (value.is_float() && std::trunc(real) == std::trunc(static_cast<float>(real))) return value;
  return result(ev, value);
}

std::variant<eval::Bounds, Objects> Warp::iteration(Evaluator& ev, const Stmt& loop,
                                                    const Object& iterable) {
  const auto* range = iterable.as<eval::Range>();
  if (range == nullptr) {
    if (!in_library && iterable.as<eval::Sequence>() == nullptr)
      ev.fail(cat("`for` takes a `range`, not ", type_name(iterable)));
    return ev.items(iterable);
  }
  Objects parts = range->parts();
  for (Object& part : parts)
    part = part.is_bool() ? Object(part.integer().value_or(0)) : decay(part);
  // The loop's variable is a new one if the name has held another type.
  if (const auto old = ev.variables().find(loop.exprs[1].text);
      old != ev.variables().end() && old->second.as<eval::Unknown>() == nullptr &&
      !Type{.name = "Int"}.accepts(type_of(old->second)))
    ev.variables().erase(old);
  // The library asks for a run-time loop by giving a bound a dtype.
  if (in_library && std::ranges::all_of(parts, &Object::is_number)) return ev.items(iterable);
  Values bounds;
  for (const Object& part : parts) bounds.push_back(integer_value(ev, part, "a bound of `range`"));
  const DType dtype = std::ranges::max(bounds, {}, [](const Value* bound) {
                        return ir::bit_width(bound->dtype());
                      })->dtype();
  for (Value*& bound : bounds)
    bound = ev.builder().cast(bound, ir::integer_dtype(std::max(32, ir::bit_width(dtype)), true));
  const ir::Int step = parts[2].integer().value_or(0);
  if (!in_library && step != 0 && parts[0].integer() && parts[1].integer()) {
    const ir::Int span = parts[1].integer().value_or(0) - parts[0].integer().value_or(0);
    const bool is_short = step > 0 ? span <= kMostUnrolled * step : span >= kMostUnrolled * step;
    if ((is_short && !jumps(loop.blocks[0])) || needs_unrolling(loop))
      return ev.items(make<eval::Range>(parts[0], parts[1], parts[2]));
  }
  return eval::Bounds{bounds[0], bounds[1], bounds[2]};
}

void Warp::add_changed_names(Evaluator& ev, const Stmt& stmt, syntax::Names& names) {
  syntax::Names touched;
  syntax::add_written_names(stmt, touched);
  syntax::walk_expressions(stmt, [&](const Expr& call) {
    if (call.kind == Expr::Kind::Call) add_referenced_names(ev, call, touched);
  });
  for (const std::string& name : touched) {
    const auto found = ev.variables().find(name);
    if (found == ev.variables().end()) continue;
    if (found->second.is_data() || found->second.as<Aggregate>() != nullptr) names.insert(name);
  }
}

Object Warp::result(Evaluator& ev, const Object& value) {
  if (in_library) return value;
  if (const auto* tile = value.as<Tile>()) return tile->snapshot(ev);
  const auto* tuple = value.as<eval::Sequence>();
  if (tuple == nullptr) return typed(ev, value);
  Objects items = tuple->elements;
  for (Object& item : items) item = result(ev, item);
  return value.entity()->with_parts(items);
}

std::optional<Objects> Warp::unpack(Evaluator& ev, const Object& value, size_t count) {
  if (const auto* tuple = value.as<eval::Sequence>()) {
    Objects items = tuple->elements;  // `a, b = b, a` reads both tiles before it writes either
    for (Object& item : items) {
      const auto* tile = item.as<Tile>();
      if (tile != nullptr && tile->is_named()) item = tile->snapshot(ev);
    }
    return items;
  }
  const ir::Op* source = value.value() != nullptr ? value.value()->op : nullptr;
  if (source == nullptr || (source->kind != OpKind::ThreadId && source->kind != OpKind::BlockId))
    return std::nullopt;
  if (count > 4) ev.fail("`wp.tid()` gives at most four indices");
  Objects ids;
  for (size_t axis = 0; axis < count; ++axis)
    ids.emplace_back(thread_id(ev, static_cast<int>(axis)));
  return ids;
}

Value* Warp::thread_id(Evaluator& ev, int axis) {
  most_ids = std::max(most_ids, axis + 1);
  ir::Builder build = ev.builder();
  const ir::Type type = ir::Type::scalar(DType::I32);
  if (launch.tiled && axis == launch.grid_rank) return build.value(OpKind::LaneId, {}, type);
  if (launch.tiled && axis > launch.grid_rank.value_or(axis)) return build.integer(0);
  return build.value(launch.tiled ? OpKind::BlockId : OpKind::ThreadId, {}, type, {.axis = axis});
}

bool Warp::has_change(Evaluator& ev, int minor, std::string_view difference) const {
  if (const auto chosen = program_.versions.warp) return *chosen >= frontend::Release{1, minor};
  program_.warn(
      {.location = ev.here(),
       .message = cat("from Warp 1.", minor, " on, ", difference, "; this is built as in 1.17"),
       .notes = {"choose a release with `--warp 1.20` or `--warp 1.17`"}});
  return false;
}

Value* Warp::apply(Evaluator& ev, OpKind kind, const Values& operands) const {
  ir::Builder build = ev.builder();
  const auto a = operands.front()->constant();
  const auto b = operands.back()->constant();
  const auto folded =
      on_host && a && b ? host_math(kind, a->as_float(), b->as_float()) : std::nullopt;
  return folded ? build.filled(operands[0]->type, *folded) : build.apply(kind, operands);
}

Object in_kernel(Evaluator& ev, const std::function<Object(Evaluator&)>& action) {
  if (ev.in_kernel()) return action(ev);
  ir::Region scratch;
  Warp dialect(ev.program(), {}, scratch);
  dialect.on_host = true;
  Evaluator inner(ev.program(), dialect, scratch);
  Object result = inner.at(ev.here().span, [&] { return action(inner); });
  if (!is_constant(result) || result.as<Tile>() != nullptr)
    ev.fail("this has no value at compile time", ErrorKind::StaticEval);
  const ir::Scalar* scalar = result.typed();
  if (scalar != nullptr && scalar->dtype() == DType::F32) return scalar->as_float();
  if (scalar != nullptr && scalar->dtype() == DType::I32) return scalar->as_int();
  return scalar != nullptr && scalar->dtype() == DType::Bool ? Object(!scalar->is(0)) : result;
}

Object follow(Evaluator& ev, const Object& object, const eval::Step& step) {
  return step.attribute.empty() ? ev.item(object, step.index)
                                : ev.attribute(object, step.attribute);
}

}  // namespace tilec::warp
