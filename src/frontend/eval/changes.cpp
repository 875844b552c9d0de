#include "frontend/eval/changes.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "frontend/eval/evaluator.hpp"
#include "frontend/eval/host_run.hpp"
#include "frontend/eval/program.hpp"

namespace tilec::eval {

using syntax::Expr;
using syntax::Stmt;

bool is_changing_method(const std::string& name) {
  static const syntax::Names kMethods = {"__delitem__",
                                         "__iadd__",
                                         "__setattr__",
                                         "__setitem__",
                                         "add",
                                         "append",
                                         "clear",
                                         "discard",
                                         "extend",
                                         "insert",
                                         "pop",
                                         "popitem",
                                         "remove",
                                         "reverse",
                                         "setdefault",
                                         "sort",
                                         "update",
                                         "difference_update",
                                         "intersection_update",
                                         "move_to_end",
                                         "symmetric_difference_update"};
  return kMethods.contains(name);
}

void walk_changed_objects(const Stmt& stmt, const std::function<void(const Expr&)>& changes) {
  syntax::walk(stmt, [&](const Stmt& inner) {
    syntax::walk_targets(inner, [&](const Expr& target) {
      if (!target.children.empty()) changes(target[0]);
    });
  });
  syntax::walk_expressions(stmt, [&](const Expr& call) {
    if (call.kind != Expr::Kind::Call) return;
    if (call[0].kind == Expr::Kind::Attribute && is_changing_method(call[0].text))
      changes(call[0][0]);
    if ((call[0].text == "setattr" || call[0].text == "delattr") && call.children.size() > 1)
      changes(call[1]);
  });
}

void walk_changed(const Stmt& stmt,
                  const std::function<void(const Expr&, const std::string&)>& visit) {
  walk_changed_objects(stmt, [&](const Expr& object) {
    if (const std::string* root = syntax::root_name(object)) visit(object, *root);
  });
}

syntax::Names changed_names(const Stmt& stmt) {
  syntax::Names names;
  walk_changed(stmt, [&](const Expr&, const std::string& root) { names.insert(root); });
  return names;
}

std::set<Entity*> mutables_in(const Object& object) {
  std::set<Entity*> found;
  for (Objects pending = {object}; !pending.empty();) {
    const Object next = std::move(pending.back());
    pending.pop_back();
    Entity* entity = next.entity();
    if (entity == nullptr || !found.insert(entity).second) continue;
    std::ranges::copy(entity->contents(), std::back_inserter(pending));
  }
  std::erase_if(found, [](const Entity* entity) { return !entity->is_mutable(); });
  return found;
}

void spoil(Evaluator& ev, Entity& entity, const Diagnostic& reason) {
  ev.program().changes.note(ev, entity, entity.spoiled);
  entity.spoiled = std::make_shared<Unknown>(reason, true);
}

void Changes::check_change(Evaluator& ev, Entity& owner) {
  if (HostRun* run = ev.host_run()) run->before_change(ev, owner);
}

bool Changes::is_news(Evaluator& ev, const Entity& owner, const void* state) const {
  if (owner.maker == nullptr || running_.scope == nullptr) return false;
  for (const Change& change : std::views::reverse(all_)) {
    if (change.state != state || change.revoked) continue;
    if (change.undone)
      ev.fail("cannot follow the order in which this object is changed", ErrorKind::Unsupported);
    return change.by != running_;
  }
  return true;
}

void Changes::run_as(Statement statement, const std::function<void()>& action) {
  std::vector<Change*> later;
  for (Change& change : std::views::reverse(all_)) {
    // Another scope can reach an object only once the scope that made it has ended.
    const bool follows = change.by.scope == statement.scope
                             ? change.by.index > statement.index
                             : change.owner->maker == statement.scope;
    if (!follows || change.undone) continue;
    change.toggle();
    change.undone = true;
    later.push_back(&change);
  }
  const Statement outer = std::exchange(running_, statement);
  action();
  running_ = outer;
  for (Change* change : std::views::reverse(later)) {
    if (change->revoked) continue;
    change->toggle();
    change->undone = false;
  }
}

std::set<size_t> Changes::revoke(Statement first) {
  std::set<size_t> indices;
  const auto is_its_own = [&](const Change& change) {
    return change.by == first && !change.revoked;
  };
  if (std::ranges::none_of(all_, is_its_own)) return indices;
  for (Change& change : std::views::reverse(all_)) {
    if (change.by.scope != first.scope || change.by.index < first.index || change.revoked) continue;
    if (!change.undone) change.toggle();
    change.undone = change.revoked = true;
    indices.insert(change.by.index);
  }
  return indices;
}

}  // namespace tilec::eval
