#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/effects.hpp"
#include "frontend/eval/evaluator.hpp"
#include "frontend/eval/function.hpp"
#include "frontend/eval/host_run.hpp"
#include "frontend/eval/program.hpp"
#include "frontend/eval/signature.hpp"

namespace tilec::eval {
namespace {

using syntax::Expr;
using syntax::Stmt;

/// Whether what follows the statement may depend on how it went, other than through its names.
bool may_jump(const Stmt& stmt) {
  bool jumps = false;
  syntax::walk_expressions(stmt,
                           [&](const Expr& expr) { jumps |= expr.kind == Expr::Kind::Yield; });
  syntax::walk(stmt, [&](const Stmt& inner) {
    const bool in_own_loop = stmt.kind == Stmt::Kind::For || stmt.kind == Stmt::Kind::While;
    jumps =
        jumps || inner.kind == Stmt::Kind::Return || inner.kind == Stmt::Kind::Global ||
        inner.kind == Stmt::Kind::Nonlocal ||
        (!in_own_loop && (inner.kind == Stmt::Kind::Break || inner.kind == Stmt::Kind::Continue));
  });
  return jumps;
}

constexpr std::string_view kIndex = "index of ";  ///< starts a name that no program can have

/// The target of an augmented assignment, whose indices Python evaluates before the value. Each one
/// that makes a call is replaced by a name for its result.
Expr with_indices_evaluated(Evaluator& ev, Expr target) {
  if (target.kind != Expr::Kind::Attribute && target.kind != Expr::Kind::Subscript) return target;
  target.children[0] = with_indices_evaluated(ev, target[0]);
  bool calls = false;
  if (target.kind == Expr::Kind::Subscript)
    syntax::walk(target[1],
                 [&](const Expr& part) { calls = calls || part.kind == Expr::Kind::Call; });
  if (!calls) return target;
  const Expr name{Expr::Kind::Name, target[1].span, cat(kIndex, target[1].span.begin)};
  const Object index = ev.evaluate(target[1]);
  ev.variables()[name.text] = index;
  target.children[1] = name;
  return target;
}

/// A statement's first line: enough to point at.
Span headline(const Stmt& stmt) {
  const size_t length = std::min(stmt.span.text().find('\n'), stmt.span.text().size());
  return {stmt.span.file, stmt.span.begin, stmt.span.begin + static_cast<uint32_t>(length)};
}

/// For a path that ends with no `return`, where others give a value. Its author holds that it is
/// never taken, as after `if a > 0` and `if a <= 0`, so taking it fails the launch.
Object missing_result(Evaluator& ev, const std::vector<Path>& exits) {
  if (exits.empty() || exits[0].value.is_none()) return {};
  ir::Builder build = ev.builder();
  build.create(ir::OpKind::Assert, {build.boolean(false)}, {},
               {.text = cat('`', ev.function()->definition->name, "` ends with no `return`"),
                .per_lane = true});
  return map_data(exits[0].value, [&](const Object& data) {
    return data.value() != nullptr ? Object(build.placeholder(data.value()->type)) : data;
  });
}

}  // namespace

Object Evaluator::run_function(const Function& function, const std::shared_ptr<Locals>& scope,
                               const std::function<void()>& part) {
  Frame frame = frame_for(scope, frame_->mode);
  frame.callee = &function;
  if (!frame.hidden) {
    frame.function = function.definition->name;
    frame.location = {function.definition->span};
    if (!frame_->function.empty())
      frame.location.caller =
          std::make_shared<CallSite>(CallSite{here(), frame_->function, frame.function});
  }
  const Swap swap(frame_, &frame);
  const Swap depth(depth_, depth_ + 1);
  const Swap root(region_, region_);
  ir::Region& start = *region_;
  if (in_kernel() && !frame.hidden) dialect_->check_syntax(*this, *function.definition);
  part ? part() : execute(function.definition->body);
  const bool may_lack_return =
      in_kernel() && dialect_->keeps_partly_assigned() && function.definition->returns.present();
  if (frame.running)
    leave(Exit::Return, may_lack_return ? missing_result(*this, frame.exits) : Object());
  if (frame.exits.empty()) return {};  // it never ends
  Path joined = Junction(*this, start, frame.exits).join();
  variables() = std::move(joined.variables);  // for the closures that outlive the call
  return known("the result", joined.value);
}

Object Evaluator::run_generator(const Function& function, const std::shared_ptr<Locals>& scope) {
  const Object yielded = make_list({});
  const Swap nesting(generators_, generators_ + 1);
  run_function(function, scope, [&] {
    frame_->yielded = yielded;
    execute(function.definition->body);
  });
  return make<Iterator>(yielded.as<Sequence>()->elements);
}

std::optional<Diagnostic> Evaluator::run_on_host(const std::shared_ptr<Locals>& scope,
                                                 const Stmt& stmt) {
  Frame frame{scope, Mode::Host, "", {}, false};
  const Swap swap(frame_, &frame);
  const Swap region(region_, &scratch_);
  const Swap depth(depth_, depth_ + 1);
  try {
    execute(stmt);
    if (!frame.exits.empty()) variables() = frame.exits.back().variables;
    return std::nullopt;
  } catch (const CompileError& error) {
    forget(stmt, error.diagnostic);
    return error.diagnostic;
  }
}

void Evaluator::forget(const Stmt& stmt, const Diagnostic& reason) {
  syntax::Names names;
  syntax::add_bound_names(stmt, names);
  for (const std::string& name : changed_names(stmt)) {
    if (!variables().contains(name)) continue;
    names.insert(name);
    Entity* changed = variables()[name].entity();
    if (changed != nullptr && changed->is_mutable()) spoil(*this, *changed, reason);
  }
  for (const std::string& name : changed_by_calls(*this, frame_->scope, stmt)) {
    if (!variables().contains(name)) continue;
    for (Entity* changed : mutables_in(variables()[name])) spoil(*this, *changed, reason);
  }
  names.erase("*");
  for (const std::string& name : names) variables()[name] = make<Unknown>(reason, true);
}

bool Evaluator::holds_mutable(const std::string& name) {
  try {
    return !mutables_in(lookup(name)).empty();
  } catch (const CompileError&) {
    return false;  // it is Unknown already
  }
}

void Evaluator::execute_tolerantly(const Stmt& stmt) {
  try {
    execute(stmt);
  } catch (const CompileError& error) {
    const ErrorKind kind = error.diagnostic.kind;
    if (kind == ErrorKind::StaticAssert || kind == ErrorKind::Limit || kind == ErrorKind::Recursion)
      throw;
    syntax::Names changed = changed_names(stmt);
    changed.merge(changed_by_calls(*this, frame_->scope, stmt));
    const auto can_forget = [&](const std::string& name) {
      return variables().contains(name) || !holds_mutable(name);
    };
    if (may_jump(stmt) || changes_unnamed(stmt) || !std::ranges::all_of(changed, can_forget)) throw;
    forget(stmt, error.diagnostic);
  }
}

void Evaluator::execute(const syntax::Block& block) {
  for (const Stmt& stmt : block) {
    if (!frame_->running) return;
    frame_->mode == Mode::Host && !frame_->hidden ? execute_tolerantly(stmt) : execute(stmt);
  }
}

void Evaluator::execute(const Stmt& stmt) {
  const Swap place(frame_->location.span, span_for(headline(stmt)));
  count_step();
  host_run() != nullptr ? run_->execute(*this, stmt) : execute_plainly(stmt);
}

void Evaluator::execute_plainly(const Stmt& stmt) {
  switch (stmt.kind) {
    case Stmt::Kind::Pass: return;
    case Stmt::Kind::Expression:
    case Stmt::Kind::Unsupported: evaluate(stmt.exprs[0]); return;
    case Stmt::Kind::Assign: {
      const Object value = evaluate(stmt.exprs[0]);
      for (const Expr& target : std::span(stmt.exprs).subspan(1)) assign(target, value);
      return;
    }
    case Stmt::Kind::Annotate:
      if (stmt.exprs[0].present()) assign(stmt.exprs[1], evaluate(stmt.exprs[0]));
      return;
    case Stmt::Kind::Augment: {
      const Expr target = in_kernel() ? with_indices_evaluated(*this, stmt.exprs[1]) : Expr();
      update(target.present() ? target : stmt.exprs[1], stmt.op, evaluate(stmt.exprs[0]));
      std::erase_if(variables(), [](const auto& entry) { return entry.first.starts_with(kIndex); });
      return;
    }
    case Stmt::Kind::If: return execute_if(stmt);
    case Stmt::Kind::For: return execute_for(stmt);
    case Stmt::Kind::While: return execute_while(stmt);
    case Stmt::Kind::Return: return leave(Exit::Return, evaluate(stmt.exprs[0]));
    case Stmt::Kind::Break: return leave(Exit::Break);
    case Stmt::Kind::Continue: return leave(Exit::Continue);
    case Stmt::Kind::Function:
    case Stmt::Kind::Class: return execute_definition(stmt);
    case Stmt::Kind::Import: return execute_import(stmt);
    case Stmt::Kind::Try: return execute_try(stmt);
    case Stmt::Kind::Assert:
      if (in_kernel() && !frame_->hidden) {  // only Warp allows it there, and each lane tests it
        ir::Value* holds = dialect_->to_value(*this, condition(evaluate(stmt.exprs[0])));
        builder().create(ir::OpKind::Assert, {holds}, {},
                         {.text = std::string(headline(stmt).text()), .per_lane = true});
        return;
      }
      if (truth(evaluate(stmt.exprs[0]))) return;
      fail(stmt.exprs[1].present() ? str(evaluate(stmt.exprs[1])) : "this assertion fails",
           ErrorKind::StaticAssert);
    case Stmt::Kind::Raise:
      if (in_kernel() && !frame_->hidden && stmt.exprs[0].present())
        evaluate(stmt.exprs[0]);  // a dialect's own form of `raise` words the error
      fail(cat("reached `", headline(stmt).text(), '`'), ErrorKind::StaticAssert);
    case Stmt::Kind::With: return execute_with(stmt);
    case Stmt::Kind::Delete: {
      const Expr& target = stmt.exprs[0];
      const auto names =
          target.kind == Expr::Kind::Tuple ? std::span(target.children) : std::span(&target, 1);
      const auto is_name = [](const Expr& each) { return each.kind == Expr::Kind::Name; };
      if (host_run() == nullptr || !std::ranges::all_of(names, is_name)) break;
      for (const Expr& name : names) variables().erase(name.text);
      return;
    }
    case Stmt::Kind::Global:
      if (host_run() != nullptr && frame_->scope->declared &&
          std::ranges::none_of(stmt.exprs, [&](const Expr& name) {
            return frame_->scope->declared->contains(name.text);
          }))
        return;  // it only reads them
      break;
    case Stmt::Kind::Nonlocal: break;
  }
  const std::string_view text = stmt.span.text();
  fail(cat('`', text.substr(0, text.find_first_of(" (")), "` is not supported here"),
       ErrorKind::Syntax);
}

/// Exceptions are not modelled, so the handlers' names are Unknown unless the body surely succeeds.
void Evaluator::execute_try(const Stmt& stmt) {
  if (in_kernel()) fail("`try` is not supported in a kernel", ErrorKind::Syntax);
  if (std::ranges::any_of(stmt.blocks[2], may_jump))
    fail("a jump out of `finally` is not supported", ErrorKind::Syntax);
  const auto earlier_exits = std::ssize(exits());
  for (size_t part = 0; part < 2; ++part) {
    for (const Stmt& inner : stmt.blocks[part]) {
      if (!frame_->running) break;
      execute(inner);
      for (const syntax::ImportedName& imported : inner.imports) {
        lookup(imported.bound_name());
        const auto module = program_.native_module(imported.module);
        const auto* native = module ? module->as<NativeModule>() : nullptr;
        if (native != nullptr && native->may_be_missing && host_run() == nullptr)
          fail(cat("cannot tell whether `", imported.module, "` is installed"));
      }
    }
  }
  if (stmt.blocks[2].empty()) return;
  // `finally` runs on each path that has left, and last on the one that goes on.
  std::vector<Path> paths(exits().begin() + earlier_exits, exits().end());
  exits().erase(exits().begin() + earlier_exits, exits().end());
  if (frame_->running) paths.push_back(suspend(Exit::None));
  for (const Path& path : paths) {
    resume(path);
    execute(stmt.blocks[2]);
    if (path.exit != Exit::None && frame_->running) leave(path.exit, path.value);
  }
}

void Evaluator::execute_import(const Stmt& stmt) {
  for (const syntax::ImportedName& imported : stmt.imports) {
    Object& bound = variables()[imported.bound_name()];
    try {
      bound = program_.import_name(*this, frame_->scope->module, imported);
    } catch (const CompileError& error) {
      bound = make<Unknown>(error.diagnostic, true);
    }
  }
}

void Evaluator::execute_definition(const Stmt& stmt) {
  const syntax::Definition& definition = *stmt.definition;
  Object made = stmt.kind == Stmt::Kind::Class
                    ? build_class(stmt.definition)
                    : make<Function>(*this, stmt.definition, frame_->scope);
  for (const Expr& decorator : std::views::reverse(definition.decorators)) {
    const bool is_kernel = made.as<KernelObject>() != nullptr;
    if (is_kernel) break;  // what wraps a kernel is host code: it cannot change what is compiled
    made = at(decorator.span, [&] { return call(evaluate(decorator), {{made}}); });
  }
  variables()[definition.name] = made;
}

Object Evaluator::build_class(const std::shared_ptr<const syntax::Definition>& definition) {
  Objects bases;
  for (const Expr& base : definition->bases) {
    if (base.kind != Expr::Kind::Keyword) {
      bases.push_back(evaluate(base));
    } else if (base.text == "metaclass" && base[0].text != "ABCMeta") {
      fail("metaclasses are not supported", ErrorKind::Unsupported);
    }
  }
  const auto body = std::make_shared<Locals>(frame_->scope);
  {
    const Swap scope(frame_->scope, body);
    execute(definition->body);
  }
  // Methods close over `body`, but must not see the class's names.
  const Variables members = std::exchange(body->variables, {});
  program_.closures.push_back(frame_->scope);
  return make_class(*this, definition, frame_->scope, bases, members);
}

}  // namespace tilec::eval
