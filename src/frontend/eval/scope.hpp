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
  /// Drops every value. A scope and the functions that it holds would otherwise keep each other.
  virtual void clear() {}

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
  void clear() override { variables.clear(); }

  Variables variables;
  /// The names that the function binds somewhere, which hide outer ones even before it does.
  std::shared_ptr<const syntax::Names> declared;
};

/// A function's parameters and the names that it binds.
syntax::Names local_names(const syntax::Definition& definition);

}  // namespace tilec::eval
