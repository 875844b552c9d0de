#include "frontend/eval/signature.hpp"

#include <algorithm>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/library.hpp"
#include "frontend/eval/program.hpp"

namespace tilec::eval {
namespace {

std::string axes_text(const ir::Shape& extents, const ir::Shape& strides) {
  std::vector<std::string> axes;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const std::string extent = extents[axis] == ir::kDynamic ? "" : cat(extents[axis]);
    const bool strided = strides[axis] != ir::kDynamic;
    axes.push_back(strided ? cat(':', extent, ':', strides[axis])
                           : (extent.empty() ? ":" : extent));
  }
  return cat('[', axes.empty() ? "()" : join(axes), ']');
}

}  // namespace

bool DTypeObject::equals(const Entity& other) const {
  const auto* object = dynamic_cast<const DTypeObject*>(&other);
  return object != nullptr && object->dtype == dtype;
}

std::optional<Object> DTypeObject::attribute(Evaluator& /*ev*/, const std::string& name) {
  if (name == "name" || name == "__name__") return make_string(repr());
  if (name == "bitwidth") return ir::bit_width(dtype);
  if (name == "is_floating_point") return ir::is_float(dtype);
  if (name == "type") return shared_from_this();
  if (name == "str" && dtype != ir::DType::BF16 && !repr().starts_with("float8")) {
    const int bytes = ir::byte_size(dtype);
    return make_string(cat(bytes == 1 ? '|' : '<', repr()[0], bytes));
  }
  if (name == "itemsize") return ir::byte_size(dtype);
  return std::nullopt;
}

Object DTypeObject::call(Evaluator& ev, const Arguments& arguments) {
  if (arguments.positional.size() > 1 || !arguments.keywords.empty())
    ev.fail(cat('`', dtype, "` takes one value"));
  const Object value = arguments.positional.empty() ? Object(0) : arguments.positional[0];
  if (ev.in_kernel() || (ev.host_run() != nullptr && !is_constant(value)))
    return ev.dialect().convert(ev, dtype, value);
  if (value.as<Instance>() != nullptr)
    return call(ev, {{ev.call(python_builtins().at("int"), {{value}})}});
  if (const auto whole = value.integer()) return ir::Scalar::of_int(dtype, *whole);
  if (const auto number = value.real()) return ir::Scalar::of_float(dtype, *number);
  ev.fail(cat("cannot convert ", eval::type_name(value), " to ", dtype, " at compile time"));
}

Object DTypeObject::item(Evaluator& ev, const Object& index) {
  return ev.in_kernel() ? Entity::item(ev, index) : make<ArraySpec>(ev, shared_from_this(), index);
}

Members dtype_names() {
  Members names;
  for (int i = 0; i < ir::kDTypeCount; ++i)
    names[to_string(static_cast<ir::DType>(i))] = make_dtype(static_cast<ir::DType>(i));
  return names;
}

ArraySpec::ArraySpec(Evaluator& ev, Object element_type, const Object& axes)
    : element(std::move(element_type)) {
  const auto fixed = [&](const Object& given, std::string_view what) {
    if (given.is_none()) return ir::kDynamic;
    const int64_t number = ev.constant_int(given, what);
    if (number < 0) ev.fail(cat(what, " cannot be negative"), ErrorKind::Signature);
    return number;
  };
  for (const Object& axis : tuple_or_single(axes)) {
    const auto* slice = axis.as<Slice>();
    if (slice != nullptr && !slice->start.is_none()) {
      ev.fail("an axis is written `:`, `::STRIDE`, `EXTENT` or `:EXTENT:STRIDE`",
              ErrorKind::Signature);
    }
    extents.push_back(fixed(slice != nullptr ? slice->stop : axis, "an extent"));
    strides.push_back(slice != nullptr ? fixed(slice->step, "a stride") : ir::kDynamic);
  }
}

std::string ArraySpec::repr() const {
  return cat(element.as<DTypeObject>() != nullptr ? "" : "wp.", eval::repr(element),
             axes_text(extents, strides));
}

std::string signature_text(const ir::Parameter& parameter) {
  std::string text = to_string(parameter.type.dtype);
  if (parameter.type.is_tile()) return text;
  text += axes_text(parameter.extents, parameter.strides);
  return parameter.type.is_list() ? cat("list[", text, ']') : text;
}

std::optional<Object> KernelObject::attribute(Evaluator& ev, const std::string& name) {
  if (name == "_pyfunc" || name == "func") return function;
  if (name == "options" || name == "require") return call(ev, {}).entity()->attribute(ev, name);
  return std::nullopt;
}

Object KernelObject::call(Evaluator& ev, const Arguments& arguments) {
  if (ev.in_kernel()) ev.fail("a kernel cannot be called from a kernel");
  const auto& parameters = function->definition->parameters;
  if (arguments.positional.size() > parameters.size()) {
    ev.fail(cat('`', function->definition->name, "` has only ", parameters.size(), " parameters"),
            ErrorKind::Signature);
  }
  const auto signature =
      std::make_shared<Signature>(std::static_pointer_cast<KernelObject>(shared_from_this()));
  signature->location = ev.here();
  for (size_t i = 0; i < arguments.positional.size(); ++i)
    signature->arguments.emplace_back(parameters[i].name, arguments.positional[i]);
  for (const auto& [name, value] : arguments.keywords) {
    if (find_named(signature->arguments, name) != nullptr)
      ev.fail(cat('`', name, "` is given twice"), ErrorKind::Signature);
    if (std::ranges::count(parameters, name, &syntax::Parameter::name) != 0) {
      signature->arguments.emplace_back(name, value);
    } else {
      signature->captured[name] = value;
    }
  }
  for (const auto& preset : presets) {
    if (find_named(signature->arguments, preset.first) == nullptr)
      signature->arguments.push_back(preset);
  }
  return signature;
}

std::optional<Object> Signature::attribute(Evaluator& /*ev*/, const std::string& name) {
  static const Members kMethods = members({
      {"require", "self, *conditions",
       [](Call& call) {
         const auto copy = std::make_shared<Signature>(call.get<Signature>("self"));
         for (const Object& condition : call.rest("conditions"))
           copy->requirements.push_back(str(condition));
         return copy;
       }},
      {"options", "self, /, **options",
       [](Call& call) {
         const auto copy = std::make_shared<Signature>(call.get<Signature>("self"));
         const Dict& given = call.get<Dict>("options");
         for (size_t i = 0; i < given.keys.size(); ++i)
           copy->options.emplace(copy->options.begin(), str(given.keys[i]), given.values[i]);
         return copy;
       }},
  });
  return find_method(kMethods, name, shared_from_this());
}

void Signature::add_requirements(Program& program, Dialect& dialect, ir::Kernel& built,
                                 const Objects& values) const {
  const auto scope = std::make_shared<Locals>(kernel->function->closure);
  const auto in_requirements = [&](const Object& data) -> Object {
    return data.value() != nullptr ? built.requirements->argument(data.value()->index()) : data;
  };
  for (size_t i = 0; i < values.size(); ++i)
    scope->variables[kernel->function->definition->parameters[i].name] =
        map_data(values[i], in_requirements);
  Evaluator ev(program, dialect, *built.requirements);
  for (const std::string& text : requirements) {
    ev.at(location.span, [&] {
      const Object holds = evaluate_requirement(ev, scope, text);
      ev.builder().create(ir::OpKind::Assert, {dialect.to_value(ev, holds)}, {}, {.text = text});
      return Object();
    });
  }
}

Object Signature::evaluate_requirement(Evaluator& ev, const std::shared_ptr<Scope>& scope,
                                       const std::string& text) const {
  try {
    const syntax::Block& parsed =
        ev.program().load_text("<require>", cat('(', text, ')')).tree.body;
    if (parsed.size() != 1 || parsed[0].kind != syntax::Stmt::Kind::Expression)
      ev.fail("a requirement is one expression", ErrorKind::Signature);
    // A call gives the expression a frame of its own, which `and` and `or` need.
    auto test = std::make_shared<syntax::Definition>(syntax::Definition{"require", parsed[0].span});
    test->body.push_back({syntax::Stmt::Kind::Return, parsed[0].span, parsed[0].exprs});
    return ev.condition(Function(ev, test, scope).call_with(ev, {}));
  } catch (CompileError& error) {
    error.diagnostic.location = location;
    error.diagnostic.notes.push_back(cat("in the requirement `", text, '`'));
    throw;
  }
}

std::optional<std::vector<std::string>> Signature::names_in_option(
    const std::string& option) const {
  const Object* given = find_named(options, option);
  if (given == nullptr) return std::nullopt;
  std::vector<std::string> names;
  for (const Object& name : tuple_or_single(*given)) names.push_back(str(name));
  return names;
}

void Signature::check_options(const std::vector<std::string>& known) const {
  for (const auto& option : options) {
    if (std::ranges::count(known, option.first) != 0) continue;
    throw CompileError(
        ErrorKind::Signature, location,
        cat("this kernel has no option `", option.first, '`', did_you_mean(option.first, known)));
  }
}

}  // namespace tilec::eval
