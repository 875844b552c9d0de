#pragma once

#include "frontend/eval/scope.hpp"

namespace tilec::eval {

/// A `def` or a lambda, with the scope that it closes over.
class Function : public Entity {
 public:
  enum class Role : uint8_t {
    Plain,
    Static,   ///< runs under Python's rules, even when a kernel calls it
    Context,  ///< a generator under `contextlib.contextmanager`
  };

  /// Evaluates the defaults, in the frame that `ev` is in.
  Function(Evaluator& ev, std::shared_ptr<const syntax::Definition> source,
           std::shared_ptr<Scope> enclosing);
  std::string type_name() const override { return "function"; }
  std::string repr() const override { return cat("<function ", definition->name, '>'); }
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  void set_attribute(Evaluator& ev, const std::string& name, const Object& value) override;
  /// Makes Unknown every attribute that was assigned, and every cached result that could change.
  void forget_attributes(const Diagnostic& reason);
  Object call(Evaluator& ev, const Arguments& arguments) override;
  /// Its defaults, its attributes, and what it captures from the calls around it.
  Objects contents() const override;
  /// A function made in a kernel is an aggregate of its defaults, and of the variables that it
  /// captures from calls that have ended.
  Objects parts() const override;
  bool same_form(const Entity& other) const override;
  Object with_parts(Objects parts) override;
  /// A copy in another role.
  Object as_role(Role other) const;
  /// Calls it with one value for each parameter, in order.
  Object call_with(Evaluator& ev, const Objects& values) const;

  /// The value of an annotation, which is evaluated only now. None if it is absent.
  Object annotation(Evaluator& ev, const syntax::Expr& expr) const;

  const std::shared_ptr<const syntax::Definition> definition;
  std::shared_ptr<Scope> closure;
  Role role = Role::Plain;
  bool is_cached = false;  ///< by `functools.cache`
  Objects defaults;        ///< one for each parameter; Unknown where it would need Python

 private:
  Variables captured() const;

  bool made_in_kernel_;
  Variables attributes_;
  std::optional<Diagnostic> cache_doubt_;
  mutable std::shared_ptr<const syntax::Names> locals_;
  mutable std::shared_ptr<const syntax::Names> nonlocals_;
  mutable bool yields_ = false;
};

}  // namespace tilec::eval
