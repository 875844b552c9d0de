#include "frontend/warp/registrations.hpp"

#include <algorithm>
#include <filesystem>

#include "frontend/eval/program.hpp"
#include "frontend/warp/dialect.hpp"

namespace tilec::warp {
namespace {

using eval::SourceModule;
using syntax::Expr;
using syntax::Names;
using syntax::Stmt;
using Site = Registrations::Site;

bool mentions(const SourceModule& module, std::string_view word) {
  return module.file.text().find(word) != std::string_view::npos;
}

/// The modules that some files import, directly or not, in the order in which Python runs them.
class Imports {
 public:
  explicit Imports(Evaluator& ev) : ev_(ev) {}

  void add(SourceModule& module) {
    if (!seen_.insert(&module).second) return;
    syntax::walk_nested(module.tree.body, [&](const Stmt& stmt) {
      for (const syntax::ImportedName& imported : stmt.imports) follow(module, imported);
    });
    modules.push_back(&module);
  }

  std::vector<SourceModule*> modules;

 private:
  /// `from a.b import c` runs `a`, `a.b`, and `a.b.c` if that is a module.
  void follow(const SourceModule& importer, const syntax::ImportedName& imported) {
    const bool has_member = !imported.name.empty() && imported.name != "*";
    const std::string dotted =
        cat(imported.module, has_member && !imported.module.empty() ? "." : "",
            has_member ? imported.name : "", '.');
    for (size_t end = dotted.find('.'); end != std::string::npos; end = dotted.find('.', end + 1)) {
      Object found;
      try {
        found =
            ev_.program().import_name(ev_, importer, {imported.dots, dotted.substr(0, end), "*"});
      } catch (const CompileError& error) {
        const SourceFile* broken = error.diagnostic.location.span.file;
        if (error.diagnostic.kind == ErrorKind::Syntax && broken != nullptr &&
            broken->text().find("func_grad") != std::string_view::npos)
          throw;
      }
      auto* module = found.as<SourceModule>();
      if (module == nullptr || is_other_library(importer, *module)) return;
      add(*module);
    }
  }

  /// An installed package that the importer is no part of, and that has no use for Warp.
  static bool is_other_library(const SourceModule& importer, const SourceModule& module) {
    const std::filesystem::path site = std::filesystem::path(module.package_folder).parent_path();
    return site.filename().string().ends_with("-packages") && !mentions(module, "warp") &&
           !importer.file.path().starts_with(module.package_folder);
  }

  Evaluator& ev_;
  std::set<const SourceModule*> seen_;
};

/// Visits every expression of a statement, with the functions and conditions around it.
void visit_all(const Stmt& stmt, Site place, const std::function<void(const Site&)>& visit) {
  const auto visit_expression = [&](const Expr& root) {
    syntax::walk(root, [&](const Expr& expr) {
      place.call = &expr;
      visit(place);
    });
  };
  std::ranges::for_each(stmt.exprs, visit_expression);
  if (stmt.definition) {
    place.decorated = stmt.definition.get();
    std::ranges::for_each(stmt.definition->decorators, visit_expression);
    place.functions.push_back(std::exchange(place.decorated, nullptr));
    for (const Stmt& inner : stmt.definition->body) visit_all(inner, place, visit);
  }
  for (const syntax::Block& block : stmt.blocks) {
    Site inside = place;
    if (stmt.kind == Stmt::Kind::If)
      inside.guards.emplace_back(stmt.exprs.data(), &block == stmt.blocks.data());
    for (const Stmt& inner : block) visit_all(inner, inside, visit);
  }
}

/// A statement of a module, with every name and attribute in it.
struct Statement {
  SourceModule* module;
  size_t index;
  Names words = {};

  const Stmt& stmt() const { return module->tree.body[index]; }
  bool has_any(const Names& names) const {
    return std::ranges::any_of(names,
                               [&](const std::string& name) { return words.contains(name); });
  }
};

/// Adds the names by which other statements can do what this one does.
void add_handles(const Stmt& outer, Names& names) {
  syntax::walk(outer, [&](const Stmt& stmt) {
    if (stmt.definition ||
        (stmt.kind == Stmt::Kind::Assign && stmt.exprs[0].kind != Expr::Kind::Call))
      syntax::add_bound_names(stmt, names);
    for (const syntax::ImportedName& imported : stmt.imports) {
      if (names.contains(imported.name)) names.insert(imported.bound_name());
    }
  });
}

/// Whether it may add an overload to a function that its module has, by one of these names.
bool overloads_any(const Stmt& outer, const Names& earlier) {
  bool found = false;
  syntax::walk(outer, [&](const Stmt& stmt) {
    if (stmt.kind != Stmt::Kind::Function) return;
    const auto is_func = [](const Expr& decorator) {
      return (decorator.kind == Expr::Kind::Call ? decorator[0] : decorator).text == "func";
    };
    found = found || ((earlier.contains(stmt.definition->name) || earlier.contains("*")) &&
                      std::ranges::any_of(stmt.definition->decorators, is_func));
  });
  return found;
}

Registrations::Survey survey_modules(const std::vector<SourceModule*>& modules) {
  Registrations::Survey survey;
  Names decorators = {"func_grad", "func_replay"};
  const bool has_sites = std::ranges::any_of(modules, [&](const SourceModule* module) {
    return mentions(*module, "func_grad") || mentions(*module, "func_replay");
  });
  std::vector<Statement> all;
  for (SourceModule* module : modules) {
    for (size_t index = 0; index < module->tree.body.size(); ++index) {
      Statement& statement = all.emplace_back(Statement{module, index});
      if (!has_sites) continue;
      syntax::walk(statement.stmt(), [&](const Stmt& stmt) {
        for (const syntax::ImportedName& imported : stmt.imports) {
          statement.words.insert(imported.name);
          if (decorators.contains(imported.name)) decorators.insert(imported.bound_name());
        }
      });
      visit_all(statement.stmt(), {.module = module}, [&](const Site& site) {
        const Expr& expr = *site.call;
        if (expr.kind == Expr::Kind::Name || expr.kind == Expr::Kind::Attribute)
          survey.mentioned.insert(*statement.words.insert(expr.text).first);
        if (expr.kind == Expr::Kind::Call && expr.children.size() == 2 &&
            decorators.contains(expr[0].text))
          survey.sites.push_back(site);
      });
    }
  }
  Names handles = decorators;
  for (size_t known = 0; std::exchange(known, handles.size()) != handles.size();) {
    for (const Statement& statement : all) {
      if (statement.has_any(handles)) add_handles(statement.stmt(), handles);
    }
  }
  Names earlier;
  for (const Statement& statement : all) {
    if (statement.index == 0) earlier.clear();
    if (statement.has_any(handles) || overloads_any(statement.stmt(), earlier))
      survey.statements.emplace_back(statement.module, statement.index);
    syntax::add_bound_names(statement.stmt(), earlier);
  }
  return survey;
}

/// The value of an expression at a site, if the module's names alone decide it.
std::optional<Object> value_at(Evaluator& ev, const Site& site, const Expr& expr) {
  bool is_local = false;
  syntax::walk(expr, [&](const Expr& name) {
    const auto binds = [&](const syntax::Definition* function) {
      return eval::local_names(*function).contains(name.text);
    };
    is_local =
        is_local || (name.kind == Expr::Kind::Name &&
                     (name.text == "__name__" || std::ranges::any_of(site.functions, binds)));
  });
  try {
    if (!is_local) return ev.evaluate_in(site.module->scope, expr, eval::Mode::Host);
  } catch (const CompileError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

/// Whether the site's function is one that the code around it makes, as a factory does.
bool is_made_there(const Site& site, const Expr& target) {
  bool found = false;
  for (const syntax::Definition* function : site.functions) {
    syntax::walk_nested(function->body, [&](const Stmt& stmt) {
      Names bound;
      if (stmt.definition ||
          (stmt.kind == Stmt::Kind::Assign && stmt.exprs[0].kind == Expr::Kind::Call))
        syntax::add_bound_names(stmt, bound);
      found = found || (target.kind == Expr::Kind::Name && bound.contains(target.text));
    });
  }
  return found;
}

bool may_concern(Evaluator& ev, const Site& site, Func& func, bool is_reached,
                 const Names& mentioned) {
  const Expr& given = (*site.call)[1];
  const Expr& target = given.kind == Expr::Kind::Keyword ? given[0] : given;
  if (is_made_there(site, target)) {
    // A definition that the factory could not evaluate has left its name unknown.
    const auto* locals = dynamic_cast<const eval::Locals*>(func.function->closure.get());
    return locals != nullptr && site.decorated != nullptr &&
           target.text == func.function->definition->name &&
           locals->variables.contains(site.decorated->name) &&
           locals->variables.at(site.decorated->name).as<eval::Unknown>() != nullptr;
  }
  if (is_reached) return false;
  for (const auto& [condition, wanted] : site.guards) {
    const auto value = value_at(ev, site, *condition);
    if (value && (value->is_none() || value->is_number()) &&
        (value->real().value_or(0) != 0) != wanted)
      return false;
  }
  if (const auto value = value_at(ev, site, target))
    return value->as<Func>() != nullptr &&
           std::ranges::count(value->as<Func>()->overloads(ev), &func) != 0;
  return site.functions.empty() || mentioned.contains(site.functions.back()->name);
}

}  // namespace

Registrations& Registrations::of(Evaluator& ev) {
  return *ev.attribute(ev.program().native_module("warp").value_or(Object()), "_registrations")
              .as<Registrations>();
}

const Registrations::Survey& Registrations::survey(Evaluator& ev, SourceModule& file) {
  if (const auto found = surveys_.find(&file); found != surveys_.end()) return found->second;
  Imports imports(ev);
  imports.add(file);
  for (const std::string& path : ev.program().files()) {
    SourceModule& other = ev.program().load(path);
    if (other.scope->overridable) imports.add(other);  // it is on the command line
  }
  return surveys_[&file] = survey_modules(imports.modules);
}

void Registrations::run(Evaluator& ev, SourceModule& file) {
  for (const auto& [module, index] : survey(ev, file).statements) {
    const Stmt& stmt = module->tree.body[index];
    for (const auto& [name, value] : module->scope->run(ev, index)) {
      const auto* unknown = value.as<eval::Unknown>();
      if (unknown == nullptr || !overloads_any(stmt, {name})) continue;
      Warp::of(ev).unknown_overloads.emplace(name, unknown->reason);
    }
  }
}

std::optional<Diagnostic> Registrations::doubt(Evaluator& ev, SourceModule& file, Func& func) {
  std::optional<Span> where;
  for (const Func* version : func.overloads(ev)) where = where ? where : version->unfinished;
  const Survey& found = survey(ev, file);
  for (const Site& site : found.sites) {
    if (!where && may_concern(ev, site, func, reached.contains(site.call), found.mentioned))
      where = site.call->span;
  }
  if (!where) return std::nullopt;
  return Diagnostic{
      .location = {*where},
      .message =
          cat("this may give `", func.function->definition->name,
              "` a custom gradient or a replay, and cannot be evaluated without running Python"),
      .notes = {"define it at the top level of a module, with `@wp.func_grad(function)` and the "
                "function's own parameters first"}};
}

}  // namespace tilec::warp
