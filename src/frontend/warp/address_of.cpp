#include "frontend/warp/address_of.hpp"

#include <algorithm>

#include "frontend/eval/form.hpp"
#include "frontend/warp/dialect.hpp"
#include "frontend/warp/functions.hpp"

namespace tilec::warp {
namespace {

using syntax::Expr;

Value* address_at(ir::Builder build, const Cell::Place& place) {
  Value* row = place.array;
  for (size_t axis = 0; axis + 1 < place.indices.size(); ++axis)
    row = build.sub_array(row, 0, place.indices[axis]);
  Value* index = place.indices.back();
  row = build.slice(row, 0, index, build.integer(1, index->dtype()));
  return build.value(OpKind::AddressOf, {row}, ir::Type::scalar(DType::U64));
}

/// A value, and one of the same form whose scalars are the addresses of its own.
struct Located {
  Object value;
  Object addresses = {};
  bool is_in_array = false;
};

/// For a variable the addresses count from its start.
Located locate(Evaluator& ev, const Expr& expr) {
  if (expr.kind != Expr::Kind::Attribute && expr.kind != Expr::Kind::Subscript) {
    const Object value = typed(ev, ev.evaluate(expr));
    const bool is_variable = expr.kind == Expr::Kind::Name && ev.variables().contains(expr.text);
    if (!is_variable || (!value.is_data() && value.as<Aggregate>() == nullptr)) return {value};
    Values offsets;
    for (const Leaf& leaf : leaves_of(type_of(value)))
      offsets.push_back(ev.builder().integer(leaf.offset, DType::U64));
    return {value, unflatten(type_of(value), offsets)};
  }
  const Located whole = locate(ev, expr[0]);
  const eval::Step step = expr.kind == Expr::Kind::Attribute ? eval::Step{expr.text}
                                                             : eval::Step{"", ev.evaluate(expr[1])};
  const Object part = follow(ev, whole.value, step);
  const Object owner = reachable(ev, whole.value);
  const auto* array = owner.as<Array>();
  if (array == nullptr && !whole.addresses.is_none())
    return {part, follow(ev, whole.addresses, step), whole.is_in_array};
  if (array == nullptr || !step.attribute.empty() || part.as<Array>() != nullptr) return {part};
  const Cell cell = array->cell(ev, eval::tuple_or_single(step.index));
  Values addresses;
  for (const Cell::Place& place : cell.places())
    addresses.push_back(address_at(ev.builder(), place));
  return {part, unflatten(cell.type(), addresses), true};
}

class AddressOf : public eval::Form {
 public:
  Object expand(Evaluator& ev, const Expr& written) override {
    if (written.children.size() != 2) ev.fail("`wp.address_of` takes one argument");
    const Located found = locate(ev, written[1]);
    if (found.addresses.is_none() || type_of(found.value).is(Type::Kind::Array))
      ev.fail("`wp.address_of` takes a variable, an element of an array, or a part of either");
    refuse_gradient(ev, "what is changed through an address has no gradient");
    Value* first = flatten(ev, found.addresses).front();
    if (found.is_in_array) return first;
    const Expr* root = &written[1];
    while (root->kind != Expr::Kind::Name) root = &(*root)[0];
    return make<VariableAddress>(*root, first);
  }
};

}  // namespace

const Object& address_of() {
  static const Object kForm = make<AddressOf>();
  return kForm;
}

}  // namespace tilec::warp
