#include <algorithm>
#include <cmath>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/format.hpp"
#include "frontend/eval/library.hpp"
#include "frontend/eval/numbers.hpp"
#include "frontend/eval/program.hpp"
#include "frontend/eval/sets.hpp"

namespace tilec::eval {
namespace {

Objects items_or_none(const Call& call) {
  return call.has("items") ? call.ev.items(call["items"]) : Objects();
}

Objects in_any_order(const Call& call) {
  return call.has("items") ? items_in_any_order(call.ev, call["items"]) : Objects();
}

/// Among equal keys, and in a sum of floats, the order shows.
Objects ordered_unless(bool is_free, Evaluator& ev, const Object& iterable) {
  return is_free ? items_in_any_order(ev, iterable) : ev.items(iterable);
}

Object to_int(Call& call) {
  if (call["x"].as<String>() != nullptr) {
    const std::string_view text = call.string("x");
    const bool negative = text.starts_with('-');
    return python_unary(call.ev, negative ? Operator::Negate : Operator::Plus,
                        parse_integer(call.ev, text.substr(negative ? 1 : 0)));
  }
  if (const auto* member = call["x"].as<Instance>();
      member != nullptr && member->type->flavour == Class::Flavour::IntEnum) {
    return call.ev.attribute(call["x"], "value");
  }
  const auto whole = call["x"].integer();
  return whole ? *whole : truncate(call.ev, real_argument(call, "x"));
}

/// `a op b`, or that of their keys if the call has a `key`.
bool ranks(const Call& call, Operator op, const Object& a, const Object& b) {
  const auto key = [&](const Object& x) {
    return call.has("key") ? call.ev.call(call["key"], {{x}}) : x;
  };
  return call.ev.truth(call.ev.binary(op, key(a), key(b)));
}

Object extreme(Call& call, Operator beats) {
  const Objects& given = call.rest("values");
  const Objects values =
      given.size() == 1 ? ordered_unless(!call.has("key"), call.ev, given[0]) : given;
  if (values.empty()) call.ev.fail(cat('`', call.function, "` needs at least one value"));
  Object best = values[0];
  for (const Object& value : values) {
    if (ranks(call, beats, value, best)) best = value;
  }
  return best;
}

Object length(Call& call) {
  if (auto* instance = call["items"].as<Instance>()) {
    if (const auto method = instance->attribute(call.ev, "__len__"))
      return call.ev.call(*method, {});
  }
  if (call["items"].as<String>() == nullptr) return std::ssize(in_any_order(call));
  return std::ranges::count_if(call.string("items"), starts_character);
}

Object zip(Call& call) {
  std::vector<Objects> columns;
  for (const Object& iterable : call.rest("iterables")) columns.push_back(call.ev.items(iterable));
  Objects rows;
  for (size_t i = 0; !columns.empty(); ++i) {
    Objects row;
    for (const Objects& column : columns) {
      if (i == column.size()) return make<Iterator>(rows);
      row.push_back(column[i]);
    }
    rows.push_back(make_tuple(row));
  }
  return make<Iterator>(rows);
}

bool is_instance(Evaluator& ev, const Object& object, const Object& type) {
  if (const auto* choices = type.as<Sequence>()) {
    return std::ranges::any_of(
        choices->elements, [&](const Object& choice) { return is_instance(ev, object, choice); });
  }
  if (const auto* user_type = type.as<Class>()) {
    if (user_type->find("__instancecheck__") != nullptr)
      return ev.truth(ev.call(ev.attribute(type, "__instancecheck__"), {{object}}));
    if (user_type->find("_is_tuple_") != nullptr)
      ev.fail("`isinstance` cannot test for a NamedTuple");
    return object.as<Instance>() != nullptr &&
           object.as<Instance>()->type->derives_from(*user_type);
  }
  const auto* builtin = type.as<Builtin>();
  const auto test = builtin == nullptr && type.entity() != nullptr
                        ? type.entity()->attribute(ev, "__instancecheck__")
                        : std::nullopt;
  if (test) return ev.truth(ev.call(*test, {{object}}));
  if (builtin != nullptr && builtin->name == "Sequence")
    return object.as<Sequence>() != nullptr || object.as<String>() != nullptr ||
           object.as<Range>() != nullptr;
  if (builtin == nullptr || builtin->name == "Callable")
    ev.fail(cat("`isinstance` cannot test for ", repr(type)));
  if (const auto* member = object.as<Instance>();
      member != nullptr && member->type->flavour == Class::Flavour::IntEnum)
    return is_instance(ev, member->attributes[1].second, type);
  if (builtin->name == "float" && object.typed() != nullptr && !ev.in_kernel() &&
      object.typed()->dtype() == ir::DType::F64)
    return true;
  return builtin->name == type_name(object) || (builtin->name == "int" && object.is_bool());
}

bool every_object_has(const std::string& name) {
  static const syntax::Names kNames = {
      "__class__",  "__delattr__",   "__dir__",         "__doc__",
      "__eq__",     "__format__",    "__ge__",          "__getattribute__",
      "__gt__",     "__hash__",      "__init__",        "__init_subclass__",
      "__le__",     "__lt__",        "__ne__",          "__new__",
      "__reduce__", "__reduce_ex__", "__repr__",        "__setattr__",
      "__sizeof__", "__str__",       "__subclasshook__"};
  return kNames.contains(name);
}

/// Those by which programs tell containers, functions and arrays from numbers and plain objects.
bool is_protocol(const std::string& name) {
  static const syntax::Names kNames = {"__array__",
                                       "__array_interface__",
                                       "__call__",
                                       "__contains__",
                                       "__cuda_array_interface__",
                                       "__dlpack__",
                                       "__enter__",
                                       "__getitem__",
                                       "__iter__",
                                       "__len__",
                                       "__next__",
                                       "__setitem__"};
  return kNames.contains(name);
}

bool number_may_have(const Object& number, const std::string& name) {
  static const syntax::Names kNames = {"as_integer_ratio", "bit_count", "bit_length", "conjugate",
                                       "denominator",      "hex",       "imag",       "is_integer",
                                       "numerator",        "real",      "to_bytes"};
  return name.starts_with("__") ? !is_protocol(name) : !number.is_none() && kNames.contains(name);
}

/// Whether Python's own object may have an attribute that our model of it lacks.
bool may_have(const Object& object, const std::string& name) {
  static const syntax::Names kMethods = {"add",    "append",  "clear",      "copy",   "count",
                                         "extend", "find",    "format",     "insert", "pop",
                                         "remove", "replace", "setdefault", "sort",   "start",
                                         "step",   "stop",    "strip",      "update"};
  if (const auto* module = object.as<NativeModule>()) return module->is_partial;
  if (object.entity() == nullptr) return number_may_have(object, name);
  const auto* instance = object.as<Instance>();
  if (const Class* type = instance != nullptr ? instance->type.get() : object.as<Class>()) {
    static const syntax::Names kFromPython = {"__dataclass_fields__", "__dict__", "__module__"};
    const bool is_model =
        type->scope && type->scope->module.file.path().starts_with("frontend/host/");
    const bool is_plain = instance != nullptr && !type->is_enum();
    return (is_model && type->find("_is_complete_") == nullptr) || every_object_has(name) ||
           (is_plain ? kFromPython.contains(name) : name.starts_with("__"));
  }
  const bool is_tuple = object.as<Sequence>() != nullptr && !object.as<Sequence>()->is_list;
  const bool is_container = object.as<Sequence>() != nullptr || object.as<String>() != nullptr ||
                            object.as<Dict>() != nullptr || object.as<Range>() != nullptr;
  return name.starts_with("__") ||
         (is_container && (is_tuple ? name == "count" : kMethods.contains(name)));
}

std::optional<Object> find_attribute(const Call& call) {
  const Object& object = call["object"];
  const std::string& name = call.string("name");
  std::optional<Object> found;
  if (object.entity() != nullptr) found = object.entity()->attribute(call.ev, name);
  if (object.is_data()) found = call.ev.dialect().attribute(call.ev, object, name);
  if (!found && may_have(object, name)) {
    call.ev.fail(
        cat("tilec does not know whether ", repr(object), " has an attribute `", name, '`'),
        ErrorKind::Unsupported);
  }
  return found;
}

Builtin descriptor(const char* name, Descriptor::Kind kind) {
  return {name, "function, /",
          [kind](Call& call) { return make<Descriptor>(kind, call["function"]); }};
}

Members conversions() {
  return members({
      {"int", "x, /", to_int},
      {"float", "x, /",
       [](Call& call) -> Object {
         return call["x"].as<String>() != nullptr ? parse_float(call.ev, call.string("x"))
                                                  : real_argument(call, "x");
       }},
      {"bool", "x, /", [](Call& call) { return python_truth(call.ev, call["x"]); }},
      {"str", "x, /", [](Call& call) { return make_formatted(call.ev, {{call["x"]}}); }},
      {"repr", "x, /", [](Call& call) { return make_repr(call.ev, call["x"]); }},
      {"tuple", "items?, /", [](Call& call) { return make_tuple(items_or_none(call)); }},
      {"list", "items?, /", [](Call& call) { return make_list(items_or_none(call)); }},
      {"set", "items?, /", [](Call& call) { return make_set(in_any_order(call)); }},
      {"dict", "items?, /, **named",
       [](Call& call) {
         const auto dict = std::make_shared<Dict>();
         const bool is_mapping = call["items"].as<Dict>() != nullptr;
         for (const Object& entry : items_or_none(call)) {
           dict->set_item(call.ev, is_mapping ? entry : call.ev.item(entry, 0),
                          is_mapping ? call.ev.item(call["items"], entry) : call.ev.item(entry, 1));
         }
         dict->update(call.ev, call.get<Dict>("named"));
         return dict;
       }},
      {"range", "first, stop?, step?, /",
       [](Call& call) {
         if (!call.has("stop")) return make<Range>(0, call["first"], 1);
         return make<Range>(call["first"], call["stop"], call.has("step") ? call["step"] : 1);
       }},
      {"slice", "*bounds",
       [](Call& call) {
         Objects bounds = call.rest("bounds");
         if (bounds.size() == 1) bounds.insert(bounds.begin(), Object());
         bounds.resize(3);
         return make<Slice>(bounds[0], bounds[1], bounds[2]);
       }},
  });
}

Members arithmetic() {
  return members({
      {"abs", "x, /",
       [](Call& call) -> Object {
         const auto whole = call["x"].integer();
         if (whole) return *whole < 0 ? -*whole : *whole;
         return std::abs(real_argument(call, "x"));
       }},
      {"round", "x, /",
       [](Call& call) {
         return call["x"].integer().value_or(
             truncate(call.ev, std::nearbyint(real_argument(call, "x"))));
       }},
      {"pow", "x, y, /",
       [](Call& call) { return call.ev.binary(Operator::Pow, call["x"], call["y"]); }},
      {"divmod", "x, y, /",
       [](Call& call) {
         return make_tuple({call.ev.binary(Operator::FloorDiv, call["x"], call["y"]),
                            call.ev.binary(Operator::Mod, call["x"], call["y"])});
       }},
      {"min", "*values, key?", [](Call& call) { return extreme(call, Operator::Lt); }},
      {"max", "*values, key?", [](Call& call) { return extreme(call, Operator::Gt); }},
      {"sum", "items, /, start?",
       [](Call& call) {
         Object total = call.has("start") ? call["start"] : 0;
         const bool is_exact = std::ranges::none_of(in_any_order(call), &Object::is_float);
         for (const Object& term : ordered_unless(is_exact, call.ev, call["items"]))
           total = call.ev.binary(Operator::Add, total, term);
         return total;
       }},
  });
}

Members iteration() {
  return members({
      {"len", "items, /", length},
      {"zip", "*iterables, strict?", zip},
      {"enumerate", "items, start?",
       [](Call& call) {
         Objects pairs = items_or_none(call);
         Int next = call.has("start") ? call.integer("start") : 0;
         for (Object& pair : pairs) pair = make_tuple({next++, pair});
         return make<Iterator>(pairs);
       }},
      {"reversed", "items, /",
       [](Call& call) {
         const Objects all = items_or_none(call);
         return make<Iterator>(Objects(all.rbegin(), all.rend()));
       }},
      {"sorted", "items, /, *, key?, reverse?",
       [](Call& call) {
         Objects all = ordered_unless(!call.has("key"), call.ev, call["items"]);
         std::ranges::stable_sort(all, [&](const Object& a, const Object& b) {
           return ranks(call, call.flag("reverse") ? Operator::Gt : Operator::Lt, a, b);
         });
         return make_list(all);
       }},
      {"map", "function, items, /",
       [](Call& call) {
         Objects all = items_or_none(call);
         for (Object& element : all) element = call.ev.call(call["function"], {{element}});
         return make<Iterator>(all);
       }},
      {"all", "items, /",
       [](Call& call) {
         return std::ranges::all_of(in_any_order(call),
                                    [&](const Object& x) { return call.ev.truth(x); });
       }},
      {"any", "items, /",
       [](Call& call) {
         return std::ranges::any_of(in_any_order(call),
                                    [&](const Object& x) { return call.ev.truth(x); });
       }},
  });
}

/// `object.__setattr__` is how a frozen dataclass's own methods fill it.
Object root_class() {
  const auto type = std::make_shared<Class>();
  type->members["__setattr__"] =
      make<Builtin>("__setattr__", "self, name, value, /", [](Call& call) {
        if (call.ev.in_kernel()) call.ev.fail("attributes cannot be assigned in a kernel");
        call.get<Instance>("self").put(call.ev, call.string("name"), call["value"]);
        return Object();
      });
  return type;
}

Members objects() {
  return members({
      {"isinstance", "object, type, /",
       [](Call& call) { return is_instance(call.ev, call["object"], call["type"]); }},
      {"hasattr", "object, name, /",
       [](Call& call) {
         return every_object_has(call.string("name")) || find_attribute(call).has_value();
       }},
      {"getattr", "object, name, /, *default",
       [](Call& call) {
         const bool falls_back = !call.rest("default").empty() && !find_attribute(call);
         return falls_back ? call.rest("default")[0]
                           : call.ev.attribute(call["object"], call.string("name"));
       }},
      {"setattr", "object, name, value, /",
       [](Call& call) {
         if (call.ev.in_kernel()) call.ev.fail("attributes cannot be assigned in a kernel");
         call.get<Entity>("object").set_attribute(call.ev, call.string("name"), call["value"]);
         return Object();
       }},
      descriptor("staticmethod", Descriptor::Kind::Static),
      descriptor("classmethod", Descriptor::Kind::Class),
      descriptor("property", Descriptor::Kind::Property),
  });
}

}  // namespace

double real_argument(const Call& call, std::string_view name) {
  const auto value = call[name].real();
  if (!value)
    call.ev.fail(
        cat(call.describe(name), " must be a constant number, not ", type_name(call[name])));
  return *value;
}

const Members& python_builtins() {
  static const Members kAll = [] {
    Members all = conversions();
    all.merge(arithmetic());
    all.merge(iteration());
    all.merge(objects());
    all["object"] = root_class();
    all["Ellipsis"] = ellipsis();
    all["NotImplemented"] = not_implemented();
    return all;
  }();
  return kAll;
}

}  // namespace tilec::eval
