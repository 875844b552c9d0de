#pragma once

#include "frontend/eval/rebinding.hpp"
#include "frontend/eval/scope.hpp"

namespace tilec::eval {

/// The body of a module, or of a function that is not called. Finding a name evaluates only the
/// statements that give it its value; one that would need Python leaves the name Unknown.
class LazyScope : public Scope {
 public:
  LazyScope(std::shared_ptr<Scope> enclosing, SourceModule& owner, const syntax::Block& body);
  std::optional<Object> find(Evaluator& ev, const std::string& name) override;
  std::vector<std::string> names() const override;
  void clear() override;

  /// What statement `index` binds.
  const Variables& run(Evaluator& ev, size_t index);

  /// Runs the statements that are wanted for their effects rather than their names.
  void run_where(Evaluator& ev, bool (*is_wanted)(const syntax::Stmt&));

  bool binds(const std::string& name) const { return binders_.contains(name); }
  /// Whether a name starts as an empty dictionary, which every function that reads it also fills:
  /// it only saves computing something again.
  bool is_cache(Evaluator& ev, const std::string& name);
  /// What the one assignment of a name gives it, if that would be the same at any later time.
  const syntax::Expr* only_value(const std::string& name) const;

  Variables given;  ///< names that exist before the first statement

 private:
  struct Outcome {
    Variables bound;
    std::optional<Diagnostic> failure;
    syntax::Names reads;  ///< every name that it looked up, directly or not
    int generation = 0;   ///< of the program's overrides
    bool overridden = false;
    bool revoked = false;
  };
  /// A name through which a statement may change an object in place.
  struct Use {
    /// As in `f(name)`, `name[0] = 1` and `name[0][0] = 1`.
    enum class Reach : uint8_t { Perhaps, Itself, Inside };

    size_t index;
    std::string name;
    Reach reach;
  };
  struct Binding {
    Object value;
    size_t index;
  };
  struct Rebinder {
    Rebinding rebinding;
    size_t horizon;  ///< the first at which it may have happened
  };
  using Reasons = std::map<std::string, Diagnostic, std::less<>>;

  void index_statement(size_t index);
  void index_function(const syntax::Definition& definition);
  void change_imports(Evaluator& ev);

  const Outcome& outcome(Evaluator& ev, size_t index);
  std::vector<size_t> binders_of(const std::string& name, size_t before) const;
  std::optional<Binding> binding(Evaluator& ev, const std::string& name, size_t before);
  const Rebinding* rebinding_of(const std::string& name, const std::optional<Binding>& bound) const;
  Object value_used(Evaluator& ev, const Use& use);
  std::optional<Diagnostic> change_by_function(Evaluator& ev, const std::string& name,
                                               const Object& value);
  bool passes_for_change(Evaluator& ev, const Use& use);
  Object after_changes(Evaluator& ev, const std::string& name, const Binding& bound);

  const syntax::Block& body_;
  std::map<std::string, std::vector<size_t>, std::less<>> binders_;
  std::vector<Use> uses_;
  std::map<std::string, size_t> mention_counts_;  ///< outside functions
  std::map<std::string, std::vector<const syntax::Definition*>> readers_;
  syntax::Names inspected_;  ///< the names that their readers were found not to change
  std::vector<Rebinder> rebinders_;
  Reasons rebound_by_functions_;
  Reasons changed_by_functions_;
  bool has_changed_imports_ = false;
  std::map<size_t, Outcome> outcomes_;
  size_t horizon_;  ///< the statement being evaluated, from which on nothing is bound yet
};

}  // namespace tilec::eval
