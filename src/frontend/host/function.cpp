#include "frontend/host/function.hpp"

#include <algorithm>
#include <span>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/program.hpp"
#include "frontend/host/paths.hpp"

namespace tilec::host {
namespace {

using ParameterKind = syntax::Parameter::Kind;

/// The arrays and numbers in what a function returns, with a name where a field gives one.
void add_results(Evaluator& ev, const std::string& name, const Object& object,
                 eval::NamedObjects& results) {
  const auto* instance = object.as<eval::Instance>();
  if (is_array(object) || is_number(object)) {
    results.emplace_back(name, object);
  } else if (is_library_object(object, "Complex")) {
    results.emplace_back(name, call_method(ev, object, "as_result"));
  } else if (const auto* sequence = object.as<eval::Sequence>()) {
    for (const Object& item : sequence->elements) add_results(ev, "", item, results);
  } else if (object.as<eval::Dict>() != nullptr ||
             (instance != nullptr && !instance->type->is_enum())) {
    for (const auto& [key, item] :
         instance != nullptr ? instance->attributes : object.as<eval::Dict>()->named())
      add_results(ev, key, item, results);
  } else if (!object.is_none()) {
    ev.fail(cat("a host function returns arrays and numbers, not ", type_name(object)));
  }
}

/// The variable that the function's last `return` gives in this place, if it is written so.
std::string returned_name(const syntax::Definition& definition, size_t index, size_t count) {
  std::string name;
  for (const syntax::Stmt& outer : definition.body) {
    syntax::walk(outer, [&](const syntax::Stmt& stmt) {
      if (stmt.kind != syntax::Stmt::Kind::Return) return;
      const syntax::Expr& value = stmt.exprs[0];
      const bool is_listed =
          value.kind == syntax::Expr::Kind::Tuple && value.children.size() == count;
      const syntax::Expr& item = is_listed ? value[index] : value;
      name = item.kind == syntax::Expr::Kind::Name && (is_listed || count == 1) ? item.text : "";
    });
  }
  return name;
}

/// The type that a parameter's annotation gives, if it is one that a signature could.
std::optional<Object> annotated_type(Evaluator& ev, const eval::Function& function,
                                     const syntax::Parameter& parameter) {
  try {
    const Object type = function.annotation(ev, parameter.annotation);
    const auto* named = type.as<eval::Class>();
    const auto* builtin = type.as<eval::Builtin>();
    const bool is_vague =
        type.entity() == nullptr || type.as<eval::Generic>() != nullptr ||
        repr(type).ends_with("[Any]") ||
        (named != nullptr && (named->fields.empty() || named->scope->module.is_prelude)) ||
        (builtin != nullptr && builtin->name != "int" && builtin->name != "float" &&
         builtin->name != "bool");
    return is_vague ? std::nullopt : std::optional(type);
  } catch (const CompileError&) {
    return std::nullopt;
  }
}

/// In a signature a dtype stands for a run-time scalar, unless the parameter's name, annotation or
/// default says that it is itself a dtype.
bool takes_dtype(const eval::Function& function, const syntax::Parameter& parameter) {
  const Object& fallback = function.defaults[&parameter - function.definition->parameters.data()];
  bool found = parameter.name.ends_with("type") || fallback.as<eval::DTypeObject>() != nullptr;
  syntax::walk(parameter.annotation, [&](const syntax::Expr& expr) {
    found = found || expr.text == "dtype" || expr.text == "DType";
  });
  return found;
}

/// Builds one entry point under one strategy.
class Entry {
 public:
  /// `forward` is null unless this is its backward entry.
  Entry(eval::Program& program, const eval::Signature& signature,
        const DialectParameter& of_dialect, const ir::Kernel* forward)
      : program_(program),
        signature_(signature),
        host_(dynamic_cast<HostFunction&>(*signature.kernel)),
        definition_(*host_.function->definition),
        built_{.python_name = definition_.name,
               .location = {definition_.span},
               .arrays_may_alias = true,
               .forbids_backward = true,
               .host = ir::Host()},
        parameters_(built_, *host_.function, of_dialect) {
    declare_arguments();
    if (forward != nullptr) declare_gradients(*forward);
  }

  ir::Kernel build(Callees& callees, Strategy& strategy) {
    trace_paths(program_, callees, signature_, strategy, *built_.body,
                [&](Evaluator& ev, Trace& trace) {
                  ev.at(definition_.span, [&] {
                    trace_path(ev, trace);
                    return Object();
                  });
                });
    return std::move(built_);
  }

 private:
  ir::Host& host() { return built_.host.value(); }

  void declare_arguments() {
    Evaluator ev(program_);
    const auto add = [&](const std::string& name, const Object& given) {
      ev.at(signature_.location.span, [&] {
        makers_.emplace_back(name, parameters_.declare(ev, name, given));
        return Object();
      });
    };
    for (const syntax::Parameter& parameter :
         std::span(definition_.parameters).subspan(host_.bound)) {
      const Object* given = find_named(signature_.arguments, parameter.name);
      if (parameter.kind == ParameterKind::KeywordRest) {
        for (const auto& [name, value] : signature_.captured) add(name, value);
      } else if (given != nullptr && given->as<eval::DTypeObject>() != nullptr &&
                 takes_dtype(*host_.function, parameter)) {
        makers_.emplace_back(parameter.name, [dtype = *given](Evaluator&) { return dtype; });
      } else if (given != nullptr && !given->is(eval::ellipsis())) {
        add(parameter.name, *given);
      } else if (!parameter.default_value.present() && parameter.kind != ParameterKind::Rest) {
        const auto type = annotated_type(ev, *host_.function, parameter);
        if (!type) {
          throw CompileError(
              {.kind = ErrorKind::Signature,
               .location = {parameter.span},
               .message = cat("the signature gives `", parameter.name, "` no type or value"),
               .notes = {cat("complete this line: ", definition_.name, " = ", definition_.name, '(',
                             host_.suggest_arguments(program_), ')')}});
        }
        add(parameter.name, *type);
      }
    }
  }

  void declare_gradients(const ir::Kernel& forward) {
    parameters_.differentiates = true;
    const size_t arguments = built_.parameters.size();
    for (const int result : forward.host.value().results) {
      ir::Parameter parameter = forward.parameters[result];
      if (std::ranges::count(forward.host.value().scalar_results, result) != 0)
        parameter.type = ir::Type::scalar(parameter.type.dtype);
      results_.push_back(built_.add_parameter(parameter));
    }
    const std::vector<std::string> wanted = forward.wrt.value_or(std::vector<std::string>());
    for (const std::string& name : wanted) {
      const auto found = std::ranges::find(built_.parameters, name, &ir::Parameter::name);
      if (found == built_.parameters.end() || !has_gradient(*found)) {
        throw CompileError(ErrorKind::Signature, signature_.location,
                           cat("`wrt` names `", name, "`, which is no array of floats here"));
      }
    }
    for (size_t i = 0; i < arguments + results_.size(); ++i) {
      const bool is_wanted = i >= arguments || !forward.wrt ||
                             std::ranges::count(wanted, built_.parameters[i].name) != 0;
      if (is_wanted && has_gradient(built_.parameters[i])) parameters_.declare_gradient(i);
    }
  }

  bool is_scalar_result(size_t parameter) {
    return std::ranges::count(host().scalar_results, static_cast<int>(parameter)) != 0;
  }

  void trace_path(Evaluator& ev, Trace& trace) {
    const auto scope = std::make_shared<eval::Locals>(host_.function->closure);
    for (size_t i = 0; i < definition_.parameters.size(); ++i)
      scope->variables[definition_.parameters[i].name] = host_.function->defaults[i];
    eval::Arguments arguments;
    const auto rest =
        std::ranges::find(definition_.parameters, ParameterKind::Rest, &syntax::Parameter::kind);
    for (const auto& [name, maker] : makers_) {
      const Object value = scope->variables[name] = maker(ev);
      const auto parameter =
          std::ranges::find(definition_.parameters, name, &syntax::Parameter::name);
      if (parameter != definition_.parameters.end() && parameter == rest) {
        std::ranges::copy(ev.items(value), std::back_inserter(arguments.positional));
      } else if (parameter - definition_.parameters.begin() ==
                     std::ssize(arguments.positional) + static_cast<ptrdiff_t>(host_.bound) &&
                 parameter != definition_.parameters.end() &&
                 parameter->kind < ParameterKind::Rest) {
        arguments.positional.push_back(value);
      } else {
        arguments.keywords.emplace_back(name, value);
      }
    }
    trace.protect_arguments();
    for (const std::string& text : signature_.requirements) {
      trace.require(ev, signature_.evaluate_requirement(ev, scope, text),
                    {eval::make_string(cat('`', text, "` does not hold"))});
    }
    if (parameters_.differentiates) trace.recording = Recording::Gradient;
    eval::NamedObjects results;
    add_results(ev, "", ev.call(host_.callable, arguments), results);
    trace.recording = Recording::Nothing;
    parameters_.differentiates ? seed_gradients(ev, results) : deliver(ev, trace, results);
  }

  /// The parameter through which the caller gets a result.
  ir::Parameter result_parameter(Evaluator& ev, const Object& result) {
    if (is_number(result)) return {"", ir::Type::array(python_dtype(result), 0)};
    const Object element = ev.attribute(result, "element");
    if (element.is_none()) {
      ir::Parameter parameter{"", call_method(ev, result, "operand").value()->type};
      if (str(ev.attribute(result, "library")) == "complex") make_complex(parameter);
      return parameter;
    }
    ir::Kernel scratch{.host = ir::Host()};
    Parameters(scratch, *host_.function, parameters_.of_dialect)
        .declare(ev, "", array_type(ev, result));
    return scratch.parameters[0];
  }

  void deliver(Evaluator& ev, Trace& trace, const eval::NamedObjects& results) {
    const bool is_first = !std::exchange(has_results_, true);
    if (!is_first && results.size() != results_.size())
      ev.fail("the number of results depends on a run-time choice");
    for (size_t i = 0; i < results.size(); ++i) {
      const Object& result = results[i].second;
      ir::Parameter parameter = result_parameter(ev, result);
      if (is_first) {
        std::string name = results[i].first;
        if (name.empty()) name = returned_name(definition_, i, results.size());
        if (name.empty()) name = results.size() == 1 ? "result" : cat("result_", i);
        parameter.name =
            parameters_.fresh(parameters_.fresh(name) == name ? name : name + "_result");
        const int index = results_.emplace_back(built_.add_parameter(parameter))->index();
        host().results.push_back(index);
        if (is_number(result)) host().scalar_results.push_back(index);
      }
      Value* out = results_[i];
      if (out->type != parameter.type || is_number(result) != is_scalar_result(out->index()))
        ev.fail(cat("the type of the result `", out->name, "` depends on a run-time choice"));
      if (is_number(result)) {
        trace.perform(ev, OpKind::SetResult,
                      {out, trace.scalars.convert(ev, result, out->dtype())});
      } else {
        ev.call(library(ev, "arrays", "deliver"),
                {{result, parameters_.array(ev, out, ev.attribute(result, "element")), out}});
      }
    }
  }

  void seed_gradients(Evaluator& ev, const eval::NamedObjects& results) {
    const bool keeps = Trace::of(ev).settings.keep_output_grads;
    for (size_t i = 0; i < results.size(); ++i) {
      Value* gradient = parameters_.gradient_of(results_[i]);
      if (gradient == nullptr) continue;
      ev.call(library(ev, "gradients", "seed"),
              {{results[i].second, parameters_.array(ev, gradient, {}), keeps}});
    }
  }

  eval::Program& program_;
  const eval::Signature& signature_;
  HostFunction& host_;
  const syntax::Definition& definition_;
  ir::Kernel built_;
  Parameters parameters_;
  std::vector<std::pair<std::string, Maker>> makers_;
  Values results_;
  bool has_results_ = false;
};

}  // namespace

std::string HostFunction::suggest_arguments(eval::Program& program) {
  Evaluator ev(program);
  std::vector<std::string> open;
  for (const syntax::Parameter& parameter :
       std::span(function->definition->parameters).subspan(bound)) {
    const bool is_rest =
        parameter.kind == ParameterKind::Rest || parameter.kind == ParameterKind::KeywordRest;
    if (!is_rest && !parameter.default_value.present() && !annotated_type(ev, *function, parameter))
      open.push_back(parameter.name + "=...");
  }
  return join(open);
}

ir::Module compile(eval::Program& program, Callees& callees, const DialectParameter& of_dialect,
                   const eval::Signature& signature) {
  signature.check_options({"backward", "wrt", "deterministic", "one_launch", "config", "tuned"});
  const auto build = [&](const ir::Kernel* forward) {
    for (Strategy strategy;;) {
      try {
        return Entry(program, signature, of_dialect, forward).build(callees, strategy);
      } catch (const Retry&) {  // the strategy has changed
      }
    }
  };
  ir::Module entries;
  entries.push_back(build(nullptr));
  const Object* backward = find_named(signature.options, "backward");
  if (entries[0].host.value().state) {
    if (backward == nullptr || backward->integer() != 1) return entries;
    throw CompileError(ErrorKind::Unsupported, signature.location, "a recording has no gradient");
  }
  if (backward != nullptr ? backward->integer() != 1 : !callees.settings.backward) return entries;
  entries[0].wrt = signature.names_in_option("wrt");
  entries.push_back(build(entries.data()));
  return entries;
}

}  // namespace tilec::host
