// The front end inlines every call, so that each pass sees whole kernels. An operation still knows
// the calls that led to it. This pass finds the runs of scalar operations that one call left,
// groups those that differ only in the values they read, and makes a function of each group that is
// worth it, the innermost calls first.

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "analysis/divergence.hpp"
#include "ir/access.hpp"
#include "ir/builder.hpp"
#include "ir/control.hpp"
#include "ir/queries.hpp"
#include "passes/passes.hpp"

namespace tilec::passes {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

constexpr size_t kDeepestCall = 8;
constexpr int64_t kLarge = 80;       ///< operations, from which one call is enough
constexpr int64_t kLeastSaved = 60;  ///< otherwise, over all the calls

/// Whether an operation needs nothing but its operands: no tile, no id, and no other thread.
bool can_leave_kernel(const Op& op) {
  const auto is_plain = [](const auto& value) {
    return value->type.is_scalar() || value->type.is_array() || value->type.is_list();
  };
  if (op.is(ir::Gpu) || op.is(ir::Cpu) || op.attributes.bytes > 0 || op.attributes.accumulates ||
      !std::ranges::all_of(op.operands, is_plain) || !std::ranges::all_of(op.results, is_plain))
    return false;
  if (ir::Access::matches(op)) {
    return op.is(ir::Writes) == op.attributes.per_lane &&
           (op.kind == OpKind::Atomic || op.attributes.order == ir::MemoryOrder::Weak);
  }
  if (op.is(ir::Control)) return !op.attributes.per_lane;
  return op.kind == OpKind::Call || op.kind == OpKind::Constant ||
         (op.is(ir::Pure) && !op.operands.empty() && op.kind != OpKind::Uniform);
}

/// Neighbouring operations of one inlined call, without its constants.
struct Run {
  const CallSite* site;
  const analysis::Divergence* lanes;  ///< in a loop over vectors of lanes
  std::vector<Op*> ops = {};
  int64_t size = 0;
  std::vector<Value**> inputs = {};  ///< each use of a constant, or of a value from outside
  ir::Values results = {};           ///< of `ops`
  std::vector<bool> escapes = {};    ///< for each of those
};

/// Fills in runs, and gives equal numbers for those that can share a function.
class Describer {
 public:
  explicit Describer(ir::Region& body) : uses_(ir::count_uses(body)) {}

  std::vector<int64_t> describe(Run& run) {
    key_ = {run.lanes != nullptr ? 1 : 0};
    std::unordered_map<const Value*, int64_t>().swap(places_);
    for (Op* op : run.ops) {
      add(*op, run);
      std::ranges::copy(op->result_values(), std::back_inserter(run.results));
    }
    for (const Value* result : run.results) run.escapes.push_back(uses_[result] > 0);
    return key_;
  }

 private:
  void add(Op& op, Run& run) {
    if (op.kind == OpKind::Constant) return;
    ++run.size;
    std::vector<ir::Attributes>& seen = attributes_[op.kind];
    const auto same = std::ranges::find(seen, op.attributes) - seen.begin();
    if (same == std::ssize(seen)) seen.push_back(op.attributes);
    key_.insert(key_.end(), {static_cast<int64_t>(op.kind), same, std::ssize(op.operands)});
    for (Value*& operand : op.operands)
      add_use(operand, run, op.kind == OpKind::For && &operand == &op.operands[2]);
    for (const auto& region : op.regions) {
      for (const auto& argument : region->arguments) define(argument.get());
      for (const auto& inner : region->ops) add(*inner, run);
      key_.push_back(-1 - std::ssize(region->yields));
      for (Value*& yielded : region->yields) add_use(yielded, run, false);
    }
    for (const auto& result : op.results) define(result.get());
  }

  void add_type(const ir::Type& type) {
    key_.insert(key_.end(),
                {static_cast<int>(type.kind), static_cast<int>(type.dtype), type.rank()});
  }

  void define(const Value* value) {
    add_type(value->type);
    places_.emplace(value, std::ssize(places_));
  }

  /// A loop's step and a mask must stay the constants that they are.
  void add_use(Value*& use, Run& run, bool is_step) {
    if (const auto place = places_.find(use); place != places_.end()) {
      --uses_[use];
      return key_.push_back(place->second);
    }
    run.inputs.push_back(&use);
    key_.push_back(run.lanes != nullptr && run.lanes->varies(use) ? -2 : -1);
    add_type(use->type);
    const auto constant =
        is_step || use->dtype() == ir::DType::Bool ? use->constant() : std::nullopt;
    key_.insert(key_.end(),
                {constant ? 1 : 0, constant ? static_cast<int64_t>(constant->as_int()) : 0});
  }

  ir::UseCounts uses_;  ///< those that no run has accounted for as its own
  std::map<OpKind, std::vector<ir::Attributes>> attributes_;
  std::vector<int64_t> key_;
  std::unordered_map<const Value*, int64_t> places_;
};

/// The runs that one function can stand for.
class Group {
 public:
  explicit Group(std::vector<Run> runs) : runs_(std::move(runs)), first_(runs_[0]) {
    std::map<std::vector<std::pair<Value*, ir::Scalar>>, int> columns;
    for (size_t i = 0; i < first_.inputs.size(); ++i) {
      std::vector<std::pair<Value*, ir::Scalar>> column;
      for (const Run& run : runs_) {
        const auto constant = (*run.inputs[i])->constant();
        column.emplace_back(constant ? nullptr : *run.inputs[i], constant.value_or(ir::Scalar()));
      }
      if (column[0].first == nullptr &&
          std::ranges::count(column, column[0]) == std::ssize(runs_)) {
        argument_of_.push_back(kBuiltIn);
        continue;
      }
      const auto [entry, is_new] = columns.emplace(column, static_cast<int>(passed_.size()));
      if (is_new) passed_.push_back(i);
      argument_of_.push_back(entry->second);
    }
    for (size_t i = 0; i < first_.results.size(); ++i) {
      if (std::ranges::any_of(runs_, [&](const Run& run) { return run.escapes[i]; }))
        returned_.push_back(i);
    }
  }

  const std::string& callee() const { return first_.site->callee; }

  bool is_worth_a_function() const {
    // The results of a call on vectors are all vectors.
    if (first_.lanes != nullptr &&
        (vector_arguments().empty() || !std::ranges::all_of(returned_, [&](size_t i) {
           return first_.lanes->varies(first_.results[i]);
         })))
      return false;
    const int64_t saved = first_.size - 1 - std::ssize(returned_) - std::ssize(passed_) / 4;
    return saved >= kLarge || saved * (std::ssize(runs_) - 1) >= kLeastSaved;
  }

  /// Puts a call after each run, and records its results. The first run moves into the function,
  /// and the others into `discarded`.
  ir::Function outline(const std::string& name, ir::ValueMap& replaced, ir::Region& discarded) {
    ir::Function function{name, vector_arguments()};
    for (const Run& run : runs_) add_call(name, run, replaced);
    ir::Region& body = *function.body;
    for (const size_t i : passed_)
      body.add_argument((*first_.inputs[i])->type, (*first_.inputs[i])->name);
    std::map<ir::Scalar, Value*> constants;
    for (size_t i = 0; i < first_.inputs.size(); ++i) {
      Value*& use = *first_.inputs[i];
      const auto constant = argument_of_[i] == kBuiltIn ? use->constant() : std::nullopt;
      if (constant && !constants.contains(*constant))
        constants[*constant] = Builder(body).constant(*constant);
      use = constant ? constants[*constant] : body.argument(argument_of_[i]);
    }
    for (const size_t i : returned_) body.yields.push_back(first_.results[i]);
    for (const Run& run : runs_) {
      ir::Region& home = &run == &first_ ? body : discarded;
      for (Op* op : run.ops) op->move_before(home, home.ops.end());
    }
    return function;
  }

 private:
  static constexpr int kBuiltIn = -1;

  std::vector<int> vector_arguments() const {
    std::vector<int> vectors;
    for (int i = 0; first_.lanes != nullptr && i < std::ssize(passed_); ++i) {
      if (first_.lanes->varies(*first_.inputs[passed_[i]])) vectors.push_back(i);
    }
    return vectors;
  }

  void add_call(const std::string& name, const Run& run, ir::ValueMap& replaced) const {
    Builder build = Builder::after(*run.ops.back());
    build.location = run.site->location;
    ir::Values operands;
    for (const size_t i : passed_) {
      const auto constant = (*run.inputs[i])->constant();
      operands.push_back(constant ? build.constant(*constant) : *run.inputs[i]);
    }
    Op& call = build.create(OpKind::Call, operands, {}, {.text = name});
    for (const size_t i : returned_) {
      Value* result = replaced[run.results[i]] = call.add_result(run.results[i]->type);
      result->name = run.results[i]->name;
    }
  }

  const std::vector<Run> runs_;
  const Run& first_;
  std::vector<int> argument_of_;  ///< for each input
  std::vector<size_t> passed_;    ///< for each argument, an input that gives it
  std::vector<size_t> returned_;  ///< places among a run's results
};

class Outliner {
 public:
  explicit Outliner(ir::Kernel& kernel) : kernel_(kernel) {
    for (const ir::Function& function : kernel.functions) names_.insert(function.name);
    survey(*kernel.body);
  }

  void run() {
    for (size_t depth = deepest_; depth > 0; --depth) outline_calls(depth);
  }

 private:
  /// Says whether all of the region can leave the kernel.
  bool survey(const ir::Region& region) {
    bool all = true;
    for (const auto& op : region.ops) {
      bool can = can_leave_kernel(*op);
      for (const auto& inner : op->regions) can = survey(*inner) && can;
      if (can) deepest_ = std::max(deepest_, calls_to(*op).size());
      if (!can) staying_.insert(op.get());
      all = all && can;
    }
    return all;
  }

  /// Outermost first.
  const std::vector<const CallSite*>& calls_to(const Op& op) {
    const CallSite* site = op.location.caller.get();
    const auto [entry, is_new] = chains_.try_emplace(site);
    std::vector<const CallSite*>& chain = entry->second;
    if (!is_new) return chain;
    for (; site != nullptr; site = site->location.caller.get()) chain.push_back(site);
    std::ranges::reverse(chain);
    chain.resize(std::min(chain.size(), kDeepestCall));
    return chain;
  }

  void find_runs(const ir::Region& region, size_t depth, const analysis::Divergence* lanes) {
    const CallSite* open = nullptr;
    for (const auto& op : region.ops) {
      if (op->kind == OpKind::Constant && op->result()->rank() == 0) continue;
      const std::vector<const CallSite*>& calls = calls_to(*op);
      const CallSite* site =
          calls.size() < depth || staying_.contains(op.get()) ? nullptr : calls[depth - 1];
      if (site != nullptr && site != open) runs_.push_back({site, lanes});
      if ((open = site) != nullptr) {
        runs_.back().ops.push_back(op.get());
        continue;
      }
      const bool on_vectors = op->attributes.per_lane && op->attributes.lane_bytes > 0;
      for (const auto& inner : op->regions)
        find_runs(*inner, depth, on_vectors ? &vector_loops_.emplace_back(*inner) : lanes);
    }
  }

  void outline_calls(size_t depth) {
    find_runs(*kernel_.body, depth, nullptr);
    Describer describer(*kernel_.body);
    std::map<std::pair<std::string, std::vector<int64_t>>, size_t> places;
    std::vector<std::vector<Run>> groups;
    for (Run& run : runs_) {
      const auto key = std::pair(run.site->callee, describer.describe(run));
      const size_t place = places.emplace(key, groups.size()).first->second;
      if (place == groups.size()) groups.emplace_back();
      groups[place].push_back(std::move(run));
    }
    // The form that is called most gets the plain name.
    std::ranges::stable_sort(groups, std::greater(), &std::vector<Run>::size);
    ir::ValueMap replaced;
    ir::Region discarded;
    for (std::vector<Run>& runs : groups) {
      Group group(std::move(runs));
      if (group.is_worth_a_function())
        kernel_.functions.push_back(group.outline(fresh_name(group.callee()), replaced, discarded));
    }
    ir::replace_uses(*kernel_.body, replaced);
    runs_.clear();
    vector_loops_.clear();
  }

  std::string fresh_name(const std::string& wanted) {
    std::string name = wanted;
    for (int count = 2; !names_.insert(name).second; ++count) name = cat(wanted, '_', count);
    return name;
  }

  ir::Kernel& kernel_;
  std::unordered_set<const Op*> staying_;
  std::unordered_map<const CallSite*, std::vector<const CallSite*>> chains_;
  size_t deepest_ = 0;
  std::set<std::string> names_;
  std::vector<Run> runs_;
  std::list<analysis::Divergence> vector_loops_;
};

/// A function is only called from the kernel and from later functions.
void remove_uncalled(ir::Kernel& kernel) {
  std::set<std::string> called;
  const auto note_calls = [&](const ir::Region& body) {
    for (const Op* call : ir::find_ops(body, OpKind::Call)) called.insert(call->attributes.text);
  };
  note_calls(*kernel.body);
  for (auto next = kernel.functions.rbegin(); next != kernel.functions.rend(); ++next) {
    if (called.contains(next->name)) note_calls(*next->body);
  }
  std::erase_if(kernel.functions,
                [&](const ir::Function& function) { return !called.contains(function.name); });
}

}  // namespace

void outline_helpers(ir::Kernel& kernel) {
  if (!kernel.functions.empty()) remove_uncalled(kernel);
  Outliner(kernel).run();
}

}  // namespace tilec::passes
