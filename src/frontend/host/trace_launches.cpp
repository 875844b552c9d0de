#include <algorithm>
#include <utility>

#include "frontend/eval/containers.hpp"
#include "frontend/eval/program.hpp"
#include "frontend/host/parameters.hpp"
#include "frontend/host/trace.hpp"

namespace tilec::host {
namespace {

using eval::make_string;
using eval::Operator;

/// Shows an error in a kernel as reached from its launch.
CompileError from_launch(Evaluator& ev, CompileError error) {
  const Span& place = error.diagnostic.location.span;
  if (place.file == nullptr || place.file->path().starts_with("frontend/")) {
    error.diagnostic.location = ev.here();
  } else {
    error.diagnostic.notes.push_back(cat("it is launched at ", short_position(ev.here().span)));
  }
  return error;
}

/// Whether a configuration is the one that `.options(config=...)` names by its attributes.
bool matches(Evaluator& ev, const Object& configuration, const Object& wanted) {
  const auto* attributes = wanted.as<eval::Dict>();
  if (attributes == nullptr) return equal(configuration, wanted);
  return std::ranges::all_of(attributes->named(), [&](const auto& attribute) {
    if (auto* dict = configuration.as<eval::Dict>()) {
      const Object* value = dict->find(make_string(attribute.first));
      return value == nullptr || equal(*value, attribute.second);
    }
    const auto value = configuration.entity() != nullptr
                           ? configuration.entity()->attribute(ev, attribute.first)
                           : std::nullopt;
    return !value || equal(*value, attribute.second);
  });
}

}  // namespace

/// Makes scalars of the Constants that have no one value, where the kernel builds that way.
syntax::Names Trace::pass_constants_at_run_time(Evaluator& ev, Launch& launch) {
  const Values open = launch.open_constants();
  const Ranges::Combination sample = ranges(ev).sample(open);
  syntax::Names passed;
  for (Launch::Argument& argument : launch.arguments) {
    const Object number = argument.given;
    if (!argument.is_constant || number.value() == nullptr ||
        number.value()->dtype() == DType::Bool || ranges(ev).of(number.value()).is_single())
      continue;
    const Launch::Argument before = argument;
    argument = {before.name, eval::make_dtype(argument_dtype(number)), false, {number}};
    eval::Signature signature = launch.signature(open, sample);
    signature.run_time_constants = passed;
    signature.run_time_constants.insert(argument.name);
    try {
      callees_.compile(signature, signature_.kernel->function->definition->name);
      passed = signature.run_time_constants;
    } catch (const CompileError&) {
      argument = before;
    }
  }
  return passed;
}

std::vector<Trace::Variant> Trace::variants_of(Evaluator& ev, const Launch& launch,
                                               const Values& open, const syntax::Names& run_time) {
  const Ranges::Choices choices = ranges(ev).choices(open);
  if (choices.too_free != nullptr) {
    // A kernel that fails alike for two sets of values has a better message.
    const auto failure_for = [&](const Ranges::Combination& values) -> std::optional<CompileError> {
      eval::Signature signature = launch.signature(open, values);
      signature.run_time_constants = run_time;
      try {
        callees_.compile(signature, signature_.kernel->function->definition->name);
        return std::nullopt;
      } catch (const CompileError& failure) {
        return failure;
      }
    };
    Ranges::Combination values = ranges(ev).sample(open);
    const auto first = failure_for(values);
    for (ir::Scalar& value : values) value = ir::Scalar::of_int(value.dtype(), 1);
    const auto second = first ? failure_for(values) : first;
    if (second && second->diagnostic.message == first->diagnostic.message)
      throw from_launch(ev, *first);
    std::vector<std::string> names;
    for (const Launch::Argument& argument : launch.arguments) {
      const Values own = Launch{launch.kernel, {}, {argument}}.open_constants();
      if (ranges(ev).choices(own).too_free != nullptr)
        names.push_back(cat('`', argument.name, '`'));
    }
    refuse_choices(
        ev, choices.too_free,
        names.empty() ? "the Constants together" : "the Constant " + join(names, " and "));
  }
  std::vector<Variant> variants;
  std::optional<CompileError> error;
  for (const Ranges::Combination& values : choices.all) {
    eval::Signature signature = launch.signature(open, values);
    signature.location = ev.here();
    signature.run_time_constants = run_time;
    try {
      variants.push_back(
          {values, &callees_.compile(signature, signature_.kernel->function->definition->name)});
    } catch (const CompileError& failure) {
      error = from_launch(ev, failure);
      variants.push_back({values, nullptr, error->diagnostic.message});
    }
  }
  if (error && std::ranges::none_of(variants, &Variant::kernel)) throw CompileError(*error);
  for (const Variant& variant : variants) {
    const auto is_zero = [](const ir::Scalar& value) {
      return value.dtype() != DType::Bool && value.is(0);
    };
    if (variant.kernel != nullptr || std::ranges::any_of(variant.values, is_zero)) continue;
    ev.program().warn({.location = ev.here(),
                       .message = cat("the call fails where the Constants are ",
                                      join(variant.values), ": ", variant.failure)});
  }
  return variants;
}

/// `method` gives an array's IR value: that of its elements, or of their gradient.
Value* Trace::operand_for(Evaluator& ev, const ir::Parameter& parameter, const Object& value,
                          const std::string& method) {
  const auto require_fit = [&](const Object& number, DType dtype, const char* what) {
    if (ranges(ev).of(scalars.convert(ev, number, DType::I64)).fits(dtype)) return;
    const Object kept = plain(scalars.convert(ev, Object(ir::Scalar::highest(dtype)), DType::I64));
    const Object fits =
        binary(ev, Operator::BitAnd, binary(ev, Operator::Le, number, kept),
               binary(ev, Operator::Ge, number, ir::Scalar::lowest(dtype).as_int()));
    require(ev, fits,
            {make_string(cat(what, '`', parameter.name, "` is ")), number,
             make_string(cat(", which does not fit ", dtype))});
  };
  const DType dtype = parameter.type.dtype;
  if (parameter.type.is_scalar()) {
    if (!is_number(value) || (python_dtype(value) == DType::F64 && !ir::is_float(dtype)))
      ev.fail(cat('`', parameter.name, "` must be ", dtype, ", not ", type_name(value)));
    if (ir::is_integer(dtype) && dtype != DType::U64) require_fit(value, dtype, "");
    return scalars.convert(ev, value, dtype);
  }
  if (parameter.type.is_list()) {
    ir::Parameter item = parameter;
    item.type.kind = ir::Type::Kind::Array;
    Values arrays;
    for (const Object& array : ev.items(value))
      arrays.push_back(operand_for(ev, item, array, method));
    return scalars.emit(ev, OpKind::MakeList, arrays, parameter.type);
  }
  Value* view = value.is_none() ? nullptr : call_method(ev, value, method).value();
  if (view == nullptr) return scalars.emit(ev, OpKind::NoArray, {}, parameter.type);
  if (view->type != parameter.type)
    ev.fail(cat('`', parameter.name, "` cannot be ", type_name(Object(view))));
  if (view->name.empty()) view->name = parameter.name;
  for (size_t i = 2; view->made_by(OpKind::View) && i < view->op->operands.size(); ++i) {
    const bool is_extent = i < 2 + parameter.extents.size();
    if (!parameter.wide_indices)
      require_fit(plain(view->op->operands[i]), DType::I32,
                  is_extent ? "an extent of " : "a stride of ");
  }
  return view;
}

Values Trace::grid_for(Evaluator& ev, const Launch& launch, const ir::Kernel& kernel) {
  if (std::ssize(launch.grid) < kernel.launch.least_rank ||
      std::ssize(launch.grid) > kernel.launch.most_rank) {
    ev.fail(cat("the grid has ", launch.grid.size(), " extents, but must have ",
                kernel.launch.least_rank, " to ", kernel.launch.most_rank));
  }
  Values grid;
  for (const Object& given : launch.grid) {
    const Object extent = integer(ev, given);
    require(ev,
            binary(ev, Operator::BitAnd, binary(ev, Operator::Ge, extent, 0),
                   binary(ev, Operator::Le, extent, INT32_MAX)),
            {make_string("a grid cannot have the extent "), extent});
    grid.push_back(to_value(ev, extent));
  }
  return grid;
}

void Trace::emit_launch(Evaluator& ev, const ir::Kernel& kernel, const Values& grid,
                        const Values& operands, const Objects& values) {
  const auto emit = [&](const std::string& callee, const Values& arguments) {
    Values all = grid;
    all.insert(all.end(), arguments.begin(), arguments.end());
    perform(ev, OpKind::Launch, all, {}, {.axis = static_cast<int>(grid.size()), .text = callee});
  };
  for (size_t i = 0; recording != Recording::Nothing && i < operands.size(); ++i) {
    const ir::Op* list = operands[i]->made_by(OpKind::MakeList);
    for (Value* array : list != nullptr ? list->operands : Values{operands[i]}) {
      if (array->type.is_array())
        perform(ev, OpKind::Save, {array}, {}, {.axis = static_cast<int>(i), .text = kernel.name});
    }
  }
  emit(kernel.name, operands);
  if (recording != Recording::Gradient || std::ranges::none_of(kernel.parameters, has_gradient))
    return;
  if (kernel.forbids_backward)
    ev.fail(
        cat('`', kernel.python_name, "` has no gradient: it is made with enable_backward=False"));
  defer(ev, [&] {
    Values arguments = operands;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (has_gradient(kernel.parameters[i]))
        arguments.push_back(operand_for(ev, kernel.parameters[i], values[i], "gradient_operand"));
    }
    emit(kernel.name + "_backward", arguments);
  });
}

void Trace::launch(Evaluator& ev, const Launch& asked) {
  const eval::Function& function = *asked.kernel->function;
  if (is_trial_ && function.closure->module.is_prelude) return;
  fix_captured(ev, function);
  Launch launch = asked;
  const syntax::Names run_time = pass_constants_at_run_time(ev, launch);
  const Values open = launch.open_constants();
  const std::vector<Variant> variants = variants_of(ev, launch, open, run_time);
  if (is_trial_) {
    searched_.emplace(function.definition.get(), ev.here());
    tried_ = function.definition->name;
    for (const Variant& variant : variants) {
      if (variant.kernel != nullptr && !settings.fits(*variant.kernel))
        ev.fail("this configuration does not fit the targets", ErrorKind::Limit);
    }
    return;
  }
  searched_.erase(function.definition.get());
  const auto model = std::ranges::find_if(variants, &Variant::kernel);
  if (model == variants.end()) return require(ev, false, {make_string("this cannot be reached")});
  Objects values;
  for (const Launch::Argument& argument : launch.arguments)
    values.insert(values.end(), argument.values.begin(), argument.values.end());
  ensure(values.size() == model->kernel->parameters.size(),
         "a launch has a value for each parameter");
  const Values grid = grid_for(ev, launch, *model->kernel);
  Values operands;
  for (size_t i = 0; i < values.size(); ++i)
    operands.push_back(operand_for(ev, model->kernel->parameters[i], values[i], "operand"));

  std::vector<Object> tests;
  Object is_built = false;
  for (const Variant& variant : variants) {
    Object is_it = true;
    for (size_t i = 0; i < open.size(); ++i) {
      const Object same = settled(ev, binary(ev, Operator::Eq, open[i], plain(variant.values[i])));
      is_it = binary(ev, Operator::BitAnd, is_it, same);
    }
    tests.push_back(is_it);
    if (variant.kernel != nullptr) {
      is_built = binary(ev, Operator::BitOr, is_built, is_it);
    } else {
      require(ev, unary(ev, Operator::Not, is_it), {make_string(variant.failure)});
    }
  }
  require(ev, is_built,
          {make_string(cat('`', function.definition->name, "` was not built for ")),
           eval::make_tuple({open.begin(), open.end()})});
  for (size_t i = 0; i < variants.size(); ++i) {
    if (variants[i].kernel == nullptr || tests[i].integer() == 0) continue;
    ir::Builder build = ev.builder();
    ir::Region& region =
        tests[i].value() != nullptr ? build.branch(tests[i].value()).region(0) : build.region();
    ev.in_region(region, [&] {
      emit_launch(ev, *variants[i].kernel, grid, operands, values);
      return Object();
    });
  }
}

std::optional<CompileError> Trace::try_out(Evaluator& ev, const Object& attempt,
                                           const Object& configuration) {
  const bool outer = std::exchange(is_trial_, true);
  const size_t depth = open_.size();
  try {
    ev.call(attempt, {{configuration}});
  } catch (const CompileError& error) {
    is_trial_ = outer;
    if (open_.size() > depth || error.diagnostic.kind == ErrorKind::Signature) throw;
    return error;
  }
  is_trial_ = outer;
  return std::nullopt;
}

Object Trace::search(Evaluator& ev, const Objects& configurations, const Object& attempt) {
  const Object* wanted = find_named(signature_.options, "config");
  if (const Object* tuned = find_named(signature_.options, "tuned"); tuned && wanted == nullptr) {
    if (tuned->as<eval::Dict>() == nullptr)
      ev.fail("`tuned` is a dictionary of kernels' names and their configurations",
              ErrorKind::Signature);
    for (const auto& [kernel, best] : tuned->as<eval::Dict>()->named()) {
      for (const Object& configuration : configurations) {
        if (!matches(ev, configuration, best) || try_out(ev, attempt, configuration)) continue;
        if (tried_ == kernel) return configuration;
        break;
      }
    }
  }
  std::optional<CompileError> first_error;
  for (size_t i = 0; i < configurations.size(); ++i) {
    const bool by_place = wanted != nullptr && wanted->is_int() && !configurations[i].is_int();
    if (wanted != nullptr &&
        !(by_place ? wanted->integer() == ir::Int(i) : matches(ev, configurations[i], *wanted)))
      continue;
    if (const auto error = try_out(ev, attempt, configurations[i])) {
      if (!first_error) first_error = error;
      continue;
    }
    if (wanted == nullptr && configurations.size() > 1) {
      ev.program().note(
          {.location = ev.here(),
           .message = cat("no search is run: building the first configuration that fits, ",
                          repr(configurations[i])),
           .notes = {"`.options(config=...)` picks another, by its place or as a "
                     "dictionary of its attributes"}});
    }
    return configurations[i];
  }
  if (first_error) throw CompileError(*first_error);
  ev.fail(wanted != nullptr ? cat("this search has no configuration ", repr(*wanted))
                            : "this search has no configuration",
          ErrorKind::Signature);
}

}  // namespace tilec::host
