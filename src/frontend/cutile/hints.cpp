#include <span>

#include "frontend/cutile/dialect.hpp"
#include "frontend/eval/form.hpp"

namespace tilec::cutile {
namespace {

using syntax::Expr;

void check_hint(Evaluator& ev, const std::string& name, const Object& hint) {
  static const std::map<std::string, std::pair<bool (*)(int64_t), const char*>> kHints = {
      {"num_ctas",
       {[](int64_t n) { return n >= 1 && n <= 16 && (n & (n - 1)) == 0; }, "1, 2, 4, 8 or 16"}},
      {"occupancy", {[](int64_t n) { return n >= 1 && n <= 32; }, "from 1 to 32"}},
      {"opt_level", {[](int64_t n) { return n >= 0 && n <= 3; }, "from 0 to 3"}},
      {"num_worker_warps", {[](int64_t n) { return n == 4 || n == 8; }, "4 or 8"}},
  };
  const auto rule = kHints.find(name);
  if (rule == kHints.end()) ev.fail(cat("a kernel has no hint `", name, '`'));
  const auto* by_target = hint.as<eval::Dict>();
  for (const Object& value : by_target != nullptr ? by_target->values : Objects{hint}) {
    if (!value.is_none() && !rule->second.first(ev.constant_int(value, name)))
      ev.fail(cat('`', name, "` must be ", rule->second.second), ErrorKind::Value);
  }
}

class TakesHints : public eval::Form {
 public:
  explicit TakesHints(Object function) : function_(std::move(function)) {}

  Object call(Evaluator& ev, const eval::Arguments& arguments) override {
    for (const auto& [name, hint] : arguments.keywords) check_hint(ev, name, hint);
    return ev.call(function_, {arguments.positional});
  }

  Object expand(Evaluator& ev, const Expr& written) override {
    eval::Arguments arguments;
    for (const Expr& argument : std::span(written.children).subspan(1)) {
      if (argument.kind == Expr::Kind::Keyword) {
        arguments.keywords.emplace_back(argument.text, value_if_known(ev, argument[0]));
      } else if (argument.kind != Expr::Kind::DoubleStarred) {
        arguments.positional.push_back(ev.evaluate(argument));
      }
    }
    return call(ev, arguments);
  }

 private:
  static Object value_if_known(Evaluator& ev, const Expr& expr) {
    try {
      return ev.evaluate(expr);
    } catch (const CompileError&) {
      return {};
    }
  }

  Object function_;
};

}  // namespace

Object taking_hints(Object function) { return eval::make<TakesHints>(std::move(function)); }

}  // namespace tilec::cutile
