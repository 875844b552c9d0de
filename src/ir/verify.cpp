#include "ir/verify.hpp"

#include <algorithm>
#include <memory_resource>
#include <unordered_set>

#include "ir/queries.hpp"
#include "ir/type_rules.hpp"

namespace tilec::ir {
namespace {

bool is_gpu_type(const Type& type) {
  return !type.layout.empty() || type.is_shared() || type.is_pipeline();
}

bool reads_lanes(const Op& op) {
  return op.kind == OpKind::LaneId || op.kind == OpKind::ActiveLanes ||
         op.kind == OpKind::ThreadId || op.kind == OpKind::LanesToTile;
}

bool suits_host(const Op& op) {
  const bool has_tiles = std::ranges::any_of(
      op.results, [](const auto& result) { return result->type.is_tile() && result->rank() > 0; });
  switch (op.kind) {
    case OpKind::Constant:
    case OpKind::GridExtent:
    case OpKind::NoArray:
    case OpKind::Extent:
    case OpKind::Stride:
    case OpKind::RawMemory:
    case OpKind::Overlaps:
    case OpKind::If:
    case OpKind::For:
    case OpKind::While: return !has_tiles;
    default: return !has_tiles && (op.is(HostOnly) || op.is(Elementwise));
  }
}

/// Throws its first fault as a CompileError.
class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel) {}

  void run() {
    check_header();
    for (const Function& function : kernel_.functions) check(function);
    check(*kernel_.requirements);
    check(*kernel_.body);
    const Values& facts = kernel_.requirements->yields;
    if (facts.size() > 1 || (facts.size() == 1 && facts[0]->type != Type::scalar(DType::Bool)))
      fail(nullptr, "has requirements that yield something other than one bool");
  }

 private:
  void check_header() const {
    const std::vector<Parameter>& parameters = kernel_.parameters;
    for (const Region* root : {kernel_.body.get(), kernel_.requirements.get()}) {
      if (!std::ranges::equal(root->arguments, parameters, {}, &Value::type, &Parameter::type))
        fail(nullptr, "needs one argument for each parameter, of its type");
    }
    for (const Parameter& parameter : parameters) {
      if (is_gpu_type(parameter.type)) fail(nullptr, cat("cannot be passed a ", parameter.type));
      if (parameter.extents.size() != parameter.type.shape.size() ||
          parameter.strides.size() != parameter.type.shape.size())
        fail(nullptr, cat("needs an extent and a stride for each axis of `", parameter.name, '`'));
      if (parameter.marks && static_cast<size_t>(parameter.marks->gradient) >= parameters.size())
        fail(nullptr, cat("has no parameter for `", parameter.name, "` to mark"));
    }
    if ((kernel_.stage == Stage::Cuda) != kernel_.gpu.has_value())
      fail(nullptr, "must have a `gpu` variant at the stage Cuda, and at no other");
    const LaunchForm& launch = kernel_.launch;
    if (launch.block_dim < (launch.grid == GridKind::Threads ? 1 : 0) ||
        launch.most_rank > kMostGridAxes || launch.least_rank > launch.most_rank)
      fail(nullptr, "has a launch form that no grid fits");
  }

  void check(const Function& function) {
    check(*function.body);
    walk(*function.body, [&](const Op& op) {
      if (kernel_.stage <= Stage::Settled && (op.is(Reads) || op.is(Writes)))
        fail(&op, "cannot be in a function before a target's passes");
    });
    const auto is_argument = [&](int i) {
      return i >= 0 && i < std::ssize(function.body->arguments);
    };
    if (!std::ranges::all_of(function.vectors, is_argument))
      fail(nullptr, cat("has `vectors` that are no arguments of `", function.name, '`'));
    if (!functions_.emplace(function.name, function.body.get()).second)
      fail(nullptr, cat("has two functions named `", function.name, '`'));
  }

  void check_call(const Op& call) const {
    const auto found = functions_.find(call.attributes.text);
    if (found == functions_.end()) fail(&call, "names no function that is defined before it");
    const Region& body = *found->second;
    if (!std::ranges::equal(call.operands, body.arguments, {}, &Value::type, &Value::type) ||
        !std::ranges::equal(call.results, body.yields, {}, &Value::type, &Value::type))
      fail(&call, "needs operands and results of its function's types");
  }

  void check(const Region& region) {
    for (const auto& argument : region.arguments) {
      if (argument->region != &region) fail(region.parent, "has another region's argument");
      defined_.insert(argument.get());
    }
    for (const auto& op : region.ops) {
      if (op->parent != &region) fail(op.get(), "has the wrong parent");
      check(*op);
    }
    if (!all_defined(region.yields))
      fail(region.parent, "yields a value that is not defined there");
    if (region.parent == nullptr) return defined_.clear();
    for (const auto& argument : region.arguments) defined_.erase(argument.get());
    for (const auto& op : region.ops) {
      for (const auto& result : op->results) defined_.erase(result.get());
    }
  }

  void check(const Op& op) {
    if (!all_defined(op.operands)) fail(&op, "uses a value that is not defined there");
    for (const auto& inner : op.regions) {
      if (inner->parent != &op) fail(&op, "has another operation's region");
      check(*inner);
    }
    if (const std::optional<std::string> lack = broken_type_rule(op)) fail(&op, "needs " + *lack);
    check_attributes(op);
    if (op.kind == OpKind::Call) check_call(op);
    if (const char* reason = why_illegal(op))
      fail(&op, cat("is not legal at the stage ", kernel_.stage, ": ", reason));
    for (const auto& result : op.results) {
      if (result->op != &op) fail(&op, "has another operation's result");
      defined_.insert(result.get());
    }
  }

  bool may_have(const Op& op, Attribute attribute) const {
    const bool places = attribute == Attribute::bytes || attribute == Attribute::offset ||
                        attribute == Attribute::in_workspace;
    if (attribute >= Attribute::fused && attribute <= Attribute::steps) {
      const bool of_any =
          attribute == Attribute::fused ? op.is(Pure) : attribute <= Attribute::shares;
      return kernel_.stage == Stage::Cpu && (of_any || takes_attribute(op.kind, attribute));
    }
    return takes_attribute(op.kind, attribute) || (places && kernel_.stage == Stage::Cuda);
  }

  void check_attributes(const Op& op) const {
    static const Attributes kUsual;
#define ATTRIBUTE(type, name, initial)                                     \
  if (op.attributes.name != kUsual.name && !may_have(op, Attribute::name)) \
    fail(&op, "does not take the attribute `" #name "`");
#include "ir/attributes.def"
#undef ATTRIBUTE
  }

  const char* why_illegal(const Op& op) const {
    const Stage stage = kernel_.stage;
    if (op.is(HostOnly) && !kernel_.host) return "only a host function has it";
    if (kernel_.host && !suits_host(op)) return "a host function computes only scalars and views";
    if (op.is(SourceOnly) && stage != Stage::Source) return "custom calls have been inlined";
    if (op.is(Gpu) && stage != Stage::Cuda) return "only the CUDA passes make it";
    if ((op.is(Cpu) || (op.kind == OpKind::For && op.attributes.per_lane)) && stage != Stage::Cpu)
      return "only the CPU passes make it";
    if (stage == Stage::Cuda) return nullptr;
    if (std::ranges::any_of(op.results,
                            [](const auto& result) { return is_gpu_type(result->type); }))
      return "only the CUDA passes choose layouts and shared memory";
    if (reads_lanes(op) && kernel_.launch.block_dim == 0) return "the kernel has no lanes";
    if (stage >= Stage::Settled && stage != Stage::Cuda && computes_on_narrow_floats(op))
      return "the arithmetic of narrow floats has been widened";
    const bool mixes_lanes = op.kind == OpKind::Uniform || op.kind == OpKind::LanesToTile ||
                             (op.kind == OpKind::Alloc && op.attributes.per_lane);
    return stage == Stage::Cpu && mixes_lanes ? "lanes have become loops" : nullptr;
  }

  bool all_defined(const Values& values) const {
    return std::ranges::all_of(values,
                               [&](const Value* value) { return defined_.contains(value); });
  }

  [[noreturn]] void fail(const Op* op, std::string_view problem) const {
    throw CompileError(ErrorKind::Type, op != nullptr ? op->location : kernel_.location,
                       cat('`', op != nullptr ? to_string(op->kind) : kernel_.name, "` ", problem));
  }

  const Kernel& kernel_;
  std::unordered_map<std::string_view, const Region*> functions_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_set<const Value*> defined_{&arena_};
};

}  // namespace

std::optional<Diagnostic> find_fault(const Kernel& kernel) {
  try {
    Verifier(kernel).run();
    return std::nullopt;
  } catch (const CompileError& error) {
    return error.diagnostic;
  }
}

void verify(const Kernel& kernel, std::string_view step) {
  if (const std::optional<Diagnostic> fault = find_fault(kernel)) {
    internal_error(cat("after ", step, ", in `", kernel.name, "` at ",
                       short_position(fault->location.span), ", ", fault->message));
  }
}

}  // namespace tilec::ir
