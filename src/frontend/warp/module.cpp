#include <algorithm>
#include <cmath>
#include <numbers>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/form.hpp"
#include "frontend/eval/library.hpp"
#include "frontend/warp/address_of.hpp"
#include "frontend/warp/arrays.hpp"
#include "frontend/warp/dialect.hpp"
#include "frontend/warp/functions.hpp"
#include "frontend/warp/host.hpp"
#include "frontend/warp/parameters.hpp"
#include "frontend/warp/registrations.hpp"
#include "frontend/warp/tiles.hpp"
#include "frontend/warp/warp.hpp"
#include "ir/type_rules.hpp"
#include "support/embedded.hpp"

namespace tilec::warp {
namespace {

constexpr std::array kPreludes = {
    "scalars",  "checks",     "linear",  "rotations",     "decompositions", "geometry",
    "sampling", "noise",      "tiles",   "solvers",       "pivoting",       "trees",
    "meshes",   "hash_grids", "volumes", "block_queries", "textures"};

/// The name under which the library has what Warp has several names for.
std::optional<std::string> synonym(const std::string& name) {
  static const std::map<std::string, std::string> kSynonyms = {
      {"MeshQuery", "BvhQuery"},
      {"MeshQueryAABB", "BvhQuery"},
      {"MeshQueryAABBTiled", "BvhQueryTiled"},
      {"bvh_query_aabb_tiled", "tile_bvh_query_aabb"},
      {"bvh_query_ray_tiled", "tile_bvh_query_ray"},
      {"bvh_query_next_tiled", "tile_bvh_query_next"},
      {"mesh_query_aabb_tiled", "tile_mesh_query_aabb"},
      {"mesh_query_aabb_next_tiled", "tile_bvh_query_next"},
      {"tile_mesh_query_aabb_next", "tile_bvh_query_next"},
  };
  const auto found = kSynonyms.find(name);
  return found != kSynonyms.end() ? std::optional(found->second) : std::nullopt;
}

/// Why a name of Warp's is out of reach, if it is.
std::optional<std::string> refusal(const std::string& name) {
  if (name.starts_with("indexedfabric") || name.starts_with("fabric"))
    return "Fabric arrays are not supported";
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
    if (const auto usual = synonym(member)) return attribute(ev, *usual);
    for (const char* name : kPreludes) {
      if (!defines(name, member)) continue;
      Object& prelude = preludes_[name];
      if (prelude.is_none()) prelude = ev.program().load_prelude(path_of(name));
      return contents[member] = ev.attribute(prelude, member);
    }
    return std::nullopt;
  }

  std::vector<std::string> attribute_names() const override {
    std::vector<std::string> names = NativeModule::attribute_names();
    for (const char* name : kPreludes)
      std::ranges::copy(definitions(name), std::back_inserter(names));
    return names;
  }

 private:
  static std::string path_of(const char* prelude) {
    return cat("frontend/warp/library/", prelude, ".py");
  }

  /// Its functions and classes. They are found in the text, since parsing every prelude would take
  /// longer than compiling a small kernel does.
  static std::vector<std::string> definitions(const char* prelude) {
    const std::string_view text = embedded_text(path_of(prelude));
    std::vector<std::string> names;
    for (const std::string_view start : {"\ndef ", "\nclass "}) {
      for (size_t at = text.find(start); at != std::string_view::npos; at = text.find(start, at)) {
        at += start.size();
        names.emplace_back(text.substr(at, text.find_first_of("(:", at) - at));
      }
    }
    return names;
  }

  static bool defines(const char* prelude, const std::string& name) {
    return std::ranges::count(definitions(prelude), name) != 0;
  }

  Members preludes_;
};

/// `wp.static`. A signature may capture `_statics`, the values that Warp found for expressions by
/// their text without spaces. They stand in for what cannot be evaluated here.
class Static : public eval::Form {
 public:
  Object expand(Evaluator& ev, const syntax::Expr& written) override {
    if (written.children.size() != 2) ev.fail("`wp.static` takes one argument");
    const syntax::Expr& expr =
        written[1].kind == syntax::Expr::Kind::Keyword ? written[1][0] : written[1];
    Object value;
    try {
      value = ev.in_mode(eval::Mode::Static, [&] { return ev.evaluate(expr); });
    } catch (const CompileError&) {
      const auto found = given(ev, std::string(expr.span.text()));
      if (!found) throw;
      value = *found;
    }
    if (!is_constant(value) || value.as<Tile>() != nullptr)
      ev.fail("the argument of `wp.static` has no value at compile time", ErrorKind::StaticEval);
    return value;
  }

 private:
  static std::optional<Object> given(Evaluator& ev, std::string text) {
    std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
    try {
      return ev.item(ev.lookup("_statics"), eval::make_string(text));
    } catch (const CompileError&) {
      return std::nullopt;
    }
  }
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

/// An IntEnum as a signature spells it, by its values: its source may take them from anywhere.
Object make_enum(Call& call) {
  const auto type = std::make_shared<eval::Class>();
  type->name = call.string("name");
  type->flavour = eval::Class::Flavour::IntEnum;
  for (const auto& [name, value] : call.get<eval::Dict>("values").named()) {
    const auto is_alias = [&, &value = value](const Object& member) {
      return equal(decay(member), value);
    };
    const auto same = std::ranges::find_if(type->enumerators, is_alias);
    type->members[name] =
        same != type->enumerators.end()
            ? *same
            : type->enumerators.emplace_back(make<eval::Instance>(
                  type, eval::NamedObjects{{"name", eval::make_string(name)}, {"value", value}}));
  }
  return type;
}

Object length(Call& call) {
  const Object& value = call["a"];
  if (type_of(value).is(Type::Kind::Array))
    return call.ev.item(call.ev.attribute(value, "shape"), 0);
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

/// Lets the library fail the launch.
Object expect(Call& call) {
  call.ev.builder().create(OpKind::Assert, {scalar_value(call.ev, call["condition"])}, {},
                           {.text = call.string("message"), .per_lane = true});
  return {};
}

/// Gives `index`, and hints that the arrays which it reads will soon be read at each of `later`.
Object foresee(Call& call) {
  Values indices = {scalar_value(call.ev, call["index"])};
  for (const Object& later : call.rest("later")) indices.push_back(scalar_value(call.ev, later));
  return call.ev.builder().value(OpKind::Foresee, indices, indices[0]->type);
}

/// Lets the library call a function of the runtime, with scalars and arrays.
Object call_runtime(Call& call) {
  Values operands;
  std::vector<std::string> places;
  for (const Object& argument : call.rest("arguments")) {
    auto* array = argument.as<Array>();
    places.push_back(cat('$', operands.size()));
    operands.push_back(array != nullptr ? array->memory() : scalar_value(call.ev, argument));
  }
  std::vector<ir::Type> results;
  if (call.has("gives"))
    results.push_back(ir::Type::scalar(type_argument(call.ev, call["gives"]).dtype));
  const std::string text =
      cat(results.empty() ? "" : "$r0 = ", call.string("name"), '(', join(places), ");");
  const ir::Op& op =
      call.ev.builder().create(OpKind::Native, operands, results, {.text = text, .per_lane = true});
  return results.empty() ? Object() : Object(op.result());
}

/// How many threads the launch has, as a float.
Object thread_count(Call& call) {
  const auto& launch = Warp::of(call.ev).launch;
  ir::Builder build = call.ev.builder();
  Value* count = build.filled(ir::Type::scalar(DType::F32), launch.tiled ? launch.block_dim : 1);
  for (int axis = 0; axis < ir::kMostGridAxes; ++axis) {
    Value* extent =
        build.value(OpKind::GridExtent, {}, ir::Type::scalar(DType::I32), {.axis = axis});
    count = build.apply(OpKind::Mul, {count, build.cast(extent, DType::F32)});
  }
  return count;
}

Members core_functions() {
  return eval::members({
      {"kernel", "func?, **options", kernel},
      {"Kernel", "func, key?, module?, **options", kernel},
      {"overload", "kernel, arg_types?", overload},
      {"struct", "c, fields?", make_struct},
      {"int_enum", "name, /, **values", make_enum},
      {"grad", "func", [](Call& call) { return slopes_of(call["func"]); }},
      {"constant", "x", [](Call& call) { return call["x"]; }},
      {"tid", "", [](Call& call) { return Warp::of(call.ev).thread_id(call.ev, 0); }},
      {"block_dim", "", [](Call& call) { return Warp::of(call.ev).launch.block_dim; }},
      {"type", "value", [](Call& call) { return type_object(type_of(call["value"])); }},
      {"len", "a", length},
      {"reversed", "range", reversed},
      {"_require", "condition, *message", require},
      {"_expect", "condition, message", expect},
      {"_foresee", "index, *later", foresee},
      {"_call", "name, *arguments, gives?", call_runtime},
      {"_thread_count", "", thread_count},
      {"_on_cpu", "",
       [](Call& call) {
         return call.ev.builder().value(OpKind::OnCpu, {}, ir::Type::scalar(DType::Bool));
       }},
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
  all["_chosen_minor"] = program.versions.warp ? Object(release.minor) : Object();
  all["static"] = make<Static>();
  all["address_of"] = address_of();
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
