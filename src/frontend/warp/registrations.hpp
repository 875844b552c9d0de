#pragma once

#include "frontend/warp/functions.hpp"

namespace tilec::warp {

/// A custom gradient, a replay or an overload changes a function from wherever it is defined, and
/// binds no name that a kernel reads. This finds such statements in all that a file imports.
class Registrations : public eval::Entity {
 public:
  /// A call of `wp.func_grad` or `wp.func_replay`, as it is written.
  struct Site {
    const syntax::Expr* call = nullptr;
    eval::SourceModule* module = nullptr;
    const syntax::Definition* decorated = nullptr;
    std::vector<const syntax::Definition*> functions = {};  ///< around it
    std::vector<std::pair<const syntax::Expr*, bool>> guards =
        {};  ///< the conditions that lead to it
  };

  /// What one file's imports hold.
  struct Survey {
    std::vector<std::pair<eval::SourceModule*, size_t>> statements;
    std::vector<Site> sites;
    syntax::Names mentioned;
  };

  std::string type_name() const override { return "registrations"; }
  static Registrations& of(Evaluator& ev);

  /// Runs the statements that concern the kernels of a file.
  void run(Evaluator& ev, eval::SourceModule& file);
  /// Why the function may have a gradient or a replay that `run` did not give it.
  std::optional<Diagnostic> doubt(Evaluator& ev, eval::SourceModule& file, Func& func);

  std::set<const syntax::Expr*> reached;  ///< the sites that have been evaluated

 private:
  const Survey& survey(Evaluator& ev, eval::SourceModule& file);

  std::map<const eval::SourceModule*, Survey> surveys_;
};

}  // namespace tilec::warp
