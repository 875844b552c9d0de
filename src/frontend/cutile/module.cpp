#include "frontend/cutile/cutile.hpp"
#include "frontend/cutile/launches.hpp"
#include "frontend/cutile/releases.hpp"
#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"

namespace tilec::cutile {
namespace {

/// A decorator that can be used bare, or called with options first.
Object decorator(const char* name, const Builtin::Body& decorate) {
  const Object plain = eval::make<Builtin>(name, "function, /", decorate);
  return eval::make<Builtin>(name, "function?, /, *, host?, tile?", [plain](Call& call) {
    return call.has("function") ? call.ev.call(plain, {{call["function"]}}) : plain;
  });
}

/// A class for annotations and `isinstance`, whose objects are not Instances.
Object type_of(const char* name, bool (*test)(const Object&)) {
  const auto type = std::make_shared<eval::Class>();
  type->name = name;
  type->members["__instancecheck__"] =
      eval::make<Builtin>(name, "object, /", [test](Call& call) { return test(call["object"]); });
  return type;
}

Members types() {
  return {
      {"Array",
       type_of("Array",
               [](const Object& x) { return x.value() != nullptr && x.value()->type.is_array(); })},
      {"Tile",
       type_of("Tile",
               [](const Object& x) { return x.value() != nullptr && x.value()->type.is_tile(); })},
      {"TiledView",
       type_of("TiledView", [](const Object& x) { return type_name(x) == "tiled view"; })},
      {"DType",
       type_of("DType", [](const Object& x) { return x.as<eval::DTypeObject>() != nullptr; })},
  };
}

class Module : public eval::NativeModule {
 public:
  using NativeModule::NativeModule;

  std::optional<Object> attribute(Evaluator& ev, const std::string& member) override {
    if (member == "__version__") return version_text(ev);
    if (member.starts_with("multicast_") || member.starts_with("foreign_"))
      ev.fail(cat("`ct.", member, "` is not supported"), ErrorKind::Unsupported);
    return NativeModule::attribute(ev, member);
  }
};

Object make_module(eval::Program& program) {
  Members all = eval::members({
      {"ByTarget", "**choices", [](Call& call) { return call["choices"]; }},
      {"static_def", "function, /",
       [](Call& call) {
         return call.get<eval::Function>("function").as_role(eval::Function::Role::Static);
       }},
  });
  all["kernel"] = taking_hints(decorator(
      "kernel", [](Call& call) { return make_kernel(call.get<eval::Function>("function")); }));
  all["launch"] = eval::make<Builtin>("launch", "stream, grid, kernel, kernel_args", launch);
  for (const char* name : {"tune", "compilation", "compiler_timeout"}) {
    all[name] = eval::make<eval::Unknown>(
        Diagnostic{.message = cat("`ct.", name, "` is for host code")}, true);
  }
  all["function"] = decorator("function", [](Call& call) { return call["function"]; });
  for (const Members& family :
       {eval::dtype_names(), types(), arithmetic_functions(), shape_functions(), memory_functions(),
        reduction_functions(), product_functions(), conversion_functions(), printing_functions(),
        static_functions()}) {
    all.insert(family.begin(), family.end());
  }
  const auto module = std::make_shared<Module>("cuda.tile", all);
  module->prelude = program.load_prelude("frontend/cutile/prelude.py");
  return module;
}

}  // namespace

void add_modules(eval::Program& program) {
  program.add_native_module(
      "cuda", [](eval::Program&) { return eval::make<eval::NativeModule>("cuda", Members()); });
  program.add_native_module("cuda.tile", make_module);
  // Real files import from the private modules in which NVIDIA's package defines these names.
  for (const char* part :
       {"_by_target", "_datatype", "_execution", "_memory_model", "_numeric_semantics", "_stub"}) {
    program.add_native_module(cat("cuda.tile.", part), [](eval::Program& all) {
      return all.native_module("cuda.tile").value_or(Object());
    });
  }
}

}  // namespace tilec::cutile
