#include "frontend/warp/host.hpp"

#include <algorithm>

#include "frontend/eval/classes.hpp"
#include "frontend/host/run.hpp"
#include "frontend/warp/dialect.hpp"
#include "frontend/warp/functions.hpp"
#include "frontend/warp/parameters.hpp"

namespace tilec::warp {
namespace {

using Kind = Type::Kind;

/// An object of a `wp.struct`, whose class is made once.
Object struct_instance(Evaluator& ev, const Type& type, const Objects& fields) {
  Objects& classes = host::library(ev, "wp", "structs").as<eval::Sequence>()->elements;
  const auto is_its = [&](const Object& known) {
    return as_type(*known.as<eval::Class>()->find("_type_")) == type;
  };
  auto found = std::ranges::find_if(classes, is_its);
  if (found == classes.end()) {
    const auto made = std::make_shared<eval::Class>();
    made->name = type.name;
    made->flavour = eval::Class::Flavour::Dataclass;
    made->members["_type_"] = type_object(type);
    found = classes.insert(classes.end(), made);
  }
  eval::NamedObjects named;
  for (size_t i = 0; i < fields.size(); ++i) named.emplace_back(type.fields[i], fields[i]);
  return make<eval::Instance>(
      std::static_pointer_cast<eval::Class>(found->entity()->shared_from_this()), named);
}

Type type_on_host(Evaluator& ev, const Object& value) {
  if (host::is_array(value)) return type_argument(ev, host::array_type(ev, value));
  if (host::is_number(decay(value))) return Type::scalar(host::argument_dtype(decay(value)));
  const auto* instance = value.as<eval::Instance>();
  const Object* declared = instance != nullptr ? instance->type->find("_type_") : nullptr;
  return declared != nullptr ? type_argument(ev, *declared) : type_of(value);
}

void add_numbers(const Object& value, Objects& numbers) {
  if (value.as<eval::Sequence>() == nullptr && value.as<Aggregate>() == nullptr)
    return numbers.push_back(decay(value));
  for (const Object& part : value.entity()->parts()) add_numbers(part, numbers);
}

/// Adds a value for each parameter that a kernel has for one of this type.
void add_values(Evaluator& ev, const std::string& name, const Type& type, const Object& value,
                Objects& values) {
  if (type.is(Kind::Array)) {
    if (value.is_none() || value.as<StoredArray>() != nullptr) return values.push_back({});
    if (!host::is_array(value))
      ev.fail(cat('`', name, "` must be ", type, ", not ", type_name(value)));
    const Object array =
        ev.call(host::library(ev, "views", "of_elements"), {{value, type_object(type.element())}});
    if (!type.accepts(type_on_host(ev, array)))
      ev.fail(cat('`', name, "` must be ", type, ", not ", type_on_host(ev, array)));
    return values.push_back(array);
  }
  if (type.is(Kind::Struct)) {
    if (type_on_host(ev, value) != type)
      ev.fail(cat('`', name, "` must be ", type, ", not ", type_name(value)));
    for (size_t i = 0; i < type.fields.size(); ++i)
      add_values(ev, cat(name, '.', type.fields[i]), type.parts[i],
                 ev.attribute(value, type.fields[i]), values);
    if (type.fields.empty()) values.emplace_back(0);
    return;
  }
  Objects numbers;
  add_numbers(value, numbers);
  const auto count = static_cast<size_t>(ir::element_count(type.shape));
  if (numbers.size() != count && !host::is_number(decay(value)))
    ev.fail(cat('`', name, "` must be ", type, ", not ", type_name(value)));
  numbers.resize(count, decay(value));
  values.insert(values.end(), numbers.begin(), numbers.end());
}

/// The type of an array with its extents and strides as promises, if all of them are constants.
std::optional<Object> fixed_layout(Evaluator& ev, const Type& type, const Objects& values) {
  if (!type.is(Kind::Array) || type.name == kIndexed || !host::is_array(values[0]))
    return std::nullopt;
  const auto spec = host::array_type(ev, values[0]);
  const Objects extents = ev.items(ev.attribute(values[0], "shape"));
  const Objects steps = ev.items(ev.attribute(values[0], "steps"));
  const int64_t scalars = ir::element_count(storage_of(type.element()).second);
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const auto extent = static_cast<int64_t>(extents[axis].integer().value_or(0));
    const auto step = static_cast<int64_t>(steps[axis].integer().value_or(0));
    if (extent <= 0 || step <= 0 || step % scalars != 0) return std::nullopt;
    spec->extents[axis] = extent;
    spec->strides[axis] = step / scalars;
  }
  return spec;
}

/// Has a kernel compiled for the very extents and strides of its arrays, as a recording knows them.
/// Each set of those is more code, so only a kernel's first few are.
void promise_layouts(Evaluator& ev, host::Launch& asked, const std::vector<Type>& types) {
  constexpr int kMostVersions = 2;
  std::vector<host::Launch::Argument> fixed = asked.arguments;
  for (size_t i = 0; i < fixed.size(); ++i)
    fixed[i].given = fixed_layout(ev, types[i], fixed[i].values).value_or(fixed[i].given);
  const Object kernel = asked.kernel->function;
  const Object layouts = eval::make_string(
      join(fixed, ", ", [](const host::Launch::Argument& own) { return repr(own.given); }));
  Objects& versions = host::library(ev, "wp", "versions").as<eval::Sequence>()->elements;
  int others = 0;
  for (const Object& version : versions) {
    const Objects parts = ev.items(version);
    if (parts[0].is(kernel) && equal(parts[1], layouts)) break;
    if (parts[0].is(kernel) && ++others == kMostVersions) return;
  }
  versions.push_back(eval::make_tuple({kernel, layouts}));
  asked.arguments = std::move(fixed);
}

std::shared_ptr<eval::KernelObject> kernel_argument(const Call& call) {
  return std::static_pointer_cast<eval::KernelObject>(
      call.get<eval::KernelObject>("kernel").shared_from_this());
}

Object launch(Call& call) {
  Evaluator& ev = call.ev;
  host::Launch asked{kernel_argument(call), eval::tuple_or_single(call["dim"])};
  const eval::Function& function = *asked.kernel->function;
  const auto& parameters = function.definition->parameters;
  const bool is_tiled = call.flag("tiled");
  const Object lanes = call.has("block_dim") ? call["block_dim"] : kUsualBlockDim;
  asked.options = {{"tiled", is_tiled}, {"block_dim", lanes}};
  const bool surveys = ev.truth(ev.call(host::library(ev, "runtime", "surveys"), {}));
  if (lanes.value() != nullptr) {
    const bool is_open = surveys && !host::Run::of(ev).ranges(ev).of(lanes.value()).is_single();
    asked.options[1].second =
        is_open ? make<eval::Unknown>(Diagnostic{.message = "it is computed at run time"}, true)
                : Object(ev.constant_int(lanes, "`block_dim`"));
  }
  if (is_tiled && call["dim"].as<eval::Unknown>() == nullptr)
    asked.options.emplace_back("grid_rank", std::ssize(asked.grid));

  Objects given;
  for (const char* name : {"inputs", "outputs"}) {
    const bool is_unknown = call[name].as<eval::Unknown>() != nullptr;
    std::ranges::copy(is_unknown ? Objects(parameters.size(), call[name])
                                 : (call.has(name) ? ev.items(call[name]) : Objects()),
                      std::back_inserter(given));
    if (is_unknown) given.resize(parameters.size());
  }
  if (given.size() != parameters.size() && !(surveys && given.size() > parameters.size())) {
    ev.fail(cat('`', function.definition->name, "` takes ", parameters.size(),
                " arguments, but is launched with ", given.size()));
  }
  std::vector<Type> types;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::string& name = parameters[i].name;
    const Object* preset = find_named(asked.kernel->presets, name);
    Type type = preset != nullptr ? type_argument(ev, *preset)
                                  : annotated_type(ev, function, parameters[i].annotation);
    host::Launch::Argument argument{name, preset != nullptr ? *preset : eval::ellipsis()};
    if (!type.is_concrete()) {
      type = type_on_host(ev, given[i]);
      argument.given =
          type.is_concrete()
              ? type_object(type)
              : make<eval::Unknown>(Diagnostic{.message = "its type is not known"}, true);
      if (!surveys && !type.is_concrete())
        ev.fail(cat("the type of `", name, "` cannot be told from ", type_name(given[i])));
    }
    if (!surveys) add_values(ev, name, type, given[i], argument.values);
    asked.arguments.push_back(std::move(argument));
    types.push_back(type);
  }
  if (!surveys) promise_layouts(ev, asked, types);
  host::launch(ev, asked);
  return {};
}

/// Tells a survey of the types that `wp.overload` declares.
Object declare(Call& call) {
  host::Launch asked{kernel_argument(call)};
  for (const auto& [name, type] : asked.kernel->presets) asked.arguments.push_back({name, type});
  host::launch(call.ev, asked);
  return {};
}

/// The type of an array's elements, the dtype of their scalars, and the extents that they add.
Object storage(Call& call) {
  const Type type = type_argument(call.ev, call["type"]);
  if (!type.is_concrete() || type.is(Kind::Array)) call.ev.fail(cat("an array cannot hold ", type));
  const auto [dtype, inner] = storage_of(type);
  const bool has_floats = std::ranges::any_of(leaves_of(type), ir::is_float, &Leaf::dtype);
  return eval::make_tuple({type.is(Kind::Scalar) ? Object() : type_object(type),
                           eval::make_dtype(dtype), eval::shape_tuple(inner), has_floats});
}

Object on_host(Evaluator& ev, const Object& declared, const host::ArrayMaker& arrays) {
  if (const auto* array = declared.as<Array>()) {
    const Type& element = array->type.element();
    return arrays(ev, array->memory(), element.is(Kind::Scalar) ? Object() : type_object(element));
  }
  const auto* aggregate = declared.as<Aggregate>();
  if (aggregate == nullptr)
    return host::Run::of(ev).scalars.convert(ev, declared, host::python_dtype(declared));
  Objects parts = aggregate->components;
  for (Object& part : parts) part = on_host(ev, part, arrays);
  return aggregate->type.is(Kind::Struct) ? struct_instance(ev, aggregate->type, parts)
                                          : make<Aggregate>(aggregate->type, parts);
}

}  // namespace

void add_host_module(eval::Program& program) {
  program.add_native_module("_tilec.wp", [](eval::Program&) {
    Members all = eval::members({
        {"launch", "kernel, dim, inputs?, outputs?, *, block_dim?, tiled?, **others", launch},
        {"declare", "kernel", declare},
        {"storage", "type", storage},
        {"type_of", "value",
         [](Call& call) { return type_object(type_on_host(call.ev, call["value"])); }},
        {"numbers_in", "value",
         [](Call& call) {
           Objects numbers;
           add_numbers(call["value"], numbers);
           return eval::make_tuple(numbers);
         }},
    });
    all["structs"] = eval::make_list({});
    all["versions"] = eval::make_list({});  // a kernel and its arrays' layouts, for each launch
    return make<eval::NativeModule>("_tilec.wp", all);
  });
}

std::optional<Object> construct_on_host(Evaluator& ev, const Type& type,
                                        const Arguments& arguments) {
  if (type.is(Kind::Array)) {
    const bool makes_one = !arguments.positional.empty() ||
                           find_named(arguments.keywords, "data") != nullptr ||
                           find_named(arguments.keywords, "shape") != nullptr;
    const Object side = ev.program().native_module(eval::host_side_of("warp")).value_or(Object());
    return makes_one ? std::optional(ev.call(ev.attribute(side, "_array"), arguments))
                     : std::nullopt;
  }
  if (type.is(Kind::Struct)) {
    if (!arguments.positional.empty() || !arguments.keywords.empty()) return std::nullopt;
    Objects fields;
    for (const Type& field : type.parts)
      fields.push_back(field.is(Kind::Array) ? Object() : ev.call(type_object(field), {}));
    return struct_instance(ev, type, fields);
  }
  Objects numbers;
  add_numbers(eval::make_tuple(arguments.positional), numbers);
  if (std::ranges::all_of(numbers, eval::is_constant)) return std::nullopt;
  if (numbers.size() == 1) numbers.resize(ir::element_count(type.shape), Object(numbers[0]));
  if (!type.is_packed() || !type.is_concrete() ||
      std::ssize(numbers) != ir::element_count(type.shape) ||
      !std::ranges::all_of(numbers, host::is_number) ||
      (type.is(Kind::Matrix) && arguments.positional.size() != numbers.size() &&
       arguments.positional.size() != 1))
    ev.fail(cat("a ", type, " of run-time numbers is made from its components"));
  return make<Aggregate>(type, numbers);
}

Object instance_test(const Type& type) {
  return make<Builtin>("isinstance", "value", [type](Call& call) {
    const bool is_foreign =
        host::is_array(call["value"]) && str(call.ev.attribute(call["value"], "library")) != "warp";
    return !is_foreign && type.accepts(type_on_host(call.ev, call["value"]));
  });
}

std::optional<host::Maker> declare_host_parameter(Evaluator& ev, ir::Kernel& entry,
                                                  eval::Function& function, const std::string& name,
                                                  const Object& given,
                                                  const host::ArrayMaker& arrays) {
  if (given.as<TypeObject>() == nullptr && given.as<eval::ArraySpec>() == nullptr)
    return std::nullopt;
  Warp dialect(ev.program(), {}, *entry.body);
  Evaluator inner(ev.program(), dialect, *entry.body);
  std::vector<Diagnostic> notes;
  const Object declared = inner.at(ev.here().span, [&] {
    return declare_parameter(inner, entry, function, {.name = name}, &given, notes);
  });
  return [declared, arrays](Evaluator& path) { return on_host(path, declared, arrays); };
}

}  // namespace tilec::warp
