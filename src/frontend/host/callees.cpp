#include "frontend/host/callees.hpp"

#include <algorithm>

#include "frontend/eval/program.hpp"
#include "frontend/host/launch.hpp"
#include "frontend/syntax/walk.hpp"
#include "ir/print.hpp"

namespace tilec::host {
namespace {

/// A kernel that is only called `kernel` goes by the name of its factory.
std::string telling_name(const eval::Function& function) {
  std::string name = function.definition->name;
  if (name != "kernel" && name != "_kernel") return name;
  for (const syntax::Stmt& outer : function.closure->module.tree.body) {
    if (outer.kind != syntax::Stmt::Kind::Function) continue;
    syntax::walk_nested(outer.definition->body, [&](const syntax::Stmt& inner) {
      if (inner.definition.get() == &*function.definition) name = outer.definition->name;
    });
  }
  return name;
}

}  // namespace

const ir::Kernel& Callees::compile(const eval::Signature& signature, const std::string& caller) {
  auto attempt = std::ranges::find_if(
      attempts_, [&](const Attempt& earlier) { return is_same(earlier.signature, signature); });
  if (attempt == attempts_.end()) {
    Attempt made{signature, nullptr, {}};
    std::string name = cat(caller, '_', telling_name(*signature.kernel->function));
    for (const auto& [parameter, given] : signature.arguments) {
      const auto* function = given.as<eval::Function>();
      if (function != nullptr && function->closure->module.is_prelude)
        name = cat(caller, '_', function->definition->name);
    }
    try {
      std::vector<Diagnostic> assumptions;  // a launch leaves none
      made.kernel = &keep(signature.kernel->compile(program_, signature, assumptions), name);
    } catch (const CompileError& error) {
      made.failure = error.diagnostic;
    }
    attempt = attempts_.insert(attempts_.end(), std::move(made));
  }
  if (attempt->kernel == nullptr) throw CompileError(attempt->failure);
  return *attempt->kernel;
}

/// A factory makes a new function on each path, so kernels are told apart by their IR.
const ir::Kernel& Callees::keep(ir::Kernel kernel, const std::string& wanted_name) {
  kernel.is_internal = true;
  kernel.constants.clear();
  const ir::Kernel*& known = by_text_[to_string(kernel)];
  if (known != nullptr) return *known;
  std::string stem = wanted_name;
  stem.erase(std::ranges::unique(stem, [](char a, char b) { return a == '_' && b == '_'; }).begin(),
             stem.end());
  if (stem.ends_with("_backward")) stem += "_kernel";  // such names are for generated gradients
  kernel.name = stem;
  for (int number = 2; std::ranges::count(kernels_, kernel.name, &ir::Kernel::name) != 0; ++number)
    kernel.name = cat(stem, '_', number);
  known = &kernels_.emplace_back(std::move(kernel));
  return *known;
}

ir::Module Callees::launched_by(const ir::Module& functions) const {
  syntax::Names launched;
  for (const ir::Kernel& function : functions) {
    for (const ir::Op* launch : ir::find_ops(*function.body, ir::OpKind::Launch))
      launched.insert(launch->attributes.text);
  }
  ir::Module module;
  for (const ir::Kernel& kernel : kernels_) {
    if (!launched.contains(kernel.name)) continue;
    ir::Kernel& copy = module.emplace_back(kernel.clone());
    copy.wants_backward = launched.contains(kernel.name + "_backward");
    copy.forbids_backward = !copy.wants_backward;
  }
  return module;
}

}  // namespace tilec::host
