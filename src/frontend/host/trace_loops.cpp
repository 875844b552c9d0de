#include <algorithm>

#include "frontend/eval/changes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/host/trace.hpp"
#include "ir/control.hpp"

namespace tilec::host {
namespace {

using syntax::Expr;
using syntax::Stmt;

constexpr int64_t kAlwaysUnrolled = 4;  ///< trips
constexpr int64_t kMostUnrolled = 4096;

/// Whether a loop only computes numbers, as `while tile < n: tile *= 2` does.
bool only_counts(const Stmt& loop) {
  bool counts = loop.blocks[1].empty();
  syntax::walk(loop, [&](const Stmt& stmt) {
    counts = counts && (&stmt == &loop || stmt.kind == Stmt::Kind::Assign ||
                        stmt.kind == Stmt::Kind::Augment || stmt.kind == Stmt::Kind::If);
  });
  syntax::walk_expressions(loop, [&](const Expr& expr) {
    counts = counts && expr.kind != Expr::Kind::Subscript &&
             (expr.kind != Expr::Kind::Call || expr[0].text == "min" || expr[0].text == "max");
  });
  return counts;
}

}  // namespace

/// A loop is taken not to change what it carries until a trace shows that it does. The extents of
/// `x` thus stay constants through `x = layer(x)`.
Object Trace::carried(const Stmt& stmt, ir::Op& loop, size_t slot, Value* alias) {
  for (Construct& construct : open_) {
    if (construct.site == site_of(stmt.span)) construct.loop = &loop;
  }
  return strategy_.varying[site_of(stmt.span)].contains(slot) ? Object(alias)
                                                              : plain(ir::Loop(loop).initial(slot));
}

void Trace::run_loop(Evaluator& ev, const Stmt& stmt, bool can_expand,
                     const std::function<void()>& build) {
  syntax::Names assigned;
  syntax::add_bound_names(stmt, assigned);
  for (const auto& [name, value] : ev.variables()) {
    // The loop works on a copy, which would miss a change to this one.
    for (const eval::Entity* held : eval::mutables_in(assigned.contains(name) ? value : Object()))
      frozen_.emplace_back(held->age, held->age + 1);
  }
  run_construct(ev, {site_of(stmt.span), can_expand}, build);
  if (closed_.back().loop == nullptr) return;
  const ir::Loop loop(*closed_.back().loop);
  std::set<size_t>& varying = strategy_.varying[site_of(stmt.span)];
  const size_t count = varying.size();
  for (size_t slot = 0; slot < loop.carried_count(); ++slot) {
    if (loop.next(slot) != loop.initial(slot)) varying.insert(slot);
  }
  if (varying.size() != count) throw Retry();
}

void Trace::execute_for(Evaluator& ev, const Stmt& stmt) {
  const Object iterable = ev.evaluate(stmt.exprs[0]);
  const auto* range = iterable.as<eval::Range>();
  std::optional<ir::Int> trips;
  if (range != nullptr && is_constant(iterable)) {
    const int64_t step = ev.constant_int(range->step, "a step");
    const int64_t length =
        ev.constant_int(range->stop, "an end") - ev.constant_int(range->start, "a start");
    trips = step != 0 ? length / step : 0;
  }
  if (range == nullptr ||
      (trips && (*trips <= kAlwaysUnrolled || strategy_.expanded.contains(site_of(stmt.span)))))
    return ev.run_for(
        stmt, ev.at(stmt.exprs[0].span, [&] { return eval::make_tuple(ev.items(iterable)); })
                  .entity()
                  ->parts());
  require(ev, range->step, {eval::make_string("a range's step cannot be zero")});
  const auto bound = [&](const Object& given) { return to_value(ev, integer(ev, given)); };
  const eval::Bounds bounds{bound(range->start), bound(range->stop), bound(range->step)};
  run_loop(ev, stmt, trips && *trips <= kMostUnrolled, [&] { ev.run_for(stmt, bounds); });
}

/// Each trip becomes a branch inside the last, until the ranges of the numbers end the loop. Its
/// results can then size a tile.
void Trace::unroll_while(Evaluator& ev, const Stmt& stmt, int depth) {
  constexpr int kMostTrips = 64;
  Object truth;
  while ((truth = ev.condition(ev.evaluate(stmt.exprs[0]))).integer() == 1)
    ev.execute(stmt.blocks[0]);
  if (truth.value() == nullptr) return;
  if (depth == kMostTrips) {
    strategy_.unbounded.insert(site_of(stmt.span));
    throw Retry();
  }
  ev.branch(
      truth,
      [&] {
        ev.execute(stmt.blocks[0]);
        unroll_while(ev, stmt, depth + 1);
      },
      [] {});
}

void Trace::execute_while(Evaluator& ev, const Stmt& stmt) {
  const Site site = site_of(stmt.span);
  if (only_counts(stmt) && !strategy_.unbounded.contains(site)) return unroll_while(ev, stmt, 0);
  if (strategy_.expanded.contains(site)) return ev.execute_plainly(stmt);
  run_loop(ev, stmt, !strategy_.unbounded.contains(site), [&] { ev.run_while(stmt); });
}

}  // namespace tilec::host
