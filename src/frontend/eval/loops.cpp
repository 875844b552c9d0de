#include <algorithm>
#include <set>

#include "frontend/eval/evaluator.hpp"
#include "frontend/eval/leftover.hpp"
#include "ir/control.hpp"

namespace tilec::eval {
namespace {

using ir::OpKind;
using syntax::Stmt;

/// Whether a loop with this body can end early.
bool leaves_early(const syntax::Block& body, bool own_loop = true) {
  return std::ranges::any_of(body, [&](const Stmt& stmt) {
    if (stmt.kind == Stmt::Kind::Return || (own_loop && stmt.kind == Stmt::Kind::Break))
      return true;
    const bool still_own =
        own_loop && stmt.kind != Stmt::Kind::For && stmt.kind != Stmt::Kind::While;
    return std::ranges::any_of(
        stmt.blocks, [&](const syntax::Block& block) { return leaves_early(block, still_own); });
  });
}

/// Whether an operation in a loop's body uses a carried value, other than to pass it along.
bool is_read(const ir::Region& body, const ir::Value* carried) {
  ir::Values pending;
  ir::walk(body, [&](const ir::Op& op) {
    const auto passed = ir::Loop::matches(op) ? std::ssize(op.results) : 0;
    pending.insert(pending.end(), op.operands.begin(), op.operands.end() - passed);
    if (op.kind == OpKind::While) pending.push_back(op.region().yields[0]);
  });
  for (std::set<const ir::Value*> seen; !pending.empty();) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    if (value == carried) return true;
    if (!seen.insert(value).second || !body.encloses(value->home())) continue;
    std::ranges::copy(ir::incoming_values(value), std::back_inserter(pending));
  }
  return false;
}

}  // namespace

/// Builds one run-time loop. Every variable that the body may assign is carried, taken apart into
/// its IR values. A loop that can end early is a While that also carries how its last trip ended.
class LoopBuilder {
 public:
  LoopBuilder(Evaluator& ev, const Stmt& stmt)
      : ev_(ev), stmt_(stmt), before_(ev.variables()), outside_(*ev.region_) {
    if (!stmt.blocks[1].empty())
      ev.fail("a run-time loop cannot have an `else`", ErrorKind::Syntax);
    syntax::add_bound_names(stmt, assigned_);
    ev.dialect().add_changed_names(ev, stmt, assigned_);
  }

  void build_for(const Bounds& bounds) {
    if (!leaves_early(stmt_.blocks[0])) {
      open(ev_.builder().counted_loop({bounds.start, bounds.stop, bounds.step}));
      run_for_body(loop().index());
      return close(true);
    }
    // The counter is 64 bits wide, so that its last step cannot wrap.
    ir::Builder build = ev_.builder();
    ir::Value* start = build.cast(bounds.start, ir::DType::I64);
    ir::Value* stop = build.cast(bounds.stop, ir::DType::I64);
    ir::Value* step = build.cast(bounds.step, ir::DType::I64);
    open(build.open_loop());
    const size_t counter = loop().add_carried(start);
    ir::Builder test = build.inside(loop().test());
    ir::Value* at = loop().test().argument(counter);
    ir::Value* zero = test.integer(0, ir::DType::I64);
    const auto before = [&](ir::Value* a, ir::Value* b) { return test.apply(OpKind::Lt, {a, b}); };
    ir::Value* rising = test.apply(OpKind::And, {before(zero, step), before(at, stop)});
    ir::Value* falling = test.apply(OpKind::And, {before(step, zero), before(stop, at)});
    loop().test().yields = {
        test.apply(OpKind::And, {carry_way_out(), test.apply(OpKind::Or, {rising, falling})})};
    loop().next(counter) = ev_.builder().apply(OpKind::Add, {loop().carried(counter), step});
    run_for_body(ev_.builder().cast(loop().carried(counter), bounds.start->dtype()));
    close(true);
  }

  void build_while() {
    open(ev_.builder().open_loop());
    const auto condition = [&] { return ev_.condition(ev_.evaluate(stmt_.exprs[0])); };
    syntax::Names changed_by_test;
    ev_.dialect().add_changed_names(ev_, {Stmt::Kind::Expression, {}, {stmt_.exprs[0]}},
                                    changed_by_test);
    if (!changed_by_test.empty() || leaves_early(stmt_.blocks[0])) {
      loop().test().yields = {carry_way_out()};
      ev_.branch(
          condition(), [&] { ev_.execute(stmt_.blocks[0]); }, [&] { ev_.leave(Exit::Break); });
      return close(false);
    }
    enter(loop().test());
    loop().test().yields = {ev_.dialect().to_value(ev_, condition())};
    enter(loop().body());
    ev_.execute(stmt_.blocks[0]);
    close(true);
  }

 private:
  ir::Loop loop() const { return ir::Loop(*op_); }

  void open(ir::Op& op) {
    op_ = &op;
    earlier_exits_ = std::ssize(ev_.frame_->exits);
    for (const std::string& name : assigned_) {
      const auto found = before_.find(name);
      if (found != before_.end() && found->second.as<Unknown>() == nullptr) {
        carried_[name] = carry(name, found->second);
      } else if (ev_.dialect().keeps_partly_assigned() &&
                 (found == before_.end() || found->second.as<Leftover>() != nullptr)) {
        leftovers_[name] = make<Leftover>(name, [this, name](const Object& model) {
          return in_trip(carry_leftover(name, model), loop().body());
        });
      }
    }
    enter(loop().body());
  }

  /// Adds a slot for each value in `initial`, and gives the object that the loop ends with.
  Object carry(const std::string& name, const Object& initial) {
    // The initial values are made in a region of their own, and moved in front of the loop.
    ir::Region prologue;
    Object final = map_data(initial, [&](const Object& data) {
      return Object(op_->result(add_slot(value_in(prologue, data), name)));
    });
    while (!prologue.ops.empty()) prologue.ops.front()->move_before(outside_, op_->position);
    return final;
  }

  ir::Value* value_in(ir::Region& region, const Object& data) {
    ir::Value* value = nullptr;
    ev_.in_region(region, [&] { return value = ev_.dialect().to_value(ev_, data); });
    return value;
  }

  /// Whether the slots of `final` can hold `now`.
  bool can_hold(const Object& final, const Object& now) {
    ir::Region scratch;
    if (final.is_data())
      return now.is_data() && value_in(scratch, now)->type == final.value()->type;
    if (final.is_none() || now.entity() == nullptr) return final.is(now);
    return now.entity()->same_form(*final.entity()) &&
           std::ranges::equal(final.entity()->parts(), now.entity()->parts(),
                              [&](const Object& a, const Object& b) { return can_hold(a, b); });
  }

  /// Carries a variable that had no value before the loop, once for each type that it is given.
  Object carry_leftover(const std::string& name, const Object& model) {
    Objects& finals = carried_leftovers_[name];
    for (const Object& final : finals) {
      if (can_hold(final, model)) return final;
    }
    const auto blank = [&](const Object& data) -> Object {
      return data.value() == nullptr ? data
                                     : ir::Builder::before(*op_).placeholder(data.value()->type);
    };
    return finals.emplace_back(carry(name, before_.contains(name)
                                               ? before_.at(name).as<Leftover>()->like(model)
                                               : map_data(model, blank)));
  }

  /// Hands on what a trip leaves in such a variable, and gives its value after the loop.
  Object close_leftover(const std::string& name, const Object& last) {
    const bool is_known = last.as<Unknown>() == nullptr;
    Object after = is_known ? carry_leftover(name, last) : last;
    for (const Object& final : carried_leftovers_[name]) {
      if (!is_known || !can_hold(final, last)) {
        map_data(in_trip(final, loop().body()), [&](const Object& data) {
          if (is_read(loop().body(), data.value()))
            ev_.fail(
                cat("this loop may read `", name, "` from a trip that left another type in it"));
          return data;
        });
        continue;
      }
      std::vector<ir::Values> next(loop().carried_count(), ir::Values(1));
      ev_.region_ = &loop().body();
      collect(name, final, last, next, 0);
      for (size_t slot = 0; slot < next.size(); ++slot) {
        if (next[slot][0] != nullptr) loop().next(slot) = next[slot][0];
      }
    }
    return after;
  }

  size_t add_slot(ir::Value* initial, const std::string& name) {
    const size_t slot = loop().add_carried(initial);
    for (ir::Value* alias : loop().aliases(slot)) alias->name = name;
    return slot;
  }

  /// An object that is made of the loop's results, as the test or the body gets it.
  Object in_trip(const Object& final, const ir::Region& region) const {
    const size_t first = region.arguments.size() - loop().carried_count();
    return map_data(final, [&](const Object& data) {
      const size_t slot = data.value()->index();
      return ev_.dialect().carried(stmt_, *op_, slot, region.argument(first + slot));
    });
  }

  /// Goes on in the test or the body, with each carried variable bound to its arguments.
  void enter(ir::Region& region) {
    Variables variables = before_;
    for (const auto& [name, final] : carried_) variables[name] = in_trip(final, region);
    for (const auto& [name, leftover] : leftovers_) variables[name] = leftover;
    ev_.resume({&region, variables});
  }

  /// Adds the slot that says how the last trip ended, and gives the test's "it may go on".
  ir::Value* carry_way_out() {
    way_out_ = add_slot(ir::Builder::before(*op_).integer(0), "way_out");
    ir::Builder test(loop().test(), op_->location);
    return test.apply(OpKind::Lt, {loop().test().argument(*way_out_),
                                   test.integer(static_cast<int>(Exit::Break))});
  }

  void run_for_body(ir::Value* index) {
    ev_.assign(stmt_.exprs[1], index);
    ev_.execute(stmt_.blocks[0]);
  }

  /// Records, for one path, the next value of each slot in `final`.
  void collect(const std::string& name, const Object& final, const Object& given,
               std::vector<ir::Values>& next, size_t path) {
    const Object now = ev_.dialect().conform(ev_, given, final);
    const auto refuse = [&] {
      if (type_name(final) == type_name(now))
        ev_.fail(cat("this loop cannot make `", name, "` stand for another ", type_name(now)));
      ev_.fail(cat("the type of `", name, "` changes in this loop, from ", type_name(final), " to ",
                   type_name(now)));
    };
    if (final.is_data()) {
      if (!now.is_data()) refuse();
      ir::Value* value = ev_.dialect().to_value(ev_, now);
      if (value->type != final.value()->type) refuse();
      next[final.value()->index()][path] = value;
    } else if (!final.is(now) || !is_constant(final)) {
      if (final.is_none() || now.entity() == nullptr || !now.entity()->same_form(*final.entity()))
        refuse();
      const Objects finals = final.entity()->parts();
      const Objects parts = now.entity()->parts();
      for (size_t i = 0; i < parts.size(); ++i) collect(name, finals[i], parts[i], next, path);
    }
  }

  /// A change that the loop did not foresee would be lost between trips.
  void check_uncarried(const Path& path) const {
    for (const auto& [name, value] : before_) {
      if (assigned_.contains(name) || value.is(path.variables.at(name))) continue;
      ev_.fail(cat('`', name, "` changes indirectly in this loop; assign it there by its name"),
               ErrorKind::Unsupported);
    }
  }

  void connect_carried(const std::vector<Path>& paths) {
    std::vector<ir::Values> next(loop().carried_count(), ir::Values(paths.size()));
    for (size_t i = 0; i < paths.size(); ++i) {
      ev_.region_ = paths[i].region;
      if (way_out_) next[*way_out_][i] = ev_.builder().integer(static_cast<int>(paths[i].exit));
      if (paths[i].exit == Exit::Return) continue;
      for (const auto& [name, final] : carried_)
        collect(name, final, ev_.known(name, paths[i].variables.at(name)), next, i);
      check_uncarried(paths[i]);
    }
    Junction junction(ev_, loop().body(), paths);
    for (size_t slot = 0; slot < next.size(); ++slot) {
      if (ir::Value* value = junction.join_values(next[slot])) loop().next(slot) = value;
    }
  }

  /// An object of the last trip, as it is after the loop.
  Object carry_out(const Object& object, const std::string& name) {
    return map_data(object, [&](const Object& data) -> Object {
      ir::Value* value = data.value();
      if (value == nullptr || value->home()->encloses(&outside_)) return data;
      const size_t slot = add_slot(ir::Builder::before(*op_).placeholder(value->type), name);
      loop().next(slot) = value;
      return op_->result(slot);
    });
  }

  Variables variables_after(std::span<const Path> staying) {
    Variables after = before_;
    Variables last;
    if (!staying.empty() && ev_.dialect().keeps_partly_assigned())
      last = Junction(ev_, loop().body(), staying).join().variables;
    for (const std::string& name : assigned_) {
      if (carried_.contains(name)) {
        after[name] = map_data(carried_[name], [&](const Object& data) {
          return ev_.dialect().carried(stmt_, *op_, data.value()->index(), data.value());
        });
      } else if (last.contains(name)) {
        if (last[name].as<Leftover>() != nullptr) continue;  // no trip that goes on assigns it
        const bool outlasts_trip = carried_leftovers_.contains(name) ||
                                   (leftovers_.contains(name) && before_.contains(name));
        after[name] =
            outlasts_trip ? close_leftover(name, last[name]) : carry_out(last[name], name);
      } else if (!ev_.dialect().keeps_partly_assigned()) {
        after[name] = make<Unknown>(
            Diagnostic{.message = cat('`', name,
                                      "` is assigned only inside a loop, which may make no trip")},
            false);
      }
    }
    return after;
  }

  /// After a loop that only `break` ends, what those paths assigned is known, and so are constants.
  void keep_values_at_breaks(std::span<const Path> breaks, Variables& after) {
    const Variables last = Junction(ev_, loop().body(), breaks).join().variables;
    for (const auto& [name, value] : last) {
      if (assigned_.contains(name) && (!carried_.contains(name) || is_constant(value)))
        after[name] = carry_out(value, name);
    }
  }

  /// `ends_by_itself` is false for a loop that only a `break` or a `return` can end.
  void close(bool ends_by_itself) {
    if (ev_.frame_->running) ev_.leave(Exit::Continue);
    std::vector<Path>& exits = ev_.frame_->exits;
    std::vector<Path> paths(exits.begin() + earlier_exits_, exits.end());
    exits.erase(exits.begin() + earlier_exits_, exits.end());
    std::ranges::stable_sort(paths, {}, &Path::exit);
    connect_carried(paths);

    const auto returning = std::ranges::find(paths, Exit::Return, &Path::exit);
    const auto breaking = std::ranges::find(paths, Exit::Break, &Path::exit);
    Variables after = variables_after({paths.begin(), returning});
    if (!ends_by_itself && breaking != paths.end() && !ev_.dialect().keeps_partly_assigned())
      keep_values_at_breaks({breaking, returning}, after);
    ev_.resume({&outside_, std::move(after)});
    if (returning == paths.end() || !way_out_) return;
    const Object result =
        carry_out(Junction(ev_, loop().body(), {returning, paths.end()}).join().value, "result");
    ir::Builder build = ev_.builder();
    Object returned = true;
    if (ends_by_itself || breaking != paths.end()) {
      returned = build.apply(
          OpKind::Eq, {op_->result(*way_out_), build.integer(static_cast<int>(Exit::Return))});
    }
    ev_.branch(
        returned, [&] { ev_.leave(Exit::Return, result); }, [] {});
  }

  Evaluator& ev_;
  const Stmt& stmt_;
  const Variables before_;
  ir::Region& outside_;
  syntax::Names assigned_;
  Variables carried_;    ///< each variable's value after the loop, made of the loop's results
  Variables leftovers_;  ///< of the variables that the loop is the first to assign
  std::map<std::string, Objects> carried_leftovers_;
  ir::Op* op_ = nullptr;
  std::optional<size_t> way_out_;
  ptrdiff_t earlier_exits_ = 0;
};

bool Evaluator::run_trip(const syntax::Block& body) {
  std::vector<Path>& exits = frame_->exits;
  const auto earlier_exits = std::ssize(exits);
  const ir::Region* start = region_;
  execute(body);
  const auto jump = std::find_if(exits.begin() + earlier_exits, exits.end(),
                                 [](const Path& path) { return path.exit != Exit::Return; });
  if (jump == exits.end()) return frame_->running;
  if (jump->region != start)
    fail("an unrolled loop cannot `break` or `continue` on a run-time condition",
         ErrorKind::Syntax);
  const bool continues = jump->exit == Exit::Continue;
  resume(std::move(*jump));
  exits.erase(jump);
  return continues;
}

void Evaluator::execute_for(const Stmt& stmt) {
  const Object iterable = evaluate(stmt.exprs[0]);
  if (const auto advance = in_kernel() && iterable.entity() != nullptr
                               ? iterable.entity()->attribute(*this, "_advance_")
                               : std::nullopt) {
    // An iterator that lives at run time: `while advance(iterator, target): ...`
    const auto held = [&](const char* role, const Object& value) {
      const std::string name = cat(role, ' ', stmt.span.line());  // no program can have this name
      variables()[name] = value;
      return syntax::Expr{syntax::Expr::Kind::Name, stmt.exprs[0].span, name};
    };
    assign(stmt.exprs[1], 0);
    const syntax::Expr test{syntax::Expr::Kind::Call,
                            stmt.exprs[0].span,
                            "",
                            {held("advance", *advance), held("iterator", iterable), stmt.exprs[1]}};
    execute_while({Stmt::Kind::While, stmt.span, {test}, stmt.blocks});
    for (const syntax::Expr& name : {test[0], test[1]}) variables().erase(name.text);
    return;
  }
  const auto plan = [&]() -> std::variant<Bounds, Objects> {
    const Swap place(frame_->location.span, span_for(stmt.exprs[0].span));
    return in_kernel() ? dialect_->iteration(*this, stmt, iterable) : items(iterable);
  }();
  run_for(stmt, plan);
}

void Evaluator::run_for(const Stmt& stmt, const std::variant<Bounds, Objects>& plan) {
  if (const auto* bounds = std::get_if<Bounds>(&plan))
    return LoopBuilder(*this, stmt).build_for(*bounds);
  for (const Object& element : std::get<Objects>(plan)) {
    assign(stmt.exprs[1], element);
    if (!run_trip(stmt.blocks[0])) return;
  }
  execute(stmt.blocks[1]);
}

void Evaluator::run_while(const Stmt& stmt) { LoopBuilder(*this, stmt).build_while(); }

void Evaluator::execute_while(const Stmt& stmt) {
  if (in_kernel()) return run_while(stmt);
  while (truth(evaluate(stmt.exprs[0]))) {
    if (!run_trip(stmt.blocks[0])) return;
  }
  execute(stmt.blocks[1]);
}

}  // namespace tilec::eval
