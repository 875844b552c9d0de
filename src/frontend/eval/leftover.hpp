#pragma once

#include <functional>

#include "frontend/eval/object.hpp"

namespace tilec::eval {

/// What earlier trips of a loop left in a variable that had no value before the loop:
///
///     for i in range(n):
///         if x[i] > 0.0:
///             last = x[i]
///         out[i] = last
///
/// Its type shows only once the body assigns the variable, so the loop starts to carry it then.
class Leftover : public Unknown {
 public:
  Leftover(const std::string& name, std::function<Object(const Object&)> carry)
      : Unknown({.kind = ErrorKind::Syntax,
                 .message = cat("variable `", name, "` is used before it is assigned")},
                false),
        like(std::move(carry)) {}

  /// Its value at the start of the trip, given another value of the variable.
  const std::function<Object(const Object&)> like;
  std::optional<Object> model;  ///< what the body assigned last
};

/// Marks an entity that stands for "no array yet". Where paths meet, it takes the other's form.
class Blank {
 public:
  virtual ~Blank() = default;
  virtual bool can_become(const Entity& model) const = 0;
};

}  // namespace tilec::eval
