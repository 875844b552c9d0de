#pragma once

#include "frontend/eval/object.hpp"

namespace tilec::eval {

/// Something that is written like a call, but decides itself how its arguments are evaluated.
class Form : public Entity {
 public:
  std::string type_name() const override { return "function"; }
  virtual Object expand(Evaluator& ev, const syntax::Expr& call) = 0;
};

}  // namespace tilec::eval
