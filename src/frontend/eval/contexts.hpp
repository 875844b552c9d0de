#pragma once

#include "frontend/eval/function.hpp"

namespace tilec::eval {

/// What calling a `contextlib.contextmanager` gives: a generator that has not started, with its
/// arguments in `scope`. `with` runs it up to its `yield`, and the rest on each way out of the
/// body.
class Context : public Entity {
 public:
  Context(std::shared_ptr<const Function> generator, std::shared_ptr<Locals> scope)
      : generator_(std::move(generator)), scope_(std::move(scope)) {}
  /// For an object with `__enter__` and `__exit__`, which host code may have.
  explicit Context(Object manager) : manager_(std::move(manager)) {}
  std::string type_name() const override { return "context manager"; }

  Object enter(Evaluator& ev);
  /// Runs on the path in hand. It may be called again for another.
  void exit(Evaluator& ev);

 private:
  /// Where the generator waits in one block: at the `yield`, or inside a `with` of its own.
  struct Pause {
    const syntax::Block* block;
    size_t index;
    std::shared_ptr<Context> inner;
  };

  Object run_to_yield(Evaluator& ev, const syntax::Block& block);

  Object manager_;
  std::shared_ptr<const Function> generator_;
  std::shared_ptr<Locals> scope_;
  std::vector<Pause> pauses_;  ///< the innermost first
  Variables at_yield_;
};

}  // namespace tilec::eval
