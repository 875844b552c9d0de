#include "frontend/host/surveyor.hpp"

#include <algorithm>
#include <utility>

#include "frontend/eval/changes.hpp"
#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/host/launchers.hpp"

namespace tilec::host {
namespace {

using eval::Operator;
using eval::Unknown;
using syntax::Expr;
using syntax::Stmt;

constexpr int64_t kStepsEach = 400'000;
constexpr int64_t kStepsInAll = 2'000'000;

Object unknown(const Diagnostic& reason) { return eval::make<Unknown>(reason, true); }

bool ends_exploring(const CompileError& error) {
  return error.diagnostic.kind == ErrorKind::Limit || error.diagnostic.kind == ErrorKind::Recursion;
}

/// Whether an expression gives an integer, whatever it is applied to.
bool counts(const Expr& expr) {
  static const syntax::Names kCalls = {"bit_length", "cdiv", "ceil", "floor",
                                       "int",        "len",  "numel"};
  if (expr.kind == Expr::Kind::Subscript)
    return expr[0].text == "shape" && expr[1].kind != Expr::Kind::Slice;
  if (expr.kind != Expr::Kind::Call) return false;
  return kCalls.contains(expr[0].text) ||
         ((expr[0].text == "size" || expr[0].text == "stride") && expr.children.size() == 2);
}

/// Whether an arm may leave its loop or function with nothing that another arm could be joined
/// with.
bool leaves(const syntax::Block& arm) {
  bool found = only_raises(arm);
  for (const Stmt& stmt : arm) {
    found = found || stmt.kind == Stmt::Kind::Break || stmt.kind == Stmt::Kind::Continue ||
            (stmt.kind == Stmt::Kind::Return && stmt.exprs[0].kind <= Expr::Kind::None &&
             stmt.exprs[0].kind != Expr::Kind::Name);
  }
  return found;
}

/// The builtins that only hold on to an argument, and so may be given an Unknown.
bool only_stores(const std::string& builtin) {
  static const syntax::Names kNames = {"SimpleNamespace", "append",  "extents",
                                       "launch",          "partial", "setattr"};
  return kNames.contains(builtin);
}

/// How a benchmark or a test harness may call a function that it is given: with nothing, or with
/// the arrays that it is given too, in a dictionary, in a tuple or one by one.
std::vector<eval::Arguments> harness_arguments(const Objects& given) {
  std::vector<eval::Arguments> guesses(1);
  Objects arrays;
  for (const Object& object : given) {
    if (is_array(object)) arrays.push_back(object);
    if (object.entity() == nullptr || std::ranges::none_of(object.entity()->contents(), is_array))
      continue;
    if (const auto* dict = object.as<eval::Dict>()) guesses.push_back({{}, dict->named()});
    if (const auto* sequence = object.as<eval::Sequence>()) guesses.push_back({sequence->elements});
  }
  if (!arrays.empty()) guesses.push_back({arrays});
  return guesses;
}

std::string argument_text(Evaluator& ev, const Object& value) {
  if (is_array(value)) {
    const auto type = array_type(ev, value);
    return cat(type->element.as<eval::DTypeObject>() ? "" : "wp.", repr(type->element), '[',
               join(type->extents, ", ", [](int64_t) { return ':'; }), ']');
  }
  if (value.value() != nullptr || value.is_float()) return to_string(argument_dtype(value));
  const auto* sequence = value.as<eval::Sequence>();
  if (sequence != nullptr && !is_constant(value))
    return cat(
        '[',
        join(sequence->elements, ", ", [&](const Object& item) { return argument_text(ev, item); }),
        ']');
  return holds_unknown(value) || repr(value).starts_with('<') ? "..." : repr(value);
}

}  // namespace

Surveyor::Surveyor(const Settings& build, Constants& constants, Sightings& found,
                   eval::SourceModule& module)
    : Run(build, constants, *found.scratch),
      script(std::make_shared<eval::Locals>(module.scope)),
      found_(found) {
  script->overridable = true;
  script->variables["__name__"] = eval::make_string("__main__");
}

void Surveyor::explore(eval::Program& program, const std::function<void(Evaluator&)>& action) {
  last_step_ = std::min(steps_ + kStepsEach, kStepsInAll);
  Evaluator ev(program, *this, *found_.scratch);
  const eval::Variables before = script->variables;
  try {
    ev.in_scope(script, [&] { action(ev); });
  } catch (const CompileError&) {
    if (script->variables.empty()) script->variables = before;
  }
}

Object Surveyor::opaque(Evaluator& ev, DType dtype) {
  return Scalars::builder_in(ev, scalars.root())
      .create(OpKind::ReadBack, {}, {ir::Type::scalar(dtype)})
      .result();
}

std::optional<Diagnostic> Surveyor::attempt(Evaluator& ev, const std::function<void()>& action) {
  ir::Region& region = ev.builder().region();
  const size_t exits = ev.exits().size();
  try {
    action();
    return std::nullopt;
  } catch (const CompileError& error) {
    if (ends_exploring(error)) throw;
    ev.exits().resize(exits);
    ev.resume({&region, ev.variables()});
    return error.diagnostic;
  }
}

Object Surveyor::evaluate(Evaluator& ev, const Expr& expr) {
  if (++steps_ > last_step_) ev.fail("this takes too long to follow", ErrorKind::Limit);
  if (ev.in_library()) return Run::evaluate(ev, expr);
  Object value;
  if (const auto failure = attempt(ev, [&] { value = Run::evaluate(ev, expr); }))
    value = unknown(*failure);
  return value.as<Unknown>() != nullptr && counts(expr) ? opaque(ev, DType::I64) : value;
}

Object Surveyor::condition(Evaluator& ev, const Object& object) {
  return object.as<Unknown>() != nullptr ? opaque(ev, DType::Bool) : Run::condition(ev, object);
}

Object Surveyor::integer(Evaluator& ev, const Object& given) {
  return given.as<Unknown>() != nullptr ? opaque(ev, DType::I64) : Run::integer(ev, given);
}

void Surveyor::branch(Evaluator& ev, Value* condition,
                      const std::function<void(const Object&)>& proceed) {
  proceed(settled(ev, condition));
}

Object Surveyor::constant(Evaluator& ev, Value* scalar) {
  const Ranges::Choices choices = ranges(ev).choices({scalar});
  if (choices.too_free != nullptr || choices.all.size() != 1)
    ev.fail("this number is known only when the program runs");
  return plain(choices.all[0][0]);
}

void Surveyor::require(Evaluator& ev, const Object& holds, const Objects& message) {
  const Object truth = condition(ev, holds);
  if (truth.integer() == 0) throw Raised(ev.here(), join(message, "", eval::str));
}

std::optional<Object> Surveyor::global(Evaluator& ev, eval::Scope& module,
                                       const std::string& name) {
  if (&module == script->parent.get()) {
    if (auto found = script->find(ev, name)) return found;
  }
  const std::optional<Object> found = Run::global(ev, module, name);
  if (!found || found->as<Unknown>() == nullptr) return found;
  // A decorator that cannot be evaluated still leaves a function that launches as its text says.
  for (const Stmt& stmt : module.module.tree.body) {
    if (stmt.kind != Stmt::Kind::Function || stmt.definition->name != name) continue;
    Object& function = undecorated_[{&module, name}];
    if (function.is_none())
      function = eval::make<eval::Function>(ev, stmt.definition, module.shared_from_this());
    return function;
  }
  return found;
}

void Surveyor::before_change(Evaluator& ev, eval::Entity& owner) {
  if (owner.maker != nullptr) ev.fail("this changes an object of a module");
  if (dynamic_cast<eval::Sequence*>(&owner) != nullptr)
    changed_lists_.emplace_back(owner.shared_from_this());
}

void Surveyor::note_call(const eval::Function& function, const eval::Arguments& arguments,
                         Evaluator& ev) {
  const syntax::Definition& definition = *function.definition;
  entered_.insert(&definition);
  const bool has_arrays =
      std::ranges::any_of(arguments.positional, is_array) ||
      std::ranges::any_of(arguments.keywords, is_array, &eval::NamedObjects::value_type::second);
  if (!has_arrays || function.closure->module.is_prelude || found_.calls.contains(&definition))
    return;
  std::vector<std::string> texts;
  const auto values = eval::match_arguments(ev, definition.name, definition.parameters, arguments);
  for (size_t i = 0; i < values.size(); ++i) {
    const syntax::Parameter& parameter = definition.parameters[i];
    if (const auto& value = values[i];
        value && parameter.kind != syntax::Parameter::Kind::KeywordRest)
      texts.push_back(cat(parameter.name, '=', argument_text(ev, *value)));
  }
  found_.calls[&definition] = join(texts);
}

Object Surveyor::call(Evaluator& ev, const Object& callee, const eval::Arguments& arguments) {
  Objects all = arguments.positional;
  for (const auto& keyword : arguments.keywords) all.push_back(keyword.second);
  if (callee.as<Unknown>() != nullptr) {
    for (const Object& argument : all) {
      if (argument.as<eval::Function>() == nullptr && argument.as<eval::Partial>() == nullptr)
        continue;
      for (const eval::Arguments& guess : harness_arguments(all)) {
        if (!attempt(ev, [&] { ev.call(argument, guess); })) break;
      }
    }
    return callee;
  }
  const auto* builtin = callee.as<eval::Builtin>();
  if ((builtin != nullptr && !only_stores(builtin->name)) || callee.as<eval::DTypeObject>()) {
    for (const Object& argument : all) ev.known("an argument", argument);
  }
  if (const auto* function = callee.as<eval::Function>()) {
    const eval::SourceModule& home = function->closure->module;
    if (!home.is_prelude && &home != &script->module && is_large(ev.program()))
      ev.fail("in a large package, launches are looked for in their own file only");
    note_call(*function, arguments, ev);
  }
  return Run::call(ev, callee, arguments);
}

void Surveyor::execute(Evaluator& ev, const Stmt& stmt) {
  if (ev.in_library())
    return stmt.kind == Stmt::Kind::If ? execute_if(ev, stmt) : ev.execute_plainly(stmt);
  const auto failure = attempt(ev, [&] { execute_kind(ev, stmt); });
  if (stmt.kind == Stmt::Kind::Raise)
    return ev.leave(eval::Exit::Return, unknown({.location = ev.here(), .message = "it raises"}));
  if (!failure) return;
  syntax::Names names;
  syntax::add_bound_names(stmt, names);
  const bool unpacks_shape = stmt.kind == Stmt::Kind::Assign && stmt.exprs[0].text == "shape";
  for (const std::string& name : names)
    ev.variables()[name] = unpacks_shape ? opaque(ev, DType::I64) : unknown(*failure);
  for (const std::string& name : eval::changed_names(stmt)) {
    const auto found = ev.variables().find(name);
    if (found != ev.variables().end() &&
        (found->second.as<eval::Sequence>() || found->second.as<eval::Dict>()))
      found->second = unknown(*failure);
  }
}

void Surveyor::execute_kind(Evaluator& ev, const Stmt& stmt) {
  switch (stmt.kind) {
    case Stmt::Kind::If: return execute_if(ev, stmt);
    case Stmt::Kind::For:
    case Stmt::Kind::While: return execute_loop(ev, stmt);
    case Stmt::Kind::With: return execute_with(ev, stmt);
    case Stmt::Kind::Assert: ev.evaluate(stmt.exprs[0]); return;
    case Stmt::Kind::Raise: return;
    case Stmt::Kind::Try:
      for (size_t part = 0; part < 3; ++part) ev.execute(stmt.blocks[part]);
      return;
    case Stmt::Kind::Global:
      for (const Expr& name : stmt.exprs) {
        if (!ev.scope().declared || !ev.scope().declared->contains(name.text)) continue;
        ev.variables()[name.text] =
            global(ev, *ev.scope().module.scope, name.text).value_or(Object());
        script->variables[name.text] =
            unknown({.location = ev.here(), .message = "a function assigns it"});
      }
      return;
    default: return ev.execute_plainly(stmt);
  }
}

void Surveyor::execute_if(Evaluator& ev, const Stmt& stmt) {
  const Object truth = ev.condition(ev.evaluate(stmt.exprs[0]));
  for (const size_t arm : {0, 1}) {
    if (truth.value() == nullptr || !leaves(stmt.blocks[arm])) continue;
    const eval::Path before{&ev.builder().region(), ev.variables()};
    const size_t exits = ev.exits().size();
    ev.execute(stmt.blocks[arm]);  // for its launches
    ev.exits().resize(exits);
    ev.resume(before);
    return ev.execute(stmt.blocks[1 - arm]);
  }
  ev.branch(
      truth, [&] { ev.execute(stmt.blocks[0]); }, [&] { ev.execute(stmt.blocks[1]); });
}

void Surveyor::execute_with(Evaluator& ev, const Stmt& stmt) {
  const Expr& manager = stmt.exprs[0];
  if (manager.kind == Expr::Kind::Call && manager[0].text.find("aises") != std::string::npos)
    return;  // a test that expects what it launches to be refused
  const Object value = ev.evaluate(manager);
  if (stmt.exprs[1].present()) {
    Object entered = unknown({.location = ev.here(), .message = "it comes from a context manager"});
    attempt(ev, [&] { entered = call_method(ev, value, "__enter__"); });
    ev.assign(stmt.exprs[1], entered);
  }
  ev.execute(stmt.blocks[0]);
}

/// An object that stands for both.
Object Surveyor::either(Evaluator& ev, const Object& a, const Object& b) {
  if (a.is(b) || (a.value() != nullptr && b.value() != nullptr && a.value()->type.is_array()))
    return b;
  if (is_number(a) && is_number(b)) return opaque(ev, std::max(python_dtype(a), python_dtype(b)));
  if (a.as<eval::Instance>() != nullptr && a.entity()->is_mutable() && type_name(a) == type_name(b))
    return b;  // as when a simulation swaps its two states
  if (a.entity() == nullptr || b.entity() == nullptr || !a.entity()->same_form(*b.entity()))
    return unknown({.location = ev.here(), .message = "a loop changes it"});
  Objects parts = b.entity()->parts();
  const Objects others = a.entity()->parts();
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = either(ev, others[i], parts[i]);
  return b.entity()->with_parts(parts);
}

/// Runs a trip that stands for all the rest: what one trip changes is not known in the next.
void Surveyor::run_any_trip(Evaluator& ev, const Stmt& stmt, const Object& target) {
  const size_t lists = changed_lists_.size();
  for (int trip = 0; trip < 2; ++trip) {
    const eval::Variables before = ev.variables();
    const size_t exits = ev.exits().size();
    ir::Region& region = ev.builder().region();
    if (stmt.kind == Stmt::Kind::For)
      execute(ev, {Stmt::Kind::Assign, stmt.span, {{Expr::Kind::Unsupported}, stmt.exprs[1]}});
    if (stmt.kind == Stmt::Kind::For && stmt.exprs[1].kind == Expr::Kind::Name)
      ev.assign(stmt.exprs[1], target);
    ev.execute(stmt.blocks[0]);
    ev.exits().resize(exits);
    ev.resume({&region, ev.variables()});
    for (const auto& [name, earlier] : before) {
      Object& now = ev.variables()[name];
      now = either(ev, earlier, now);
    }
  }
  for (size_t i = lists; i < changed_lists_.size(); ++i) {
    changed_lists_[i].entity()->spoiled = std::make_shared<Unknown>(
        Diagnostic{.location = ev.here(), .message = "a loop changes it"}, true);
  }
}

/// Makes the trips one by one while they are cheap or show new launches.
void Surveyor::execute_loop(Evaluator& ev, const Stmt& stmt) {
  constexpr int64_t kCheapSteps = 5000;
  constexpr int kPatience = 2;
  const int64_t start = steps_;
  const Object iterable = stmt.kind == Stmt::Kind::For ? ev.evaluate(stmt.exprs[0]) : Object();
  const auto* range = iterable.as<eval::Range>();
  Objects items;
  const bool is_listed = range == nullptr && stmt.kind == Stmt::Kind::For &&
                         !attempt(ev, [&] { items = ev.items(iterable); });
  const bool is_counted = range != nullptr && is_constant(iterable) && !holds_unknown(iterable);
  for (int64_t trip = 0, idle = 0; idle <= kPatience || steps_ - start < kCheapSteps || is_listed;
       ++trip) {
    if (is_listed) {
      if (trip == std::ssize(items)) return ev.execute(stmt.blocks[1]);
      ev.assign(stmt.exprs[1], items[trip]);
    } else if (is_counted) {
      const Object index =
          ev.binary(Operator::Add, range->start, ev.binary(Operator::Mul, range->step, trip));
      const bool rises = range->step.integer() > 0;
      if (!ev.truth(ev.binary(rises ? Operator::Lt : Operator::Gt, index, range->stop)))
        return ev.execute(stmt.blocks[1]);
      ev.assign(stmt.exprs[1], index);
    } else {
      if (stmt.kind == Stmt::Kind::For) break;
      const Object truth = ev.condition(ev.evaluate(stmt.exprs[0]));
      if (truth.value() != nullptr) break;
      if (truth.integer() == 0) return ev.execute(stmt.blocks[1]);
    }
    const size_t launches = found_.launches.size();
    ++steps_;
    if (!ev.run_trip(stmt.blocks[0])) return;
    idle = found_.launches.size() > launches ? 0 : idle + 1;
  }
  run_any_trip(ev, stmt,
               range != nullptr ? opaque(ev, DType::I64)
                                : unknown({.location = ev.here(), .message = "a loop changes it"}));
}

Object Surveyor::search(Evaluator& ev, const Objects& configurations, const Object& launch_with) {
  if (configurations.empty()) ev.fail("this search has no configuration");
  ev.call(launch_with, {{configurations[0]}});
  return configurations[0];
}

void Surveyor::launch(Evaluator& ev, const Launch& asked) {
  const eval::Function& function = *asked.kernel->function;
  if (function.closure->module.is_prelude) return;
  Launch known = asked;
  std::erase_if(known.arguments, [&](const Launch::Argument& argument) {
    if (holds_unknown(argument.given)) return true;
    return argument.is_constant &&
           ranges(ev).choices(Launch{asked.kernel, {}, {argument}}.open_constants()).too_free !=
               nullptr;
  });
  const bool is_partial = known.arguments.size() < asked.arguments.size();
  std::erase_if(known.arguments, [&](const Launch::Argument& argument) {
    return argument.given.is(eval::ellipsis()) ||
           (argument.is_constant && ev.program().overrides.find(argument.name) != nullptr);
  });
  // What the kernel takes from the script, or from a function around it, as it is at this launch.
  eval::Variables captured;
  const syntax::Names own = eval::local_names(*function.definition);
  for (const std::string& name : syntax::mentioned_names(*function.definition)) {
    for (eval::Scope* scope = function.closure.get(); scope != nullptr && !own.contains(name);
         scope = scope->parent.get()) {
      const bool is_script = scope == script->parent.get();
      const auto* locals = is_script ? script.get() : dynamic_cast<eval::Locals*>(scope);
      if (locals == nullptr || !locals->variables.contains(name)) continue;
      const Object& value = locals->variables.at(name);
      const auto lazy = is_script ? scope->find(ev, name) : std::nullopt;
      const bool is_plain =
          value.is_number() || value.as<eval::DTypeObject>() || value.as<eval::Sequence>();
      if (is_plain && is_constant(value) && !holds_unknown(value) &&
          (!lazy || lazy->as<Unknown>()) && ev.program().overrides.find(name) == nullptr)
        captured[name] = value;
      break;
    }
  }
  const Values open = known.open_constants();
  for (const Ranges::Combination& values : ranges(ev).choices(open).all) {
    Sighting sighting{known.signature(open, values), is_partial};
    sighting.signature.location = {ev.here().span};
    sighting.signature.captured = captured;
    const auto repeats = [&](const Sighting& earlier) {
      return is_same(earlier.signature, sighting.signature);
    };
    if (std::ranges::none_of(found_.launches, repeats))
      found_.launches.push_back(std::move(sighting));
  }
}

}  // namespace tilec::host
