#include "frontend/eval/library.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "frontend/eval/changes.hpp"
#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/numbers.hpp"
#include "frontend/eval/program.hpp"
#include "frontend/eval/signature.hpp"
#include "support/limits.hpp"

namespace tilec::eval {
namespace {

double apply_checked(Call& call, std::string_view name, double (*function)(double)) {
  const double result = function(real_argument(call, name));
  if (!std::isfinite(result) && std::isfinite(real_argument(call, name)))
    call.ev.fail("math domain error", ErrorKind::Value);
  return result;
}

Builtin real_function(const char* name, double (*function)(double)) {
  return {name, "x, /", [function](Call& call) { return apply_checked(call, "x", function); }};
}

/// NumPy's functions keep the precision of a typed float.
Object keeping_dtype(const Object& function) {
  return make<Builtin>(function.as<Builtin>()->name, "x, /", [function](Call& call) -> Object {
    const Object result = call.ev.call(function, {{call["x"]}});
    const ir::Scalar* typed = call["x"].typed();
    if (typed == nullptr || !ir::is_float(typed->dtype())) return result;
    return ir::Scalar::of_float(typed->dtype(), result.real().value_or(0));
  });
}

Builtin rounding_function(const char* name, double (*function)(double)) {
  return {
      name, "x, /", [function](Call& call) {
        return call["x"].integer().value_or(truncate(call.ev, function(real_argument(call, "x"))));
      }};
}

Members constants() {
  return {{"pi", std::numbers::pi},
          {"e", std::numbers::e},
          {"inf", double{INFINITY}},
          {"nan", double{NAN}}};
}

Members math() {
  Members table = members({
      real_function("sqrt", std::sqrt),
      real_function("cbrt", std::cbrt),
      real_function("exp", std::exp),
      real_function("exp2", std::exp2),
      real_function("log1p", std::log1p),
      real_function("log2", std::log2),
      real_function("log10", std::log10),
      real_function("sin", std::sin),
      real_function("cos", std::cos),
      real_function("tan", std::tan),
      real_function("asin", std::asin),
      real_function("acos", std::acos),
      real_function("atan", std::atan),
      real_function("tanh", std::tanh),
      real_function("erf", std::erf),
      real_function("fabs", std::fabs),
      rounding_function("floor", std::floor),
      rounding_function("ceil", std::ceil),
      rounding_function("trunc", std::trunc),
      {"log", "x, base?, /",
       [](Call& call) {
         return python_binary(call.ev, Operator::Div, apply_checked(call, "x", std::log),
                              call.has("base") ? apply_checked(call, "base", std::log) : 1.0);
       }},
      {"pow", "x, y, /",
       [](Call& call) {
         return python_binary(call.ev, Operator::Pow, real_argument(call, "x"),
                              real_argument(call, "y"));
       }},
      {"gcd", "a, b, /", [](Call& call) { return std::gcd(call.integer("a"), call.integer("b")); }},
      {"radians", "x, /",
       [](Call& call) { return real_argument(call, "x") * (std::numbers::pi / 180); }},
      {"isnan", "x, /", [](Call& call) { return std::isnan(real_argument(call, "x")); }},
      {"isinf", "x, /", [](Call& call) { return std::isinf(real_argument(call, "x")); }},
      {"prod", "items, /",
       [](Call& call) {
         Object total = 1;
         for (const Object& factor : call.ev.items(call["items"]))
           total = call.ev.binary(Operator::Mul, total, factor);
         return total;
       }},
  });
  table.merge(constants());
  table["tau"] = 2 * std::numbers::pi;
  return table;
}

Members typing() {
  Members table = members({{"TypeVar", "name, *constraints, **options",
                            [](Call&) { return make<Generic>("Any", Objects()); }},
                           {"cast", "type, value", [](Call& call) { return call["value"]; }}});
  for (const char* name : {"Annotated", "Callable", "ClassVar", "Final", "Generic", "Literal",
                           "Optional", "Sequence", "Union"}) {
    table[name] = make<Builtin>(name, "*arguments", [](Call& call) -> Object {
      call.ev.fail("cannot call a type annotation");
    });
  }
  const auto record = std::make_shared<Class>();
  record->flavour = Class::Flavour::Dataclass;
  record->frozen = record->generates_init = record->generates_eq = true;
  record->members["_is_tuple_"] = true;
  table["NamedTuple"] = record;
  table["Any"] = make<Generic>("Any", Objects());
  table["List"] = python_builtins().at("list");
  table["Tuple"] = python_builtins().at("tuple");
  table["TYPE_CHECKING"] = false;
  return table;
}

Members enums() {
  const auto base = [](Class::Flavour flavour) {
    const auto type = std::make_shared<Class>();
    type->flavour = flavour;
    return type;
  };
  Members table = members({{"auto", "", [](Call&) { return next_enum_value(); }},
                           {"unique", "type, /", [](Call& call) { return call["type"]; }}});
  table["Enum"] = base(Class::Flavour::Enum);
  table["IntEnum"] = base(Class::Flavour::IntEnum);
  const auto flag = base(Class::Flavour::IntEnum);
  flag->members["_is_flag_"] = true;
  table["IntFlag"] = flag;
  return table;
}

bool option(const Call& call, const char* name, bool missing) {
  const Object* given = call.get<Dict>("options").find(make_string(name));
  return given == nullptr ? missing : call.ev.truth(*given);
}

Object dataclass(Call& call) {
  const Object decorate =
      make<Builtin>("dataclass", "type, /",
                    [frozen = option(call, "frozen", false), init = option(call, "init", true),
                     shown = option(call, "repr", true), compared = option(call, "eq", true),
                     ordered = option(call, "order", false)](Call& inner) {
                      auto& type = inner.get<Class>("type");
                      type.flavour = Class::Flavour::Dataclass;
                      type.frozen = frozen;
                      type.decorated = true;
                      type.generates_init = init;
                      type.generates_repr = shown;
                      type.generates_eq = type.generates_eq || compared;
                      type.generates_order = type.generates_order || ordered;
                      return inner["type"];
                    });
  return call.has("type") ? call.ev.call(decorate, {{call["type"]}}) : decorate;
}

Object field(Call& call) {
  const auto made = std::make_shared<Field>();
  if (const Object* fallback = call.get<Dict>("options").find(make_string("default")))
    made->fallback = *fallback;
  made->factory = call["default_factory"];
  made->in_constructor = option(call, "init", true);
  made->shown = option(call, "repr", true);
  made->compared = option(call, "compare", true);
  made->keyword_only = option(call, "kw_only", false);
  return made;
}

Members dataclasses() {
  return members({
      {"dataclass", "type?, /, **options", dataclass},
      {"field", "*, default_factory?, **options", field},
      {"replace", "object, /, **changes",
       [](Call& call) {
         const Instance& original = call.get<Instance>("object");
         NamedObjects values = call.get<Dict>("changes").named();
         for (const auto& entry : original.attributes) {
           if (find_named(values, entry.first) == nullptr) values.push_back(entry);
         }
         return original.type->call(call.ev, {{}, values});
       }},
  });
}

Members functools() {
  const Object unchanged =
      make<Builtin>("decorator", "function, /", [](Call& call) { return call["function"]; });
  const Object cache = make<Builtin>("cache", "function, /", [](Call& call) -> Object {
    const auto* function = call["function"].as<Function>();
    if (function == nullptr) return call["function"];
    const auto cached = std::make_shared<Function>(*function);
    cached->is_cached = true;
    return cached;
  });
  return members({
      *cache.as<Builtin>(),
      {"wraps", "function, **options", [unchanged](Call&) -> Object { return unchanged; }},
      {"lru_cache", "maxsize?, typed?",
       [=](Call& call) {
         if (call["maxsize"].entity() != nullptr) return call.ev.call(cache, {{call["maxsize"]}});
         return call["maxsize"].integer() == 0 ? unchanged : cache;
       }},
      {"reduce", "function, items, /, *initial",
       [](Call& call) {
         Objects all = call.rest("initial");
         std::ranges::copy(call.ev.items(call["items"]), std::back_inserter(all));
         if (all.empty()) call.ev.fail("`reduce` needs at least one value");
         for (size_t i = 1; i < all.size(); ++i)
           all[0] = call.ev.call(call["function"], {{all[0], all[i]}});
         return all[0];
       }},
      {"partial", "function, /, *arguments, **keywords",
       [](Call& call) {
         return make<Partial>(call["function"], Arguments{call.rest("arguments"),
                                                          call.get<Dict>("keywords").named()});
       }},
  });
}

Members operators() {
  constexpr std::array kNames = {
      "add",    "sub",  "mul",    "truediv", "floordiv", "mod", "pow", "matmul", "lshift",
      "rshift", "and_", "or_",    "xor",     "eq",       "ne",  "lt",  "le",     "gt",
      "ge",     "is_",  "is_not", "",        "",         "neg", "pos", "invert", "not_"};
  Members table = members(
      {{"getitem", "a, b, /", [](Call& call) { return call.ev.item(call["a"], call["b"]); }}});
  for (size_t i = 0; i < kNames.size(); ++i) {
    const auto op = static_cast<Operator>(i);
    const bool unary = op >= Operator::Negate;
    table[kNames[i]] =
        make<Builtin>(kNames[i], unary ? "a, /" : "a, b, /", [op, unary](Call& call) {
          return unary ? call.ev.unary(op, call["a"]) : call.ev.binary(op, call["a"], call["b"]);
        });
  }
  table.erase("");
  return table;
}

Object product(Call& call) {
  const Object factors =
      call.ev.binary(Operator::Mul, call["iterables"], call.has("repeat") ? call["repeat"] : 1);
  Objects rows = {make_tuple({})};
  for (const Object& iterable : call.ev.items(factors)) {
    const Objects choices = call.ev.items(iterable);
    if (std::cmp_greater(rows.size() * choices.size(), limits::kItems))
      call.ev.fail("this product has too many items", ErrorKind::Limit);
    for (const Object& row : std::exchange(rows, {})) {
      for (const Object& choice : choices)
        rows.push_back(call.ev.binary(Operator::Add, row, make_tuple({choice})));
    }
  }
  return make<Iterator>(rows);
}

Members itertools() {
  return members({
      {"product", "*iterables, repeat?", product},
      {"chain", "*iterables",
       [](Call& call) {
         Objects all;
         for (const Object& iterable : call.rest("iterables"))
           std::ranges::copy(call.ev.items(iterable), std::back_inserter(all));
         return make<Iterator>(all);
       }},
  });
}

Members contextlib() {
  return members({{"contextmanager", "function, /", [](Call& call) {
                     return call.get<Function>("function").as_role(Function::Role::Context);
                   }}});
}

Object make_namespace(NamedObjects attributes) {
  const auto type = std::make_shared<Class>();
  type->name = "namespace";
  type->generates_repr = true;
  type->is_namespace = true;
  return make<Instance>(type, std::move(attributes));
}

Members types() {
  return members({{"SimpleNamespace", "**attributes", [](Call& call) {
                     return make_namespace(call.get<Dict>("attributes").named());
                   }}});
}

Object shallow_copy(Call& call) {
  Evaluator& ev = call.ev;
  const Object& original = call["x"];
  if (auto* instance = original.as<Instance>()) {
    if (instance->type->find("__copy__") != nullptr)
      return ev.call(ev.attribute(original, "__copy__"), {});
    for (const char* special : {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__"}) {
      if (instance->type->find(special) == nullptr) continue;
      const Diagnostic reason{.location = ev.here(),
                              .message = cat("a copy by `", special, "` may share parts of this")};
      for (const Object& part : instance->contents()) {
        for (Entity* shared : mutables_in(part)) spoil(ev, *shared, reason);
      }
      throw CompileError(reason);
    }
    return instance->type->is_enum() ? original
                                     : make<Instance>(instance->type, instance->attributes);
  }
  const std::string type = type_name(original);
  if (type == "list" || type == "dict" || type == "set")
    return ev.call(python_builtins().at(type), {{original}});
  if (original.entity() != nullptr && original.as<String>() == nullptr &&
      original.as<Sequence>() == nullptr)
    ev.fail(cat("cannot copy ", type, " at compile time"), ErrorKind::Unsupported);
  return original;
}

Object integer_limits(Call& call) {
  const ir::DType dtype = call.get<DTypeObject>("dtype").dtype;
  if (!ir::is_integer(dtype)) call.ev.fail(cat("`iinfo` needs an integer dtype, not ", dtype));
  return make_namespace({{"bits", ir::bit_width(dtype)},
                         {"min", ir::Scalar::lowest(dtype).as_int()},
                         {"max", ir::Scalar::highest(dtype).as_int()}});
}

Object float_limits(Call& call) {
  struct Limits {
    double largest, epsilon, smallest_normal;
  };
  static const std::map<ir::DType, Limits> kLimits = {
      {ir::DType::F16, {0x1.ffcp15, 0x1p-10, 0x1p-14}},
      {ir::DType::BF16, {0x1.fep127, 0x1p-7, 0x1p-126}},
      {ir::DType::F32, {0x1.fffffep127, 0x1p-23, 0x1p-126}},
      {ir::DType::F64, {0x1.fffffffffffffp1023, 0x1p-52, 0x1p-1022}},
      {ir::DType::F8E4M3, {0x1.cp8, 0x1p-3, 0x1p-6}},
      {ir::DType::F8E5M2, {0x1.cp15, 0x1p-2, 0x1p-14}},
  };
  const ir::DType dtype = call.get<DTypeObject>("dtype").dtype;
  if (!kLimits.contains(dtype)) call.ev.fail(cat("`finfo` does not know ", dtype));
  const Limits& of = kLimits.at(dtype);
  return make_namespace({{"bits", ir::bit_width(dtype)},
                         {"min", -of.largest},
                         {"max", of.largest},
                         {"eps", of.epsilon},
                         {"tiny", of.smallest_normal}});
}

Members array_library(std::initializer_list<std::pair<const char*, const char*>> aliases) {
  Members table = dtype_names();
  table.merge(constants());
  table["bool"] = table["bool_"];
  table["half"] = table["float16"];
  table["double"] = table["float64"];
  table["newaxis"] = {};
  table.merge(
      members({{"iinfo", "dtype, /", integer_limits}, {"finfo", "dtype, /", float_limits}}));
  for (const auto& [alias, name] : aliases) table[alias] = table[name];
  return table;
}

}  // namespace

void add_standard_library(Program& program) {
  const auto add = [&](const char* name, const std::function<Members()>& table) {
    program.add_native_module(name, [name, table](Program&) {
      const auto module = std::make_shared<NativeModule>(name, table());
      module->is_partial = true;
      return module;
    });
  };
  add("math", math);
  add("typing", typing);
  add("typing_extensions", typing);
  add("enum", enums);
  add("dataclasses", dataclasses);
  add("functools", functools);
  add("itertools", itertools);
  add("operator", operators);
  add("contextlib", contextlib);
  add("types", types);
  add("copy", [] { return members({{"copy", "x, /", shallow_copy}}); });
  add("builtins", python_builtins);
  add("collections", [] { return Members{{"OrderedDict", python_builtins().at("dict")}}; });
  add("numpy", [] {
    Members table = array_library({{"single", "float32"}});
    const Members scalar = math();
    for (const char* name : {"sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tanh"})
      table[name] = keeping_dtype(scalar.at(name));
    table["prod"] = scalar.at("prod");
    return table;
  });
  add("torch", [] {
    return array_library(
        {{"float", "float32"}, {"short", "int16"}, {"int", "int32"}, {"long", "int64"}});
  });
}

}  // namespace tilec::eval
