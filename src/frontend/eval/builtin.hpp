#pragma once

#include <functional>
#include <map>

#include "frontend/eval/evaluator.hpp"

namespace tilec::eval {

/// For each parameter, the argument that Python would give it; nothing where a default applies.
std::vector<std::optional<Object>> match_arguments(Evaluator& ev, std::string_view function,
                                                   const std::vector<syntax::Parameter>& parameters,
                                                   const Arguments& arguments);

/// The arguments of one call of a Builtin, by their parameters' names.
class Call {
 public:
  Call(Evaluator& evaluator, std::string_view name,
       const std::vector<syntax::Parameter>& parameters, const Arguments& arguments);

  /// None if it was left out.
  const Object& operator[](std::string_view name) const;
  /// Whether it was given, and not as None. False too if the function has no such parameter.
  bool has(std::string_view name) const;
  /// "`axis` of `sum`", for messages.
  std::string describe(std::string_view name) const {
    return cat('`', name, "` of `", function, '`');
  }

  int64_t integer(std::string_view name) const {
    return ev.constant_int((*this)[name], describe(name));
  }
  bool flag(std::string_view name, bool missing = false) const;
  const std::string& string(std::string_view name) const;
  /// The arguments that a `*name` parameter took.
  const Objects& rest(std::string_view name) const;
  template <class T>
  T& get(std::string_view name) const {
    T* entity = (*this)[name].template as<T>();
    if (entity == nullptr) ev.fail(cat(describe(name), " cannot be ", type_name((*this)[name])));
    return *entity;
  }

  Evaluator& ev;
  const std::string_view function;

 private:
  const std::vector<syntax::Parameter>& parameters_;
  std::vector<std::optional<Object>> values_;
};

/// A function that the compiler implements.
class Builtin : public Entity {
 public:
  using Body = std::function<Object(Call&)>;

  /// `parameters` is written as in Python, with `?` in place of a default:
  /// "x, /, axis?, *, keepdims?". Under `is_static`, the arguments are evaluated as host Python.
  Builtin(std::string function, std::string_view parameters, Body body, bool is_static = false);
  std::string type_name() const override { return "function"; }
  std::string repr() const override { return cat("<function ", name, '>'); }
  Object call(Evaluator& ev, const Arguments& arguments) override;
  /// `list[int]`, `Optional[T]` and the like.
  Object item(Evaluator& ev, const Object& index) override;

  const std::string name;
  const bool static_arguments;

 private:
  std::vector<syntax::Parameter> parameters_;
  Body body_;
};

/// A subscripted type, such as `list[T]` or `Annotated[T, extra]`.
class Generic : public Entity {
 public:
  Generic(std::string name, Objects given) : origin(std::move(name)), arguments(std::move(given)) {}
  std::string type_name() const override { return "type"; }
  std::string repr() const override {
    return cat(origin, '[', join(arguments, ", ", eval::repr), ']');
  }
  /// Substitutes the first argument, as `Annotated[T, extra][int]` does.
  Object item(Evaluator& ev, const Object& index) override;

  const std::string origin;
  const Objects arguments;
};

/// A callable with some of its arguments given: a bound method, or functools.partial.
class Partial : public Entity {
 public:
  Partial(Object function, Arguments first)
      : callee(std::move(function)), given(std::move(first)) {}
  std::string type_name() const override { return "function"; }
  Object call(Evaluator& ev, const Arguments& arguments) override;
  Objects contents() const override;
  Objects parts() const override;
  bool same_form(const Entity& other) const override;
  Object with_parts(Objects parts) override;

  const Object callee;
  const Arguments given;
};

using Members = std::map<std::string, Object, std::less<>>;

/// A table of builtins by name.
Members members(std::initializer_list<Builtin> functions);
/// The function of that name with `self` as its first argument.
std::optional<Object> find_method(const Members& methods, const std::string& name,
                                  const Object& self);

/// A module that the compiler models, such as `math` or `cuda.tile`.
class NativeModule : public Entity {
 public:
  NativeModule(std::string module, Members table)
      : name(std::move(module)), contents(std::move(table)) {}
  std::string type_name() const override { return "module"; }
  std::string repr() const override { return cat("module `", name, '`'); }
  std::optional<Object> attribute(Evaluator& ev, const std::string& member) override;
  std::vector<std::string> attribute_names() const override;

  const std::string name;
  Members contents;
  /// The part that is written in Python, consulted after `contents`; None if there is none.
  Object prelude;
  bool is_partial = false;      ///< the real one has names that kernels can use, and this one lacks
  bool may_be_missing = false;  ///< so a `try` around its import has no known outcome
};

}  // namespace tilec::eval
