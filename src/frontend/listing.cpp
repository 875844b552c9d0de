#include "frontend/listing.hpp"

#include <algorithm>

#include "frontend/collector.hpp"
#include "frontend/host/function.hpp"
#include "frontend/host/launchers.hpp"

namespace tilec::frontend {
namespace {

using eval::Object;
using syntax::Stmt;

class Listing {
 public:
  Listing(eval::Program& program, const host::Settings& settings, eval::SourceModule& module,
          std::string prefix)
      : ev_(program),
        module_(module),
        prefix_(std::move(prefix)),
        sightings_(host::survey(program, settings, module)) {}

  void add_all(std::vector<std::string>& lines) {
    for (const auto& [name, object] : module_kernels(ev_, module_)) {
      auto* kernel = object.as<eval::KernelObject>();
      lines.push_back(
          cat(name, " = ", prefix_, name, kernel != nullptr ? arguments_of(*kernel) : "(...)"));
    }
    for_each_function(module_.tree.body, [&](const syntax::Definition& outer) {
      add_nested(outer, outer.name, lines);
    });
    for_each_function(module_.tree.body, [&](const syntax::Definition& function) {
      add_host_function(function, lines);
    });
  }

 private:
  static void for_each_function(const syntax::Block& block,
                                const std::function<void(const syntax::Definition&)>& visit) {
    for (const Stmt& outer : block) {
      syntax::walk(outer, [&](const Stmt& stmt) {
        if (stmt.kind == Stmt::Kind::Function) visit(*stmt.definition);
      });
    }
  }

  std::string arguments_of(eval::KernelObject& kernel) {
    const std::string inferred = kernel.suggest_arguments(ev_.program());
    const auto launch =
        std::ranges::find_if(sightings_.launches, [&](const host::Sighting& sighting) {
          return !sighting.is_partial &&
                 sighting.signature.kernel->function->definition == kernel.function->definition;
        });
    const bool is_open = inferred.find("...") != std::string::npos;
    return is_open && launch != sightings_.launches.end() ? arguments_text(launch->signature)
                                                          : cat('(', inferred, ')');
  }

  void add_nested(const syntax::Definition& outer, const std::string& path,
                  std::vector<std::string>& lines) {
    for_each_function(outer.body, [&](const syntax::Definition& inner) {
      const std::string own = cat(path, '.', inner.name);
      if (!host::is_kernel_definition(inner)) return add_nested(inner, own, lines);
      std::string arguments = "(...)";
      try {
        const syntax::Expr& chain =
            ev_.program().load_text("<--list>", own).tree.body.at(0).exprs.at(0);
        arguments =
            arguments_of(*evaluate_signature(ev_, signature_scope({&module_}), chain).kernel);
      } catch (const CompileError&) {  // its signature will have to say more
      }
      lines.push_back(cat(inner.name, " = ", prefix_, own, arguments));
    });
  }

  void add_host_function(const syntax::Definition& definition, std::vector<std::string>& lines) {
    const std::string& name = definition.name;
    if (name == "main" || name.starts_with("test") || name.starts_with('_') ||
        definition.parameters.empty())
      return;
    const Object object = module_.scope->find(ev_, name).value_or(Object());
    auto* function = object.as<eval::Function>();
    if (function == nullptr || !host::may_launch(ev_, *function)) return;
    const auto call = sightings_.calls.find(&definition);
    lines.push_back(
        cat(name, " = ", prefix_, name, '(',
            call != sightings_.calls.end()
                ? call->second
                : host::HostFunction(*function, object).suggest_arguments(ev_.program()),
            ')'));
  }

  eval::Evaluator ev_;
  eval::SourceModule& module_;
  std::string prefix_;
  host::Sightings sightings_;
};

}  // namespace

std::vector<std::string> list_signatures(eval::Program& program, const host::Settings& settings,
                                         const Modules& modules) {
  std::vector<std::string> lines;
  for (eval::SourceModule* module : modules)
    Listing(program, settings, *module, modules.size() > 1 ? module->name + "." : "")
        .add_all(lines);
  return lines;
}

}  // namespace tilec::frontend
