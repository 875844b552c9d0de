#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "frontend/syntax/ast.hpp"
#include "ir/ir.hpp"

namespace tilec::eval {

using ir::Int;
using syntax::Operator;

class Entity;
class Evaluator;
class Scope;

/// What a Python expression evaluates to. Everything but an ir::Value is known at compile time.
class Object {
 public:
  Object() = default;  ///< None
  template <std::same_as<bool> Bool>
  Object(Bool truth) : data_(truth) {}
  Object(int number) : data_(Int{number}) {}
  Object(int64_t number) : data_(Int{number}) {}
  Object(Int number) : data_(number) {}
  Object(double number) : data_(number) {}
  Object(ir::Scalar typed) : data_(typed) {}
  /// A constant scalar becomes an ir::Scalar, which outlives the kernel in hand.
  Object(ir::Value* value);
  template <class T>
  Object(std::shared_ptr<T> entity) : data_(std::shared_ptr<Entity>(std::move(entity))) {}

  bool is_none() const { return std::holds_alternative<std::monostate>(data_); }
  bool is_bool() const { return std::holds_alternative<bool>(data_); }
  bool is_int() const { return std::holds_alternative<Int>(data_); }
  bool is_float() const { return std::holds_alternative<double>(data_); }
  /// A Python bool, int or float, which has no dtype.
  bool is_number() const { return is_bool() || is_int() || is_float(); }
  /// A Python number, a typed constant or an IR value.
  bool is_data() const { return !is_none() && entity() == nullptr; }

  /// The value of a bool, an int or a typed integer constant.
  std::optional<Int> integer() const;
  /// The value of any number, typed or not.
  std::optional<double> real() const;
  const ir::Scalar* typed() const { return std::get_if<ir::Scalar>(&data_); }
  ir::Value* value() const;
  Entity* entity() const;

  template <class T>
  T* as() const {
    return dynamic_cast<T*>(entity());
  }

  /// Python's `is`, taking equal numbers of one type for the same object.
  bool is(const Object& other) const;

 private:
  std::variant<std::monostate, bool, Int, double, ir::Scalar, ir::Value*, std::shared_ptr<Entity>>
      data_;
};

using Objects = std::vector<Object>;
using NamedObjects = std::vector<std::pair<std::string, Object>>;

const Object* find_named(const NamedObjects& objects, std::string_view name);

struct Arguments {
  Objects positional = {};
  NamedObjects keywords = {};
};

/// Any object but a number or an IR value. The defaults refuse each operation at the current line.
class Entity : public std::enable_shared_from_this<Entity> {
 public:
  virtual ~Entity() = default;

  virtual std::string type_name() const = 0;
  virtual std::string repr() const { return cat('<', type_name(), '>'); }
  virtual bool equals(const Entity& other) const { return this == &other; }

  virtual std::optional<Object> attribute(Evaluator& ev, const std::string& name);
  /// For suggestions, and for `from module import *`.
  virtual std::vector<std::string> attribute_names() const { return {}; }
  virtual Object call(Evaluator& ev, const Arguments& arguments);
  virtual Object item(Evaluator& ev, const Object& index);
  /// What iterating gives, if it can be iterated at compile time.
  virtual std::optional<Objects> items(Evaluator& ev);
  /// `*this op other`, or `other op *this` if reflected; nothing if it has no such operator.
  virtual std::optional<Object> binary(Evaluator& ev, Operator op, const Object& other,
                                       bool reflected);

  /// Whether host code can change it in place, through the next two.
  virtual bool is_mutable() const { return false; }
  virtual void set_attribute(Evaluator& ev, const std::string& name, const Object& value);
  virtual void set_item(Evaluator& ev, const Object& index, const Object& value);
  /// The objects that host code can reach through it.
  virtual Objects contents() const { return parts(); }

  /// An aggregate's parts may be run-time values. Where paths meet and in loops, aggregates of the
  /// same form are taken apart, and put together again around the new values.
  virtual Objects parts() const { return {}; }
  virtual bool same_form(const Entity& other) const { return equals(other); }
  virtual Object with_parts(Objects parts);

  /// How many entities have been made so far.
  static uint64_t count();

  uint64_t age = next_age();  ///< the count when it was made
  /// For a mutable one; see changes.hpp.
  const Scope* maker = nullptr;     ///< the first scope in which a name was found to lead to it
  std::shared_ptr<Entity> spoiled;  ///< an Unknown, once a change to it could not be evaluated

 private:
  static uint64_t next_age();
};

template <class T, class... Parts>
Object make(Parts&&... parts) {
  return std::make_shared<T>(std::forward<Parts>(parts)...);
}

std::string type_name(const Object& object);
std::string repr(const Object& object);
/// Exactly, even between a large integer and a float.
std::partial_ordering compare_numbers(const Object& a, const Object& b);
/// Python's `==` on compile-time objects.
bool equal(const Object& a, const Object& b);
/// Whether no ir::Value lies anywhere in it.
bool is_constant(const Object& object);

/// Stands for a name whose value cannot be had. Reading the name is the error.
class Unknown : public Entity {
 public:
  explicit Unknown(Diagnostic why, bool from_host) : reason(std::move(why)), is_host(from_host) {}
  std::string type_name() const override { return "unknown"; }

  Diagnostic reason;
  bool is_host;  ///< it would take running Python, so -D can supply it
};

}  // namespace tilec::eval
