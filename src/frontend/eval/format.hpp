#pragma once

#include "frontend/eval/object.hpp"

namespace tilec::eval {

/// An f-string that holds run-time values, and so is good only for printing.
class FormattedString : public Entity {
 public:
  struct Piece {
    Object value;
    std::string format = {};
  };

  explicit FormattedString(std::vector<Piece> all) : pieces(std::move(all)) {}
  std::string type_name() const override { return "f-string"; }
  Objects parts() const override;
  bool same_form(const Entity& other) const override;
  Object with_parts(Objects parts) override;

  const std::vector<Piece> pieces;
};

/// A String, unless in kernel code a piece is more than text.
Object make_formatted(Evaluator& ev, std::vector<FormattedString::Piece> pieces);

}  // namespace tilec::eval
