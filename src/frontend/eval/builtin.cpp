#include "frontend/eval/builtin.hpp"

#include <algorithm>

#include "frontend/eval/containers.hpp"
#include "frontend/eval/program.hpp"

namespace tilec::eval {
namespace {

using syntax::Parameter;

bool takes_position(const Parameter& parameter) {
  return parameter.kind == Parameter::Kind::PositionalOnly ||
         parameter.kind == Parameter::Kind::Ordinary;
}

bool takes_keyword(const Parameter& parameter) {
  return parameter.kind == Parameter::Kind::Ordinary ||
         parameter.kind == Parameter::Kind::KeywordOnly;
}

[[noreturn]] void refuse_keyword(Evaluator& ev, std::string_view function,
                                 const std::vector<Parameter>& parameters,
                                 const std::string& keyword) {
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters) {
    if (takes_keyword(parameter)) names.push_back(parameter.name);
  }
  ev.fail(cat('`', function, "` takes no keyword argument `", keyword, '`',
              did_you_mean(keyword, names)));
}

std::vector<Parameter> parse_parameters(std::string_view text) {
  std::vector<Parameter> parameters;
  Parameter::Kind kind = Parameter::Kind::Ordinary;
  while (!text.empty()) {
    std::string_view word = text.substr(0, text.find(", "));
    text.remove_prefix(std::min(text.size(), word.size() + 2));
    if (word == "/") {
      for (Parameter& earlier : parameters) earlier.kind = Parameter::Kind::PositionalOnly;
      continue;
    }
    Parameter parameter{kind};
    if (word.starts_with('*')) {
      parameter.kind =
          word.starts_with("**") ? Parameter::Kind::KeywordRest : Parameter::Kind::Rest;
      word.remove_prefix(word.starts_with("**") ? 2 : 1);
      kind = Parameter::Kind::KeywordOnly;
    }
    if (word.ends_with('?')) parameter.default_value.kind = syntax::Expr::Kind::None;
    parameter.name = word.substr(0, word.find('?'));
    if (!word.empty()) parameters.push_back(std::move(parameter));
  }
  return parameters;
}

}  // namespace

std::vector<std::optional<Object>> match_arguments(Evaluator& ev, std::string_view function,
                                                   const std::vector<Parameter>& parameters,
                                                   const Arguments& arguments) {
  std::vector<std::optional<Object>> values(parameters.size());
  const Objects& given = arguments.positional;
  const auto taken = std::min(std::ranges::count_if(parameters, takes_position), std::ssize(given));
  std::copy_n(given.begin(), taken, values.begin());
  const auto has = [&](Parameter::Kind kind) {
    return std::ranges::count(parameters, kind, &Parameter::kind) != 0;
  };
  if (taken < std::ssize(given) && !has(Parameter::Kind::Rest)) {
    ev.fail(cat('`', function, "` takes at most ", taken, " positional arguments, but got ",
                given.size()));
  }
  NamedObjects extra;
  for (const auto& keyword : arguments.keywords) {
    const auto match = std::ranges::find_if(parameters, [&](const Parameter& parameter) {
      return takes_keyword(parameter) && parameter.name == keyword.first;
    });
    const bool named = match != parameters.end();
    if (named ? values[match - parameters.begin()].has_value()
              : find_named(extra, keyword.first) != nullptr) {
      ev.fail(cat('`', function, "` got multiple values for `", keyword.first, '`'));
    }
    if (named) {
      values[match - parameters.begin()] = keyword.second;
    } else {
      if (!has(Parameter::Kind::KeywordRest))
        refuse_keyword(ev, function, parameters, keyword.first);
      extra.push_back(keyword);
    }
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].kind == Parameter::Kind::Rest)
      values[i] = make_tuple({given.begin() + taken, given.end()});
    if (parameters[i].kind == Parameter::Kind::KeywordRest) values[i] = make<Dict>(extra);
    if (!values[i] && !parameters[i].default_value.present()) {
      ev.fail(cat('`', function, "` is missing its argument `", parameters[i].name, '`'));
    }
  }
  return values;
}

Call::Call(Evaluator& evaluator, std::string_view name, const std::vector<Parameter>& parameters,
           const Arguments& arguments)
    : ev(evaluator),
      function(name),
      parameters_(parameters),
      values_(match_arguments(evaluator, name, parameters, arguments)) {}

const Object& Call::operator[](std::string_view name) const {
  static const Object kNone;
  const auto found = std::ranges::find(parameters_, name, &Parameter::name);
  if (found == parameters_.end()) return kNone;
  const auto& value = values_[found - parameters_.begin()];
  return value ? *value : kNone;
}

bool Call::has(std::string_view name) const { return !(*this)[name].is_none(); }

bool Call::flag(std::string_view name, bool missing) const {
  if (!has(name)) return missing;
  const ir::Scalar* typed = (*this)[name].typed();
  if (!(*this)[name].is_bool() && (typed == nullptr || typed->dtype() != ir::DType::Bool))
    ev.fail(cat(describe(name), " must be a constant bool, not ", type_name((*this)[name])));
  return (*this)[name].integer() == 1;
}

const std::string& Call::string(std::string_view name) const { return get<String>(name).text; }
const Objects& Call::rest(std::string_view name) const { return get<Sequence>(name).elements; }

Builtin::Builtin(std::string function, std::string_view parameters, Body body, bool is_static)
    : name(std::move(function)),
      static_arguments(is_static),
      parameters_(parse_parameters(parameters)),
      body_(std::move(body)) {}

Object Builtin::call(Evaluator& ev, const Arguments& arguments) {
  Call call(ev, name, parameters_, arguments);
  return body_(call);
}

Object Builtin::item(Evaluator& ev, const Object& index) {
  if (ev.in_kernel()) return Entity::item(ev, index);
  const Objects arguments = tuple_or_single(index);
  // Only a tuple can be of nothing: in `Literal[()]`, the empty tuple is the argument.
  return make<Generic>(name, arguments.empty() && name != "tuple" ? Objects{index} : arguments);
}

Object Generic::item(Evaluator& /*ev*/, const Object& index) {
  Objects substituted = {index};
  if (!arguments.empty())
    substituted.insert(substituted.end(), arguments.begin() + 1, arguments.end());
  return make<Generic>(origin, substituted);
}

Object Partial::call(Evaluator& ev, const Arguments& arguments) {
  Arguments all{given.positional, arguments.keywords};
  std::ranges::copy(arguments.positional, std::back_inserter(all.positional));
  for (const auto& keyword : given.keywords) {
    if (find_named(arguments.keywords, keyword.first) == nullptr) all.keywords.push_back(keyword);
  }
  return ev.call(callee, all);
}

Objects Partial::contents() const {
  Objects all = parts();
  all.push_back(callee);
  return all;
}

Objects Partial::parts() const {
  Objects all = given.positional;
  for (const auto& keyword : given.keywords) all.push_back(keyword.second);
  return all;
}

bool Partial::same_form(const Entity& other) const {
  const auto* partial = dynamic_cast<const Partial*>(&other);
  constexpr auto kName = &NamedObjects::value_type::first;
  return partial != nullptr && partial->callee.is(callee) &&
         partial->given.positional.size() == given.positional.size() &&
         std::ranges::equal(partial->given.keywords, given.keywords, {}, kName, kName);
}

Object Partial::with_parts(Objects parts) {
  Arguments changed = given;
  auto next = parts.begin();
  for (Object& argument : changed.positional) argument = *next++;
  for (auto& keyword : changed.keywords) keyword.second = *next++;
  return make<Partial>(callee, changed);
}

Members members(std::initializer_list<Builtin> functions) {
  Members table;
  for (const Builtin& function : functions) table[function.name] = make<Builtin>(function);
  return table;
}

std::optional<Object> find_method(const Members& methods, const std::string& name,
                                  const Object& self) {
  const auto found = methods.find(name);
  if (found == methods.end()) return std::nullopt;
  return make<Partial>(found->second, Arguments{{self}});
}

std::optional<Object> NativeModule::attribute(Evaluator& ev, const std::string& member) {
  if (const auto found = contents.find(member); found != contents.end()) return found->second;
  if (!prelude.is_none()) {
    if (auto found = prelude.entity()->attribute(ev, member)) return found;
  }
  return ev.program().native_module(cat(name, '.', member));
}

std::vector<std::string> NativeModule::attribute_names() const {
  std::vector<std::string> names;
  if (!prelude.is_none()) names = prelude.entity()->attribute_names();
  for (const auto& entry : contents) names.push_back(entry.first);
  return names;
}

}  // namespace tilec::eval
