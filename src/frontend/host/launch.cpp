#include "frontend/host/launch.hpp"

#include <algorithm>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/host/run.hpp"

namespace tilec::host {
namespace {

/// Stricter than Python's `==`: 1, 1.0 and True build different kernels.
bool is_same_object(const Object& a, const Object& b) {
  if (a.entity() == nullptr || b.entity() == nullptr) return a.is(b);
  const auto* x = a.as<eval::ArraySpec>();
  const auto* y = b.as<eval::ArraySpec>();
  if (x != nullptr && y != nullptr)
    return equal(x->element, y->element) && x->extents == y->extents && x->strides == y->strides;
  if (a.as<eval::Generic>() != nullptr && b.as<eval::Generic>() != nullptr) {
    return std::ranges::equal(a.as<eval::Generic>()->arguments, b.as<eval::Generic>()->arguments,
                              is_same_object);
  }
  return a.entity()->same_form(*b.entity()) &&
         std::ranges::equal(a.entity()->parts(), b.entity()->parts(), is_same_object);
}

bool are_same(const auto& a, const auto& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.first == y.first && is_same_object(x.second, y.second);
  });
}

}  // namespace

Values Launch::open_constants() const {
  Values open;
  for (const Argument& argument : arguments) {
    eval::map_data(argument.is_constant ? argument.given : Object(), [&](const Object& data) {
      if (data.value() != nullptr && std::ranges::count(open, data.value()) == 0)
        open.push_back(data.value());
      return data;
    });
  }
  return open;
}

eval::Signature Launch::signature(const Values& open, const std::vector<ir::Scalar>& values) const {
  const auto filled = [&](const Object& data) {
    const auto found = std::ranges::find(open, data.value());
    return found == open.end() ? data : plain(values[found - open.begin()]);
  };
  eval::Signature made(kernel);
  made.options = options;
  for (const Argument& argument : arguments) {
    made.arguments.emplace_back(argument.name, is_constant(argument.given)
                                                   ? argument.given
                                                   : eval::map_data(argument.given, filled));
  }
  return made;
}

bool is_array(const Object& object) {
  const auto* instance = object.as<eval::Instance>();
  return instance != nullptr && instance->type->find("_is_array_") != nullptr;
}

std::shared_ptr<eval::ArraySpec> array_type(Evaluator& ev, const Object& array) {
  const Objects axes(ev.items(ev.attribute(array, "shape")).size(),
                     eval::make<eval::Slice>(Object(), Object(), Object()));
  return std::make_shared<eval::ArraySpec>(ev, ev.attribute(array, "dtype"),
                                           eval::make_tuple(axes));
}

bool holds_unknown(const Object& object) {
  return object.as<eval::Unknown>() != nullptr ||
         (object.entity() != nullptr &&
          (object.entity()->spoiled ||
           std::ranges::any_of(object.entity()->parts(), holds_unknown)));
}

bool is_same(const eval::Signature& a, const eval::Signature& b) {
  return a.kernel->function == b.kernel->function && a.run_time_constants == b.run_time_constants &&
         are_same(a.arguments, b.arguments) && are_same(a.options, b.options) &&
         are_same(a.captured, b.captured);
}

void launch(Evaluator& ev, const Launch& launch) { Run::of(ev).launch(ev, launch); }

}  // namespace tilec::host
