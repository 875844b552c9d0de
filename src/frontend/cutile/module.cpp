#include "frontend/cutile/cutile.hpp"
#include "frontend/cutile/dialect.hpp"

namespace tilec::cutile {
namespace {

/// `@ct.kernel` and `@ct.function` take options that only tune NVIDIA's compiler.
Builtin decorator(const char* name, const Builtin::Body& decorate) {
  const Object plain = eval::make<Builtin>(name, "function, /", decorate);
  return {name, "function?, /, **hints", [plain](Call& call) {
            return call.has("function") ? call.ev.call(plain, {{call["function"]}}) : plain;
          }};
}

Object make_module(eval::Program& program) {
  Members all = eval::members({
      decorator("kernel",
                [](Call& call) { return make_kernel(call.get<eval::Function>("function")); }),
      decorator("function", [](Call& call) { return call["function"]; }),
      {"ByTarget", "**choices", [](Call& call) { return call["choices"]; }},
  });
  for (const Members& family :
       {eval::dtype_names(), arithmetic_functions(), shape_functions(), memory_functions(),
        reduction_functions(), product_functions(), static_functions()}) {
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
}

}  // namespace tilec::cutile
