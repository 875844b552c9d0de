#pragma once

#include "frontend/eval/dialect.hpp"
#include "frontend/eval/paths.hpp"
#include "frontend/eval/scope.hpp"
#include "ir/builder.hpp"

namespace tilec::eval {

class Function;
class HostRun;
class NativeModule;
class Program;

enum class Mode : uint8_t {
  Kernel,     ///< the dialect's rules; builds IR
  Static,     ///< Python's rules, for compile-time code inside a kernel
  Host,       ///< Python's rules, and a statement that cannot be evaluated leaves its names Unknown
  Launching,  ///< Python's rules, for the code that launches kernels; see host_run.hpp
};

/// Walks the syntax tree, computing what is known at compile time and building IR for the rest.
/// Calls are inlined.
class Evaluator {
 public:
  /// For host code alone.
  explicit Evaluator(Program& program);
  /// For a kernel, whose operations go into `body`.
  Evaluator(Program& program, Dialect& dialect, ir::Region& body);
  /// For the code that launches kernels.
  Evaluator(Program& program, HostRun& run, ir::Region& body);

  Program& program() const { return program_; }
  Dialect& dialect() const;
  bool in_kernel() const { return frame_->mode == Mode::Kernel; }
  /// Null unless the mode is Launching.
  HostRun* host_run() const { return frame_->mode == Mode::Launching ? run_ : nullptr; }
  /// Whether the code is the compiler's own Python.
  bool in_library() const { return frame_->hidden; }
  bool in_generator() const { return generators_ > 0; }
  /// The function being evaluated, or null; and its scope.
  const Function* function() const { return frame_->callee; }
  Locals& scope() const { return *frame_->scope; }
  /// The place being evaluated, with the calls that led there.
  Location here() const;
  /// Appends to the path being evaluated, under `here()`.
  ir::Builder builder() const { return ir::Builder(*region_, here()); }
  /// The variables of the function being evaluated.
  Variables& variables() const { return frame_->scope->variables; }
  /// The innermost call being evaluated, so that a builtin can see how its arguments were written.
  const syntax::Expr* current_call() const { return frame_->call; }

  [[noreturn]] void fail(std::string message, ErrorKind kind = ErrorKind::Type) const;
  /// `what` names the operand in the error.
  int64_t constant_int(const Object& object, std::string_view what);
  /// Runs `action` with errors and operations attributed to `span`.
  Object at(const Span& span, const std::function<Object()>& action);
  Object in_mode(Mode mode, const std::function<Object()>& action);
  /// Runs `action` with its operations going into another region.
  Object in_region(ir::Region& region, const std::function<Object()>& action);
  /// Runs `action` as if it were the body of a function with these variables.
  void in_scope(const std::shared_ptr<Locals>& scope, const std::function<void()>& action);

  // ---- names.cpp
  Object lookup(const std::string& name);
  /// The value of a name in one scope, with overrides applied. It may be Unknown.
  std::optional<Object> find_in(Scope& scope, const std::string& name);
  /// Gives back the value of `name`, or fails with the reason why it is Unknown.
  Object known(const std::string& name, Object value) const;
  void assign(const syntax::Expr& target, const Object& value);

  // ---- expressions.cpp
  Object evaluate(const syntax::Expr& expr);
  /// Evaluates an expression that belongs to another scope, such as an annotation.
  Object evaluate_in(const std::shared_ptr<Scope>& scope, const syntax::Expr& expr,
                     Mode mode = Mode::Static);
  Object attribute(const Object& object, const std::string& name);
  Object item(const Object& object, const Object& index);
  Objects items(const Object& iterable);
  Object call(const Object& callee, const Arguments& arguments);
  Arguments evaluate_arguments(const syntax::Expr& call);
  /// These two, and `execute_plainly`, do not ask the host run.
  Object evaluate_plainly(const syntax::Expr& expr);
  Object call_plainly(const Object& callee, const Arguments& arguments);

  // ---- operators.cpp
  Object unary(Operator op, const Object& operand);
  Object binary(Operator op, const Object& left, const Object& right);
  /// A Python bool, or in a kernel perhaps a run-time bool scalar.
  Object condition(const Object& object);
  /// The truth of a condition that must be known at compile time.
  bool truth(const Object& object);

  // ---- statements.cpp
  /// Runs a function's body with `scope` holding its arguments; or in its place `part`, if given.
  Object run_function(const Function& function, const std::shared_ptr<Locals>& scope,
                      const std::function<void()>& part = {});
  /// Runs one statement as host code, and gives the reason if it could not.
  std::optional<Diagnostic> run_on_host(const std::shared_ptr<Locals>& scope,
                                        const syntax::Stmt& stmt);
  /// Runs a function that yields to its end, and gives all that it has yielded.
  Object run_generator(const Function& function, const std::shared_ptr<Locals>& scope);
  void execute(const syntax::Block& block);
  void execute(const syntax::Stmt& stmt);
  void execute_plainly(const syntax::Stmt& stmt);

  // ---- branches.cpp
  /// `if_true() if condition else if_false()`, for the result of `condition`.
  Object choose(const Object& condition, const std::function<Object()>& if_true,
                const std::function<Object()>& if_false);
  void resume(Path path);
  void leave(Exit exit, Object value = {}) {
    frame_->exits.push_back(suspend(exit, std::move(value)));
  }
  void branch(const Object& condition, const std::function<void()>& if_true,
              const std::function<void()>& if_false);
  /// The paths that wait for their loop or function to end.
  std::vector<Path>& exits() const { return frame_->exits; }

  // ---- loops.cpp
  /// A `for` at run time, or unrolled over these items.
  void run_for(const syntax::Stmt& stmt, const std::variant<Bounds, Objects>& plan);
  /// A `while` at run time.
  void run_while(const syntax::Stmt& stmt);
  /// Runs one trip of a loop at compile time, and says whether the next may follow.
  bool run_trip(const syntax::Block& body);

 private:
  friend class Context;
  friend class LoopBuilder;

  /// One call in progress.
  struct Frame {
    std::shared_ptr<Locals> scope;
    Mode mode = Mode::Static;
    std::string function = {};
    Location location = {};
    bool hidden = false;  ///< its location stays at the call
    const syntax::Expr* call = nullptr;
    const Function* callee = nullptr;
    Object yielded = {};           ///< a list, in a generator
    bool running = true;           ///< false once every path has left by one of `exits`
    std::vector<Path> exits = {};  ///< the paths that wait for their loop or function to end
    std::vector<const syntax::Block*> skipped = {};  ///< arms that constant conditions ruled out
  };

  /// Gives a variable another value until the end of the block.
  template <class T>
  class Swap {
   public:
    Swap(T& variable, T value) : variable_(variable), saved_(std::move(variable)) {
      variable = std::move(value);
    }
    Swap(const Swap&) = delete;
    ~Swap() { variable_ = std::move(saved_); }

   private:
    T& variable_;
    T saved_;
  };

  Span span_for(const Span& span) const { return frame_->hidden ? frame_->location.span : span; }
  Frame frame_for(const std::shared_ptr<Locals>& scope, Mode mode) const;
  void count_step();

  void bind(const std::string& name, Object value);
  void unpack(const syntax::Expr& targets, const Object& value);
  void update(const syntax::Expr& target, std::optional<Operator> op, const Object& value);
  void update_on_host(Assignment& assignment);

  Objects evaluate_items(const std::vector<syntax::Expr>& exprs);
  Object evaluate_call(const syntax::Expr& expr);
  std::optional<Object> module_attribute(NativeModule& module, const std::string& name);
  Object evaluate_dict(const syntax::Expr& expr);
  Object evaluate_fstring(const syntax::Expr& expr);
  Object evaluate_comprehension(const syntax::Expr& expr);
  void run_clauses(const syntax::Expr& comprehension, size_t clause, Objects& results);
  Object evaluate_logic(const syntax::Expr& expr);
  Object evaluate_comparison(const syntax::Expr& expr, size_t link, const Object& left);
  Object contains(const Object& container, const Object& element);

  void execute_tolerantly(const syntax::Stmt& stmt);
  void forget(const syntax::Stmt& stmt, const Diagnostic& reason);
  bool holds_mutable(const std::string& name);
  void execute_try(const syntax::Stmt& stmt);
  void execute_import(const syntax::Stmt& stmt);
  void execute_definition(const syntax::Stmt& stmt);
  Object build_class(const std::shared_ptr<const syntax::Definition>& definition);

  /// Ends the path being evaluated, and gives it.
  Path suspend(Exit exit, Object value = {});
  Object choose_plainly(const Object& condition, const std::function<Object()>& if_true,
                        const std::function<Object()>& if_false);
  void branch_plainly(const Object& condition, const std::function<void()>& if_true,
                      const std::function<void()>& if_false);
  void execute_if(const syntax::Stmt& stmt);
  std::optional<Object> skipped_variable(const std::string& name);
  void regroup(ir::Region& root, std::vector<Path> paths);

  // ---- contexts.cpp
  void execute_with(const syntax::Stmt& stmt);

  // ---- loops.cpp
  void execute_for(const syntax::Stmt& stmt);
  void execute_while(const syntax::Stmt& stmt);

  Program& program_;
  Dialect* dialect_ = nullptr;
  HostRun* run_ = nullptr;
  ir::Region scratch_;  ///< takes the constants that host code folds
  ir::Region* region_ = &scratch_;
  Frame outermost_;
  Frame* frame_ = &outermost_;
  int depth_ = 0;
  int generators_ = 0;
  int64_t steps_ = 0;
};

}  // namespace tilec::eval
