#include <algorithm>

#include "frontend/warp/address_of.hpp"
#include "frontend/warp/dialect.hpp"
#include "frontend/warp/functions.hpp"
#include "frontend/warp/tiles.hpp"
#include "support/embedded.hpp"

namespace tilec::warp {
namespace {

using Kind = Type::Kind;

bool has_any(std::string_view code, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return code.find(word) != code.npos; });
}

/// Whether all that a snippet does is to wait for the other lanes of its block.
bool is_barrier(std::string_view code, int block_dim) {
  std::string statements;
  while (!code.empty()) {
    const std::string_view line = code.substr(0, code.find('\n'));
    code.remove_prefix(std::min(line.size() + 1, code.size()));
    std::string bare(line.substr(0, line.find("//")));
    std::erase_if(bare, [](unsigned char c) { return std::isspace(c) != 0; });
    if (bare != "#ifdefined(__CUDA_ARCH__)" && bare != "#ifdef__CUDA_ARCH__" && bare != "#endif")
      statements += bare;
  }
  constexpr int kWarpSize = 32;
  const bool waits_for_warp = statements == "__syncwarp();" ||
                              statements == "__syncwarp(0xffffffff);" ||
                              statements == "__syncwarp(0xffffffffu);";
  return statements == "WP_TILE_SYNC();" || statements == "__syncthreads();" ||
         (waits_for_warp && block_dim <= kWarpSize);
}

/// Builds a Native operation that calls a snippet as a lambda.
class NativeCall {
 public:
  explicit NativeCall(Evaluator& ev) : ev_(ev) {}

  /// Adds a parameter. If `final` is given, it gets what the snippet leaves in the parameter.
  void pass(const std::string& name, const Object& value, Object* final = nullptr) {
    const Type type = type_of(value);
    if (const auto* tile = value.as<Tile>()) {
      Value* memory = tile->memory(ev_);
      types_ += cat("using tile_", name, " = wp::tile_t<", cpp_type(type.element()), ", ",
                    Warp::of(ev_).launch.block_dim, ", ", join(type.shape), ">;\n");
      parameters_.push_back(cat("[[maybe_unused]] tile_", name, ' ', name));
      knows_lanes_ = true;
      const std::string array = operand(memory);
      return arguments_.push_back(cat("{{", array, ", ", lane(), "}}"));
    }
    const std::string spelt = cpp_type(type);
    parameters_.push_back(cat("[[maybe_unused]] ", spelt, final != nullptr ? "& " : " ", name));
    if (type.is(Kind::Array)) {
      auto* array = value.as<Array>();
      if (array != nullptr && ev_.truth(ev_.attribute(value, "_has_steps")))
        ev_.fail("a native snippet cannot take an indexed array, or a slice with a step",
                 ErrorKind::Unsupported);
      arguments_.push_back(
          array == nullptr ? "{}" : cat('{', operand(array->memory()), ", ", type.rank(), '}'));
      return;
    }
    if (final != nullptr || type.is(Kind::Struct) || type.is(Kind::Transform))
      return arguments_.push_back(copy(name, value, final));
    const std::string scalars =
        join(flatten(ev_, value), ", ", [&](Value* leaf) { return operand(leaf); });
    if (type.is(Kind::Scalar)) return arguments_.push_back(scalars);
    arguments_.push_back(type.is(Kind::Matrix) ? cat(spelt, "{{", scalars, "}}")
                                               : cat(spelt, '{', scalars, '}'));
  }

  /// Adds a parameter that points into a copy of a variable, whose last value `final` gets.
  void pass_address(const std::string& name, const VariableAddress& address, Object* final) {
    if (!addressed_.insert(address.variable.text).second)
      ev_.fail("a snippet can take only one address in each variable", ErrorKind::Unsupported);
    const std::string variable = copy(name, typed(ev_, ev_.evaluate(address.variable)), final);
    parameters_.push_back(cat("[[maybe_unused]] wp::uint64 ", name));
    arguments_.push_back(
        cat("reinterpret_cast<wp::uint64>(&", variable, ") + ", operand(address.offset)));
  }

  Object run(const std::string& snippet, const std::optional<Type>& returns) {
    Object result;
    if (returns) read_back("native_result", *returns, &result);
    if (has_any(snippet, {"WP_TILE_THREAD_IDX", "WP_TILE_BLOCK_DIM"})) name_lanes();
    std::string body;
    for (const char c : snippet) body += c == '$' ? "$$" : std::string(1, c);
    const std::string result_type = returns ? cpp_type(*returns) : "void";
    const std::string text =
        cat(types_, before_, returns ? "const auto native_result = " : "", "[](", join(parameters_),
            ") -> ", result_type, " {\n", body, "\n}(", join(arguments_), ");", after_);
    const ir::Op& op =
        ev_.builder().create(OpKind::Native, operands_, results_,
                             {.text = text, .scope = scope_of(snippet), .per_lane = true});
    const Values results = op.result_values();
    auto next = results.begin();
    for (const auto& [type, target] : targets_) {
      const auto first = std::exchange(next, next + std::ssize(leaves_of(type)));
      *target = unflatten(type, {first, next});
    }
    return result;
  }

 private:
  std::string operand(Value* value) {
    operands_.push_back(value);
    return cat('$', operands_.size() - 1);
  }

  std::string lane() {
    return operand(ev_.builder().value(OpKind::LaneId, {}, ir::Type::scalar(DType::I32)));
  }

  /// The size of the block is a macro, since a snippet may test it with `#if`.
  void name_lanes() {
    knows_lanes_ = true;
    parameters_.emplace_back("[[maybe_unused]] const int WP_TILE_THREAD_IDX");
    arguments_.push_back(lane());
    before_ += cat("#define WP_TILE_BLOCK_DIM ", Warp::of(ev_).launch.block_dim, '\n');
    after_ += "\n#undef WP_TILE_BLOCK_DIM";
  }

  std::string cpp_type(const Type& type) {
    switch (type.kind) {
      case Kind::Scalar:
        if (ir::is_narrow_float(type.dtype)) break;
        return type.dtype == DType::Bool ? "bool" : cat("wp::", type);
      case Kind::Vector:
      case Kind::Matrix:
        return cat(type.is(Kind::Vector) ? "wp::vec_t<" : "wp::mat_t<", join(type.shape), ", ",
                   cpp_type(type.element()), '>');
      case Kind::Quaternion: return cat("wp::quat_t<", cpp_type(type.element()), '>');
      case Kind::Transform: return cat("wp::transform_t<", cpp_type(type.element()), '>');
      case Kind::Array: return cat("wp::array_t<", cpp_type(type.element()), '>');
      case Kind::Struct: return struct_name(type);
      default: break;
    }
    ev_.fail(cat("a native snippet cannot take or give ", type), ErrorKind::Unsupported);
  }

  /// Defines the struct in front of the call, once.
  std::string struct_name(const Type& type) {
    const auto known = std::ranges::find(structs_, type, &std::pair<Type, std::string>::first);
    if (known != structs_.end()) return known->second;
    std::string fields;
    for (size_t i = 0; i < type.fields.size(); ++i)
      fields += cat(' ', cpp_type(type.parts[i]), ' ', type.fields[i], ';');
    const auto is_namesake = [&](const auto& other) { return other.first.name == type.name; };
    const std::string name = std::ranges::any_of(structs_, is_namesake)
                                 ? cat(type.name, '_', structs_.size())
                                 : type.name;
    types_ += cat("struct ", name, " {", fields, " };\n");
    return structs_.emplace_back(type, name).second;
  }

  /// A variable that starts as `value`. If `final` is given, it gets the variable's last value.
  std::string copy(const std::string& name, const Object& value, Object* final) {
    const Type type = type_of(value);
    std::string variable = cat("native_", name);
    before_ += cat(cpp_type(type), ' ', variable, " = {};\n");
    const Values scalars = flatten(ev_, value);
    auto scalar = scalars.begin();
    for (const Leaf& leaf : leaves_of(type))
      before_ += cat("wp::set_part(", variable, ", ", leaf.offset, ", ",
                     cpp_type(Type::scalar(leaf.dtype)), '{', operand(*scalar++), "});\n");
    if (final != nullptr) read_back(variable, type, final);
    return variable;
  }

  void read_back(const std::string& variable, const Type& type, Object* target) {
    for (const Leaf& leaf : leaves_of(type)) {
      const std::string part = cat("wp::part<", cpp_type(Type::scalar(leaf.dtype)), ">(", variable,
                                   ", ", leaf.offset, ')');
      after_ += cat("\n$r", results_.size(), " = ", type.is(Kind::Scalar) ? variable : part, ';');
      results_.push_back(ir::Type::scalar(leaf.dtype));
    }
    targets_.emplace_back(type, target);
  }

  /// Block, if the lanes work together in a way that running them one after another would miss.
  /// An `#else` is the author's version for the CPU, which in Warp has one lane a block.
  ir::MemoryScope scope_of(const std::string& snippet) const {
    const bool uses_block = has_any(snippet, {"__syncthreads", "WP_TILE_SYNC", "__shared__"});
    const bool uses_warp = has_any(snippet, {"__syncwarp", "_sync(", "__activemask", "threadIdx"});
    Warp& warp = Warp::of(ev_);
    warp.needs_whole_blocks = warp.needs_whole_blocks || uses_block || uses_warp;
    const bool has_own_version = has_any(snippet, {"#else"}) && !warp.launch.tiled && !knows_lanes_;
    return (uses_block || uses_warp) && !has_own_version && warp.launch.block_dim > 1
               ? ir::MemoryScope::Block
               : ir::MemoryScope::Device;
  }

  Evaluator& ev_;
  std::vector<std::string> parameters_;
  std::vector<std::string> arguments_;
  std::vector<std::pair<Type, std::string>> structs_;
  std::string types_;  ///< their definitions
  std::string before_;
  std::string after_;
  syntax::Names addressed_;
  bool knows_lanes_ = false;  ///< it shares out work among them
  Values operands_;
  std::vector<ir::Type> results_;
  std::vector<std::pair<Type, Object*>> targets_;
};

bool has_floats(const Type& type) {
  return type.is(Kind::Scalar) ? ir::is_float(type.dtype)
                               : std::ranges::any_of(type.parts, has_floats);
}

bool leads_to_floats(const Type& type) {
  return type.is(Kind::Array) ? has_floats(type) : std::ranges::any_of(type.parts, leads_to_floats);
}

bool is_copied_back(const Type& parameter) {
  return parameter.is(Kind::Reference) && !parameter.element().is(Kind::Array);
}

bool mentions(std::string_view code, const std::string& name) {
  const auto is_letter = [&](size_t at) {
    return at < code.size() &&
           (std::isalnum(static_cast<unsigned char>(code[at])) != 0 || code[at] == '_');
  };
  for (size_t at = code.find(name); at != code.npos; at = code.find(name, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + name.size()) && (at == 0 || code[at - 1] != '.'))
      return true;
  }
  return false;
}

/// Fails at a name of Warp's C++ that the runtime lacks. Where conditions or comments may hide one,
/// that is left to the C++ compiler.
void refuse_unknown_names(Evaluator& ev, std::string_view code) {
  constexpr std::string_view kPrefix = "wp::";
  constexpr std::array kHeaders = {"values", "tile", "mesh"};
  if (has_any(code, {"#if", "/*"})) return;
  for (size_t at = code.find(kPrefix); at != code.npos; at = code.find(kPrefix, at + 1)) {
    const std::string_view before = code.substr(0, at);
    if (has_any(before.substr(before.rfind('\n') + 1), {"//", "\""})) continue;
    const std::string_view rest = code.substr(at + kPrefix.size());
    const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const std::string name(rest.begin(), std::ranges::find_if_not(rest, is_letter));
    const auto defines_it = [&](const char* header) {
      return mentions(embedded_text(cat("runtime/warp/", header, ".hpp")), name);
    };
    if (name.starts_with("vec") || std::ranges::any_of(kHeaders, defines_it)) continue;
    ev.fail(cat("this native snippet uses `wp::", name, "`, which tilec does not have"),
            ErrorKind::Unsupported);
  }
}

/// `values` are the function's parameters, the adjoint of its result if it has one, and the adjoint
/// of what it leaves in each reference.
void run_adjoint(Evaluator& ev, Func& func, const Objects& values) {
  const auto& parameters = func.function->definition->parameters;
  AdjointTable table;
  NativeCall call(ev);
  Objects sums(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) call.pass(parameters[i].name, values[i]);
  const auto references = std::ranges::count_if(func.types(ev), is_copied_back);
  auto left = values.end() - references;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Type type = type_of(values[i]);
    const Object first = is_copied_back(func.types(ev)[i]) ? *left++
                         : has_floats(type)                ? table.item(ev, values[i])
                                                           : zero_of(ev, type);
    call.pass("adj_" + parameters[i].name, first, type.is(Kind::Array) ? nullptr : &sums[i]);
  }
  if (values.size() > parameters.size() + references)
    call.pass("adj_ret", values[parameters.size()]);
  call.run(func.snippet->code, {});
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!sums[i].is_none() && has_floats(type_of(sums[i])))
      table.assign(ev, values[i], {.value = sums[i]});
  }
}

}  // namespace

Object run_snippet(Evaluator& ev, Func& func, Objects& values) {
  Warp& warp = Warp::of(ev);
  const syntax::Definition& definition = *func.function->definition;
  const Snippet& snippet = *func.snippet;
  if (warp.on_host) ev.fail("a native snippet has no value at compile time", ErrorKind::StaticEval);
  if (is_barrier(snippet.code, warp.launch.block_dim)) {
    refuse_gradient(ev, "a kernel with a barrier has no gradient");
    ev.builder().create(OpKind::SyncLanes, {});
    return {};
  }
  for (Object& value : values) value = typed(ev, value);
  if (snippet.is_adjoint) {
    run_adjoint(ev, func, values);
    return {};
  }
  refuse_unknown_names(ev, snippet.code);
  if (!func.returns) func.returns = annotated_type_or_any(ev, *func.function, definition.returns);
  const auto returns = func.returns->is_concrete() ? func.returns : std::nullopt;
  if (snippet.code.empty() && !returns) return {};
  NativeCall call(ev);
  bool takes_floats = false;
  bool gives_floats = returns && has_floats(*returns);
  for (size_t i = 0; i < values.size(); ++i) {
    if (const Object given = values[i]; given.as<VariableAddress>() != nullptr) {
      call.pass_address(definition.parameters[i].name, *given.as<VariableAddress>(), &values[i]);
      continue;
    }
    const Type type = type_of(values[i]);
    if (type.is(Kind::Tile))
      refuse_gradient(ev, "a native snippet that takes a tile has no gradient");
    const bool is_reference = func.types(ev)[i].is(Kind::Reference) && !type.is(Kind::Tile);
    call.pass(definition.parameters[i].name, reachable(ev, values[i]),
              is_reference ? &values[i] : nullptr);
    takes_floats = takes_floats || has_floats(type);
    gives_floats = gives_floats || (has_floats(type) && is_reference) || leads_to_floats(type);
  }
  if (takes_floats && gives_floats && warp.adjoints == nullptr)
    refuse_gradient(ev,
                    cat("`", definition.name,
                        "` is native code, and has no gradient here; give it an `adj_snippet`"));
  return call.run(snippet.code, returns);
}

bool has_adjoint_for_references(Evaluator& ev, Func& func, const std::vector<size_t>& changed) {
  const auto& parameters = func.function->definition->parameters;
  return func.gradient->snippet &&
         std::ssize(changed) == std::ranges::count_if(func.types(ev), is_copied_back) &&
         std::ranges::none_of(changed, [&](size_t i) {
           return mentions(func.gradient->snippet->code, parameters[i].name);
         });
}

void add_snippets(Evaluator& ev, Func& func, const Object& forward, const Object& adjoint,
                  const Object& replay) {
  const auto version = [&](const Object& code, bool is_adjoint) {
    if (code.as<eval::String>() == nullptr) ev.fail("a native snippet must be a string");
    auto made = std::make_shared<Func>(func.function, nullptr, func.types(ev));
    made->returns = func.returns;
    made->snippet = Snippet{str(code), is_adjoint};
    return made;
  };
  func.snippet = version(forward, false)->snippet;
  if (!adjoint.is_none()) func.gradient = version(adjoint, true);
  if (!replay.is_none()) func.replay = version(replay, false);
}

}  // namespace tilec::warp
