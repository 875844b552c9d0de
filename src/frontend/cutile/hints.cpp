#include "frontend/cutile/dialect.hpp"
#include "frontend/eval/form.hpp"

namespace tilec::cutile {
namespace {

void check_hint(Evaluator& ev, const std::string& name, const Object& hint) {
  static const std::map<std::string, std::pair<bool (*)(int64_t), const char*>> kHints = {
      {"num_ctas",
       {[](int64_t n) { return n >= 1 && n <= 16 && (n & (n - 1)) == 0; }, "1, 2, 4, 8 or 16"}},
      {"occupancy", {[](int64_t n) { return n >= 1 && n <= 32; }, "from 1 to 32"}},
      {"opt_level", {[](int64_t n) { return n >= 0 && n <= 3; }, "from 0 to 3"}},
      {"num_worker_warps",
       {[](int64_t n) { return n >= 1 && n <= 32 && (n & (n - 1)) == 0; },
        "a power of two up to 32"}},
  };
  const auto rule = kHints.find(name);
  if (rule == kHints.end()) ev.fail(cat("a kernel has no hint `", name, '`'));
  const auto* by_target = hint.as<eval::Dict>();
  for (const Object& value : by_target != nullptr ? by_target->values : Objects{hint}) {
    if (!value.is_none() && value.as<eval::Unknown>() == nullptr &&
        !rule->second.first(ev.constant_int(value, name)))
      ev.fail(cat('`', name, "` must be ", rule->second.second), ErrorKind::Value);
  }
}

}  // namespace

Object taking_hints(Object function) {
  return eval::make<eval::Tolerant>(eval::make<Builtin>(
      "kernel", "*arguments, **hints", [function = std::move(function)](Call& call) {
        for (const auto& [name, hint] : call.get<eval::Dict>("hints").named())
          check_hint(call.ev, name, hint);
        return call.ev.call(function, {call.rest("arguments")});
      }));
}

}  // namespace tilec::cutile
