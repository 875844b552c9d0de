#include <algorithm>

#include "frontend/eval/numbers.hpp"
#include "frontend/warp/dialect.hpp"
#include "frontend/warp/tiles.hpp"

namespace tilec::warp {
namespace {

using Kind = Type::Kind;

const std::map<Operator, const char*> kOperatorNames = {
    {Operator::Add, "add"},        {Operator::Sub, "sub"},      {Operator::Mul, "mul"},
    {Operator::Div, "div"},        {Operator::Mod, "mod"},      {Operator::FloorDiv, "floordiv"},
    {Operator::Pow, "pow"},        {Operator::Shl, "lshift"},   {Operator::Shr, "rshift"},
    {Operator::BitAnd, "bit_and"}, {Operator::BitOr, "bit_or"}, {Operator::BitXor, "bit_xor"},
    {Operator::Negate, "neg"},     {Operator::Plus, "pos"},     {Operator::Invert, "invert"},
    {Operator::Not, "unot"},
};

/// An aggregate like `model` of what `change` makes of each component; a scalar counts for all.
Object by_component(const Aggregate& model, const Objects& operands,
                    const std::function<Object(const Objects&)>& change) {
  Objects results;
  for (size_t i = 0; i < model.components.size(); ++i) {
    Objects parts = operands;
    for (Object& part : parts) {
      if (const auto* aggregate = part.as<Aggregate>()) part = Object(aggregate->components[i]);
    }
    results.push_back(change(parts));
  }
  return make<Aggregate>(model.type, results);
}

/// A vector is a column on the right of a matrix, and a row on its left.
std::optional<Object> matrix_product(Evaluator& ev, const Aggregate& a, const Aggregate& b) {
  const int64_t inner = a.type.shape.back();
  if (inner != b.type.shape[0] || a.type.element() != b.type.element()) return std::nullopt;
  Shape shape(a.type.shape.begin(), a.type.shape.end() - 1);
  shape.insert(shape.end(), b.type.shape.begin() + 1, b.type.shape.end());
  const int64_t columns = std::ssize(b.components) / inner;
  Objects results(ir::element_count(shape));
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    for (int64_t k = 0; k < inner; ++k) {
      const Object term = scalar_binary(ev, Operator::Mul, a.components[i / columns * inner + k],
                                        b.components[k * columns + i % columns]);
      results[i] = k == 0 ? term : scalar_binary(ev, Operator::Add, results[i], term);
    }
  }
  return make<Aggregate>(
      Type::of(shape.size() == 2 ? Kind::Matrix : Kind::Vector, a.type.element(), shape), results);
}

std::optional<Object> product(Evaluator& ev, const Object& left, const Object& right) {
  const Aggregate& a = *left.as<Aggregate>();
  const Aggregate& b = *right.as<Aggregate>();
  const auto is_linear = [](const Type& type) {
    return type.is(Kind::Vector) || type.is(Kind::Matrix);
  };
  if (is_linear(a.type) && is_linear(b.type))
    return a.type.rank() + b.type.rank() > 2 ? matrix_product(ev, a, b) : std::nullopt;
  if (a.type != b.type) return std::nullopt;
  const char* name = a.type.is(Kind::Quaternion) ? "_quat_multiply" : "transform_multiply";
  return ev.call(Warp::of(ev).library(ev, name), {{left, right}});
}

Object all_equal(Evaluator& ev, const Object& left, const Object& right) {
  const Values a = flatten(ev, left);
  const Values b = flatten(ev, right);
  ir::Builder build = ev.builder();
  Value* same = build.boolean(true);
  for (size_t i = 0; i < a.size(); ++i)
    same = build.apply(OpKind::And, {same, build.apply(OpKind::Eq, {a[i], b[i]})});
  return same;
}

/// Users define the operators of structs, as functions called `add` and so on. Tiles add and
/// subtract structs field by field, keeping the left one's where they are not summed.
Object struct_operator(Evaluator& ev, Operator op, const Objects& operands) {
  if (!Warp::of(ev).in_library) {
    const Object function =
        kOperatorNames.contains(op) ? ev.lookup(kOperatorNames.at(op)) : Object();
    if (function.entity() != nullptr && function.as<Builtin>() == nullptr)
      return ev.call(function, {operands});
  } else if ((op == Operator::Add || op == Operator::Sub) &&
             type_of(operands[0]) == type_of(operands[1])) {
    return by_component(*operands[0].as<Aggregate>(), operands, [&](const Objects& fields) {
      const Type type = type_of(fields[0]);
      const bool is_kept = !type.is(Kind::Struct) && !summed_leaves(type, true)[0];
      return is_kept ? fields[0] : apply_operator(ev, op, fields[0], fields[1]);
    });
  }
  ev.fail(cat('`', op, "` does not apply to ", join(operands, " and ", eval::type_name)));
}

std::optional<Object> aggregate_operator(Evaluator& ev, Operator op, const Object& left,
                                         const Object& right) {
  const auto* a = left.as<Aggregate>();
  const auto* b = right.as<Aggregate>();
  const bool alike = a != nullptr && b != nullptr && a->type == b->type;
  if (op == Operator::Eq || op == Operator::Ne) {
    if (!alike) return std::nullopt;
    const Object same = all_equal(ev, left, right);
    return op == Operator::Eq ? same : apply_operator(ev, Operator::Not, same);
  }
  if (type_of(left).is(Kind::Struct) || type_of(right).is(Kind::Struct))
    return struct_operator(ev, op, {left, right});
  const bool multiplies = op == Operator::Mul || op == Operator::MatMul;
  if (a != nullptr && b != nullptr && multiplies) return product(ev, left, right);
  const bool scales = left.is_data() || right.is_data();
  if (syntax::is_comparison(op) || ((multiplies || op == Operator::Div) ? !scales : !alike))
    return std::nullopt;
  return by_component(a != nullptr ? *a : *b, {left, right},
                      [&](const Objects& pair) { return scalar_binary(ev, op, pair[0], pair[1]); });
}

/// A function that is one operation on scalars of one dtype, or on each component of vectors.
Builtin primitive(const char* name, const char* parameters, OpKind kind, bool floats_only = true) {
  return {name, parameters, [=](Call& call) {
            Objects operands;
            for (const char* own = parameters; *own != '\0'; ++own) {
              if (*own >= 'a') operands.push_back(decay(call[std::string(1, *own)]));
            }
            return in_kernel(call.ev, [&](Evaluator& ev) {
              const Type type = type_of(operands[0].is_number() ? operands.back() : operands[0]);
              const Type& scalar = type.is_packed() && !floats_only ? type.element() : type;
              if (!Type{.name = floats_only ? "Float" : "Scalar"}.accepts(scalar))
                ev.fail(cat('`', name, "` does not apply to ", type_name(typed(ev, operands[0]))));
              for (Object& operand : operands)
                operand = conform(ev, operand, type, cat("each argument of `", name, '`'));
              const auto apply = [&](const Objects& scalars) -> Object {
                return Warp::of(ev).apply(ev, kind, flatten(ev, eval::make_tuple(scalars)));
              };
              return type.is_packed() ? by_component(*operands[0].as<Aggregate>(), operands, apply)
                                      : apply(operands);
            });
          }};
}

Object where(Call& call) {
  return in_kernel(call.ev, [&](Evaluator& ev) {
    return select(ev, ev.condition(call["cond"]), call["value_if_true"], call["value_if_false"]);
  });
}

/// The bytes of one value as another of the same size.
Object reinterpret(Call& call) {
  Evaluator& ev = call.ev;
  const Type from = type_of(call["a"]);
  const Type to = type_argument(ev, call["dtype"]);
  const Values sources = flatten(ev, call["a"]);
  if (!to.is_concrete() || size_of(from) != size_of(to))
    ev.fail(cat("cannot cast ", from, " to ", to, ": their sizes differ"));
  ir::Builder build = ev.builder();
  const auto bits = [](DType dtype) { return ir::integer_dtype(8 * ir::byte_size(dtype), false); };
  const std::vector<Leaf> layout = leaves_of(from);
  Values results;
  for (const Leaf& leaf : leaves_of(to)) {
    Value* word = build.integer(0, DType::U64);
    for (size_t i = 0; i < layout.size(); ++i) {
      const int64_t shift = layout[i].offset - leaf.offset;
      if (shift >= ir::byte_size(leaf.dtype) || -shift >= ir::byte_size(layout[i].dtype)) continue;
      Value* piece = build.cast(build.bitcast(sources[i], bits(layout[i].dtype)), DType::U64);
      piece = build.apply(shift < 0 ? OpKind::Shr : OpKind::Shl,
                          {piece, build.integer(ir::Int{8} * std::abs(shift), DType::U64)});
      word = build.apply(OpKind::Or, {word, piece});
    }
    results.push_back(build.bitcast(build.cast(word, bits(leaf.dtype)), leaf.dtype));
  }
  return unflatten(to, results);
}

Members operator_functions() {
  Members table;
  for (const auto& entry : kOperatorNames) {
    const Operator op = entry.first;
    const bool is_unary = op >= Operator::Negate;
    table[entry.second] = make<Builtin>(entry.second, "*operands, **named", [=](Call& call) {
      Objects operands = call.rest("operands");
      std::ranges::copy(call.get<eval::Dict>("named").values, std::back_inserter(operands));
      if (operands.size() != (is_unary ? 1 : 2))
        call.ev.fail(
            cat('`', call.function, "` takes ", is_unary ? "one argument" : "two arguments"));
      const auto& names = call.get<eval::Dict>("named").keys;
      if (names.size() == 2 && str(names[0]) > str(names[1])) std::swap(operands[0], operands[1]);
      return in_kernel(call.ev, [&](Evaluator& ev) {
        return is_unary ? ev.unary(op, operands[0])
                        : apply_operator(ev, op, operands[0], operands[1]);
      });
    });
  }
  return table;
}

}  // namespace

const char* operator_name(Operator op) {
  const auto found = kOperatorNames.find(op);
  return found != kOperatorNames.end() ? found->second : nullptr;
}

Object apply_operator(Evaluator& ev, Operator op, const Object& left, const Object& right) {
  if (left.is_data() && right.is_data()) return scalar_binary(ev, op, left, right);
  if (left.as<Tile>() != nullptr || right.as<Tile>() != nullptr) {
    const bool both = left.as<Tile>() != nullptr && right.as<Tile>() != nullptr;
    if (!syntax::is_comparison(op) && op != Operator::MatMul &&
        (both || op == Operator::Mul || op == Operator::Div || Warp::of(ev).in_library)) {
      return map_tiles(ev, {left, right}, [&](const Objects& pair) {
        const Warp::Setting setting(Warp::of(ev).in_library, Warp::of(ev).in_library || both);
        return apply_operator(ev, op, pair[0], pair[1]);
      });
    }
  } else if (left.as<Aggregate>() == nullptr && right.as<Aggregate>() == nullptr) {
    return eval::python_binary(ev, op, left, right);
  } else if (auto result = aggregate_operator(ev, op, left, right)) {
    return *result;
  }
  ev.fail(cat('`', op, "` does not apply to ", type_name(typed(ev, left)), " and ",
              type_name(typed(ev, right))));
}

Object apply_operator(Evaluator& ev, Operator op, const Object& operand) {
  if (op == Operator::Not) {
    const Object truth = ev.condition(operand);
    if (truth.value() == nullptr) return truth.integer() == 0;
    return ev.builder().apply(OpKind::Not, {truth.value()});
  }
  const auto each = [&](const Objects& parts) { return apply_operator(ev, op, parts[0]); };
  if (operand.as<Tile>() != nullptr) return map_tiles(ev, {operand}, each);
  if (const auto* aggregate = operand.as<Aggregate>()) {
    return aggregate->type.is_packed() ? by_component(*aggregate, {operand}, each)
                                       : struct_operator(ev, op, {operand});
  }
  if (!decay(operand).is_data()) ev.fail(cat('`', op, "` does not apply to ", type_name(operand)));
  return scalar_unary(ev, op, decay(operand));
}

const Members& arithmetic_functions() {
  static const Members kFunctions = [] {
    Members table = eval::members({
        primitive("abs", "x", OpKind::Abs, false),
        primitive("_min", "a, b", OpKind::Min, false),
        primitive("_max", "a, b", OpKind::Max, false),
        primitive("atan2", "y, x", OpKind::Atan2),
        primitive("copysign", "x, y", OpKind::CopySign),
        primitive("_rsqrt", "x", OpKind::Rsqrt),
        primitive("_asin", "x", OpKind::Asin),
        primitive("_acos", "x", OpKind::Acos),
        {"where", "cond, value_if_true, value_if_false", where},
        {"select", "cond, value_if_false, value_if_true", where},
        {"cast", "a, dtype", reinterpret},
    });
    static const std::vector<std::pair<std::string, OpKind>> kSameName = [] {
      std::vector<std::pair<std::string, OpKind>> named;
      for (const OpKind kind :
           {OpKind::Exp,   OpKind::Log,  OpKind::Log2,  OpKind::Log10, OpKind::Sqrt,
            OpKind::Cbrt,  OpKind::Sin,  OpKind::Cos,   OpKind::Tan,   OpKind::Atan,
            OpKind::Sinh,  OpKind::Cosh, OpKind::Tanh,  OpKind::Erf,   OpKind::Erfc,
            OpKind::Floor, OpKind::Ceil, OpKind::Trunc, OpKind::Round, OpKind::Rint})
        named.emplace_back(to_string(kind), kind);
      return named;
    }();
    for (const auto& [name, kind] : kSameName)
      table[name] = make<Builtin>(primitive(name.c_str(), "x", kind));
    table.merge(operator_functions());
    return table;
  }();
  return kFunctions;
}

}  // namespace tilec::warp
