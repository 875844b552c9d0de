#include "frontend/host/trace.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "frontend/eval/containers.hpp"
#include "frontend/eval/program.hpp"

namespace tilec::host {
namespace {

using eval::make_string;
using eval::Operator;
using syntax::Expr;
using syntax::Stmt;

bool may_jump(const Stmt& branch) {
  bool jumps = false;
  syntax::walk(branch, [&](const Stmt& inner) {
    jumps = jumps || inner.kind == Stmt::Kind::Return || inner.kind == Stmt::Kind::Break ||
            inner.kind == Stmt::Kind::Continue;
  });
  return jumps;
}

/// A call that only tells a person something: `print`, a warning, a log line or a profiler's mark.
bool only_reports(const Stmt& stmt) {
  static const syntax::Names kLevels = {"debug", "error", "info", "warn", "warning"};
  if (stmt.kind != Stmt::Kind::Expression || stmt.exprs[0].kind != Expr::Kind::Call) return false;
  const Expr& callee = stmt.exprs[0][0];
  if (callee.kind == Expr::Kind::Name) return callee.text == "print";
  if (callee.kind != Expr::Kind::Attribute) return false;
  std::string owner = callee[0].text;
  for (char& letter : owner) letter = static_cast<char>(std::tolower(letter));
  return owner == "nvtx" || (kLevels.contains(callee.text) &&
                             (owner == "warnings" || owner.find("log") != std::string::npos));
}

/// The arguments of a report are dropped with it, unless they call the file's own functions.
void evaluate_own_calls(Evaluator& ev, const Expr& expr) {
  const bool is_own = expr.kind == Expr::Kind::Call && expr[0].kind == Expr::Kind::Name &&
                      ev.scope().module.scope->binds(expr[0].text);
  if (is_own) {
    ev.evaluate(expr);
    return;
  }
  for (const Expr& child : expr.children) evaluate_own_calls(ev, child);
}

void add_pieces(const Object& object, Objects& pieces) {
  const auto* sequence = object.as<eval::Sequence>();
  if (sequence == nullptr) return pieces.push_back(object);
  pieces.push_back(make_string("("));
  for (const Object& element : sequence->elements) {
    if (&element != sequence->elements.data()) pieces.push_back(make_string(", "));
    add_pieces(element, pieces);
  }
  pieces.push_back(make_string(")"));
}

/// The text of a `raise` or an `assert`. A part that would take a call is shown as it is written.
void add_message(Evaluator& ev, const Expr& expr, Objects& pieces) {
  if (expr.kind == Expr::Kind::FString) {
    for (const Expr& part : expr.children)
      add_message(ev, part.kind == Expr::Kind::Formatted ? part[0] : part, pieces);
    return;
  }
  bool has_call = false;
  syntax::walk(expr, [&](const Expr& inner) { has_call |= inner.kind == Expr::Kind::Call; });
  try {
    if (!has_call) return pieces.push_back(ev.evaluate(expr));
  } catch (const CompileError&) {  // such as a name that the skipped arm would have assigned
  }
  pieces.push_back(make_string(cat('{', expr.span.text(), '}')));
}

/// The parameters that a scalar is computed from, as a `require` would name them.
void add_sources(const Value* value, std::set<const Value*>& seen, std::set<std::string>& sources) {
  if (!seen.insert(value).second) return;
  const ir::Op* op = value->op;
  if (op == nullptr && value->region->parent == nullptr) {
    sources.insert(value->name);
  } else if (op != nullptr && op->kind == OpKind::Extent) {
    sources.insert(cat(op->operands[0]->name, ".shape[", op->attributes.axis, ']'));
  } else if (op != nullptr && op->is(ir::Elementwise)) {
    for (const Value* operand : op->operands) add_sources(operand, seen, sources);
  }
}

}  // namespace

Site site_of(const Span& span) { return {span.file, span.begin, span.end}; }

Trace::Trace(Callees& callees, const eval::Signature& signature, Constants& constants,
             Strategy& strategy, Path& path)
    : Run(callees.settings, constants, *path.root),
      callees_(callees),
      signature_(signature),
      strategy_(strategy),
      path_(path) {}

Trace& Trace::of(Evaluator& ev) {
  auto* trace = dynamic_cast<Trace*>(ev.host_run());
  if (trace == nullptr) ev.fail("this has a value only while a host function is compiled");
  return *trace;
}

bool Trace::change_strategy() {
  const auto expand = [&](const std::vector<Construct>& constructs, bool only_lossy) {
    return std::ranges::any_of(std::views::reverse(constructs), [&](const Construct& construct) {
      return construct.can_expand && (construct.loses_values || !only_lossy) &&
             strategy_.expanded.insert(construct.site).second;
    });
  };
  return expand(open_, false) || expand(closed_, true) || expand(closed_, false);
}

void Trace::finish() const {
  for (const auto& [kernel, location] : searched_) {
    throw CompileError(ErrorKind::Unsupported, location,
                       cat("a search is not run, so `", kernel->name,
                           "` must be launched after it, with the configuration that it gives"));
  }
}

Object Trace::perform(Evaluator& ev, OpKind kind, const Values& operands,
                      const std::vector<ir::Type>& results, const ir::Attributes& attributes) {
  if (is_trial_ && results.empty()) return {};
  if (kind == OpKind::Launch && ev.in_generator())
    ev.fail("a generator cannot launch, or compute with arrays; return a list",
            ErrorKind::Unsupported);
  return Run::perform(ev, kind, operands, results, attributes);
}

void Trace::defer(Evaluator& ev, const std::function<void()>& action) {
  ir::Region& region = ev.builder().create(OpKind::Defer, {}).add_region();
  const Recording outer = std::exchange(recording, Recording::Nothing);
  ev.in_region(region, [&] {
    action();
    return Object();
  });
  recording = outer;
}

void Trace::require(Evaluator& ev, const Object& holds, const Objects& message) {
  const Object truth = condition(ev, holds);
  if (truth.integer() == 1) return;
  Objects pieces;
  for (const Object& part : message) add_pieces(part, pieces);
  Values operands = {to_value(ev, truth)};
  std::string format;
  std::string shown;
  for (const Object& piece : pieces) {
    const bool is_real = piece.value() != nullptr && python_dtype(piece) == DType::F64;
    if (piece.value() != nullptr) {
      operands.push_back(scalars.convert(ev, piece, is_real ? DType::F64 : DType::I64));
      format += is_real ? "%g" : "%lld";
    }
    for (const char c : piece.value() != nullptr ? "" : str(piece))
      format.append(c == '%' ? 2 : 1, c);
    shown += piece.value() != nullptr ? "?" : str(piece);
  }
  perform(ev, OpKind::Require, operands, {}, {.text = format});
  if (truth.value() == nullptr) throw Raised(ev.here(), shown);
  if (!is_trial_) learn(ev.builder().region(), {truth.value(), true});
}

void Trace::check(Evaluator& ev, const Object& holds, const Stmt& failure) {
  if (holds.integer() == 1) return;
  const Expr& given = failure.exprs.back();
  const bool has_text = given.kind == Expr::Kind::Call && given.children.size() == 2;
  Objects message;
  if (has_text || (failure.kind == Stmt::Kind::Assert && given.present())) {
    add_message(ev, has_text ? given[1] : given, message);
  } else {
    message = {make_string(std::string(failure.span.text()))};
  }
  ev.at(failure.span, [&] {
    require(ev, holds, message);
    return Object();
  });
}

void Trace::execute_if(Evaluator& ev, const Stmt& stmt) {
  const Object truth =
      ev.at(stmt.exprs[0].span, [&] { return ev.condition(ev.evaluate(stmt.exprs[0])); });
  for (const size_t arm : {0, 1}) {
    if (truth.value() == nullptr || !only_raises(stmt.blocks[arm])) continue;
    check(ev, arm == 0 ? unary(ev, Operator::Not, truth) : truth, stmt.blocks[arm].back());
    return ev.execute(stmt.blocks[1 - arm]);
  }
  jumps_ = truth.value() != nullptr && may_jump(stmt);
  ev.branch(
      truth, [&] { ev.execute(stmt.blocks[0]); }, [&] { ev.execute(stmt.blocks[1]); });
}

void Trace::execute(Evaluator& ev, const Stmt& stmt) {
  if (!open_.empty() && open_.back().loop != nullptr &&
      !std::exchange(open_.back().has_begun, true))
    frozen_.emplace_back(open_.back().first,
                         eval::Entity::count());  // its copies of what it carries
  switch (stmt.kind) {
    case Stmt::Kind::If: return execute_if(ev, stmt);
    case Stmt::Kind::For: return execute_for(ev, stmt);
    case Stmt::Kind::While: return execute_while(ev, stmt);
    case Stmt::Kind::Assert: return check(ev, ev.condition(ev.evaluate(stmt.exprs[0])), stmt);
    case Stmt::Kind::Raise: return check(ev, false, stmt);
    default: break;
  }
  if (only_reports(stmt)) {
    for (const Expr& argument : stmt.exprs[0].children) evaluate_own_calls(ev, argument);
    return;
  }
  ev.execute_plainly(stmt);
  if (stmt.kind != Stmt::Kind::Assign || stmt.exprs[1].kind != Expr::Kind::Name || ev.in_library())
    return;
  const Object assigned = ev.variables()[stmt.exprs[1].text];
  Value* memory = is_array(assigned) ? ev.attribute(assigned, "memory").value() : nullptr;
  if (memory != nullptr && memory->name.empty()) memory->name = stmt.exprs[1].text + "_memory";
}

bool Trace::fork(Evaluator& ev, Value* condition) {
  if (!scalars.is_at_root(condition)) {
    ev.fail("this must be known at compile time, but changes inside a run-time loop or branch",
            ErrorKind::Unsupported);
  }
  if (path_.forks.size() == path_.decisions.size()) path_.decisions.push_back(true);
  const bool taken = path_.decisions[path_.forks.size()];
  path_.forks.push_back(&Scalars::builder_in(ev, scalars.root()).branch(condition));
  learn(scalars.root(), {condition, taken});
  return taken;
}

void Trace::run_construct(Evaluator& ev, Construct construct, const std::function<void()>& action) {
  const auto unknowns = [&] {
    return std::ranges::count_if(ev.variables(), [](const auto& variable) {
      return variable.second.template as<eval::Unknown>() != nullptr;
    });
  };
  const auto before = unknowns();
  const ir::Region* region = &ev.builder().region();
  const size_t depth = open_.size();
  open_.push_back(std::move(construct));
  action();
  closed_.push_back(open_[depth]);
  closed_.back().loses_values = unknowns() > before;
  // After an early exit, what follows is still inside the other arm.
  if (&ev.builder().region() == region)
    open_.erase(open_.begin() + static_cast<ptrdiff_t>(depth), open_.end());
}

void Trace::branch(Evaluator& ev, Value* condition,
                   const std::function<void(const Object&)>& proceed) {
  const bool jumps = std::exchange(jumps_, false);
  if (const Object known = settled(ev, condition); known.value() == nullptr) return proceed(known);
  const Site site = site_of(ev.here().span);
  const bool can_fork = scalars.is_at_root(condition);
  if (can_fork && (jumps || strategy_.expanded.contains(site))) return proceed(fork(ev, condition));
  run_construct(ev, {site, can_fork}, [&] { proceed(condition); });
}

Object Trace::constant(Evaluator& ev, Value* scalar) {
  if (scalar->dtype() == DType::Bool) {
    const Object known = settled(ev, scalar);
    return known.value() == nullptr ? known : Object(fork(ev, scalar));
  }
  const Ranges::Choices choices = ranges(ev).choices({scalar});
  if (choices.too_free != nullptr || choices.all.empty())
    refuse_choices(ev, choices.too_free != nullptr ? choices.too_free : scalar, "this");
  for (const Ranges::Combination& choice : choices.all) {
    const Object same = binary(ev, Operator::Eq, scalar, plain(choice[0]));
    if (&choice == &choices.all.back()) {
      require(ev, same, {make_string("nothing was built for the value "), scalar});
    } else if (!ev.truth(same)) {
      continue;
    }
    return plain(choice[0]);
  }
  internal_error("the last choice is always taken");
}

void Trace::refuse_choices(Evaluator& ev, const Value* too_free, const std::string& what) {
  std::set<const Value*> seen;
  std::set<std::string> sources;
  add_sources(too_free, seen, sources);
  Diagnostic error{
      .kind = ErrorKind::Signature,
      .location = ev.here(),
      .message = cat(what, " must be known at compile time, and may have too many values")};
  if (!sources.empty()) {
    const auto quoted = [](const std::string& source) { return cat('`', source, '`'); };
    const auto bound = [](const std::string& source) { return cat('"', source, " <= 8192\""); };
    error.message += cat(", as it depends on ", join(sources, " and ", quoted));
    error.notes = {"fix that in the signature, or bound it by adding:",
                   cat(".require(", join(sources, ", ", bound), ')')};
  }
  throw CompileError(std::move(error));
}

void Trace::before_change(Evaluator& ev, eval::Entity& owner) {
  const auto holds_it = [&](const auto& range) {
    return owner.age >= range.first && owner.age < range.second;
  };
  if (!is_cache(owner) && (owner.maker != nullptr || std::ranges::any_of(frozen_, holds_it))) {
    ev.fail(cat("this changes a ", owner.type_name(),
                " that outlives the call, or that a run-time loop carries; only the elements of "
                "its arrays can change"),
            ErrorKind::Unsupported);
  }
  const auto precedes = [&](const Construct& construct) { return owner.age < construct.first; };
  if (std::ranges::any_of(open_, precedes) || (is_cache(owner) && !open_.empty())) {
    ev.fail(
        cat("a run-time loop or branch cannot change a ", owner.type_name(), " from outside it"),
        ErrorKind::Unsupported);
  }
}

}  // namespace tilec::host
