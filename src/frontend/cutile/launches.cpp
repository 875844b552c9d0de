#include "frontend/cutile/launches.hpp"

#include <algorithm>

#include "frontend/cutile/parameters.hpp"
#include "frontend/eval/classes.hpp"
#include "frontend/host/launch.hpp"
#include "frontend/host/run.hpp"
#include "frontend/host/scalars.hpp"

namespace tilec::cutile {
namespace {

/// An annotation may make some of an array's extents and strides part of the kernel's type.
Object array_type(Evaluator& ev, const Object& array, const Annotation& annotation) {
  const auto type = host::array_type(ev, array);
  const auto fix = [&](const std::vector<int64_t>& axes, const char* what, Shape& promised) {
    const Objects measures = ev.items(ev.attribute(array, what));
    for (const int64_t axis : axes) {
      const size_t place = eval::position_in(ev, axis, measures.size());
      promised[place] = ev.constant_int(measures[place], "a static extent or stride");
    }
  };
  fix(annotation.static_extents, "shape", type->extents);
  fix(annotation.static_strides, "steps", type->strides);
  return type;
}

/// The type that a signature would give for an argument. Adds what is passed to `values`.
Object type_for(Evaluator& ev, const Object& value, const Annotation& annotation, Objects& values) {
  if (const auto* instance = value.as<eval::Instance>()) {
    if (const Object* interface = find_named(instance->attributes, "__cuda_array_interface__")) {
      const Object array = ev.call(host::library(ev, "arrays", "described"), {{*interface}});
      return type_for(ev, array, annotation, values);
    }
  }
  const auto* sequence = value.as<eval::Sequence>();
  if (sequence != nullptr && !sequence->is_list) {
    Objects types;
    for (const Object& item : sequence->elements) {
      const auto& items = annotation.items;
      const Annotation& own =
          items.empty() ? annotation : items[std::min(types.size(), items.size() - 1)];
      types.push_back(own.constant ? item : type_for(ev, item, own, values));
    }
    return eval::make_tuple(types);
  }
  if (host::holds_unknown(value) ||
      (!host::is_array(value) && !host::is_number(value) && sequence == nullptr))
    return value;
  values.push_back(value);
  if (host::is_array(value)) return array_type(ev, value, annotation);
  if (sequence == nullptr)
    return eval::make_dtype(annotation.dtype == DType::I64 ? DType::I64
                                                           : host::argument_dtype(value));
  if (sequence->elements.empty() || !std::ranges::all_of(sequence->elements, host::is_array))
    ev.fail("a list that a kernel takes must hold arrays, and at least one");
  return eval::make<eval::Generic>("list",
                                   Objects{array_type(ev, sequence->elements[0], annotation)});
}

}  // namespace

Object launch(Call& call) {
  Evaluator& ev = call.ev;
  if (ev.host_run() == nullptr) ev.fail("`ct.launch` is for host code");
  auto& kernel = call.get<eval::KernelObject>("kernel");
  const auto& parameters = kernel.function->definition->parameters;
  host::Launch asked{std::static_pointer_cast<eval::KernelObject>(kernel.shared_from_this()),
                     eval::tuple_or_single(call["grid"])};
  const Objects given = call["kernel_args"].as<eval::Unknown>() != nullptr
                            ? Objects(parameters.size(), call["kernel_args"])
                            : ev.items(call["kernel_args"]);
  if (given.size() != parameters.size()) {
    ev.fail(cat('`', kernel.function->definition->name, "` takes ", parameters.size(),
                " arguments, but is launched with ", given.size()));
  }
  for (size_t i = 0; i < given.size(); ++i) {
    const Annotation annotation = read_annotation(ev, *kernel.function, parameters[i]);
    host::Launch::Argument& argument = asked.arguments.emplace_back(
        host::Launch::Argument{parameters[i].name, given[i], annotation.constant});
    if (!annotation.constant) argument.given = type_for(ev, given[i], annotation, argument.values);
  }
  host::launch(ev, asked);
  return {};
}

}  // namespace tilec::cutile
