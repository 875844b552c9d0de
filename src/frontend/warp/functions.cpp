#include "frontend/warp/functions.hpp"

#include <algorithm>

#include "frontend/eval/program.hpp"
#include "frontend/warp/address_of.hpp"
#include "frontend/warp/dialect.hpp"
#include "frontend/warp/registrations.hpp"
#include "frontend/warp/tiles.hpp"

namespace tilec::warp {
namespace {

using syntax::Expr;
using syntax::Stmt;

template <class T>
std::shared_ptr<T> shared(const Object& object) {
  return object.as<T>() != nullptr
             ? std::static_pointer_cast<T>(object.entity()->shared_from_this())
             : nullptr;
}

/// The expression that a call gives for a parameter, if it can be told.
const Expr* argument_for(const Expr& call, const syntax::Definition& definition, size_t index) {
  for (size_t i = 1; i < call.children.size(); ++i) {
    if (call[i].kind == Expr::Kind::Starred) return nullptr;
    if (call[i].kind != Expr::Kind::Keyword && i == index + 1) return &call[i];
    if (call[i].kind == Expr::Kind::Keyword && call[i].text == definition.parameters[index].name)
      return &call[i][0];
  }
  return nullptr;
}

/// Whether the function binds the name anew, perhaps under a branch or in a loop.
bool rebinds_under_control(const syntax::Definition& definition, const std::string& name) {
  syntax::Names names;
  bool follows_control = false;  // after `if ...: return`, the rest is under that branch too
  for (const Stmt& outer : definition.body) {
    follows_control = follows_control || !outer.blocks.empty();
    syntax::walk(outer, [&](const Stmt& stmt) {
      const bool rebinds = stmt.kind == Stmt::Kind::Assign ||
                           (stmt.kind == Stmt::Kind::Augment && !updates_tile_in_place(stmt.op));
      if (follows_control && rebinds) syntax::add_bound_names(stmt, names);
    });
  }
  return names.contains(name);
}

bool attaches_to_function(const Stmt& outer) {
  const auto attaches = [](const Expr& expr) {
    return expr.kind == Expr::Kind::Call &&
           (expr[0].text == "func_grad" || expr[0].text == "func_replay");
  };
  bool found = false;
  syntax::walk(outer, [&](const Stmt& stmt) {
    found =
        found || (stmt.definition && std::ranges::any_of(stmt.definition->decorators, attaches));
  });
  syntax::walk_expressions(outer, [&](const Expr& expr) { found = found || attaches(expr); });
  return found;
}

/// What the name of a function being defined means so far, if that is a Func.
std::shared_ptr<Func> earlier_overload(Evaluator& ev, const std::string& name) {
  try {
    return shared<Func>(ev.lookup(name));
  } catch (const CompileError&) {
    return nullptr;
  }
}

/// Of `versions`, the latest first. Warp tries the concrete ones, and then the generic ones from
/// the earliest, where a later one with the same types takes the place of that. In the library, the
/// general case comes first and the special ones after it.
std::vector<Func*> in_order_of_trial(Evaluator& ev, std::vector<Func*> versions) {
  const auto generic = std::ranges::stable_partition(versions, [&](Func* func) {
    return std::ranges::all_of(func->types(ev), &Type::is_concrete);
  });
  if (versions.back()->function->closure->module.is_prelude) return versions;
  std::vector<Func*> order(versions.begin(), generic.begin());
  for (auto func = generic.end(); func != generic.begin();) {
    const std::vector<Type>& types = (*--func)->types(ev);
    order.push_back(
        *std::ranges::find_if(generic, [&](Func* own) { return own->types(ev) == types; }));
  }
  return order;
}

/// A signature that reaches a function without running its factory gives the types, the earlier
/// overload, the gradient and the replay itself.
Object decorate(Call& call) {
  Evaluator& ev = call.ev;
  const auto function = shared<eval::Function>(call.get<eval::Function>("f").shared_from_this());
  if (!call.has("types")) {
    const auto func =
        std::make_shared<Func>(function, earlier_overload(ev, function->definition->name));
    if (func->earlier) func->earlier->later.push_back(func);
    return func;
  }
  std::vector<Type> types;
  for (const Object& type : ev.items(call["types"])) types.push_back(type_argument(ev, type));
  const auto func = std::make_shared<Func>(function, shared<Func>(call["earlier"]), types);
  func->returns = call.has("returns") ? type_argument(ev, call["returns"]) : Type();
  func->gradient = shared<Func>(call["grad"]);
  func->replay = shared<Func>(call["replay"]);
  func->has_attachments = true;
  for (const auto& [name, value] : call.get<eval::Dict>("options").named())
    func->set_attribute(ev, name, value);
  return func;
}

/// `@wp.func_grad(f)` or `@wp.func_replay(f)`, for the overload whose parameters it starts with.
Builtin attachment(const char* name, std::shared_ptr<Func> Func::*slot) {
  return {name, "forward_fn", [=](Call& outer) {
            const auto head = shared<Func>(outer.get<Func>("forward_fn").shared_from_this());
            const Expr* site = outer.ev.current_call();
            const auto before = std::exchange(head->unfinished, outer.ev.here().span);
            return make<Builtin>(name, "f", [=](Call& call) {
              const auto own = std::make_shared<Func>(
                  shared<eval::Function>(call.get<eval::Function>("f").shared_from_this()),
                  nullptr);
              const std::vector<Type>& given = own->types(call.ev);
              for (Func* func : head->overloads(call.ev)) {
                const std::vector<Type>& wanted = func->types(call.ev);
                if (wanted.size() > given.size() ||
                    !std::equal(wanted.begin(), wanted.end(), given.begin()))
                  continue;
                func->*slot = own;
                head->unfinished = before;
                Registrations::of(call.ev).reached.insert(site);
                return own;
              }
              call.ev.fail(
                  cat("this function does not take the parameters of ", head->repr(), " first"));
            });
          }};
}

}  // namespace

Type annotated_type(Evaluator& ev, const eval::Function& function, const Expr& annotation) {
  return annotation.present() ? type_argument(ev, function.annotation(ev, annotation)) : Type();
}

Type annotated_type_or_any(Evaluator& ev, const eval::Function& function, const Expr& annotation) {
  try {
    return annotated_type(ev, function, annotation);
  } catch (const CompileError&) {
    return {};
  }
}

const std::vector<Type>& Func::types(Evaluator& ev) {
  for (size_t i = types_.size(); i < function->definition->parameters.size(); ++i)
    types_.push_back(
        annotated_type_or_any(ev, *function, function->definition->parameters[i].annotation));
  return types_;
}

std::vector<Func*> Func::overloads(Evaluator& ev) {
  std::vector<Func*> all;
  for (Func* func = this; func != nullptr; func = func->earlier.get()) all.push_back(func);
  // Repeating the parameters of the first makes a new function, which older names do not see.
  const std::vector<Type>& first = all.back()->types(ev);
  std::vector<Func*> added;
  const std::function<void(const Func&)> add_later = [&](const Func& func) {
    for (const auto& weak : func.later) {
      Func* next = weak.lock().get();
      if (next == nullptr || std::ranges::count(all, next) != 0 || next->types(ev) == first)
        continue;
      added.insert(added.begin(), next);
      add_later(*next);
    }
  };
  for (Func* func : all) {
    add_later(*func);
    if (func->types(ev) == first) break;
  }
  all.insert(all.begin(), added.begin(), added.end());
  return all;
}

std::optional<Objects> Func::match(Evaluator& ev, const Arguments& arguments) {
  const syntax::Definition& definition = *function->definition;
  std::vector<std::optional<Object>> given;
  try {
    given = eval::match_arguments(ev, definition.name, definition.parameters, arguments);
  } catch (const CompileError&) {
    return std::nullopt;
  }
  const Warp& warp = Warp::of(ev);
  Objects values;
  for (size_t i = 0; i < given.size(); ++i) {
    const Type& type = types(ev)[i];
    Object value =
        ev.known(definition.parameters[i].name, given[i].value_or(function->defaults[i]));
    const bool adapts = warp.in_library || warp.on_host || !given[i];
    if (adapts && type.is(Type::Kind::Scalar)) value = adapt(ev, value, type.dtype);
    if (given[i] && !type.accepts(type_of(value))) return std::nullopt;
    values.push_back(value);
  }
  return values;
}

std::pair<Func*, Objects> Func::resolve(Evaluator& ev, const Arguments& arguments) {
  Warp& warp = Warp::of(ev);
  const std::string& name = function->definition->name;
  if (warp.file != nullptr && !function->closure->module.is_prelude) {
    if (!std::exchange(warp.has_registrations, true)) Registrations::of(ev).run(ev, *warp.file);
    if (const auto found = warp.unknown_overloads.find(name); found != warp.unknown_overloads.end())
      ev.known(name, make<eval::Unknown>(found->second, true));
  }
  for (Func* func : in_order_of_trial(ev, overloads(ev))) {
    if (auto values = func->match(ev, arguments)) return {func, std::move(*values)};
  }
  return {};
}

Object Func::call(Evaluator& outer, const Arguments& arguments) {
  return in_kernel(outer, [&](Evaluator& ev) {
    if (const auto [func, values] = resolve(ev, arguments); func != nullptr)
      return func->call_matched(ev, values);
    const syntax::Definition& definition = *function->definition;
    const std::vector<Func*> versions = overloads(ev);
    if (versions.size() == 1)
      eval::match_arguments(ev, definition.name, definition.parameters, arguments);
    Objects given = arguments.positional;
    for (const auto& keyword : arguments.keywords) given.push_back(keyword.second);
    Diagnostic error{
        .location = ev.here(),
        .message = cat('`', definition.name, "` cannot be called with (",
                       join(given, ", ",
                            [&](const Object& value) { return eval::type_name(typed(ev, value)); }),
                       ')')};
    for (Func* func : versions)
      error.notes.push_back(cat("it takes (", join(func->types(ev)), ')'));
    throw CompileError(error);
    return Object();
  });
}

Object Func::call_matched(Evaluator& ev, const Objects& values) {
  Warp& warp = Warp::of(ev);
  const Expr* call = ev.current_call();
  if (!std::exchange(has_attachments, true)) attach_gradients(ev, *function);
  if (warp.file != nullptr && !warp.gradient_error && !function->closure->module.is_prelude)
    warp.gradient_error = Registrations::of(ev).doubt(ev, *warp.file, *this);
  const bool has_addresses = std::ranges::any_of(
      values, [](const Object& value) { return value.as<VariableAddress>() != nullptr; });
  if (has_addresses && !snippet) ev.fail(VariableAddress::kOnlyUse, ErrorKind::Unsupported);
  const bool is_custom =
      (gradient || replay) && warp.adjoints == nullptr && !warp.on_host && !has_addresses;
  Objects finals = values;
  for (size_t i = 0; i < finals.size() && function->closure->module.is_prelude && !is_custom; ++i) {
    if (types(ev)[i].is(Type::Kind::Array)) finals[i] = reachable(ev, finals[i]);
  }
  Object result = is_custom ? call_custom(ev, *this, finals) : run(ev, finals);
  for (size_t i = 0; i < values.size() && !warp.on_host; ++i) {
    if (const auto* address = values[i].as<VariableAddress>())
      ev.assign(address->variable, finals[i]);
    if (!types(ev)[i].is(Type::Kind::Reference)) continue;
    const Expr* target = call != nullptr ? argument_for(*call, *function->definition, i) : nullptr;
    const std::string* root = target != nullptr ? syntax::root_name(*target) : nullptr;
    // Warp advances a random state in a variable, but only a copy of an element or a field.
    const bool is_state =
        function->closure->module.is_prelude && type_of(values[i]) == Type::scalar(DType::U32);
    if (is_state && root != nullptr && target->kind != Expr::Kind::Name) continue;
    if (root != nullptr && ev.variables().contains(*root)) {
      ev.assign(*target, finals[i]);
    } else if (!function->closure->module.is_prelude) {
      ev.fail(cat('`', function->definition->parameters[i].name,
                  "` is a reference, so it needs a variable, or a part of one"));
    }
  }
  return result;
}

Object Func::run(Evaluator& ev, Objects& values) {
  if (snippet) return run_snippet(ev, *this, values);
  const syntax::Definition& definition = *function->definition;
  const bool is_prelude = function->closure->module.is_prelude;
  const Warp::Setting setting(Warp::of(ev).in_library, is_prelude);
  const Warp::Setting running(is_running, true);
  const auto scope = std::make_shared<eval::Locals>(function->closure);
  scope->declared = std::make_shared<syntax::Names>(eval::local_names(definition));
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string& name = definition.parameters[i].name;
    // The library's untyped parameters take shapes, axes and other compile-time values.
    const bool stays = is_prelude && types(ev)[i] == Type();
    Object value = stays ? values[i] : typed(ev, values[i]);
    if (const auto* tile = value.as<Tile>(); tile != nullptr && !is_prelude)
      value = rebinds_under_control(definition, name) ? tile->stand_in(ev) : tile->lent(ev);
    scope->variables[name] = value;
  }
  Object result = ev.run_function(*function, scope);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = scope->variables.at(definition.parameters[i].name);
  if (is_prelude || result.is_none()) return result;
  if (!returns) returns = annotated_type_or_any(ev, *function, definition.returns);
  return conform(ev, result, *returns, cat("the result of `", definition.name, '`'));
}

void attach_gradients(Evaluator& ev, const eval::Function& function) {
  for (eval::Scope* scope = function.closure.get(); scope != nullptr; scope = scope->parent.get()) {
    auto* lazy = dynamic_cast<eval::LazyScope*>(scope);
    const bool is_surveyed =
        Warp::of(ev).file != nullptr && !scope->parent && !scope->module.is_prelude;
    if (lazy != nullptr && !is_surveyed) lazy->run_where(ev, attaches_to_function);
  }
}

void add_referenced_names(Evaluator& ev, const Expr& call, syntax::Names& names) {
  const Expr* root = &call[0];
  while (root->kind == Expr::Kind::Attribute) root = &(*root)[0];
  if (root->kind != Expr::Kind::Name || (root != &call[0] && ev.variables().contains(root->text)))
    return;
  Object callee;
  try {
    callee = ev.evaluate(call[0]);
  } catch (const CompileError&) {
    return;  // the call reports it, if it is reached
  }
  if (callee.is(address_of()) && call.children.size() == 2) {
    if (const std::string* name = syntax::root_name(call[1])) names.insert(*name);
  }
  if (callee.as<Func>() == nullptr) return;
  for (Func* func : callee.as<Func>()->overloads(ev)) {
    for (size_t i = 0; i < func->types(ev).size(); ++i) {
      const Expr* given = argument_for(call, *func->function->definition, i);
      const std::string* name = given != nullptr ? syntax::root_name(*given) : nullptr;
      if (name != nullptr && func->types(ev)[i].is(Type::Kind::Reference)) names.insert(*name);
    }
  }
}

Func* user_operator(Evaluator& ev, Operator op, const Objects& operands) {
  const char* name = operator_name(op == Operator::MatMul ? Operator::Mul : op);
  if (name == nullptr || Warp::of(ev).in_library || ev.function() == nullptr) return nullptr;
  for (eval::Scope* scope = ev.function()->closure.get(); scope != nullptr;
       scope = scope->parent.get()) {
    const auto found = ev.find_in(*scope, name);
    if (!found) continue;
    Func* func = found->as<Func>();
    if (func == nullptr || func->function->closure->module.is_prelude) return nullptr;
    const Func* version = func->resolve(ev, {operands}).first;
    return version != nullptr && !version->is_running ? func : nullptr;
  }
  return nullptr;
}

const Members& function_decorators() {
  static const Members kDecorators = eval::members({
      {"func", "f?, *, types?, returns?, earlier?, grad?, replay?, **options",
       [](Call& call) {
         return call.has("f") ? decorate(call) : make<Builtin>("func", "f", decorate);
       }},
      {"func_native", "snippet, adj_snippet?, replay_snippet?",
       [](Call& outer) {
         const Objects snippets = {outer["snippet"], outer["adj_snippet"], outer["replay_snippet"]};
         return make<Builtin>("func_native", "f", [snippets](Call& call) {
           const Object func = call["f"].as<Func>() != nullptr ? call["f"] : decorate(call);
           add_snippets(call.ev, *func.as<Func>(), snippets[0], snippets[1], snippets[2]);
           return func;
         });
       }},
      attachment("func_grad", &Func::gradient),
      attachment("func_replay", &Func::replay),
  });
  return kDecorators;
}

}  // namespace tilec::warp
