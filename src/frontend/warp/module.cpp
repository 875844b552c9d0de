#include <algorithm>
#include <numbers>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/library.hpp"
#include "frontend/warp/dialect.hpp"
#include "frontend/warp/functions.hpp"
#include "frontend/warp/host.hpp"
#include "frontend/warp/parameters.hpp"
#include "frontend/warp/registrations.hpp"
#include "frontend/warp/tiles.hpp"
#include "frontend/warp/warp.hpp"

namespace tilec::warp {
namespace {

constexpr std::array kPreludes = {"scalars",        "checks",   "linear",   "rotations",
                                  "decompositions", "geometry", "sampling", "noise",
                                  "tiles",          "solvers",  "pivoting"};

/// Why a name of Warp's is out of reach, if it is.
std::optional<std::string> refusal(const std::string& name) {
  for (const char* stem :
       {"Mesh", "mesh_", "Bvh", "bvh_", "Volume", "volume_", "HashGrid", "hash_grid_", "Texture",
        "texture_", "tile_mesh_", "tile_bvh_", "tile_query_"}) {
    if (name.starts_with(stem))
      return "Warp's meshes, BVHs, volumes, hash grids and textures are not supported";
  }
  if (name.starts_with("indexed") || name.starts_with("fabric"))
    return "indexed and Fabric arrays are not supported";
  if (name == "func_native" || name == "address_of")
    return "native code snippets and addresses are not supported";
  return std::nullopt;
}

/// `warp`. Its library is read from the preludes, each when it is first needed.
class Module : public eval::NativeModule {
 public:
  using NativeModule::NativeModule;

  std::optional<Object> attribute(Evaluator& ev, const std::string& member) override {
    if (const auto found = contents.find(member); found != contents.end()) return found->second;
    if (const auto why = refusal(member))
      return make<eval::Unknown>(
          Diagnostic{.kind = ErrorKind::Unsupported, .message = cat("`wp.", member, "`: ", *why)},
          false);
    // Warp's versions keep these names in different submodules.
    for (const char* inner : {"types", "_src", "context", "math", "constants", "utils"}) {
      if (member == inner) return shared_from_this();
    }
    for (size_t i = 0; i < kPreludes.size(); ++i) {
      if (i == preludes_.size())
        preludes_.push_back(
            ev.program().load_prelude(cat("frontend/warp/library/", kPreludes.at(i), ".py")));
      const auto& source = *preludes_[i].as<eval::SourceModule>();
      const auto defines = [&](const syntax::Stmt& stmt) {
        return stmt.definition && stmt.definition->name == member;
      };
      if (std::ranges::none_of(source.tree.body, defines)) continue;
      return contents[member] = ev.attribute(preludes_[i], member);
    }
    return std::nullopt;
  }

  std::vector<std::string> attribute_names() const override {
    std::vector<std::string> names = NativeModule::attribute_names();
    for (const Object& prelude : preludes_)
      std::ranges::copy(prelude.entity()->attribute_names(), std::back_inserter(names));
    return names;
  }

 private:
  Objects preludes_;
};

Object kernel(Call& call) {
  auto& options = call.get<eval::Dict>("options");
  if (options.find(eval::make_string("retyped")) != nullptr)
    call.get<eval::Function>("func").set_attribute(call.ev, kRetyped, true);
  const Object* backward = options.find(eval::make_string("enable_backward"));
  if (Object* nested = options.find(eval::make_string("options"));
      nested != nullptr && nested->as<eval::Dict>() != nullptr)
    backward = nested->as<eval::Dict>()->find(eval::make_string("enable_backward"));
  const auto has_backward = backward != nullptr && !backward->is_none()
                                ? std::optional(backward->integer() != 0)
                                : std::nullopt;
  const Object decorate = make<Builtin>("kernel", "func", [has_backward](Call& inner) {
    return make_kernel(inner.get<eval::Function>("func"), has_backward);
  });
  return call.has("func") ? call.ev.call(decorate, {{call["func"]}}) : decorate;
}

Object make_struct(Call& call) {
  Evaluator& ev = call.ev;
  Type type{Type::Kind::Struct};
  if (call.has("fields")) {  // as a signature spells it
    type.name = call.string("c");
    const auto& fields = call.get<eval::Dict>("fields");
    for (const Object& name : fields.keys) type.fields.push_back(str(name));
    for (const Object& field : fields.values) type.parts.push_back(type_argument(ev, field));
    return type_object(type);
  }
  const auto& source = call.get<eval::Class>("c");
  type.name = source.name;
  for (const syntax::Parameter& field : source.fields) {
    type.fields.push_back(field.name);
    ev.at(field.span, [&] {
      if (!type.parts
               .emplace_back(type_argument(ev, ev.evaluate_in(source.scope, field.annotation)))
               .is_concrete())
        ev.fail("the fields of a struct cannot be generic");
      return Object();
    });
  }
  return type_object(type);
}

Object length(Call& call) {
  const Object& value = call["a"];
  if (value.as<Array>() != nullptr) return call.ev.item(call.ev.attribute(value, "shape"), 0);
  const Type type = type_of(value);
  return type.shape.empty() ? std::ssize(call.ev.items(value)) : type.shape[0];
}

Object reversed(Call& call) {
  const auto* range = call["range"].as<eval::Range>();
  if (range == nullptr || (is_constant(call["range"]) && Warp::of(call.ev).in_library))
    return call.ev.call(eval::python_builtins().at("reversed"), {{call["range"]}});
  return call.ev.call(Warp::of(call.ev).library(call.ev, "_reversed_range"), {range->parts()});
}

/// Lets the library refuse its arguments, at the line that called it.
Object require(Call& call) {
  if (!call.ev.truth(call["condition"])) call.ev.fail(join(call.rest("message"), "", eval::str));
  return {};
}

Members core_functions() {
  return eval::members({
      {"kernel", "func?, **options", kernel},
      {"Kernel", "func, key?, module?, **options", kernel},
      {"overload", "kernel, arg_types?", overload},
      {"struct", "c, fields?", make_struct},
      {"grad", "func", [](Call& call) { return slopes_of(call["func"]); }},
      {"constant", "x", [](Call& call) { return call["x"]; }},
      {"static", "expr",
       [](Call& call) {
         if (!is_constant(call["expr"]) || call["expr"].as<Tile>() != nullptr)
           call.ev.fail("the argument of `wp.static` has no value at compile time",
                        ErrorKind::StaticEval);
         return call["expr"];
       },
       true},
      {"tid", "", [](Call& call) { return Warp::of(call.ev).thread_id(call.ev, 0); }},
      {"block_dim", "", [](Call& call) { return Warp::of(call.ev).launch.block_dim; }},
      {"type", "value", [](Call& call) { return type_object(type_of(call["value"])); }},
      {"len", "a", length},
      {"reversed", "range", reversed},
      {"_require", "condition, *message", require},
      {"_has_change", "minor, difference",
       [](Call& call) {
         return Warp::of(call.ev).has_change(call.ev, static_cast<int>(call.integer("minor")),
                                             call.string("difference"));
       }},
      {"_is", "value, pattern",
       [](Call& call) {
         return type_argument(call.ev, call["pattern"]).accepts(type_of(call["value"]));
       }},
      {"_is_constant", "value", [](Call& call) { return is_constant(call["value"]); }},
      {"_zero", "dtype",
       [](Call& call) { return zero_of(call.ev, type_argument(call.ev, call["dtype"])); }},
      {"_as_type", "dtype",
       [](Call& call) { return type_object(type_argument(call.ev, call["dtype"])); }},
      {"_components", "value",
       [](Call& call) { return eval::make_tuple(call.get<Aggregate>("value").components); }},
  });
}

Object make_module(eval::Program& program) {
  Members all = core_functions();
  for (const Members& family : {type_members(), arithmetic_functions(), array_functions(),
                                tile_functions(), function_decorators(), printing_functions()})
    all.insert(family.begin(), family.end());
  all["_records"] = eval::make_list({});  // the types that entry points have taken so far
  all["_registrations"] = make<Registrations>();
  const frontend::Release release = program.versions.warp.value_or(frontend::Release{1, 17});
  all["__version__"] = eval::make_string(cat(release.major, '.', release.minor, ".0"));
  all["adjoint"] = make<AdjointTable>();
  using namespace std::numbers;
  for (const auto& [name, value] : std::map<std::string, double>{{"e", e},
                                                                 {"ln2", ln2},
                                                                 {"ln10", ln10},
                                                                 {"log2e", log2e},
                                                                 {"log10e", log10e},
                                                                 {"phi", phi},
                                                                 {"pi", pi},
                                                                 {"half_pi", pi / 2},
                                                                 {"tau", 2 * pi},
                                                                 {"inf", INFINITY},
                                                                 {"nan", NAN}}) {
    std::string capitals = name;
    for (char& letter : capitals) letter = static_cast<char>(std::toupper(letter));
    all[name] = all[capitals] = value;
  }
  return make<Module>("warp", all);
}

}  // namespace

void add_modules(eval::Program& program) {
  program.add_native_module("warp", make_module);
  add_host_module(program);
  for (const char* inner :
       {"warp.types", "warp._src", "warp._src.types", "warp.math", "warp.constants"})
    program.add_native_module(
        inner, [](eval::Program& all) { return all.native_module("warp").value_or(Object()); });
}

}  // namespace tilec::warp
