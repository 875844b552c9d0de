#include <algorithm>

#include "frontend/cutile/cutile.hpp"
#include "frontend/cutile/fusion.hpp"
#include "frontend/cutile/parameters.hpp"

namespace tilec::cutile {
namespace {

Object likely_value(const Annotation& constant) {
  if (constant.is_text) return eval::make_string("");
  if (constant.dtype == DType::Bool) return true;
  return constant.dtype == DType::F32 ? Object(1.0) : Object(16);
}

class Kernel : public eval::KernelObject {
 public:
  using KernelObject::KernelObject;

  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override {
    if (name != "replace_hints") return KernelObject::attribute(ev, name);
    return taking_hints(eval::make<Builtin>(
        name, "", [self = Object(shared_from_this())](Call&) -> Object { return self; }));
  }

  Object with_occupancy(int occupancy) {
    if (occupancy == occupancy_) return {shared_from_this()};
    std::shared_ptr<Kernel>& twin = twins_[occupancy];
    if (twin == nullptr) twin = std::make_shared<Kernel>(*function);
    twin->occupancy_ = occupancy;
    return {twin};
  }

  ir::Kernel compile(eval::Program& program, const eval::Signature& signature,
                     std::vector<Diagnostic>& notes) override {
    signature.check_options(
        {"backward", "wrt", "keep_grads", "fresh_grads", "deterministic", "one_launch"});
    Inference inference;
    ir::Kernel built = infer(program, signature, inference, false);
    for (const ir::Parameter& parameter : built.parameters) {
      const auto python = std::ranges::find(function->definition->parameters, parameter.name,
                                            &syntax::Parameter::name);
      if (python == function->definition->parameters.end() ||
          find_named(signature.arguments, parameter.name) != nullptr)
        continue;
      notes.push_back({Severity::Note,
                       ErrorKind::Signature,
                       {python->span},
                       cat("assuming ", parameter.name, '=', eval::signature_text(parameter),
                           " in `", built.python_name, '`')});
    }
    return built;
  }

  std::string suggest_arguments(eval::Program& program) override {
    return complete(program,
                    eval::Signature(std::static_pointer_cast<KernelObject>(shared_from_this())));
  }

 private:
  /// The arguments of a signature, with what can be inferred for those that it leaves out.
  std::string complete(eval::Program& program, const eval::Signature& signature) {
    Inference inference;
    try {
      infer(program, signature, inference, true);
    } catch (const CompileError&) {  // what was learnt before the error is still the best guess
    }
    Evaluator ev(program);
    return join(function->definition->parameters, ", ", [&](const syntax::Parameter& parameter) {
      if (const Object* given = find_named(signature.arguments, parameter.name))
        return cat(parameter.name, '=', eval::repr(*given));
      if (read_annotation(ev, *function, parameter).constant) {
        const Object* value = constant_default(program, parameter);
        return cat(parameter.name, '=', value != nullptr ? eval::repr(*value) : "...");
      }
      const ir::Type type = inference.guess(parameter.name).type;
      return cat(parameter.name, '=', eval::signature_text({"", type, type.shape, type.shape}));
    });
  }

  const Object* constant_default(eval::Program& program, const syntax::Parameter& parameter) const {
    if (const Object* defined = program.overrides.find(parameter.name)) return defined;
    const Object& fallback =
        function->defaults[&parameter - function->definition->parameters.data()];
    return parameter.default_value.present() && fallback.as<eval::Unknown>() == nullptr ? &fallback
                                                                                        : nullptr;
  }

  /// Evaluates the kernel until no use corrects a guess. Under `exploring`, a Constant that has no
  /// value gets a likely one, so that the other parameters can still be inferred.
  ir::Kernel infer(eval::Program& program, const eval::Signature& signature, Inference& inference,
                   bool exploring) {
    std::optional<std::pair<CompileError, Inference>> first_failure;
    while (true) {
      try {
        return evaluate(program, signature, inference, exploring);
      } catch (const Restart&) {
        first_failure.reset();
      } catch (const CompileError& error) {
        const bool same_place =
            first_failure && first_failure->first.diagnostic.location.span.begin ==
                                 error.diagnostic.location.span.begin;
        if (!same_place) first_failure.emplace(error, inference);
        if (inference.widen()) continue;
        inference = first_failure->second;
        throw CompileError(first_failure->first);
      }
    }
  }

  ir::Kernel evaluate(eval::Program& program, const eval::Signature& signature,
                      Inference& inference, bool exploring) {
    const syntax::Definition& definition = *function->definition;
    ir::Kernel built{.python_name = definition.name, .location = {definition.span}};
    built.launch.occupancy = occupancy_;
    inference.begin();
    CuTile dialect(built, inference);
    Evaluator ev(program, dialect, *built.body);
    Objects arguments;
    for (const syntax::Parameter& parameter : definition.parameters) {
      arguments.push_back(ev.at(parameter.span, [&] {
        return argument_for(ev, built, parameter, signature, exploring);
      }));
    }
    ev.at(definition.span, [&] {
      try {
        if (!function->call_with(ev, arguments).is_none())
          ev.fail("a kernel cannot return a value");
      } catch (CompileError& error) {
        std::ranges::copy(dialect.advice, std::back_inserter(error.diagnostic.notes));
        throw;
      }
      return Object();
    });
    dialect.check_index_widths();
    fuse_multiply_adds(*built.body);
    signature.add_requirements(program, dialect, built, arguments);
    return built;
  }

  Object argument_for(Evaluator& ev, ir::Kernel& built, const syntax::Parameter& parameter,
                      const eval::Signature& signature, bool exploring) {
    if (parameter.kind == syntax::Parameter::Kind::Rest ||
        parameter.kind == syntax::Parameter::Kind::KeywordRest) {
      ev.fail("a kernel cannot take `*` or `**` parameters", ErrorKind::Syntax);
    }
    Annotation annotation = read_annotation(ev, *function, parameter);
    if (signature.run_time_constants.contains(parameter.name)) annotation = {};
    const Object* given = find_named(signature.arguments, parameter.name);
    if (given != nullptr && given->is(eval::ellipsis())) given = nullptr;
    if (given == nullptr && annotation.constant) given = constant_default(ev.program(), parameter);
    if (given == nullptr && annotation.constant) {
      if (exploring) return likely_value(annotation);
      throw CompileError({Severity::Error,
                          ErrorKind::Signature,
                          ev.here(),
                          cat("the Constant `", parameter.name, "` has no value"),
                          {cat("give it with -D ", parameter.name,
                               "=VALUE, or complete this line and add it to the file:"),
                           cat("# tilec: ", built.python_name, " = ", built.python_name, '(',
                               complete(ev.program(), signature), ')')}});
    }
    return declare_parameter(ev, built, parameter.name, annotation, given);
  }

  int occupancy_ = 1;
  std::map<int, std::shared_ptr<Kernel>> twins_;  ///< so that a launch in a loop is built once
};

}  // namespace

Object with_occupancy(const Object& kernel, int occupancy) {
  return kernel.as<Kernel>()->with_occupancy(occupancy);
}

Object make_kernel(eval::Function& function) { return eval::make<Kernel>(function); }

}  // namespace tilec::cutile
