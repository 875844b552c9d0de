#include "frontend/selection.hpp"

#include <algorithm>

#include "frontend/cutile/cutile.hpp"
#include "frontend/eval/classes.hpp"
#include "frontend/host/function.hpp"
#include "frontend/host/launchers.hpp"
#include "frontend/host/run.hpp"
#include "frontend/places.hpp"
#include "frontend/warp/warp.hpp"

namespace tilec::frontend {
namespace {

using eval::Evaluator;
using eval::Object;
using syntax::Expr;
using syntax::Stmt;

bool holds_array_type(const Object& object) {
  return object.as<eval::ArraySpec>() != nullptr ||
         (object.entity() != nullptr && object.as<eval::Function>() == nullptr &&
          object.as<eval::Class>() == nullptr &&
          std::ranges::any_of(object.entity()->contents(), holds_array_type));
}

/// A function that a signature names, with the functions inside it. None of them is called: the
/// names that an inner one captures are evaluated lazily, or come from the signature.
class Definitions : public eval::Entity {
 public:
  explicit Definitions(Object function) : object_(std::move(function)) {}
  std::string type_name() const override { return "function"; }

  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override {
    if (name == "options" || name == "require") return ev.attribute(as_entry(ev), name);
    const eval::Function& outer = *object_.as<eval::Function>();
    const auto scope = std::make_shared<eval::LazyScope>(outer.closure, outer.closure->module,
                                                         outer.definition->body);
    scope->overridable = true;
    for (const syntax::Parameter& parameter : outer.definition->parameters) {
      const Diagnostic reason{
          .location = {parameter.span},
          .message = cat("it is a parameter of `", outer.definition->name, '`')};
      const Object& fallback = outer.defaults[&parameter - outer.definition->parameters.data()];
      scope->given[parameter.name] =
          parameter.default_value.present() ? fallback : eval::make<eval::Unknown>(reason, true);
    }
    auto inner = scope->find(ev, name);
    if (inner && inner->as<eval::Function>() != nullptr) inner = eval::make<Definitions>(*inner);
    return inner;
  }

  /// A function that returns a kernel or a function is a factory. Of the others, one that launches
  /// or returns arrays is a host function, and any other is taken for a kernel.
  Object call(Evaluator& ev, const eval::Arguments& arguments) override {
    eval::Function& function = *object_.as<eval::Function>();
    bool returns = false;
    bool defines = false;
    for (const Stmt& stmt : function.definition->body) {
      syntax::walk(stmt, [&](const Stmt& inner) {
        returns = returns || (inner.kind == Stmt::Kind::Return && inner.exprs[0].present());
        defines = defines || (inner.definition && host::is_kernel_definition(*inner.definition));
      });
    }
    const auto is_state = [](const auto& named) {
      return host::is_library_object(named.second, "State");
    };
    if (std::ranges::any_of(arguments.keywords, is_state))
      return ev.call(eval::make<host::HostFunction>(function, object_), arguments);
    if (!returns) return ev.call(as_entry(ev), arguments);
    const bool launches = host::may_launch(ev, function);
    const bool takes_arrays = std::ranges::any_of(arguments.positional, holds_array_type) ||
                              std::ranges::any_of(arguments.keywords, holds_array_type,
                                                  &eval::NamedObjects::value_type::second);
    try {
      const Object made =
          takes_arrays && (launches || !defines) ? Object() : ev.call(object_, arguments);
      if (made.as<eval::Function>() != nullptr) return eval::make<Definitions>(made);
      if (!made.is_none() && (!launches || makes_entry(made))) return made;
    } catch (const CompileError&) {
      if (!launches) throw;
    }
    return ev.call(eval::make<host::HostFunction>(function, object_), arguments);
  }

  Object as_entry(Evaluator& ev) const {
    eval::Function& function = *object_.as<eval::Function>();
    const bool is_host = host::writes_arrays(ev, function) || host::may_launch(ev, function);
    return is_host ? eval::make<host::HostFunction>(function, object_) : as_kernel();
  }

 private:
  /// Whether it is a kernel, or holds one for the signature to pick.
  static bool makes_entry(const Object& made) {
    return made.as<eval::KernelObject>() != nullptr || made.as<eval::Signature>() != nullptr ||
           (made.entity() != nullptr && made.as<eval::Function>() == nullptr &&
            std::ranges::any_of(made.entity()->contents(), [](const Object& part) {
              return part.as<eval::KernelObject>() != nullptr;
            }));
  }

  /// Its dialect is the one that its file imports.
  Object as_kernel() const {
    eval::Function& function = *object_.as<eval::Function>();
    bool imports_warp = false;
    syntax::walk_nested(function.closure->module.tree.body, [&](const Stmt& stmt) {
      for (const syntax::ImportedName& imported : stmt.imports)
        imports_warp = imports_warp || imported.module == "warp";
    });
    return imports_warp ? warp::make_kernel(function) : cutile::make_kernel(function);
  }

  Object object_;
};

/// The `apply` of a `torch.autograd.Function`, as a host function.
std::optional<Object> as_host_function(const eval::Partial& method, const Object& whole) {
  auto* function = method.callee.as<eval::Function>();
  if (function == nullptr || !method.given.keywords.empty()) return std::nullopt;
  if (!function->closure->module.is_prelude) return std::nullopt;
  const auto* type = method.given.positional.at(0).as<eval::Class>();
  const Object* forward = type != nullptr ? type->find("forward") : nullptr;
  const auto* descriptor = forward != nullptr ? forward->as<eval::Descriptor>() : nullptr;
  if (descriptor == nullptr || descriptor->function.as<eval::Function>() == nullptr)
    return std::nullopt;
  return eval::make<host::HostFunction>(*descriptor->function.as<eval::Function>(), whole,
                                        type->find("setup_context") != nullptr ? 0 : 1);
}

Object for_signature(const Object& object) {
  if (const auto* method = object.as<eval::Partial>())
    return as_host_function(*method, object).value_or(object);
  return object.as<eval::Function>() != nullptr ? eval::make<Definitions>(object) : object;
}

class SignatureScope : public eval::Scope {
 public:
  explicit SignatureScope(Modules modules)
      : Scope(nullptr, *modules[0]), modules_(std::move(modules)) {}

  std::optional<Object> find(Evaluator& ev, const std::string& name) override {
    if (name == "tilec") return places_;
    std::optional<Object> found;
    for (eval::SourceModule* candidate : modules_) {
      const auto own = ev.find_in(*candidate->scope, name);
      if (found && own && !found->is(*own) && own->as<eval::KernelObject>() != nullptr) {
        ev.fail(cat("several files have a `", name, "`; write `", candidate->name, '.', name, '`'),
                ErrorKind::Signature);
      }
      if (!found) found = own;
    }
    if (found && (found->as<eval::Unknown>() == nullptr || !ir::dtype_named(name))) return found;
    const auto file = std::ranges::find(modules_, name, &eval::SourceModule::name);
    if (file != modules_.end()) return (*file)->shared_from_this();
    if (name == "complex64" || name == "complex128") return host::library(ev, "complex", name);
    const auto dtype = ir::dtype_named(name);
    return dtype ? std::optional(eval::make_dtype(*dtype)) : std::nullopt;
  }

  std::vector<std::string> names() const override {
    std::vector<std::string> all;
    for (const eval::SourceModule* candidate : modules_)
      std::ranges::copy(candidate->scope->names(), std::back_inserter(all));
    for (const auto& entry : eval::dtype_names()) all.push_back(entry.first);
    return all;
  }

 private:
  Modules modules_;
  Object places_ = make_places(modules_);
};

/// Evaluates a chain of attributes and calls, treating the functions along it as Definitions.
Object evaluate_chain(Evaluator& ev, const std::shared_ptr<eval::Scope>& scope, const Expr& expr) {
  if (expr.kind != Expr::Kind::Attribute && expr.kind != Expr::Kind::Call)
    return for_signature(ev.evaluate_in(scope, expr, eval::Mode::Host));
  const auto locals = std::make_shared<eval::Locals>(scope);
  locals->variables[""] = evaluate_chain(ev, scope, expr[0]);
  Expr link = expr;
  link.children[0] = {Expr::Kind::Name, expr[0].span};
  return for_signature(ev.evaluate_in(locals, link, eval::Mode::Host));
}

/// Whether a statement looks as if it makes a kernel, so that failing to evaluate it matters.
bool mentions_kernel(const Expr& expr) {
  const Expr& callee = expr.kind == Expr::Kind::Call ? expr[0] : expr;
  return callee.kind != Expr::Kind::String && (callee.text == "kernel" || callee.text == "Kernel");
}

}  // namespace

std::shared_ptr<eval::Scope> signature_scope(const Modules& modules) {
  return std::make_shared<SignatureScope>(modules);
}

eval::Signature evaluate_signature(Evaluator& ev, const std::shared_ptr<eval::Scope>& scope,
                                   const Expr& expr) {
  Object object = evaluate_chain(ev, scope, expr);
  if (const auto* plain = object.as<Definitions>()) object = plain->as_entry(ev);
  if (object.as<eval::KernelObject>() != nullptr)
    object = ev.at(expr.span, [&] { return ev.call(object, {}); });
  if (object.as<eval::Signature>() == nullptr) {
    throw CompileError(
        ErrorKind::Signature, {expr.span},
        cat("a signature must give a kernel or a host function, not ", type_name(object)));
  }
  return *object.as<eval::Signature>();
}

const Stmt& as_assignment(const Stmt& stmt, std::string_view form) {
  const bool plain = stmt.kind == Stmt::Kind::Assign && stmt.exprs.size() == 2 &&
                     stmt.exprs[1].kind == Expr::Kind::Name;
  if (!plain) throw CompileError(ErrorKind::Signature, {stmt.span}, cat("expected ", form));
  return stmt;
}

eval::NamedObjects module_kernels(Evaluator& ev, eval::SourceModule& module) {
  std::vector<std::string> names;
  syntax::Names seen;
  syntax::Names marked;
  for (const Stmt& outer : module.tree.body) {
    syntax::walk(outer, [&](const Stmt& stmt) {
      const bool decorated =
          stmt.kind == Stmt::Kind::Function && !stmt.definition->decorators.empty();
      const bool made = stmt.kind == Stmt::Kind::Assign && stmt.exprs[0].kind == Expr::Kind::Call &&
                        stmt.exprs[1].kind == Expr::Kind::Name;
      if (!decorated && !made) return;
      const std::string& name = decorated ? stmt.definition->name : stmt.exprs[1].text;
      if (seen.insert(name).second) names.push_back(name);
      if (decorated ? std::ranges::any_of(stmt.definition->decorators, mentions_kernel)
                    : mentions_kernel(stmt.exprs[0]))
        marked.insert(name);
    });
  }
  eval::NamedObjects kernels;
  for (const std::string& name : names) {
    const Object object = module.scope->find(ev, name).value_or(Object());
    if (object.as<eval::KernelObject>() != nullptr ||
        (object.as<eval::Unknown>() != nullptr && marked.contains(name))) {
      kernels.emplace_back(name, object);
    }
  }
  return kernels;
}

}  // namespace tilec::frontend
