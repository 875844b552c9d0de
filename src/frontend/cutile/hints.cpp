#include "frontend/cutile/cutile.hpp"
#include "frontend/cutile/dialect.hpp"
#include "frontend/eval/form.hpp"

namespace tilec::cutile {
namespace {

/// Those of a ByTarget, or the one; without any that only Python could compute.
Objects known_values(const Object& hint) {
  const auto* by_target = hint.as<eval::Dict>();
  Objects values = by_target != nullptr ? by_target->values : Objects{hint};
  std::erase_if(values, [](const Object& value) {
    return value.is_none() || value.as<eval::Unknown>() != nullptr;
  });
  return values;
}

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
  for (const Object& value : known_values(hint)) {
    if (!rule->second.first(ev.constant_int(value, name)))
      ev.fail(cat('`', name, "` must be ", rule->second.second), ErrorKind::Value);
  }
}

/// The most that any target asks for, if the compiler can tell.
int occupancy_of(Evaluator& ev, const Object& hint) {
  int64_t most = 1;
  for (const Object& value : known_values(hint))
    most = std::max(most, ev.constant_int(value, "occupancy"));
  return static_cast<int>(most);
}

/// `made` is a kernel, or a decorator that has yet to make one.
Object hinted(const Object& made, int occupancy) {
  if (made.as<eval::KernelObject>() != nullptr) return with_occupancy(made, occupancy);
  return eval::make<Builtin>("kernel", "function, /", [=](Call& call) {
    return with_occupancy(call.ev.call(made, {{call["function"]}}), occupancy);
  });
}

}  // namespace

Object taking_hints(Object function) {
  return eval::make<eval::Tolerant>(eval::make<Builtin>(
      "kernel", "*arguments, **hints", [function = std::move(function)](Call& call) {
        std::optional<int> occupancy;
        for (const auto& [name, hint] : call.get<eval::Dict>("hints").named()) {
          check_hint(call.ev, name, hint);
          if (name == "occupancy") occupancy = occupancy_of(call.ev, hint);
        }
        const Object made = call.ev.call(function, {call.rest("arguments")});
        return occupancy ? hinted(made, *occupancy) : made;
      }));
}

}  // namespace tilec::cutile
