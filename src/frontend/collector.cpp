#include "frontend/collector.hpp"

#include <algorithm>

#include "frontend/eval/containers.hpp"
#include "frontend/host/function.hpp"
#include "frontend/host/launchers.hpp"
#include "frontend/warp/host.hpp"
#include "ir/print.hpp"

namespace tilec::frontend {
namespace {

using eval::Evaluator;
using eval::Object;
using eval::Signature;
using syntax::Stmt;

std::optional<ir::GradientSums> gradient_sums(const Signature& signature) {
  const auto is_set = [](const Object* option) {
    return option != nullptr && option->integer() == 1;
  };
  const Object* deterministic = find_named(signature.options, "deterministic");
  const bool one_launch = is_set(find_named(signature.options, "one_launch"));
  if (one_launch && is_set(deterministic)) {
    throw CompileError(ErrorKind::Signature, signature.location,
                       "`one_launch` sums with atomics, so it cannot be `deterministic`");
  }
  if (one_launch) return ir::GradientSums::Atomic;
  if (deterministic == nullptr) return std::nullopt;
  return is_set(deterministic) ? ir::GradientSums::Deterministic : ir::GradientSums::Fastest;
}

/// A keyword that is neither a parameter nor a name in the kernel's scopes is a misspelling.
void check_captured(const Signature& signature) {
  const eval::Function& function = *signature.kernel->function;
  std::vector<std::string> names;
  for (const syntax::Parameter& parameter : function.definition->parameters) {
    if (parameter.kind == syntax::Parameter::Kind::KeywordRest) return;
    names.push_back(parameter.name);
  }
  for (const auto& [name, value] : signature.captured) {
    bool mentioned = false;
    syntax::walk_nested(function.closure->module.tree.body, [&, &name = name](const Stmt& stmt) {
      const auto visit = [&](const syntax::Expr& expr) {
        mentioned = mentioned || (expr.kind == syntax::Expr::Kind::Name && expr.text == name);
      };
      for (const syntax::Expr& expr : stmt.exprs) syntax::walk(expr, visit);
      for (const auto& parameter :
           stmt.definition ? stmt.definition->parameters : std::vector<syntax::Parameter>()) {
        syntax::walk(parameter.annotation, visit);
      }
    });
    if (mentioned) continue;
    throw CompileError(ErrorKind::Signature, signature.location,
                       cat('`', function.definition->name, "` has no parameter or captured name `",
                           name, '`', did_you_mean(name, names)));
  }
}

/// Whether the lanes of a block meet, or know their number.
bool has_lanes(const ir::Kernel& kernel) {
  bool found = kernel.launch.grid == ir::GridKind::Blocks;
  ir::walk(*kernel.body, [&](const ir::Op& op) {
    for (const auto& result : op.results)
      found = found || (result->type.is_tile() && result->rank() > 0);
  });
  return found && kernel.launch.block_dim != 0;
}

/// A text that two kernels share if they give the same entry point.
std::string identity(const ir::Kernel& kernel) {
  ir::Kernel copy = kernel.clone();
  copy.name.clear();
  copy.launch = {kernel.launch.grid, 0, 0, has_lanes(kernel) ? kernel.launch.block_dim : 0};
  return to_string(copy);
}

/// Whether a launch is a plain `wp.launch` that says no more than the kernel's annotations do.
bool adds_nothing(const Signature& launch, const ir::Kernel& built) {
  const Object* tiled = find_named(launch.options, "tiled");
  const Object* lanes = find_named(launch.options, "block_dim");
  return launch.arguments.empty() && launch.captured.empty() && tiled != nullptr &&
         tiled->integer() == 0 && built.launch.grid == ir::GridKind::Threads && lanes != nullptr &&
         lanes->integer() == built.launch.block_dim && !has_lanes(built);
}

Diagnostic origin_note(const std::string& name, const Signature& launch) {
  return {Severity::Note, ErrorKind::Signature, launch.location,
          cat('`', name, "` is built for this launch: ", launch.kernel->function->definition->name,
              arguments_text(launch))};
}

}  // namespace

bool launches(const host::Sighting& sighting, const eval::Function& kernel) {
  const eval::Function& launched = *sighting.signature.kernel->function;
  if (&launched == &kernel || launched.definition != kernel.definition) return &launched == &kernel;
  bool is_top_level = false;
  for (const Stmt& outer : kernel.closure->module.tree.body)
    syntax::walk(outer,
                 [&](const Stmt& stmt) { is_top_level |= stmt.definition == kernel.definition; });
  return is_top_level;
}

std::string arguments_text(const Signature& signature) {
  std::vector<std::string> arguments;
  const auto keyword = [](const auto& entry) {
    const bool is_open = entry.second.template as<eval::Unknown>() != nullptr;
    return cat(entry.first, '=', is_open ? "..." : repr(entry.second));
  };
  std::ranges::transform(signature.arguments, std::back_inserter(arguments), keyword);
  std::ranges::transform(signature.captured, std::back_inserter(arguments), keyword);
  return cat('(', join(arguments), ')',
             signature.options.empty()
                 ? ""
                 : cat(".options(", join(signature.options, ", ", keyword), ')'));
}

const std::vector<host::Sightings>& Collector::sightings() {
  if (sightings_) return *sightings_;
  std::vector<host::Sightings> found;
  const auto may_tell = [](const auto* module) {
    return host::launches_may_tell(module->tree.body);
  };
  if (std::ranges::any_of(modules_, may_tell)) {
    for (eval::SourceModule* module : modules_)
      found.push_back(host::survey(program_, callees_.settings, *module));
  }
  program_.warnings.clear();
  return sightings_.emplace(std::move(found));
}

Collector::Launches Collector::launches_of(const eval::Function& kernel) {
  Launches found;
  for (const host::Sightings& file : sightings()) {
    for (const host::Sighting& sighting : file.launches) {
      if (launches(sighting, kernel)) found.push_back(&sighting);
    }
  }
  return found;
}

/// A signature that leaves `block_dim` out gets that of the kernel's launches. It is Unknown if
/// they differ, which is an error only where it matters.
void Collector::take_block_dim(Signature& signature) {
  if (!signature.kernel->takes_block_dim() || find_named(signature.options, "block_dim") != nullptr)
    return;
  const Object* tiled = find_named(signature.options, "tiled");
  std::optional<Object> agreed;
  for (const host::Sighting* launch : launches_of(*signature.kernel->function)) {
    const Object* lanes = find_named(launch->signature.options, "block_dim");
    if (lanes == nullptr ||
        (tiled != nullptr && !equal(*tiled, *find_named(launch->signature.options, "tiled"))))
      continue;
    agreed =
        !agreed || equal(*agreed, *lanes) ? *lanes : eval::make<eval::Unknown>(Diagnostic(), true);
  }
  if (agreed) signature.options.emplace_back("block_dim", *agreed);
}

ir::Module Collector::compile(Signature signature, const std::string& name,
                              std::vector<Diagnostic>& notes) {
  check_captured(signature);
  take_block_dim(signature);
  program_.overrides.bind(signature.captured);
  ir::Module module;
  if (dynamic_cast<host::HostFunction*>(signature.kernel.get()) != nullptr) {
    module = host::compile(program_, callees_, warp::declare_host_parameter, signature);
    module.back().name = name + "_backward";
    std::ranges::move(callees_.launched_by(module), std::back_inserter(module));
  } else {
    ir::Kernel& kernel = module.emplace_back(signature.kernel->compile(program_, signature, notes));
    const Object* backward = find_named(signature.options, "backward");
    kernel.wants_backward = backward != nullptr && backward->integer() == 1;
    if (backward != nullptr && !kernel.wants_backward) kernel.forbids_backward = true;
    kernel.wrt = signature.names_in_option("wrt");
    kernel.keep_grads = signature.names_in_option("keep_grads").value_or(kernel.keep_grads);
    kernel.fresh_grads = signature.names_in_option("fresh_grads").value_or(kernel.fresh_grads);
  }
  module.front().name = name;
  for (ir::Kernel& kernel : module) kernel.sums = gradient_sums(signature);
  return module;
}

Entry Collector::build(const std::string& name, Need need,
                       const std::function<Signature(Evaluator&)>& find) {
  Entry entry{name, need};
  try {
    Evaluator ev(program_);
    entry.module = compile(find(ev), name, entry.diagnostics);
    std::ranges::move(program_.warnings, std::back_inserter(entry.diagnostics));
  } catch (const CompileError& error) {
    entry.diagnostics = {error.diagnostic};
  }
  program_.warnings.clear();
  program_.overrides.bind({});
  return entry;
}

void Collector::add_signatures(const Modules& visible, const eval::SourceModule& parsed) {
  const auto scope = signature_scope(visible);
  for (const Stmt& stmt : parsed.tree.body) {
    const std::string& name =
        as_assignment(stmt, "a signature such as `name = kernel(x=float32[:])`").exprs[1].text;
    entries.push_back(build(name, Need::Required, [&](Evaluator& ev) {
      Signature signature = evaluate_signature(ev, scope, stmt.exprs[0]);
      covered_.insert(signature.kernel->function.get());
      covered_definitions_.insert(signature.kernel->function->definition.get());
      return signature;
    }));
    for (const ir::Kernel& kernel : entries.back().module) {
      if (kernel.is_internal) launched_by_hosts_.insert(host::site_of(kernel.location.span));
    }
  }
}

/// `inferred` is the kernel as it builds with no launch, or why it does not. If it builds, it keeps
/// the name. Otherwise the first launch has it, and the further ones are numbered.
void Collector::add_launched(const std::string& name, Entry inferred, Launches launches,
                             const syntax::Names& taken) {
  if (!std::ranges::all_of(launches, &host::Sighting::is_partial))
    std::erase_if(launches, [](const auto* launch) { return launch->is_partial; });
  std::ranges::stable_partition(launches, [](const host::Sighting* launch) {
    const Object* lanes = find_named(launch->signature.options, "block_dim");
    return lanes != nullptr && lanes->integer() == warp::kUsualBlockDim;
  });
  const size_t first = entries.size();
  std::map<std::string, size_t> built;
  std::vector<Entry> failed;
  const Need need = inferred.need;
  const bool was_inferred = !inferred.module.empty();
  std::vector<Entry> unbuilt;
  (was_inferred ? entries : unbuilt).push_back(std::move(inferred));
  bool is_explained = false;
  for (const host::Sighting* launch : launches) {
    if (was_inferred && adds_nothing(launch->signature, entries[first].module[0])) continue;
    if (was_inferred && built.empty()) built[identity(entries[first].module[0])] = first;
    const auto is_taken = [&](const std::string& other) {
      return (other != name && taken.contains(other)) ||
             std::ranges::count(entries, other, &Entry::name) != 0;
    };
    std::string own = name;
    for (int number = 2; is_taken(own); ++number) own = cat(name, '_', number);
    Entry entry = build(own, entries.size() == first ? need : Need::Optional,
                        [&](Evaluator&) { return launch->signature; });
    if (entry.module.empty()) {
      entry.diagnostics[0].notes.push_back(
          cat("it is launched at ", short_position(launch->signature.location.span)));
      failed.push_back(std::move(entry));
    } else if (const auto [same, is_new] = built.emplace(identity(entry.module[0]), entries.size());
               is_new) {
      entry.diagnostics.insert(entry.diagnostics.begin(), origin_note(own, launch->signature));
      entries.push_back(std::move(entry));
    } else if (was_inferred && same->second == first && !std::exchange(is_explained, true)) {
      entries[first].diagnostics = std::move(entry.diagnostics);  // it is no longer an assumption
      if (!launch->signature.arguments.empty() || has_lanes(entries[first].module[0]))
        entries[first].diagnostics.push_back(origin_note(name, launch->signature));
    }
  }
  if (failed.empty() && entries.size() == first && !unbuilt[0].diagnostics.empty())
    failed = std::move(unbuilt);
  if (failed.empty()) return;
  if (entries.size() > first) failed[0].need = Need::Optional;
  if (entries.size() > first && failed[0].name == name) failed[0].name += " for this launch";
  entries.push_back(std::move(failed[0]));
}

void Collector::add_remaining(eval::SourceModule& module) {
  Evaluator host(program_);
  const eval::NamedObjects kernels = module_kernels(host, module);
  syntax::Names taken;
  for (const auto& named : kernels) taken.insert(named.first);
  std::set<const host::Sighting*> claimed;
  for (const auto& [name, object] : kernels) {
    const auto* kernel = object.as<eval::KernelObject>();
    if (kernel != nullptr &&
        (covered_.contains(kernel->function.get()) ||
         launched_by_hosts_.contains(host::site_of(kernel->function->definition->span))))
      continue;
    Launches own =
        kernel != nullptr && kernel->presets.empty() ? launches_of(*kernel->function) : Launches();
    claimed.insert(own.begin(), own.end());
    Entry inferred = build(name, Need::Usual, [&, &object = object](Evaluator& ev) {
      if (kernel == nullptr) throw CompileError(object.as<eval::Unknown>()->reason);
      return *ev.at(kernel->function->definition->span, [&] {
                  return ev.call(object, {});
                }).as<Signature>();
    });
    add_launched(name, std::move(inferred), std::move(own), taken);
  }
  // The kernels that only a run makes: in a factory, or in the function that launches them.
  std::vector<std::pair<const syntax::Definition*, Launches>> nested;
  for (const host::Sightings& file : sightings()) {
    for (const host::Sighting& sighting : file.launches) {
      const eval::Function& function = *sighting.signature.kernel->function;
      const syntax::Definition* definition = function.definition.get();
      if (&function.closure->module != &module || claimed.contains(&sighting) ||
          covered_definitions_.contains(definition) ||
          launched_by_hosts_.contains(host::site_of(definition->span)))
        continue;
      auto group = std::ranges::find(nested, definition, &decltype(nested)::value_type::first);
      if (group == nested.end()) group = nested.emplace(group, definition, Launches());
      group->second.push_back(&sighting);
    }
  }
  for (auto& [definition, own] : nested) {
    std::string name = definition->name;
    for (int number = 2; taken.contains(name); ++number) name = cat(definition->name, '_', number);
    add_launched(name, {name, Need::Optional}, std::move(own), taken);
  }
}

}  // namespace tilec::frontend
