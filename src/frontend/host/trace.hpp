#pragma once

#include <set>

#include "frontend/host/callees.hpp"
#include "frontend/host/run.hpp"

// A branch on a run-time condition is merged if it can be: both arms are evaluated, and what they
// assign meets in the results of an If. Where the arms leave objects of different kinds, or change
// one in place, the branch forks instead: the function is traced again from its start for the other
// arm, and each path keeps Python objects of its own to the end. A loop of constant length likewise
// stays a loop unless something needs it unrolled.

namespace tilec::host {

/// A branch or a loop, by its place in the source.
using Site = std::tuple<const SourceFile*, uint32_t, uint32_t>;

/// What failed traces have taught about a function.
struct Strategy {
  std::set<Site> expanded;                   ///< branches that fork, and loops that are unrolled
  std::set<Site> unbounded;                  ///< `while` loops that unrolling does not end
  std::map<Site, std::set<size_t>> varying;  ///< the carried values that a loop does change
};

/// Thrown when the strategy has changed, so that every path must be traced again.
struct Retry {};

/// One way through the forks of a function.
struct Path {
  ir::Region* root;
  std::vector<bool> decisions;  ///< given for the first forks; the further ones are taken as true
  std::vector<ir::Op*> forks = {};  ///< an empty If for each
};

/// What a launch leaves for a backward entry to undo.
enum class Recording : uint8_t {
  Nothing,
  Overwritten,  ///< what it overwrites, under a function that brings its own gradient
  Gradient,     ///< that, and the launch of the kernel's backward entry
};

/// Compiles one path of a host function into `path.root`.
class Trace : public Run {
 public:
  Trace(Callees& callees, const eval::Signature& signature, Constants& constants,
        Strategy& strategy, Path& path);
  /// Fails unless host code is being compiled.
  static Trace& of(Evaluator& ev);

  /// After an error: changes the strategy in a way that may avoid it, if there is one left.
  bool change_strategy();
  /// Whether the trace stopped inside a run-time loop or a merged branch.
  bool is_nested() const { return !open_.empty(); }
  /// From now on, nothing may change an object that exists already.
  void protect_arguments() { frozen_.emplace_back(0, eval::Entity::count()); }
  /// Fails for what a whole path must not leave undone.
  void finish() const;
  /// Searches whose times are read were run to compare kernels, and the losers need no launch.
  void compare_searches() { searched_.clear(); }
  /// Traces `action` into a region that runs when a backward entry unwinds.
  void defer(Evaluator& ev, const std::function<void()>& action);

  void execute(Evaluator& ev, const syntax::Stmt& stmt) override;
  void branch(Evaluator& ev, Value* condition,
              const std::function<void(const Object&)>& proceed) override;
  Object constant(Evaluator& ev, Value* scalar) override;
  void before_change(Evaluator& ev, eval::Entity& owner) override;
  void require(Evaluator& ev, const Object& holds, const Objects& message) override;
  Object perform(Evaluator& ev, OpKind kind, const Values& operands,
                 const std::vector<ir::Type>& results = {},
                 const ir::Attributes& attributes = {}) override;

  // ---- trace_loops.cpp
  Object carried(const syntax::Stmt& stmt, ir::Op& loop, size_t slot, Value* alias) override;

  // ---- trace_launches.cpp
  void launch(Evaluator& ev, const Launch& launch) override;
  Object search(Evaluator& ev, const Objects& configurations, const Object& attempt) override;

  Recording recording = Recording::Nothing;

 private:
  /// Why a search cannot take this configuration, if it cannot.
  std::optional<CompileError> try_out(Evaluator& ev, const Object& attempt,
                                      const Object& configuration);
  /// A merged branch or a run-time loop.
  struct Construct {
    Site site;
    bool can_expand;
    uint64_t first = eval::Entity::count();  ///< objects from before it must not change in it
    bool loses_values = false;
    ir::Op* loop = nullptr;  ///< once it carries something
    bool has_begun = false;  ///< its body has
  };
  /// A kernel for one combination of Constants, or why there is none.
  struct Variant {
    Ranges::Combination values;
    const ir::Kernel* kernel;
    std::string failure = {};
  };

  bool fork(Evaluator& ev, Value* condition);
  void execute_if(Evaluator& ev, const syntax::Stmt& stmt);
  void check(Evaluator& ev, const Object& holds, const syntax::Stmt& failure);
  /// Runs `action` as a construct, and notes whether it left a variable Unknown.
  void run_construct(Evaluator& ev, Construct construct, const std::function<void()>& action);
  [[noreturn]] void refuse_choices(Evaluator& ev, const Value* too_free, const std::string& what);

  void execute_for(Evaluator& ev, const syntax::Stmt& stmt);
  void execute_while(Evaluator& ev, const syntax::Stmt& stmt);
  void unroll_while(Evaluator& ev, const syntax::Stmt& stmt, int depth);
  void run_loop(Evaluator& ev, const syntax::Stmt& stmt, bool can_expand,
                const std::function<void()>& build);

  syntax::Names pass_constants_at_run_time(Evaluator& ev, Launch& launch);
  std::vector<Variant> variants_of(Evaluator& ev, const Launch& launch, const Values& open,
                                   const syntax::Names& run_time);
  Value* operand_for(Evaluator& ev, const ir::Parameter& parameter, const Object& value,
                     const std::string& method);
  Values grid_for(Evaluator& ev, const Launch& launch, const ir::Kernel& kernel);
  void emit_launch(Evaluator& ev, const ir::Kernel& kernel, const Values& grid,
                   const Values& operands, const Objects& values);

  Callees& callees_;
  const eval::Signature& signature_;
  Strategy& strategy_;
  Path& path_;
  std::vector<Construct> open_;
  std::vector<Construct> closed_;
  std::vector<std::pair<uint64_t, uint64_t>> frozen_;  ///< ranges of objects, by age
  bool jumps_ = false;     ///< the `if` that is about to branch may leave its function or loop
  bool is_trial_ = false;  ///< a search is trying a configuration, so nothing is emitted
  std::string tried_;      ///< the kernel of the last trial
  std::map<const syntax::Definition*, Location> searched_;  ///< and not launched since
};

Site site_of(const Span& span);

}  // namespace tilec::host
