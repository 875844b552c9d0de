#pragma once

#include "frontend/eval/object.hpp"

namespace tilec::eval {

class Call;

/// A string that holds run-time values, and so is good only for printing.
class FormattedString : public Entity {
 public:
  /// A String, or a number or a tile with its format specification.
  struct Piece {
    Object value;
    std::string format = {};
  };

  explicit FormattedString(std::vector<Piece> all) : pieces(std::move(all)) {}
  std::string type_name() const override { return "f-string"; }
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  std::optional<Object> binary(Evaluator& ev, Operator op, const Object& other,
                               bool reflected) override;
  Objects parts() const override;
  bool same_form(const Entity& other) const override;
  Object with_parts(Objects parts) override;

  const std::vector<Piece> pieces;
};

/// Joins the `str` of any objects: a String, unless in kernel code they hold run-time values.
Object make_formatted(Evaluator& ev, const std::vector<FormattedString::Piece>& pieces);
/// `self.join(items)`, likewise.
Object join_strings(Call& call);
/// Python's `repr`, likewise.
Object make_repr(Evaluator& ev, const Object& object);

/// The printf conversion, such as "%-8.3f", that prints a value of `dtype` as Python's format
/// specification asks. Integers of 64 bits are `long long`; the others are `int`.
std::string printf_conversion(Evaluator& ev, const std::string& format, ir::DType dtype);

}  // namespace tilec::eval
