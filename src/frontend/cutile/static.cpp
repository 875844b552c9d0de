#include <algorithm>

#include "frontend/cutile/dialect.hpp"
#include "frontend/eval/classes.hpp"
#include "frontend/eval/form.hpp"

namespace tilec::cutile {
namespace {

using syntax::Expr;

constexpr size_t kMostIterations = 1000;

class KernelOnly : public Builtin {
 public:
  explicit KernelOnly(const Builtin& plain) : Builtin(plain) {}
  Object call(Evaluator& ev, const eval::Arguments& arguments) override {
    if (!ev.in_kernel())
      ev.fail(cat('`', name, "` can be called only by kernel code"), ErrorKind::StaticEval);
    return Builtin::call(ev, arguments);
  }
};

/// Runs `action` under Python's rules. What would be an exception there is a StaticEval error.
Object statically(Evaluator& ev, const std::function<Object()>& action) {
  try {
    return ev.in_mode(eval::Mode::Static, action);
  } catch (CompileError& error) {
    if (error.diagnostic.kind != ErrorKind::Syntax) error.diagnostic.kind = ErrorKind::StaticEval;
    throw;
  }
}

Object python_value(Evaluator& ev, const Expr& expr) {
  return statically(ev, [&] { return ev.evaluate(expr); });
}

/// Fails for what kernel code could not have made itself.
const Object& checked(Evaluator& ev, const Object& object) {
  if (object.entity() == nullptr) return object;
  if (const auto* instance = object.as<eval::Instance>();
      instance != nullptr && instance->type->flavour == eval::Class::Flavour::Dataclass)
    instance->type->check_for_kernel(ev);
  for (const Object& part : object.entity()->parts()) checked(ev, part);
  return object;
}

Object evaluate_statically(Evaluator& ev, const Expr& call) {
  return checked(ev, python_value(ev, call[1]));
}

Object assert_statically(Evaluator& ev, const Expr& call) {
  const Object holds = python_value(ev, call[1]);
  if (!holds.is_bool() && (holds.typed() == nullptr || holds.typed()->dtype() != DType::Bool))
    ev.fail(cat("`static_assert` needs a constant bool, not ",
                holds.value() != nullptr ? "a run-time " : "", type_name(holds)));
  if (holds.integer() == 1) return {};
  const Object message = call.children.size() > 2 ? python_value(ev, call[2]) : Object();
  ev.fail(cat("Static assertion failed", message.is_none() ? "" : ": " + eval::str(message)),
          ErrorKind::StaticAssert);
}

/// Exceptions are not modelled, so the message is made from the call that would make one.
Object raise_statically(Evaluator& ev, const Expr& call) {
  const Expr& exception = call[1];
  const bool is_call = exception.kind == Expr::Kind::Call;
  std::string text((is_call ? exception[0] : exception).span.text());
  for (size_t i = 1; is_call && i < exception.children.size(); ++i) {
    if (exception[i].kind != Expr::Kind::Keyword)
      text += cat(i == 1 ? ": " : ", ", eval::str(python_value(ev, exception[i])));
  }
  ev.fail(cat("Exception was raised at compile time (", text, ')'), ErrorKind::StaticEval);
}

Object iterate_statically(Evaluator& ev, const Expr& call) {
  const Object iterable = python_value(ev, call[1]);
  if (iterable.entity() == nullptr)
    ev.fail(cat("`static_iter` cannot iterate over ", type_name(iterable)));
  const Objects items =
      statically(ev, [&] { return eval::make_tuple(ev.items(iterable)); }).entity()->parts();
  if (items.size() > kMostIterations)
    ev.fail(cat("`static_iter` takes at most ", kMostIterations, " items, not ", items.size()),
            ErrorKind::StaticEval);
  for (const Object& item : items) {
    if (type_name(checked(ev, item)) == "list")
      ev.fail("an item of `static_iter` cannot be a list; use a tuple", ErrorKind::StaticEval);
  }
  return eval::make<StaticItems>(items);
}

/// `static_eval` and its kin, which are written as calls but act as keywords.
class StaticForm : public eval::Form {
 public:
  using Body = Object (*)(Evaluator&, const Expr&);

  StaticForm(std::string name, size_t most_arguments, Body body)
      : name_(std::move(name)), most_arguments_(most_arguments), body_(body) {}
  std::string repr() const override { return name_; }

  Object call(Evaluator& ev, const eval::Arguments& /*arguments*/) override {
    ev.fail(cat('`', name_, "` must be called by its own name"), ErrorKind::Syntax);
  }

  Object expand(Evaluator& ev, const Expr& written) override {
    if (!ev.in_kernel())
      ev.fail(cat('`', name_, "` can be used only by kernel code"), ErrorKind::StaticEval);
    if (written[0].kind == Expr::Kind::Name && ev.variables().contains(written[0].text))
      return call(ev, {});
    const size_t count = written.children.size() - 1;
    const auto is_special = [](const Expr& argument) {
      return argument.kind == Expr::Kind::Keyword || argument.kind == Expr::Kind::Starred;
    };
    if (count < 1 || count > most_arguments_ || std::ranges::any_of(written.children, is_special)) {
      ev.fail(cat('`', name_, "` takes ",
                  most_arguments_ == 1 ? "one expression" : "a condition and a message",
                  ", by position"),
              ErrorKind::Syntax);
    }
    return body_(ev, written);
  }

 private:
  std::string name_;
  size_t most_arguments_;
  Body body_;
};

Object ensure_constant(Call& call) {
  if (!is_constant(call["value"]))
    call.ev.fail(
        cat("Static assertion failed: this ", type_name(call["value"]), " is not a constant"),
        ErrorKind::StaticAssert);
  return call["value"];
}

}  // namespace

Members kernel_only(Members functions) {
  for (auto& [name, function] : functions)
    function = eval::make<KernelOnly>(*function.as<Builtin>());
  return functions;
}

const Members& static_functions() {
  static const Members kFunctions = {
      {"static_eval", eval::make<StaticForm>("static_eval", 1, evaluate_statically)},
      {"static_assert", eval::make<StaticForm>("static_assert", 2, assert_statically)},
      {"static_iter", eval::make<StaticForm>("static_iter", 1, iterate_statically)},
      {"static_exception", eval::make<StaticForm>("static_exception", 1, raise_statically)},
      {"ensure_constant", eval::make<Builtin>("ensure_constant", "value, /", ensure_constant)},
  };
  return kFunctions;
}

}  // namespace tilec::cutile
