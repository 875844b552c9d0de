#include <algorithm>

#include "frontend/eval/program.hpp"
#include "frontend/warp/dialect.hpp"
#include "frontend/warp/functions.hpp"
#include "frontend/warp/rewrites.hpp"
#include "frontend/warp/tiles.hpp"

namespace tilec::warp {

/// What a custom gradient has added so far to the adjoint of each input.
class Adjoints {
 public:
  /// Gives each input its adjoint: a variable for a scalar, and a buffer for a tile.
  Object open(Evaluator& ev, const Object& input) {
    ir::Builder build = ev.builder();
    if (const auto* tile = input.as<Tile>()) {
      Values zeros = tile->read(ev);
      for (Value*& plane : zeros) plane = build.placeholder(plane->type);
      return tiles.emplace_back(tile->lent(ev), Tile(tile->type, zeros).lent(ev)).first;
    }
    return eval::map_data(input, [&](const Object& data) {
      Value* value = data.value();
      if (value != nullptr && value->type.is_scalar()) {
        sums[value] = build.alloc(value->dtype(), {}, true);
        build.scatter(sums[value], {}, build.placeholder(value->type), nullptr, {.per_lane = true});
      }
      return data;
    });
  }

  /// The adjoint of each of `inputs`, which are the IR values in `open`'s objects, in order.
  Values close(Evaluator& ev, const Values& inputs) const {
    Values planes;
    for (const auto& entry : tiles)
      std::ranges::copy(entry.second.as<Tile>()->read(ev), std::back_inserter(planes));
    auto plane = planes.begin();
    Values adjoints;
    ir::Builder build = ev.builder();
    for (const Value* input : inputs) {
      if (input->type.is_array()) {
        adjoints.push_back(build.placeholder(input->type));
      } else {
        adjoints.push_back(input->type.is_scalar() ? build.gather(sums.at(input), {}, {})
                                                   : *plane++);
      }
    }
    return adjoints;
  }

  Cell cell(Evaluator& ev, const Object& input) const {
    std::vector<Cell::Place> places;
    for (const Value* leaf : flatten(ev, input)) {
      if (!sums.contains(leaf))
        ev.fail("`wp.adjoint` takes a parameter of the function, or a part of one");
      places.push_back({sums.at(leaf), {}});
    }
    return {type_of(input), places};
  }

  ir::ValueMap sums;
  std::vector<std::pair<Object, Object>> tiles;
};

namespace {

const Adjoints& adjoints_of(Evaluator& ev) {
  const Adjoints* adjoints = Warp::of(ev).adjoints;
  if (adjoints == nullptr) ev.fail("`wp.adjoint` can be used only in a `wp.func_grad` function");
  return *adjoints;
}

/// Adds the IR values in an object, making those that are constants.
void collect(Evaluator& ev, const Object& object, Values& values) {
  eval::map_data(object, [&](const Object& data) {
    values.push_back(scalar_value(ev, data));
    return data;
  });
}

bool same_values(Evaluator& ev, const Object& a, const Object& b) {
  Values first;
  Values second;
  collect(ev, a, first);
  collect(ev, b, second);
  return first == second;
}

/// An object like `model`, made of new arguments of the region.
Object as_arguments(ir::Region& region, const Object& model) {
  return eval::map_data(model, [&](const Object& data) -> Object {
    return region.add_argument(data.value() != nullptr ? data.value()->type
                                                       : ir::Type::scalar(dtype_of(data)));
  });
}

Object as_values(Evaluator& ev, const Objects& objects) {
  const Warp::Setting setting(Warp::of(ev).in_library, false);
  return Warp::of(ev).result(ev, eval::make_tuple(objects));
}

/// Evaluates a region of a Custom, which takes arguments like `inputs`.
Object fill(Evaluator& ev, ir::Region& region, const Object& inputs,
            const std::function<Object(Objects)>& body) {
  const Warp::Setting setting(Warp::of(ev).storage, &region);
  return ev.in_region(region, [&] { return body(ev.items(as_arguments(region, inputs))); });
}

}  // namespace

void refuse_gradient(Evaluator& ev, std::string why) {
  std::optional<Diagnostic>& error = Warp::of(ev).gradient_error;
  if (!error)
    error = {.kind = ErrorKind::Unsupported, .location = ev.here(), .message = std::move(why)};
}

Object call_custom(Evaluator& ev, Func& func, Objects& values) {
  const Object inputs = as_values(ev, values);
  Values operands;
  collect(ev, inputs, operands);
  // What has no gradient may stand in a function that brings its own.
  std::optional<Warp::Setting<std::optional<Diagnostic>>> excuse;
  std::optional<Warp::Setting<Values>> addresses;
  if (func.gradient) {
    excuse.emplace(Warp::of(ev).gradient_error, std::nullopt);
    addresses.emplace(Warp::of(ev).addressed, Values());
  }
  ir::Op& op = ev.builder().create(OpKind::Custom, operands);
  const syntax::Definition& definition = *func.function->definition;
  if (func.function->closure->module.is_prelude && definition.parameters.back().name == "are_mixed")
    op.attributes.text = kDecomposition;
  for (int i = 0; i < 3; ++i) op.add_region();
  // The outputs are the function's result, and then what it leaves in each reference it changes.
  std::vector<size_t> references;
  const auto forward = [&](Func& version, ir::Region& region) {
    return fill(ev, region, inputs, [&](const Objects& arguments) {
      Objects finals = arguments;
      Objects all = {version.run(ev, finals)};
      for (size_t i = 0; i < finals.size() && &version == &func; ++i) {
        if (func.types(ev)[i].is(Type::Kind::Reference) &&
            !same_values(ev, arguments[i], finals[i]))
          references.push_back(i);
      }
      for (const size_t i : references) all.push_back(finals[i]);
      const Object made = as_values(ev, all);
      collect(ev, made, region.yields);
      return made;
    });
  };
  const Objects outputs =
      ev.items(eval::map_data(forward(func, op.region(0)), [&](const Object&) -> Object {
        return op.add_result(op.region(0).yields[op.results.size()]->type);
      }));
  Object result = outputs[0];
  for (size_t i = 0; i < references.size(); ++i) values[references[i]] = outputs[i + 1];
  // From here on calls are plain, so that a gradient may call the function that it belongs to.
  Adjoints adjoints;
  const Warp::Setting setting(Warp::of(ev).adjoints, &adjoints);
  if (func.replay) {
    forward(*func.replay, op.region(2));
    if (!std::ranges::equal(op.region(2).yields, op.region(0).yields, {}, &Value::type,
                            &Value::type))
      ev.fail(cat("the replay of ", func.repr(), " must give the same types as the function"));
  }
  if (!func.gradient) return result;
  if (!references.empty() && !has_adjoint_for_references(ev, func, references)) {
    excuse.reset();
    refuse_gradient(ev, cat('`', definition.name,
                            "` changes a reference, so its own gradient must be an `adj_snippet` "
                            "that does not read the reference"));
    return result;
  }
  ir::Region& region = op.region(1);
  fill(ev, region, inputs, [&](Objects arguments) {
    const Values primal = region.argument_values();
    for (Object& argument : arguments) argument = adjoints.open(ev, argument);
    if (!result.is_none())
      std::ranges::copy(eval::tuple_or_single(as_arguments(region, result)),
                        std::back_inserter(arguments));
    for (const size_t i : references) arguments.push_back(as_arguments(region, values[i]));
    if (!func.gradient->snippet && arguments.size() != func.gradient->types(ev).size())
      ev.fail(cat("the gradient of ", func.repr(),
                  " must take its parameters, and then an adjoint for each result"));
    func.gradient->run(ev, arguments);
    region.yields = adjoints.close(ev, primal);
    return Object();
  });
  return result;
}

Object slopes_of(const Object& function) {
  return make<Builtin>("grad", "*arguments", [function](Call& call) {
    Evaluator& ev = call.ev;
    const Object inputs = as_values(ev, call.rest("arguments"));
    Values operands;
    collect(ev, inputs, operands);
    ir::Op& op = ev.builder().create(OpKind::Custom, operands, {}, {.reverse = true});
    for (int i = 0; i < 3; ++i) op.add_region();
    ir::Region& body = op.region();
    fill(ev, body, inputs, [&](const Objects& arguments) {
      Warp& warp = Warp::of(ev);
      const Warp::Setting setting(warp.gradient_error, {});
      const Object made = ev.call(function, {arguments});
      if (warp.gradient_error) throw CompileError(*warp.gradient_error);
      if (made.is_none()) ev.fail("`wp.grad` needs a function that returns a value");
      body.yields = body.argument_values();
      collect(ev, as_values(ev, {made}), body.yields);
      return made;
    });
    for (const Value* yielded : body.yields) op.add_result(yielded->type);
    Objects slopes;
    size_t next = 0;
    for (const Object& input : ev.items(inputs)) {
      const size_t before = next;
      Object slope =
          eval::map_data(input, [&](const Object&) -> Object { return op.result(next++); });
      if (next != before) slopes.push_back(std::move(slope));  // a function has none
    }
    return slopes.size() == 1 ? slopes[0] : eval::make_tuple(slopes);
  });
}

Object AdjointTable::item(Evaluator& ev, const Object& index) {
  const Adjoints& adjoints = adjoints_of(ev);
  if (auto* array = index.as<Array>())
    return array->with_parts(
        {ev.builder().value(OpKind::GradientOf, {array->memory()}, array->memory()->type)});
  for (const auto& [input, adjoint] : adjoints.tiles) {
    if (index.as<Tile>() != nullptr && index.entity()->same_form(*input.entity())) return adjoint;
  }
  return adjoints.cell(ev, index).load(ev);
}

void AdjointTable::assign(Evaluator& ev, const Object& input, eval::Assignment assignment) {
  if (input.as<Array>() == nullptr && input.as<Tile>() == nullptr)
    return adjoints_of(ev).cell(ev, input).assign(ev, assignment);
  assignment.root = item(ev, input);
  const Object changed = Warp::of(ev).assign(ev, assignment);
  if (changed.is(assignment.root)) return;
  if (input.as<Array>() != nullptr)
    ev.fail("the adjoint of an array is assigned element by element");
  assignment.root.as<Tile>()->write(ev, changed);
}

}  // namespace tilec::warp
