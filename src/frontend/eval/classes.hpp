#pragma once

#include "frontend/eval/scope.hpp"

namespace tilec::eval {

/// What `dataclasses.field` gives.
class Field : public Entity {
 public:
  std::string type_name() const override { return "field"; }

  std::optional<Object> fallback;
  Object factory;
  bool in_constructor = true;
  bool shown = true;
  bool compared = true;
  bool keyword_only = false;
};

/// A user's class: plain, a dataclass or an enum.
class Class : public Entity {
 public:
  enum class Flavour : uint8_t { Plain, Dataclass, Enum, IntEnum };

  std::string type_name() const override { return "class"; }
  std::string repr() const override { return cat("<class ", name, '>'); }
  std::optional<Object> attribute(Evaluator& ev, const std::string& member) override;
  std::vector<std::string> attribute_names() const override;
  Object call(Evaluator& ev, const Arguments& arguments) override;
  Object item(Evaluator& ev, const Object& index) override;
  std::optional<Objects> items(Evaluator& ev) override;
  bool is_mutable() const override { return flavour == Flavour::Plain; }
  void set_attribute(Evaluator& ev, const std::string& member, const Object& value) override;
  Objects contents() const override;

  bool is_enum() const { return flavour == Flavour::Enum || flavour == Flavour::IntEnum; }
  bool derives_from(const Class& other) const;
  /// A member of this class or of a base, as it was defined.
  const Object* find(const std::string& member) const;
  /// Null unless the field is declared by `dataclasses.field`.
  const Field* field_options(const std::string& field) const;
  /// Fails unless kernel code can hold an object of this dataclass.
  void check_for_kernel(Evaluator& ev) const;

  std::string name;
  Flavour flavour = Flavour::Plain;
  bool frozen = false;
  bool decorated = false;  ///< by `dataclass` itself, not just through a base
  bool generates_init = false;
  bool generates_repr = false;
  bool generates_eq = false;
  bool generates_order = false;
  bool prints_name = false;  ///< an enum that derives from `int` does, unlike a real IntEnum
  bool is_namespace =
      false;  ///< its objects are equal to any other such that has the same attributes
  std::shared_ptr<Scope> scope;  ///< where the annotations are evaluated
  std::vector<std::shared_ptr<Class>> bases;
  Variables members;
  /// The annotated names, the bases' first, as the parameters of a dataclass's constructor.
  std::vector<syntax::Parameter> fields;
  Objects enumerators;
};

/// An object of a user's class. An enum's member is one with the attributes `name` and `value`.
class Instance : public Entity {
 public:
  Instance(std::shared_ptr<Class> of, NamedObjects values)
      : type(std::move(of)), attributes(std::move(values)) {}
  std::string type_name() const override { return type->name; }
  std::string repr() const override;
  bool equals(const Entity& other) const override;
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  Object call(Evaluator& ev, const Arguments& arguments) override;
  Object item(Evaluator& ev, const Object& index) override;
  void set_item(Evaluator& ev, const Object& index, const Object& value) override;
  std::optional<Objects> items(Evaluator& ev) override;
  std::optional<Object> binary(Evaluator& ev, Operator op, const Object& other,
                               bool reflected) override;
  bool is_mutable() const override { return !type->frozen && !type->is_enum(); }
  void set_attribute(Evaluator& ev, const std::string& name, const Object& value) override;
  Objects contents() const override;
  Objects parts() const override;
  bool same_form(const Entity& other) const override;
  Object with_parts(Objects parts) override;
  /// Sets an attribute, even of a frozen object.
  void put(Evaluator& ev, const std::string& name, const Object& value);

  const std::shared_ptr<Class> type;
  NamedObjects attributes;
};

/// What `staticmethod`, `classmethod` and `property` make of a function.
class Descriptor : public Entity {
 public:
  enum class Kind : uint8_t { Static, Class, Property };

  Descriptor(Kind how, Object wrapped) : kind(how), function(std::move(wrapped)) {}
  std::string type_name() const override { return "method"; }
  /// A property's `setter`.
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;

  const Kind kind;
  const Object function;
  Object setter;
};

/// The class that a `class` statement makes, given what its body bound.
Object make_class(Evaluator& ev, const std::shared_ptr<const syntax::Definition>& definition,
                  const std::shared_ptr<Scope>& scope, const Objects& bases,
                  const Variables& members);

/// The special method of a binary operator: with the prefix "r", that of its right operand, and
/// with "i", that of its augmented assignment.
std::string method_name(Operator op, std::string_view prefix);

/// Python's `NotImplemented`.
Object not_implemented();

/// What `enum.auto()` gives.
Object next_enum_value();

}  // namespace tilec::eval
