#pragma once

#include "frontend/eval/function.hpp"
#include "frontend/warp/arrays.hpp"

namespace tilec::warp {

/// The C++ of a `wp.func_native`.
struct Snippet {
  std::string code;
  bool is_adjoint = false;  ///< it takes `adj_x` for each parameter `x`, and `adj_ret`
};

/// What `@wp.func` makes: a function, and the earlier ones of its name.
class Func : public eval::Entity {
 public:
  Func(std::shared_ptr<eval::Function> body, std::shared_ptr<Func> before,
       std::vector<Type> given = {})
      : function(std::move(body)), earlier(std::move(before)), types_(std::move(given)) {}
  std::string type_name() const override { return "function"; }
  std::string repr() const override { return function->repr(); }
  Object call(Evaluator& ev, const Arguments& arguments) override;
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override {
    return function->attribute(ev, name);
  }
  void set_attribute(Evaluator& ev, const std::string& name, const Object& value) override {
    function->set_attribute(ev, name, value);
  }

  /// The types of the parameters; Any where an annotation is absent or cannot be evaluated.
  const std::vector<Type>& types(Evaluator& ev);
  /// Every version that a call may mean, the latest first. That includes those defined after it.
  std::vector<Func*> overloads(Evaluator& ev);
  /// The version that takes these arguments, with a value for each parameter; or null.
  std::pair<Func*, Objects> resolve(Evaluator& ev, const Arguments& arguments);
  /// Runs the body with one value for each parameter, and leaves their final values there.
  Object run(Evaluator& ev, Objects& values);

  const std::shared_ptr<eval::Function> function;
  const std::shared_ptr<Func> earlier;
  std::vector<std::weak_ptr<Func>> later;
  std::optional<Type> returns;
  std::shared_ptr<Func> gradient;
  std::shared_ptr<Func> replay;
  std::optional<Snippet> snippet;  ///< in place of the function's body
  std::optional<Span> unfinished;  ///< a `wp.func_grad` of it that has not been given its function
  bool has_attachments = false;    ///< those around its definition have been evaluated
  bool is_running = false;

 private:
  std::optional<Objects> match(Evaluator& ev, const Arguments& arguments);
  Object call_matched(Evaluator& ev, const Objects& values);

  std::vector<Type> types_;
};

/// The type that one of a function's annotations names; Any if it is absent.
Type annotated_type(Evaluator& ev, const eval::Function& function, const syntax::Expr& annotation);
/// Any, too, if it names what only a running factory would know.
Type annotated_type_or_any(Evaluator& ev, const eval::Function& function,
                           const syntax::Expr& annotation);
/// Evaluates the `wp.func_grad` and `wp.func_replay` definitions beside a function of the library,
/// or in a factory that is not run. For those of modules, see registrations.hpp.
void attach_gradients(Evaluator& ev, const eval::Function& function);
/// Adds the variables that a call passes by reference.
void add_referenced_names(Evaluator& ev, const syntax::Expr& call, syntax::Names& names);
/// The function called `add`, `mul` and so on, if the author has one that takes these operands.
Func* user_operator(Evaluator& ev, Operator op, const Objects& operands);
/// `wp.func`, `wp.func_grad` and their kin.
const Members& function_decorators();

// ---- In natives.cpp.

/// Makes the function native. The last two snippets may be None.
void add_snippets(Evaluator& ev, Func& func, const Object& forward, const Object& adjoint,
                  const Object& replay);
/// Whether the function has an adjoint snippet that reads none of its references. Warp would show
/// the snippet whatever a reference holds by then, which is not known here.
bool has_adjoint_for_references(Evaluator& ev, Func& func, const std::vector<size_t>& changed);
/// What `Func::run` does for a native function.
Object run_snippet(Evaluator& ev, Func& func, Objects& values);

// ---- In gradients.cpp.

/// Makes the kernel's backward entry an error at this line.
void refuse_gradient(Evaluator& ev, std::string why);
/// Calls a function that has its own gradient or replay, as a Custom operation. Like `Func::run`,
/// it leaves the final values of the references in `values`.
Object call_custom(Evaluator& ev, Func& func, Objects& values);

/// `wp.grad(function)`: a function of the same arguments that gives the slope along each.
Object slopes_of(const Object& function);

/// `wp.adjoint`.
class AdjointTable : public eval::Entity {
 public:
  std::string type_name() const override { return "wp.adjoint"; }
  Object item(Evaluator& ev, const Object& index) override;
  /// `wp.adjoint[input]`, and then the assignment's steps.
  void assign(Evaluator& ev, const Object& input, eval::Assignment assignment);
};

}  // namespace tilec::warp
