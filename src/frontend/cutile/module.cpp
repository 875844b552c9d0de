#include "frontend/cutile/cutile.hpp"
#include "frontend/cutile/dialect.hpp"

namespace tilec::cutile {
namespace {

/// The options of `@ct.kernel` only tune NVIDIA's compiler: they are checked, and then ignored.
void check_hints(const Call& call) {
  static const std::map<std::string, std::pair<bool (*)(int64_t), const char*>> kHints = {
      {"num_ctas",
       {[](int64_t n) { return n >= 1 && n <= 16 && (n & (n - 1)) == 0; }, "1, 2, 4, 8 or 16"}},
      {"occupancy", {[](int64_t n) { return n >= 1 && n <= 32; }, "from 1 to 32"}},
      {"opt_level", {[](int64_t n) { return n >= 0 && n <= 3; }, "from 0 to 3"}},
      {"num_worker_warps", {[](int64_t n) { return n == 4 || n == 8; }, "4 or 8"}},
  };
  for (const auto& [name, hint] : call.get<eval::Dict>("hints").named()) {
    const auto rule = kHints.find(name);
    if (rule == kHints.end()) call.ev.fail(cat("a kernel has no hint `", name, '`'));
    const auto* by_target = hint.as<eval::Dict>();
    for (const Object& value : by_target != nullptr ? by_target->values : Objects{hint}) {
      if (!value.is_none() && !rule->second.first(call.ev.constant_int(value, name)))
        call.ev.fail(cat('`', name, "` must be ", rule->second.second), ErrorKind::Value);
    }
  }
}

/// A decorator that can be used bare, or called with options first.
Builtin decorator(const char* name, const Builtin::Body& decorate, void (*check)(const Call&)) {
  const Object plain = eval::make<Builtin>(name, "function, /", decorate);
  return {name, "function?, /, **hints", [plain, check](Call& call) {
            check(call);
            return call.has("function") ? call.ev.call(plain, {{call["function"]}}) : plain;
          }};
}

Object make_execution_module(eval::Program& /*program*/) {
  return eval::make<eval::NativeModule>(
      "cuda.tile._execution",
      eval::members(
          {{"static_def", "function, /", [](Call& call) {
              return call.get<eval::Function>("function").as_role(eval::Function::Role::Static);
            }}}));
}

Object make_module(eval::Program& program) {
  Members all = eval::members({
      decorator(
          "kernel", [](Call& call) { return make_kernel(call.get<eval::Function>("function")); },
          check_hints),
      decorator(
          "function", [](Call& call) { return call["function"]; }, [](const Call&) {}),
      {"ByTarget", "**choices", [](Call& call) { return call["choices"]; }},
  });
  for (const Members& family : {eval::dtype_names(), arithmetic_functions(), shape_functions(),
                                memory_functions(), reduction_functions(), product_functions(),
                                conversion_functions(), printing_functions(), static_functions()}) {
    all.insert(family.begin(), family.end());
  }
  const auto module = std::make_shared<eval::NativeModule>("cuda.tile", all);
  module->prelude = program.load_prelude("frontend/cutile/prelude.py");
  return module;
}

}  // namespace

void add_modules(eval::Program& program) {
  program.add_native_module(
      "cuda", [](eval::Program&) { return eval::make<eval::NativeModule>("cuda", Members()); });
  program.add_native_module("cuda.tile", make_module);
  program.add_native_module("cuda.tile._execution", make_execution_module);
}

}  // namespace tilec::cutile
