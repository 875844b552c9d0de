#pragma once

#include "frontend/host/run.hpp"
#include "frontend/host/survey.hpp"

namespace tilec::host {

/// The run of a survey. An expression that fails is Unknown, and so is all that is computed from
/// it. A number or a condition of which nothing is known is a run-time scalar.
class Surveyor : public Run {
 public:
  Surveyor(const Settings& build, Constants& constants, Sightings& found,
           eval::SourceModule& module);

  /// Runs code that has a budget of its own, and drops it if it fails.
  void explore(eval::Program& program, const std::function<void(Evaluator&)>& action);
  bool has_entered(const syntax::Definition& function) const {
    return entered_.contains(&function);
  }
  /// A number of this dtype, of which nothing is known.
  Object opaque(Evaluator& ev, DType dtype);

  Object evaluate(Evaluator& ev, const syntax::Expr& expr) override;
  void execute(Evaluator& ev, const syntax::Stmt& stmt) override;
  Object call(Evaluator& ev, const Object& callee, const eval::Arguments& arguments) override;
  void branch(Evaluator& ev, Value* condition,
              const std::function<void(const Object&)>& proceed) override;
  Object constant(Evaluator& ev, Value* scalar) override;
  std::optional<Object> global(Evaluator& ev, eval::Scope& module,
                               const std::string& name) override;
  void before_change(Evaluator& ev, eval::Entity& owner) override;
  Object condition(Evaluator& ev, const Object& object) override;
  bool keeps_partly_assigned() const override { return true; }

  void launch(Evaluator& ev, const Launch& launch) override;
  void require(Evaluator& ev, const Object& holds, const Objects& message) override;
  Object integer(Evaluator& ev, const Object& given) override;
  Object search(Evaluator& ev, const Objects& configurations, const Object& attempt) override;

  /// The variables of the file as a script has left them, which hide those of its module.
  const std::shared_ptr<eval::Locals> script;

 private:
  /// Runs `action`, and gives its error if it fails, with the evaluator back where it was.
  std::optional<Diagnostic> attempt(Evaluator& ev, const std::function<void()>& action);
  void execute_kind(Evaluator& ev, const syntax::Stmt& stmt);
  void execute_if(Evaluator& ev, const syntax::Stmt& stmt);
  void execute_with(Evaluator& ev, const syntax::Stmt& stmt);
  void execute_loop(Evaluator& ev, const syntax::Stmt& stmt);
  void run_any_trip(Evaluator& ev, const syntax::Stmt& stmt, const Object& target);
  Object either(Evaluator& ev, const Object& a, const Object& b);
  void note_call(const eval::Function& function, const eval::Arguments& arguments, Evaluator& ev);

  Sightings& found_;
  std::set<const syntax::Definition*> entered_;
  std::map<std::pair<const eval::Scope*, std::string>, Object> undecorated_;
  Objects changed_lists_;
  int64_t steps_ = 0;
  int64_t last_step_ = 0;  ///< of the code being explored
};

}  // namespace tilec::host
