#include <algorithm>

#include "frontend/eval/evaluator.hpp"
#include "frontend/eval/host_run.hpp"

namespace tilec::eval {

Path Evaluator::suspend(Exit exit, Object value) {
  if (in_kernel()) value = dialect_->result(*this, value);
  frame_->running = false;
  return {region_, variables(), exit, std::move(value)};
}

void Evaluator::resume(Path path) {
  region_ = path.region;
  variables() = std::move(path.variables);
  frame_->running = true;
}

Object Evaluator::choose(const Object& condition, const std::function<Object()>& if_true,
                         const std::function<Object()>& if_false) {
  if (host_run() == nullptr || condition.value() == nullptr)
    return choose_plainly(condition, if_true, if_false);
  Object chosen;
  run_->branch(*this, condition.value(),
               [&](const Object& taken) { chosen = choose_plainly(taken, if_true, if_false); });
  return chosen;
}

void Evaluator::branch(const Object& condition, const std::function<void()>& if_true,
                       const std::function<void()>& if_false) {
  if (host_run() == nullptr || condition.value() == nullptr)
    return branch_plainly(condition, if_true, if_false);
  run_->branch(*this, condition.value(),
               [&](const Object& taken) { branch_plainly(taken, if_true, if_false); });
}

Object Evaluator::choose_plainly(const Object& condition, const std::function<Object()>& if_true,
                                 const std::function<Object()>& if_false) {
  if (condition.value() == nullptr) return condition.integer() == 0 ? if_false() : if_true();
  ir::Region& root = *region_;
  const ir::Op& op = builder().branch(condition.value());
  const Variables before = variables();
  std::vector<Path> paths;
  for (size_t arm = 0; arm < 2; ++arm) {
    resume({&op.region(arm), before});
    const Object value = arm == 0 ? if_true() : if_false();
    paths.push_back(suspend(Exit::None, value));
  }
  const Path joined = Junction(*this, root, paths).join();
  resume(joined);
  return known("the result", joined.value);
}

void Evaluator::branch_plainly(const Object& condition, const std::function<void()>& if_true,
                               const std::function<void()>& if_false) {
  if (condition.value() == nullptr) return condition.integer() == 0 ? if_false() : if_true();
  ir::Region& root = *region_;
  const ir::Op& op = builder().branch(condition.value());
  std::array starts = {variables(), std::move(variables())};
  std::vector<Path>& exits = frame_->exits;
  const auto earlier_exits = std::ssize(exits);
  std::vector<Path> onward;
  for (size_t arm = 0; arm < 2; ++arm) {
    resume({&op.region(arm), std::move(starts[arm])});
    arm == 0 ? if_true() : if_false();
    if (std::exchange(frame_->running, false))
      onward.push_back({region_, arm == 0 ? std::exchange(variables(), {}) : variables()});
  }
  if (onward.size() == 1) resume(std::move(onward[0]));
  if (onward.size() < 2) return;
  std::move(exits.begin() + earlier_exits, exits.end(), std::back_inserter(onward));
  exits.erase(exits.begin() + earlier_exits, exits.end());
  regroup(root, std::move(onward));
}

void Evaluator::execute_if(const syntax::Stmt& stmt) {
  const syntax::Expr& test = stmt.exprs[0];
  const Object holds = at(test.span, [&] { return condition(evaluate(test)); });
  // After `if FLAG`, or a static test, the other arm need not even compile.
  const bool is_flag = test.kind == syntax::Expr::Kind::Name && !variables().contains(test.text);
  if (holds.value() == nullptr && in_kernel() && dialect_->keeps_partly_assigned() && !is_flag &&
      !dialect_->is_static(test)) {
    const syntax::Block* arm = &stmt.blocks[holds.integer() == 0 ? 0 : 1];
    if (std::ranges::count(frame_->skipped, arm) == 0) frame_->skipped.push_back(arm);
  }
  branch(
      holds, [&] { execute(stmt.blocks[0]); }, [&] { execute(stmt.blocks[1]); });
}

/// A variable exists even if only an arm that is never taken assigns it. This gives it a
/// placeholder, whose type it learns by evaluating that arm in a branch that never runs.
std::optional<Object> Evaluator::skipped_variable(const std::string& name) {
  for (const syntax::Block* arm : std::vector(frame_->skipped)) {
    syntax::Names bound;
    for (const syntax::Stmt& stmt : *arm) syntax::add_bound_names(stmt, bound);
    if (!bound.contains(name)) continue;
    ir::Builder build = builder();
    const ir::Op& never = build.branch(build.integer(0, ir::DType::Bool));
    Frame trial = *frame_;
    trial.scope = std::make_shared<Locals>(*frame_->scope);
    trial.exits.clear();
    std::erase(trial.skipped, arm);
    const Swap frame(frame_, &trial);
    const Swap region(region_, &never.region(0));
    execute(*arm);
    if (!trial.running) continue;
    return map_data(lookup(name), [&](const Object& data) -> Object {
      return data.value() != nullptr ? build.placeholder(data.value()->type) : data;
    });
  }
  return std::nullopt;
}

/// Closes the branches above `paths`, and leaves one path for each way out that they take. If there
/// are several ways, a flag says which was taken, and a fresh chain of Ifs tests it.
void Evaluator::regroup(ir::Region& root, std::vector<Path> paths) {
  std::ranges::stable_sort(paths, std::greater(), &Path::exit);
  std::vector<Path> groups;
  for (auto first = paths.begin(); first != paths.end();) {
    const auto last = std::find_if(first, paths.end(),
                                   [&](const Path& path) { return path.exit != first->exit; });
    groups.push_back(Junction(*this, root, {first, last}).join());
    first = last;
  }
  region_ = &root;
  if (groups.size() > 1) {
    ir::Values ways;
    for (const Path& path : paths)
      ways.push_back(ir::Builder(*path.region, here()).integer(static_cast<int>(path.exit)));
    ir::Value* way = Junction(*this, root, paths).join_values(ways);
    way->name = "way_out";
    for (Path& group : std::span(groups).first(groups.size() - 1)) {
      ir::Builder build = builder();
      const ir::Op& test = build.branch(
          build.apply(ir::OpKind::Eq, {way, build.integer(static_cast<int>(group.exit))}));
      group.region = &test.region(0);
      frame_->exits.push_back(std::move(group));
      region_ = &test.region(1);
    }
  }
  resume({region_, std::move(groups.back().variables)});
}

}  // namespace tilec::eval
