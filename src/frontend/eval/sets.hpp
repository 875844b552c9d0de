#pragma once

#include "frontend/eval/containers.hpp"

namespace tilec::eval {

/// A set, or what a generator makes of one. Python's order follows from hashes and from how the
/// table grew, so iterating is refused unless that order is certain.
class Unordered : public Sequence {
 public:
  explicit Unordered(Objects all) : Sequence(std::move(all), true) {}
  std::string type_name() const override { return "generator"; }
  std::optional<Object> attribute(Evaluator& /*ev*/, const std::string& /*name*/) override {
    return std::nullopt;
  }
  // NOLINTNEXTLINE(bugprone-parent-virtual-call): it has no places, unlike a Sequence
  Object item(Evaluator& ev, const Object& index) override { return Entity::item(ev, index); }
  std::optional<Objects> items(Evaluator& ev) override;

  virtual bool has_certain_order() const { return elements.size() < 2; }
};

Object make_set(const Objects& elements);

/// What iterating gives, for a reader to whom the order does not matter.
Objects items_in_any_order(Evaluator& ev, const Object& iterable);

}  // namespace tilec::eval
