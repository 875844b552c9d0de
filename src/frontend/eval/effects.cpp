#include "frontend/eval/effects.hpp"

#include <algorithm>
#include <span>

#include "frontend/eval/builtin.hpp"
#include "frontend/eval/changes.hpp"
#include "frontend/eval/function.hpp"
#include "frontend/eval/program.hpp"

namespace tilec::eval {
namespace {

using syntax::Definition;
using syntax::Expr;
using syntax::Names;
using syntax::Stmt;

bool is_dotted_name(const Expr& expr) {
  return expr.kind == Expr::Kind::Name ||
         (expr.kind == Expr::Kind::Attribute && is_dotted_name(expr[0]));
}

/// Kernels and their helpers take vectors by value.
bool is_device_code(const Definition& definition) {
  return std::ranges::any_of(definition.decorators, [](const Expr& decorator) {
    const std::string& name = (decorator.kind == Expr::Kind::Call ? decorator[0] : decorator).text;
    return name == "kernel" || name.starts_with("func");
  });
}

/// Adds the names whose objects, or parts of them, an expression may give without copying.
void add_sources(const Expr& expr, Names& names) {
  static const Names kViews = {"enumerate", "get", "items", "reversed", "values", "zip"};
  if (const std::string* root = syntax::root_name(expr)) {
    names.insert(*root);
  } else if (expr.kind == Expr::Kind::Call && kViews.contains(expr[0].text)) {
    for (const Expr& child : expr.children) add_sources(child, names);
  } else if (expr.kind == Expr::Kind::Tuple || expr.kind == Expr::Kind::Conditional ||
             expr.kind == Expr::Kind::Keyword || expr.kind == Expr::Kind::Starred) {
    for (const Expr& child : expr.children) add_sources(child, names);
  }
}

bool comes_from(const Expr& expr, const Names& names) {
  Names sources;
  add_sources(expr, sources);
  return std::ranges::any_of(sources,
                             [&](const std::string& each) { return names.contains(each); });
}

/// Adds to `changed` the names that those in it may be aliases of.
void add_aliased(const Definition& definition, Names& changed) {
  for (size_t count = 0; count != changed.size();) {
    count = changed.size();
    syntax::walk_nested(definition.body, [&](const Stmt& stmt) {
      if (stmt.kind != Stmt::Kind::Assign && stmt.kind != Stmt::Kind::For) return;
      syntax::walk_targets(stmt, [&](const Expr& target) {
        if (target.kind == Expr::Kind::Name && changed.contains(target.text))
          add_sources(stmt.exprs[0], changed);
      });
    });
  }
}

/// The names in a function through which it could change the object of one name from outside.
struct Aliases {
  /// With `by_calls`, the name is that of a function which gives all its callers one object.
  /// Without `by_copies`, the object has no part that could change.
  Aliases(const Definition& definition, const std::string& name, bool by_calls, bool by_copies)
      : whole{name}, callee(by_calls ? name : ""), shares_parts(by_copies) {
    for (size_t count = 0; count != whole.size() + copies.size();) {
      count = whole.size() + copies.size();
      syntax::walk_nested(definition.body, [&](const Stmt& stmt) {
        if (stmt.kind != Stmt::Kind::Assign && stmt.kind != Stmt::Kind::For) return;
        const Expr& value = stmt.exprs[0];
        const bool unpacks = stmt.kind == Stmt::Kind::For || stmt.exprs[1].kind != Expr::Kind::Name;
        const bool is_whole = reaches(value) || (unpacks && is_copy(value));
        if (!is_whole && !is_copy(value)) return;
        syntax::walk_targets(stmt, [&](const Expr& target) {
          if (target.kind == Expr::Kind::Name) (is_whole ? whole : copies).insert(target.text);
        });
      });
    }
  }

  /// Whether an expression may give the object, or a part of it.
  bool reaches(const Expr& expr) const {
    if (expr.kind == Expr::Kind::Subscript || expr.kind == Expr::Kind::Attribute)
      return reaches(expr[0]) || is_copy(expr[0]);
    return comes_from(expr, whole) || (expr.kind == Expr::Kind::Call &&
                                       expr[0].kind == Expr::Kind::Name && expr[0].text == callee);
  }

  /// Whether it may give a shallow copy, which shares the parts.
  bool is_copy(const Expr& expr) const {
    static const Names kCopiers = {"copy", "dict", "list", "sorted", "tuple"};
    if (expr.kind == Expr::Kind::Name) return copies.contains(expr.text);
    return shares_parts && expr.kind == Expr::Kind::Call && kCopiers.contains(expr[0].text) &&
           std::ranges::any_of(expr.children, [&](const Expr& part) { return reaches(part); });
  }

  Names whole;
  Names copies = {};
  std::string callee;
  bool shares_parts;
};

class Effects {
 public:
  explicit Effects(Evaluator& ev) : ev_(ev) {}

  /// None if it cannot be had.
  Object resolve(const std::shared_ptr<Scope>& scope, const Expr& callee) {
    if (!is_dotted_name(callee)) return {};
    const auto given = known.find(*syntax::root_name(callee));
    try {
      if (given == known.end()) return ev_.evaluate_in(scope, callee, Mode::Host);
      const auto locals = std::make_shared<Locals>(scope);
      locals->variables.insert(*given);
      return ev_.evaluate_in(locals, callee, Mode::Host);
    } catch (const CompileError&) {
      return {};
    }
  }

  /// `locals` are names that `scope` cannot resolve. Given `only`, it follows just the calls that
  /// those names take part in: following all would read much of a large package.
  void add_calls(const std::shared_ptr<Scope>& scope, const Names& locals, const Stmt& stmt,
                 Names& changed, const Names* only = nullptr) {
    syntax::walk_expressions(stmt, [&](const Expr& call) {
      if (call.kind != Expr::Kind::Call || !is_dotted_name(call[0])) return;
      const auto takes_part = [&](const Expr& part) { return comes_from(part, *only); };
      if (only != nullptr && std::ranges::none_of(call.children, takes_part)) return;
      const std::string& root = *syntax::root_name(call[0]);
      if (!locals.contains(root)) {
        add_call(resolve(scope, call[0]), call, changed);
      } else if (call[0].kind == Expr::Kind::Attribute && changes_self(scope, call[0].text)) {
        changed.insert(root);
      }
    });
  }

  /// Every name, local or not, whose object the body of a function may change.
  const Names& changed_in(const std::shared_ptr<Scope>& scope, const Definition& definition) {
    const auto [found, is_new] = summaries_.try_emplace(&definition);
    if (!is_new || is_device_code(definition) || scope->module.is_prelude) return found->second;
    Names changed;
    const Names locals = local_names(definition);
    for (const Stmt& stmt : definition.body) {
      changed.merge(changed_names(stmt));
      add_calls(scope, locals, stmt, changed);
    }
    add_aliased(definition, changed);
    return found->second = std::move(changed);
  }

  Variables known;  ///< names that must not be looked up, because that is being done

 private:
  void add_call(const Object& callee, const Expr& call, Names& changed) {
    const auto* bound = callee.as<Partial>();
    const auto* function = (bound != nullptr ? bound->callee : callee).as<Function>();
    const std::string& root = *syntax::root_name(call[0]);
    if (function == nullptr) {
      const auto* method = bound != nullptr ? bound->callee.as<Builtin>() : nullptr;
      if (method != nullptr && is_changing_method(method->name)) changed.insert(root);
      return;
    }
    const Names& inner = changed_in(function->closure, *function->definition);
    const auto& parameters = function->definition->parameters;
    const Names locals = local_names(*function->definition);
    const auto is_changed = [&](size_t position) {
      return !parameters.empty() &&
             inner.contains(parameters[std::min(position, parameters.size() - 1)].name);
    };
    const auto is_captured = [&](const std::string& name) { return !locals.contains(name); };
    size_t position = bound != nullptr ? bound->given.positional.size() : 0;
    if ((position > 0 && is_changed(0)) || std::ranges::any_of(inner, is_captured))
      changed.insert(root);
    for (const Expr& argument : std::span(call.children).subspan(1)) {
      if (argument.kind == Expr::Kind::Keyword ? inner.contains(argument.text)
                                               : is_changed(position++))
        add_sources(argument, changed);
    }
  }

  /// For an object whose class is not known: whether any method so called in the file does.
  bool changes_self(const std::shared_ptr<Scope>& scope, const std::string& method) {
    const auto [functions, is_new] = functions_.try_emplace(&scope->module);
    if (is_new) {
      syntax::walk_nested(scope->module.tree.body, [&all = functions->second](const Stmt& stmt) {
        if (stmt.kind == Stmt::Kind::Function && !stmt.definition->parameters.empty())
          all[stmt.definition->name].push_back(stmt.definition.get());
      });
    }
    return std::ranges::any_of(functions->second[method], [&](const Definition* function) {
      return changed_in(scope, *function).contains(function->parameters[0].name);
    });
  }

  Evaluator& ev_;
  std::map<const Definition*, Names> summaries_;
  std::map<const SourceModule*, std::map<std::string, std::vector<const Definition*>>> functions_;
};

}  // namespace

Object resolve_callee(Evaluator& ev, const std::shared_ptr<Scope>& scope, const Expr& callee) {
  return Effects(ev).resolve(scope, callee);
}

Names changed_by_calls(Evaluator& ev, const std::shared_ptr<Scope>& scope, const Stmt& stmt) {
  Names changed;
  Effects(ev).add_calls(scope, {}, stmt, changed);
  return changed;
}

bool hands_to_unknown_function(Evaluator& ev, const std::shared_ptr<Scope>& scope, const Stmt& stmt,
                               const std::string& name) {
  static const Names kReaders = {"ax", "json", "log", "logger", "parser", "plt", "pprint", "print"};
  bool hands = false;
  syntax::walk(stmt, [&](const Stmt& inner) {
    if (inner.kind != Stmt::Kind::Expression || inner.exprs[0].kind != Expr::Kind::Call) return;
    const Expr& call = inner.exprs[0];
    const std::string* root = syntax::root_name(call[0]);
    const auto is_it = [&](const Expr& argument) {
      return (argument.kind == Expr::Kind::Keyword ? argument[0] : argument).text == name;
    };
    if (root == nullptr || kReaders.contains(*root) ||
        std::ranges::none_of(std::span(call.children).subspan(1), is_it))
      return;
    Effects effects(ev);
    const auto* library = effects.resolve(scope, {Expr::Kind::Name, {}, *root}).as<NativeModule>();
    const bool only_reads = library != nullptr && call[0].text != "shuffle" &&
                            library->name != "operator" && library->name != "builtins";
    hands = hands || (!only_reads && effects.resolve(scope, call[0]).is_none());
  });
  return hands;
}

bool function_may_change(Evaluator& ev, const std::shared_ptr<Scope>& scope,
                         const Definition& definition, const std::string& name,
                         const Object& value) {
  const Names locals = local_names(definition);
  if (locals.contains(name) || is_device_code(definition) || scope->module.is_prelude) return false;
  Effects effects(ev);
  effects.known[name] = value;
  const bool is_function = value.as<Function>() != nullptr;
  const Aliases aliases(definition, name, is_function,
                        is_function || mutables_in(value).size() > 1);
  Names changed;
  bool found = false;
  for (const Stmt& stmt : definition.body) {
    walk_changed_objects(stmt,
                         [&](const Expr& object) { found = found || aliases.reaches(object); });
    effects.add_calls(scope, locals, stmt, changed, &aliases.whole);
  }
  return found || std::ranges::any_of(aliases.whole, [&](const std::string& each) {
           return changed.contains(each);
         });
}

bool changes_unnamed(const Stmt& stmt) {
  bool found = false;
  walk_changed_objects(stmt,
                       [&](const Expr& object) { found |= syntax::root_name(object) == nullptr; });
  return found;
}

}  // namespace tilec::eval
