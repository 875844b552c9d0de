#include "frontend/eval/library.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/numbers.hpp"
#include "frontend/eval/program.hpp"
#include "frontend/eval/signature.hpp"

namespace tilec::eval {
namespace {

double real(const Call& call, std::string_view name) {
  const auto value = call[name].real();
  if (!value)
    call.ev.fail(
        cat("`math.", call.function, "` takes constant numbers, not ", type_name(call[name])));
  return *value;
}

Builtin real_function(const char* name, double (*function)(double)) {
  return {name, "x, /", [function](Call& call) {
            const double result = function(real(call, "x"));
            if (!std::isfinite(result) && std::isfinite(real(call, "x")))
              call.ev.fail("math domain error", ErrorKind::Value);
            return result;
          }};
}

Builtin rounding_function(const char* name, double (*function)(double)) {
  return {name, "x, /", [function](Call& call) {
            return call["x"].integer().value_or(truncate(call.ev, function(real(call, "x"))));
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
      real_function("exp", std::exp),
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
         return std::log(real(call, "x")) / (call.has("base") ? std::log(real(call, "base")) : 1);
       }},
      {"pow", "x, y, /",
       [](Call& call) {
         return python_binary(call.ev, Operator::Pow, real(call, "x"), real(call, "y"));
       }},
      {"radians", "x, /", [](Call& call) { return real(call, "x") * (std::numbers::pi / 180); }},
      {"isnan", "x, /", [](Call& call) { return std::isnan(real(call, "x")); }},
      {"isinf", "x, /", [](Call& call) { return std::isinf(real(call, "x")); }},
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
  return table;
}

Object dataclass(Call& call) {
  const Object* frozen = call.get<Dict>("options").find(make_string("frozen"));
  const bool is_frozen = frozen != nullptr && call.ev.truth(*frozen);
  const Object decorate = make<Builtin>("dataclass", "type, /", [is_frozen](Call& inner) {
    inner.get<Class>("type").flavour = Class::Flavour::Dataclass;
    inner.get<Class>("type").frozen = is_frozen;
    return inner["type"];
  });
  return call.has("type") ? call.ev.call(decorate, {{call["type"]}}) : decorate;
}

NamedObjects keywords(const Call& call, std::string_view name) {
  const Dict& dict = call.get<Dict>(name);
  NamedObjects named;
  for (size_t i = 0; i < dict.keys.size(); ++i)
    named.emplace_back(str(dict.keys[i]), dict.values[i]);
  return named;
}

Members dataclasses() {
  return members({
      {"dataclass", "type?, /, **options", dataclass},
      {"replace", "object, /, **changes",
       [](Call& call) {
         const Instance& original = call.get<Instance>("object");
         NamedObjects values = keywords(call, "changes");
         for (const auto& entry : original.attributes) {
           if (find_named(values, entry.first) == nullptr) values.push_back(entry);
         }
         return original.type->call(call.ev, {{}, values});
       }},
  });
}

Members functools() {
  // A cache cannot change what a function gives, and `wraps` changes only its name.
  const Builtin unchanged("cache", "function, /", [](Call& call) { return call["function"]; });
  const Object decorator = make<Builtin>(unchanged);
  return members({
      unchanged,
      {"wraps", "function, **options", [decorator](Call&) -> Object { return decorator; }},
      {"lru_cache", "maxsize?, typed?",
       [decorator](Call& call) {
         return call["maxsize"].entity() != nullptr ? call["maxsize"] : decorator;
       }},
      {"partial", "function, /, *arguments, **keywords",
       [](Call& call) {
         return make<Partial>(call["function"],
                              Arguments{call.rest("arguments"), keywords(call, "keywords")});
       }},
  });
}

Members array_library(std::initializer_list<std::pair<const char*, const char*>> aliases) {
  Members table = dtype_names();
  table.merge(constants());
  table["bool"] = table["bool_"];
  table["half"] = table["float16"];
  table["double"] = table["float64"];
  for (const auto& [alias, name] : aliases) table[alias] = table[name];
  return table;
}

}  // namespace

void add_standard_library(Program& program) {
  const auto add = [&](const char* name, const std::function<Members()>& table) {
    program.add_native_module(
        name, [name, table](Program&) { return make<NativeModule>(name, table()); });
  };
  add("math", math);
  add("typing", typing);
  add("typing_extensions", typing);
  add("enum", enums);
  add("dataclasses", dataclasses);
  add("functools", functools);
  add("builtins", python_builtins);
  add("numpy", [] { return array_library({{"single", "float32"}}); });
  add("torch", [] {
    return array_library(
        {{"float", "float32"}, {"short", "int16"}, {"int", "int32"}, {"long", "int64"}});
  });
}

}  // namespace tilec::eval
