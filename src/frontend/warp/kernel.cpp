#include <algorithm>

#include "frontend/warp/arrays.hpp"
#include "frontend/warp/dialect.hpp"
#include "frontend/warp/functions.hpp"
#include "frontend/warp/launches.hpp"
#include "frontend/warp/parameters.hpp"
#include "frontend/warp/rewrites.hpp"
#include "frontend/warp/warp.hpp"
#include "ir/control.hpp"
#include "ir/print.hpp"

namespace tilec::warp {
namespace {

/// What a kernel's body needs of its blocks.
struct Needs {
  bool tiles = false;
  bool lanes = false;  ///< it has an effect for each lane, or tells the lanes apart
};

Needs needs_of(ir::Region& body) {
  Needs needs;
  ir::walk(body, [&](const ir::Op& op) { needs.lanes = needs.lanes || op.attributes.per_lane; });
  ir::for_each_use(body, [&](const Value* value) {
    needs.tiles = needs.tiles || (value->type.is_tile() && value->rank() > 0);
    for (const OpKind kind : {OpKind::LaneId, OpKind::LanesToTile, OpKind::ActiveLanes})
      needs.lanes = needs.lanes || value->made_by(kind) != nullptr;
  });
  return needs;
}

/// An array that the kernel tests may be null.
void mark_nullable(ir::Kernel& kernel) {
  Values tested;
  for (const ir::Op* test : ir::find_ops(*kernel.body, OpKind::IsNull))
    tested.push_back(test->operands[0]);
  for (size_t i = 0; i < tested.size(); ++i) {
    const Value* array = tested[i];
    if (array->region == kernel.body.get()) kernel.parameters[array->index()].nullable = true;
    for (Value* source : ir::incoming_values(array)) {
      if (std::ranges::count(tested, source) == 0) tested.push_back(source);
    }
  }
}

/// Exports the numbers that the kernel's own code takes from outside, such as its tile sizes.
void export_constants(Evaluator& ev, const eval::Function& function, ir::Kernel& kernel) {
  syntax::Names seen = eval::local_names(*function.definition);
  const auto visit = [&](const syntax::Expr& expr) {
    if (expr.kind != syntax::Expr::Kind::Name || !seen.insert(expr.text).second) return;
    for (eval::Scope* scope = function.closure.get(); scope != nullptr;
         scope = scope->parent.get()) {
      const auto found = ev.find_in(*scope, expr.text);
      if (!found) continue;
      if (found->is_bool()) {
        kernel.constants.push_back({expr.text, found->integer() == 1});
      } else if (const auto whole = found->integer()) {
        kernel.constants.push_back({expr.text, *whole});
      } else if (const auto real = found->real()) {
        kernel.constants.push_back({expr.text, *real});
      }
      return;
    }
  };
  syntax::walk_nested_expressions(function.definition->body, visit);
}

/// Whether the file has `wp.set_module_options({"enable_backward": False})`.
bool module_forbids_backward(const eval::Function& function) {
  bool forbids = false;
  const auto visit = [&](const syntax::Expr& pair) {
    forbids =
        forbids || (pair.kind == syntax::Expr::Kind::Pair && pair[0].text == "enable_backward" &&
                    pair[1].kind == syntax::Expr::Kind::False);
  };
  for (const syntax::Stmt& stmt : function.closure->module.tree.body) {
    const bool is_call = stmt.kind == syntax::Stmt::Kind::Expression &&
                         stmt.exprs[0].kind == syntax::Expr::Kind::Call;
    if (is_call && stmt.exprs[0][0].text == "set_module_options")
      syntax::walk(stmt.exprs[0], visit);
  }
  return forbids;
}

/// Of the last of an array's own axes. An indexed array is a record, and is left alone.
void promise_contiguous(ir::Parameter& array, int rank) {
  if (array.record || array.strides[rank - 1] != ir::kDynamic) return;
  array.strides[rank - 1] = ir::element_count({array.extents.begin() + rank, array.extents.end()});
}

/// A null array has no elements, whatever was promised.
void use_promised_extents(ir::Kernel& kernel) {
  ir::ValueMap known;
  for (ir::Op* op : ir::find_ops(*kernel.body, OpKind::Extent)) {
    if (op->operands[0]->region != kernel.body.get()) continue;
    const ir::Parameter& array = kernel.parameters[op->operands[0]->index()];
    const int64_t extent = array.extents[op->attributes.axis];
    if (extent != ir::kDynamic && !array.nullable)
      known[op->result()] = ir::Builder::before(*op).integer(extent, DType::I64);
  }
  ir::replace_uses(*kernel.body, known);
}

class Kernel : public eval::KernelObject {
 public:
  Kernel(eval::Function& body, std::optional<bool> has_backward)
      : KernelObject(body), has_backward_(has_backward) {}

  ir::Kernel compile(eval::Program& program, const eval::Signature& signature,
                     std::vector<Diagnostic>& notes) override {
    signature.check_options({"backward", "wrt", "keep_grads", "deterministic", "one_launch",
                             "tiled", "block_dim", "grid_rank", "contiguous"});
    const LaunchOptions options = launch_options(program, signature);
    Launch launch{options.tiled.value_or(false), options.block_dim.value_or(Launch().block_dim),
                  options.grid_rank};
    ir::Kernel built = compile_as(program, signature, options.tiled.has_value(), launch, notes);
    if (options.doubt && depends_on_block_dim(program, signature, built, launch)) {
      throw CompileError(
          {Severity::Error,
           ErrorKind::Signature,
           *options.doubt,
           cat("the result of `", built.python_name,
               "` depends on `block_dim`, and its launches do not give one known value"),
           {"complete this line and add it to the file:",
            cat("# tilec: ", built.python_name, " = ", built.python_name, '(',
                suggest_arguments(program), ").options(block_dim=...)")}});
    }
    return built;
  }

  bool takes_block_dim() const override { return true; }

  Object with_types(eval::NamedObjects types) const {
    const auto copy = std::make_shared<Kernel>(*this);
    copy->presets = std::move(types);
    return copy;
  }

  std::string suggest_arguments(eval::Program& program) override {
    Evaluator ev(program);
    std::vector<std::string> open;
    for (const syntax::Parameter& parameter : function->definition->parameters) {
      try {
        const Type type = annotated_type(ev, *function, parameter.annotation);
        if (!type.is_concrete())
          open.push_back(cat(parameter.name, '=', signature_text(assumed_type(type))));
      } catch (const CompileError&) {
        open.push_back(parameter.name + "=...");
      }
    }
    return join(open);
  }

 private:
  bool depends_on_block_dim(eval::Program& program, const eval::Signature& signature,
                            const ir::Kernel& built, Launch launch) {
    const Needs needs = needs_of(*built.body);
    launch.tiled = built.launch.grid == ir::GridKind::Blocks;
    if (needs.lanes ? needs.tiles || launch.tiled : needs.tiles && !launch.tiled) return true;
    launch.block_dim /= 2;
    std::vector<Diagnostic> notes;
    try {
      ir::Kernel other = evaluate(program, signature, launch, notes);
      other.launch = built.launch;
      return to_string(other) != to_string(built);
    } catch (const CompileError&) {
      return true;
    }
  }

  /// Unless `is_told`, a kernel that only works on tiles is taken to be tiled.
  ir::Kernel compile_as(eval::Program& program, const eval::Signature& signature, bool is_told,
                        Launch launch, std::vector<Diagnostic>& notes) {
    ir::Kernel built = evaluate(program, signature, launch, notes);
    const Needs needs = needs_of(*built.body);
    if (is_told || !needs.tiles) return built;
    if (needs.lanes) {
      throw CompileError({Severity::Error,
                          ErrorKind::Signature,
                          built.location,
                          cat('`', built.python_name,
                              "` has both tile operations and per-thread effects, so its signature "
                              "must say how it is launched"),
                          {"add `.options(tiled=True, block_dim=...)` for `wp.launch_tiled`, with "
                           "`grid_rank=...` if the last id is the lane",
                           "add `.options(tiled=False, block_dim=...)` for `wp.launch`"}});
    }
    launch.tiled = true;
    notes.clear();
    return evaluate(program, signature, launch, notes);
  }

  ir::Kernel evaluate(eval::Program& program, const eval::Signature& signature,
                      const Launch& launch, std::vector<Diagnostic>& notes) {
    const syntax::Definition& definition = *function->definition;
    ir::Kernel built{
        .python_name = definition.name,
        .location = {definition.span},
        .arrays_may_alias = true,
        .forbids_backward = !has_backward_.value_or(!module_forbids_backward(*function))};
    Warp dialect(program, launch, *built.body);
    Evaluator ev(program, dialect, *built.body);
    dialect.in_library = function->closure->module.is_prelude;
    if (!function->attribute(ev, kRetyped)) dialect.file = &function->closure->module;
    const Object* contiguous = find_named(signature.options, "contiguous");
    Objects arguments;
    for (const syntax::Parameter& parameter : definition.parameters) {
      arguments.push_back(ev.at(parameter.span, [&] {
        return declare_parameter(ev, built, *function, parameter,
                                 find_named(signature.arguments, parameter.name), notes);
      }));
      const auto* array = arguments.back().as<Array>();
      if (array != nullptr && contiguous != nullptr && ev.truth(*contiguous))
        promise_contiguous(built.parameters.back(), array->type.rank());
    }
    ev.at(definition.span, [&] {
      if (dialect.file != nullptr) attach_gradients(ev, *function);
      if (!function->call_with(ev, arguments).is_none()) ev.fail("a kernel cannot return a value");
      export_constants(ev, *function, built);
      return Object();
    });
    built.gradient_error = dialect.gradient_error
                               ? dialect.gradient_error
                               : untracked_access(*built.body, dialect.addressed);
    if (dialect.needs_whole_blocks)
      ir::Builder::at_start(*built.body, built.location).create(OpKind::SyncLanes, {});
    promote_buffers(*built.body);
    find_mixed_factors(*built.body);
    mark_nullable(built);
    use_promised_extents(built);
    signature.add_requirements(program, dialect, built, arguments);
    built.launch = {ir::GridKind::Threads, 1, 4, launch.block_dim};
    if (launch.tiled) {
      built.launch = {ir::GridKind::Blocks, launch.grid_rank.value_or(dialect.most_ids),
                      launch.grid_rank.value_or(4),
                      needs_of(*built.body).lanes ? launch.block_dim : 0};
    }
    if (built.launch.block_dim != 0) {
      count_trips(*built.body);
    } else {
      for (ir::Op* unused : ir::find_ops(*built.body, OpKind::LaneId)) unused->erase();
    }
    return built;
  }

  const std::optional<bool> has_backward_;
};

}  // namespace

Object overload(Call& call) {
  Evaluator& ev = call.ev;
  const auto* stub = call["kernel"].as<eval::Function>();
  const syntax::Expr name{syntax::Expr::Kind::Name, ev.here().span,
                          stub != nullptr ? stub->definition->name : ""};
  const Object generic =
      stub != nullptr ? ev.evaluate_in(stub->closure, name, eval::Mode::Host) : call["kernel"];
  const auto* kernel = generic.as<Kernel>();
  if (kernel == nullptr || (stub != nullptr && ev.host_run() == nullptr)) return generic;
  const auto& parameters = kernel->function->definition->parameters;
  eval::NamedObjects types;
  if (stub != nullptr) {
    for (const syntax::Parameter& parameter : stub->definition->parameters)
      types.emplace_back(parameter.name, stub->annotation(ev, parameter.annotation));
  } else if (const auto* named = call["arg_types"].as<eval::Dict>()) {
    types = named->named();
  } else {
    const Objects listed = ev.items(call["arg_types"]);
    if (listed.size() != parameters.size())
      ev.fail(cat("the kernel has ", parameters.size(), " parameters, not ", listed.size()));
    for (const Object& type : listed) types.emplace_back(parameters[types.size()].name, type);
  }
  for (auto& [name, type] : types) type = type_object(type_argument(ev, type));
  return kernel->with_types(types);
}

Object make_kernel(eval::Function& function, std::optional<bool> has_backward) {
  return make<Kernel>(function, has_backward);
}

}  // namespace tilec::warp
