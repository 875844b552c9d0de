#pragma once

#include <map>

#include "frontend/eval/object.hpp"
#include "frontend/syntax/walk.hpp"

namespace tilec::eval {

class SourceModule;

using Variables = std::map<std::string, Object, std::less<>>;

class Scope : public std::enable_shared_from_this<Scope> {
 public:
  Scope(std::shared_ptr<Scope> enclosing, SourceModule& owner)
      : parent(std::move(enclosing)), module(owner) {}
  virtual ~Scope() = default;

  /// The value that the name has here, not looking in enclosing scopes.
  virtual std::optional<Object> find(Evaluator& ev, const std::string& name) = 0;
  virtual std::vector<std::string> names() const = 0;

  const std::shared_ptr<Scope> parent;
  SourceModule& module;
  /// -D and signatures replace its names: true of modules and of the functions that make kernels.
  bool overridable = false;
};

/// The variables of running code.
class Locals : public Scope {
 public:
  explicit Locals(const std::shared_ptr<Scope>& enclosing) : Scope(enclosing, enclosing->module) {}
  std::optional<Object> find(Evaluator& ev, const std::string& name) override;
  std::vector<std::string> names() const override;

  Variables variables;
  /// The names that the function binds somewhere, which hide outer ones even before it does.
  std::shared_ptr<const syntax::Names> declared;
};

/// The body of a module, or of a function that is not called. Finding a name evaluates only the
/// statements that give it its value; one that would need Python leaves the name Unknown.
class LazyScope : public Scope {
 public:
  LazyScope(std::shared_ptr<Scope> enclosing, SourceModule& owner, const syntax::Block& body);
  std::optional<Object> find(Evaluator& ev, const std::string& name) override;
  std::vector<std::string> names() const override;

  /// What statement `index` binds.
  const Variables& run(Evaluator& ev, size_t index);

  /// Runs the statements that are wanted for their effects rather than their names.
  void run_where(Evaluator& ev, bool (*is_wanted)(const syntax::Stmt&));

  Variables given;  ///< names that exist before the first statement

 private:
  struct Outcome {
    Variables bound;
    std::optional<Diagnostic> failure;
    syntax::Names reads;  ///< every name that it looked up, directly or not
    int generation = 0;   ///< of the program's overrides
    bool overridden = false;
  };
  using Index = std::map<std::string, std::vector<size_t>, std::less<>>;

  const Outcome& outcome(Evaluator& ev, size_t index);
  Object after_changes(Evaluator& ev, const std::string& name, Object value, size_t bound_at);
  std::optional<Object> find_in_star_import(Evaluator& ev, size_t index, const std::string& name);
  void index_functions(const syntax::Stmt& stmt);

  const syntax::Block& body_;
  Index binders_;
  Index users_;  ///< statements that may change the named object in place
  std::map<std::string, Span, std::less<>> rebound_by_functions_;
  std::map<std::string, Span, std::less<>> changed_by_functions_;
  std::map<size_t, Outcome> outcomes_;
  size_t horizon_;  ///< the statement being evaluated, from which on nothing is bound yet
};

/// The names of the containers and objects that a statement visibly changes in place.
syntax::Names changed_names(const syntax::Stmt& stmt);
/// A function's parameters and the names that it binds.
syntax::Names local_names(const syntax::Definition& definition);

}  // namespace tilec::eval
