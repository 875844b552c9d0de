#include "frontend/eval/sets.hpp"

#include <algorithm>

#include "frontend/eval/evaluator.hpp"

namespace tilec::eval {
namespace {

bool is_among(const Objects& all, const Object& wanted) {
  return find_equal(all, wanted) != all.end();
}

Objects those_of(Objects all, const Objects& others, bool shared) {
  std::erase_if(all, [&](const Object& one) { return is_among(others, one) != shared; });
  return all;
}

class Set : public Unordered {
 public:
  using Unordered::Unordered;

  /// An integer that is smaller than the table lies at its own value.
  bool has_certain_order() const override {
    const Int table = std::max<Int>(8, elements.size());
    return elements.size() < 2 || std::ranges::all_of(elements, [&](const Object& element) {
             return element.is_int() && element.integer() >= 0 && element.integer() < table;
           });
  }

  std::string type_name() const override { return "set"; }
  std::string repr() const override {
    return elements.empty() ? "set()" : cat('{', join(elements, ", ", eval::repr), '}');
  }
  bool equals(const Entity& other) const override {
    return other.type_name() == "set" && other.parts().size() == elements.size() &&
           those_of(elements, other.parts(), false).empty();
  }

  std::optional<Object> binary(Evaluator& /*ev*/, Operator op, const Object& other,
                               bool /*reflected*/) override {
    if (other.as<Set>() == nullptr) return std::nullopt;
    const Objects& others = other.as<Set>()->elements;
    Objects only_ours = those_of(elements, others, false);
    const bool lacks_some = !those_of(others, elements, false).empty();
    switch (op) {
      case Operator::Le: return only_ours.empty();
      case Operator::Lt: return only_ours.empty() && lacks_some;
      case Operator::Ge: return !lacks_some;
      case Operator::Gt: return !lacks_some && !only_ours.empty();
      case Operator::Sub: return make_set(only_ours);
      case Operator::BitAnd: return make_set(those_of(elements, others, true));
      case Operator::BitOr:
        only_ours.insert(only_ours.end(), others.begin(), others.end());
        return make_set(only_ours);
      default: return std::nullopt;
    }
  }
};

}  // namespace

std::optional<Objects> Unordered::items(Evaluator& ev) {
  if (!has_certain_order())
    ev.fail("the order of a set is not known; use `sorted`, or a tuple", ErrorKind::Unsupported);
  return elements;
}

Objects items_in_any_order(Evaluator& ev, const Object& iterable) {
  const auto* unordered = iterable.as<Unordered>();
  return unordered != nullptr ? unordered->elements : ev.items(iterable);
}

Object make_set(const Objects& elements) {
  Objects distinct;
  for (const Object& element : elements) {
    if (!is_among(distinct, element)) distinct.push_back(element);
  }
  if (std::ranges::all_of(distinct, &Object::is_int))
    std::ranges::sort(distinct, {}, &Object::integer);
  return make<Set>(distinct);
}

}  // namespace tilec::eval
