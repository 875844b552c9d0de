#pragma once

#include <functional>
#include <list>

#include "frontend/eval/object.hpp"
#include "frontend/syntax/walk.hpp"

// A module's statements are evaluated on demand, in any order, while Python runs them from the top.
// So each must see a list, a dictionary or an object as the statements before it left it:
//
//     sizes = [64]
//     FIRST = sizes[0]    # 64, even if it is wanted only after the next line has run
//     sizes[0] = 128

namespace tilec::eval {

/// Whether a list, a set or a dictionary is changed by its method of this name.
bool is_changing_method(const std::string& name);
/// Visits each expression, such as `a.b` in `a.b[0] = 1`, whose object a statement visibly changes
/// in place.
void walk_changed_objects(const syntax::Stmt& stmt,
                          const std::function<void(const syntax::Expr&)>& changes);
/// The same for those that start from a name, with that name.
void walk_changed(const syntax::Stmt& stmt,
                  const std::function<void(const syntax::Expr&, const std::string&)>& visit);
syntax::Names changed_names(const syntax::Stmt& stmt);

/// The entities that can change in place, among an object and all that it holds.
std::set<Entity*> mutables_in(const Object& object);

/// Makes an object Unknown by every name, because a change to it could not be evaluated.
void spoil(Evaluator& ev, Entity& entity, const Diagnostic& reason);

/// What statements have done in place to the objects that other statements made.
class Changes {
 public:
  struct Statement {
    const Scope* scope = nullptr;
    size_t index = 0;
    bool operator==(const Statement&) const = default;
  };

  /// Call before `state`, a part of `owner`, changes.
  template <class State>
  void note(Evaluator& ev, Entity& owner, State& state) {
    check_change(ev, owner);
    if (!is_news(ev, owner, &state)) return;
    all_.push_back({running_, owner.shared_from_this(), &state,
                    [&state, other = state]() mutable { std::swap(state, other); }});
  }

  /// Runs `action` for a statement, with every later change undone for the while.
  void run_as(Statement statement, const std::function<void()>& action);
  /// If a statement changed anything, undoes for good what its scope changed from there on, and
  /// gives the indices of the statements that must run again.
  std::set<size_t> revoke(Statement first);

 private:
  struct Change {
    Statement by;
    std::shared_ptr<Entity> owner;
    const void* state;
    std::function<void()> toggle;
    bool undone = false;
    bool revoked = false;
  };

  static void check_change(Evaluator& ev, Entity& owner);
  bool is_news(Evaluator& ev, const Entity& owner, const void* state) const;

  Statement running_;
  std::list<Change> all_;
};

}  // namespace tilec::eval
