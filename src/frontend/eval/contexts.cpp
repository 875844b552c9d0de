#include "frontend/eval/contexts.hpp"

#include <algorithm>
#include <span>

#include "frontend/eval/evaluator.hpp"

namespace tilec::eval {
namespace {

using syntax::Expr;
using syntax::Stmt;

bool is_yield(const Stmt& stmt) {
  return (stmt.kind == Stmt::Kind::Expression || stmt.kind == Stmt::Kind::Assign) &&
         stmt.exprs[0].kind == Expr::Kind::Yield;
}

bool pauses(const Stmt& stmt) {
  return is_yield(stmt) ||
         (stmt.kind == Stmt::Kind::With && std::ranges::any_of(stmt.blocks[0], pauses));
}

/// Enters the manager of a `with`, and binds its target.
std::shared_ptr<Context> open(Evaluator& ev, const Stmt& with) {
  Object manager = ev.evaluate(with.exprs[0]);
  if (ev.host_run() != nullptr && manager.as<Context>() == nullptr)
    manager = make<Context>(manager);
  auto* context = manager.as<Context>();
  if (context == nullptr) {
    ev.fail(cat("`with` takes a call of a `contextlib.contextmanager`, not ", type_name(manager)));
  }
  const Object value = context->enter(ev);
  if (with.exprs[1].present()) ev.assign(with.exprs[1], value);
  return std::static_pointer_cast<Context>(context->shared_from_this());
}

}  // namespace

Object Context::run_to_yield(Evaluator& ev, const syntax::Block& block) {
  for (size_t index = 0; index < block.size(); ++index) {
    const Stmt& stmt = block[index];
    if (!pauses(stmt)) {
      ev.execute(stmt);
      continue;
    }
    const auto inner = is_yield(stmt) ? nullptr : open(ev, stmt);
    Object value = inner ? run_to_yield(ev, stmt.blocks[0]) : ev.evaluate(stmt.exprs[0][0]);
    pauses_.push_back({&block, index, inner});
    return value;
  }
  ev.fail("this context manager never reaches a `yield`");
}

Object Context::enter(Evaluator& ev) {
  if (!generator_) return ev.call(ev.attribute(manager_, "__enter__"), {});
  if (!pauses_.empty()) ev.fail("a context manager can be entered only once");
  Object value;
  ev.run_function(*generator_, scope_, [&] {
    for (const Stmt& outer : generator_->definition->body) {
      syntax::walk(outer, [&](const Stmt& stmt) {
        if (stmt.kind != Stmt::Kind::Return) return;
        throw CompileError(ErrorKind::Syntax, {stmt.span, ev.here().caller},
                           "a context manager cannot `return`");
      });
    }
    value = run_to_yield(ev, generator_->definition->body);
  });
  at_yield_ = scope_->variables;
  return value;
}

void Context::exit(Evaluator& ev) {
  if (!generator_) {
    ev.call(ev.attribute(manager_, "__exit__"), {Objects(3)});
    return;
  }
  scope_->variables = at_yield_;
  ev.run_function(*generator_, scope_, [&] {
    for (const Pause& pause : pauses_) {
      const Stmt& waiting = (*pause.block)[pause.index];
      if (pause.inner) pause.inner->exit(ev);
      if (waiting.kind == Stmt::Kind::Assign) ev.assign(waiting.exprs[1], {});
      for (const Stmt& stmt : std::span(*pause.block).subspan(pause.index + 1)) ev.execute(stmt);
    }
  });
}

void Evaluator::execute_with(const Stmt& stmt) {
  const auto context = open(*this, stmt);
  const size_t earlier_exits = frame_->exits.size();
  execute(stmt.blocks[0]);
  const bool goes_on = frame_->running;
  if (goes_on) leave(Exit::None);
  for (size_t i = earlier_exits; i < frame_->exits.size(); ++i) {
    const Path path = frame_->exits[i];
    resume(path);
    context->exit(*this);
    frame_->exits[i] = suspend(path.exit, path.value);
  }
  if (!goes_on) return;
  resume(std::move(frame_->exits.back()));
  frame_->exits.pop_back();
}

}  // namespace tilec::eval
