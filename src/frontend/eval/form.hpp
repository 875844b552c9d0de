#pragma once

#include "frontend/eval/object.hpp"

namespace tilec::eval {

/// Something that is written like a call, but decides itself how its arguments are evaluated.
class Form : public Entity {
 public:
  std::string type_name() const override { return "function"; }
  virtual Object expand(Evaluator& ev, const syntax::Expr& written) = 0;
};

/// A function whose keyword arguments are Unknown, rather than errors, if they cannot be evaluated.
/// Any `**` arguments are left out.
class Tolerant : public Form {
 public:
  explicit Tolerant(Object function) : function_(std::move(function)) {}
  Object call(Evaluator& ev, const Arguments& arguments) override;
  Object expand(Evaluator& ev, const syntax::Expr& written) override;

 private:
  Object function_;
};

}  // namespace tilec::eval
