#include <algorithm>
#include <span>

#include "frontend/eval/builtin.hpp"
#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/form.hpp"
#include "frontend/eval/format.hpp"
#include "frontend/eval/function.hpp"
#include "frontend/eval/host_run.hpp"
#include "frontend/eval/library.hpp"
#include "frontend/eval/numbers.hpp"
#include "frontend/eval/program.hpp"
#include "frontend/eval/sets.hpp"

namespace tilec::eval {

using syntax::Expr;
using Kind = Expr::Kind;

Object Evaluator::evaluate(const Expr& expr) {
  if (!expr.present()) return {};
  const Swap place(frame_->location.span, span_for(expr.span));
  count_step();
  try {
    return host_run() != nullptr ? run_->evaluate(*this, expr) : evaluate_plainly(expr);
  } catch (const std::bad_alloc&) {
    throw out_of_memory(here());
  }
}

Object Evaluator::evaluate_in(const std::shared_ptr<Scope>& scope, const Expr& expr, Mode mode) {
  Frame frame = frame_for(std::make_shared<Locals>(scope), mode);
  const Swap swap(frame_, &frame);
  return evaluate(expr);
}

Object Evaluator::evaluate_plainly(const Expr& expr) {
  switch (expr.kind) {
    case Kind::Absent:
    case Kind::None: return {};
    case Kind::Name: return lookup(expr.text);
    case Kind::True: return true;
    case Kind::False: return false;
    case Kind::Ellipsis: return ellipsis();
    case Kind::Integer: return parse_integer(*this, expr.text);
    case Kind::Float: return parse_float(*this, expr.text);
    case Kind::String: return make_string(expr.text);
    case Kind::FString: return evaluate_fstring(expr);
    case Kind::Tuple:
    case Kind::Pair: return make_tuple(evaluate_items(expr.children));
    case Kind::List: return make_list(evaluate_items(expr.children));
    case Kind::Set: return make_set(evaluate_items(expr.children));
    case Kind::Dict: return evaluate_dict(expr);
    case Kind::Attribute: return attribute(evaluate(expr[0]), expr.text);
    case Kind::Subscript: {
      const Objects parts = evaluate_items(expr.children);
      return item(parts[0],
                  parts.size() == 2 ? parts[1] : make_tuple({parts.begin() + 1, parts.end()}));
    }
    case Kind::Slice: {
      const Objects parts = evaluate_items(expr.children);
      return make<Slice>(parts[0], parts[1], parts[2]);
    }
    case Kind::Call: return evaluate_call(expr);
    case Kind::Unary: return unary(expr.operators[0], evaluate(expr[0]));
    case Kind::Binary: {
      const Object left = evaluate(expr[0]);
      return binary(expr.operators[0], left, evaluate(expr[1]));
    }
    case Kind::Compare: return evaluate_comparison(expr, 0, evaluate(expr[0]));
    case Kind::And:
    case Kind::Or: return evaluate_logic(expr);
    case Kind::Conditional:
      return choose(
          condition(evaluate(expr[0])), [&] { return evaluate(expr[1]); },
          [&] { return evaluate(expr[2]); });
    case Kind::Lambda: return make<Function>(*this, expr.definition, frame_->scope);
    case Kind::Generator:
    case Kind::ListComprehension:
    case Kind::SetComprehension:
    case Kind::DictComprehension: return evaluate_comprehension(expr);
    case Kind::Unsupported:
      if (host_run() != nullptr && expr.text == "`:=`" && expr.children.size() == 2) {
        const Object value = evaluate(expr[1]);
        assign(expr[0], value);
        return value;
      }
      if (host_run() != nullptr && expr.text == "a complex number") {
        const Object module = program().native_module("_tilec.complex").value_or(Object());
        const std::string digits(expr.span.text());
        if (digits.find('_') == std::string::npos)
          return call(attribute(module, "imaginary"), {{std::strtod(digits.c_str(), nullptr)}});
      }
      fail(cat(expr.text, " is not supported"), ErrorKind::Syntax);
    case Kind::Yield:
      if (auto* yielded = frame_->yielded.as<Sequence>()) {
        const Object value = evaluate(expr[0]);
        yielded->changing(*this).push_back(value);
        return {};
      }
      fail("a context manager has one `yield`, as a statement outside any loop or `if`");
    case Kind::Formatted:
    case Kind::Starred:
    case Kind::DoubleStarred:
    case Kind::Keyword:
    case Kind::ForClause:
    case Kind::IfClause: break;
  }
  fail("invalid syntax", ErrorKind::Syntax);
}

Objects Evaluator::evaluate_items(const std::vector<Expr>& exprs) {
  Objects objects;
  for (const Expr& expr : exprs) {
    if (expr.kind == Kind::Starred) {
      std::ranges::copy(items(evaluate(expr[0])), std::back_inserter(objects));
    } else {
      objects.push_back(evaluate(expr));
    }
  }
  return objects;
}

Object Evaluator::evaluate_dict(const Expr& expr) {
  const auto dict = std::make_shared<Dict>();
  for (const Expr& entry : expr.children) {
    const Objects parts = evaluate_items(entry.children);
    if (entry.kind == Kind::Pair) {
      dict->set_item(*this, parts.front(), parts.back());
    } else if (const auto* other = parts.empty() ? nullptr : parts[0].as<Dict>()) {
      dict->update(*this, *other);
    } else {
      fail("`**` needs a dictionary");
    }
  }
  return dict;
}

Object Evaluator::evaluate_fstring(const Expr& expr) {
  std::vector<FormattedString::Piece> pieces;
  for (const Expr& part : expr.children) {
    if (part.kind == Kind::String) {
      pieces.push_back({make_string(part.text)});
      continue;
    }
    const Object value = known("a part of this text", evaluate(part[0]));
    if (value.as<Instance>() != nullptr &&
        value.as<Instance>()->type->find("__format__") != nullptr)
      fail("`__format__` is not supported");
    pieces.push_back({part.text == "r" ? make_repr(*this, value) : value,
                      part[1].present() ? str(evaluate(part[1])) : ""});
  }
  return make_formatted(*this, pieces);
}

Object Evaluator::evaluate_comprehension(const Expr& expr) {
  const Object source = evaluate(expr[1][1]);  // in the enclosing scope, as in Python
  const auto* set = source.as<Unordered>();
  const bool loses_order = set != nullptr && !set->has_certain_order();
  const Objects first =
      expr.kind == Kind::DictComprehension ? items(source) : items_in_any_order(*this, source);
  const auto locals = std::make_shared<Locals>(frame_->scope);
  syntax::Names targets;
  for (const Expr& clause : expr.children) {
    if (clause.kind == Kind::ForClause)
      syntax::add_bound_names({syntax::Stmt::Kind::Assign, {}, {{}, clause[0]}}, targets);
  }
  locals->declared = std::make_shared<syntax::Names>(std::move(targets));
  const Swap scope(frame_->scope, locals);
  Objects results;
  for (const Object& element : first) {
    assign(expr[1][0], element);
    run_clauses(expr, 2, results);
  }
  if (expr.kind == Kind::SetComprehension) return make_set(results);
  if (loses_order) return make<Unordered>(results);
  if (expr.kind == Kind::Generator) return make<Iterator>(results);
  if (expr.kind == Kind::ListComprehension) return make_list(results);
  const auto dict = std::make_shared<Dict>();
  for (const Object& pair : results) dict->set_item(*this, item(pair, 0), item(pair, 1));
  return dict;
}

void Evaluator::run_clauses(const Expr& comprehension, size_t clause, Objects& results) {
  if (clause == comprehension.children.size()) {
    results.push_back(evaluate(comprehension[0]));
  } else if (const Expr& next = comprehension[clause]; next.kind == Kind::IfClause) {
    if (truth(evaluate(next[0]))) run_clauses(comprehension, clause + 1, results);
  } else {
    for (const Object& element : items(evaluate(next[1]))) {
      assign(next[0], element);
      run_clauses(comprehension, clause + 1, results);
    }
  }
}

Arguments Evaluator::evaluate_arguments(const Expr& call) {
  Arguments arguments;
  for (const Expr& argument : std::span(call.children).subspan(1)) {
    if (argument.kind == Kind::Keyword) {
      arguments.keywords.emplace_back(argument.text, evaluate(argument[0]));
    } else if (argument.kind == Kind::Starred) {
      std::ranges::copy(items(evaluate(argument[0])), std::back_inserter(arguments.positional));
    } else if (argument.kind == Kind::DoubleStarred) {
      const Object mapping = evaluate(argument[0]);
      const auto* dict = mapping.as<Dict>();
      if (dict == nullptr) fail(cat("`**` needs a dictionary, not ", type_name(mapping)));
      std::ranges::copy(dict->named(), std::back_inserter(arguments.keywords));
    } else {
      arguments.positional.push_back(evaluate(argument));
    }
  }
  return arguments;
}

Object Evaluator::evaluate_call(const Expr& expr) {
  Object callee = evaluate(expr[0]);
  if (auto* form = callee.as<Form>()) return form->expand(*this, expr);
  if (const auto* python = callee.as<Builtin>(); python != nullptr && in_kernel()) {
    // Python's `max` and the like may have come by another name.
    const auto found = python_builtins().find(python->name);
    if (found != python_builtins().end() && found->second.is(callee))
      callee = dialect_->builtin(python->name).value_or(callee);
  }
  const auto* builtin = callee.as<Builtin>();
  const bool is_static = in_kernel() && builtin != nullptr && builtin->static_arguments;
  const Arguments arguments = [&] {
    const Swap mode(frame_->mode, is_static ? Mode::Static : frame_->mode);
    return evaluate_arguments(expr);
  }();
  const Swap current(frame_->call, &expr);
  return call(callee, arguments);
}

Object Evaluator::call(const Object& callee, const Arguments& arguments) {
  return host_run() != nullptr ? run_->call(*this, callee, arguments)
                               : call_plainly(callee, arguments);
}

Object Evaluator::call_plainly(const Object& callee, const Arguments& arguments) {
  if (callee.entity() == nullptr) fail(cat("cannot call ", type_name(callee)));
  return callee.entity()->call(*this, arguments);
}

/// A modelled module may have a host side. Code that launches kernels sees that first, other host
/// code sees what only that has, and kernels do not see it.
std::optional<Object> Evaluator::module_attribute(NativeModule& module, const std::string& name) {
  const auto on_host_side = [&]() -> std::optional<Object> {
    const bool looks = !in_kernel() && !name.starts_with('_');
    const auto side = looks ? program_.native_module(host_side_of(module.name)) : std::nullopt;
    return side ? side->entity()->attribute(*this, name) : std::nullopt;
  };
  if (auto found = host_run() != nullptr ? on_host_side() : std::nullopt) return found;
  const std::optional<Object> found = module.attribute(*this, name);
  const auto other = !found || found->as<Unknown>() != nullptr ? on_host_side() : std::nullopt;
  return other ? other : found;
}

Object Evaluator::attribute(const Object& object, const std::string& name) {
  Entity* entity = object.entity();
  std::optional<Object> found;
  if (auto* module = object.as<NativeModule>()) {
    found = module_attribute(*module, name);
  } else if (entity != nullptr) {
    found = entity->attribute(*this, name);
  } else if (object.is_int() && name == "bit_length") {
    found = make<Builtin>(name, "",
                          [object](Call&) { return bit_length(object.integer().value_or(0)); });
  } else if (object.is_data()) {
    found = dialect().attribute(*this, object, name);
  }
  if (found) return known(name, *found);
  if (entity == nullptr) fail(cat(type_name(object), " has no attribute `", name, '`'));
  const std::string owner = entity->type_name() == "module" ? entity->repr() : entity->type_name();
  fail(cat(owner, " has no attribute `", name, "` that tilec knows",
           did_you_mean(name, entity->attribute_names())));
}

Object Evaluator::item(const Object& object, const Object& index) {
  if (object.entity() != nullptr) return object.entity()->item(*this, index);
  if (object.is_none()) fail("cannot index None");
  return dialect().item(*this, object, index);
}

Objects Evaluator::items(const Object& iterable) {
  if (iterable.entity() != nullptr) {
    if (auto all = iterable.entity()->items(*this)) return std::move(*all);
  }
  fail(cat("cannot iterate over ", type_name(iterable), " at compile time"));
}

}  // namespace tilec::eval
