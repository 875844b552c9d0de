#pragma once

#include <type_traits>
#include <utility>

#include "frontend/warp/values.hpp"
#include "ir/kernel.hpp"

namespace tilec::warp {

class Adjoints;
struct Buffer;

/// How a kernel is launched, which decides what `wp.tid()` means.
struct Launch {
  bool tiled = false;  ///< the grid counts blocks
  int block_dim = 256;
  std::optional<int> grid_rank = {};  ///< of a tiled grid; the id that follows is the lane
};

/// Warp's rules, and the state of the kernel that is being evaluated under them.
class Warp : public eval::Dialect {
 public:
  /// Gives a variable another value until the end of the block.
  template <class T>
  class Setting {
   public:
    Setting(T& variable, std::type_identity_t<T> value)
        : variable_(variable), saved_(std::exchange(variable, value)) {}
    Setting(const Setting&) = delete;
    ~Setting() { variable_ = saved_; }

   private:
    T& variable_;
    T saved_;
  };

  Warp(eval::Program& program, Launch form, ir::Region& body)
      : launch(form), storage(&body), program_(program) {}
  /// Fails outside a Warp kernel.
  static Warp& of(Evaluator& ev);

  void check_syntax(Evaluator& ev, const syntax::Definition& function) override;
  std::optional<Object> builtin(const std::string& name) override;
  Value* to_value(Evaluator& ev, const Object& data) override { return scalar_value(ev, data); }
  Object convert(Evaluator& ev, DType dtype, const Object& object) override {
    return cast_scalar(ev, object, dtype);
  }
  Object condition(Evaluator& ev, const Object& object) override;
  Object unary(Evaluator& ev, Operator op, const Object& operand) override {
    return apply_operator(ev, op, operand);
  }
  Object binary(Evaluator& ev, Operator op, const Object& left, const Object& right) override;
  std::optional<Object> attribute(Evaluator& ev, const Object& data,
                                  const std::string& name) override;
  Object item(Evaluator& ev, const Object& data, const Object& index) override;
  Object assign(Evaluator& ev, const eval::Assignment& assignment) override;
  Object bind(Evaluator& ev, const std::string& name, const Object* previous,
              const Object& value) override;
  std::variant<eval::Bounds, Objects> iteration(Evaluator& ev, const syntax::Stmt& loop,
                                                const Object& iterable) override;
  bool keeps_partly_assigned() const override { return true; }
  bool is_static(const syntax::Expr& expr) const override {
    return expr.kind == syntax::Expr::Kind::Call && expr.children[0].text == "static";
  }
  Object conform(Evaluator& ev, const Object& value, const Object& model) override;
  void add_changed_names(Evaluator& ev, const syntax::Stmt& stmt, syntax::Names& names) override;
  Object result(Evaluator& ev, const Object& value) override;
  std::optional<Objects> unpack(Evaluator& ev, const Object& value, size_t count) override;

  /// A member of the `warp` module, private ones included.
  Object library(Evaluator& ev, const std::string& name) const;
  /// An element-wise operation, which for host code is always folded.
  Value* apply(Evaluator& ev, OpKind kind, const Values& operands) const;
  Value* thread_id(Evaluator& ev, int axis);
  /// Whether a change that came with Warp 1.`minor` applies. If no release was chosen it does not,
  /// and the line gets a warning that says what is different there.
  bool has_change(Evaluator& ev, int minor, std::string_view difference) const;

  const Launch launch;
  int most_ids = 1;         ///< that a `wp.tid()` has given
  bool on_host = false;     ///< a function of the language is called from Python
  bool in_library = false;  ///< the code is a prelude's: literals adapt, and names may change type
  ir::Region* storage;      ///< at whose start the buffers of tiles are made
  Adjoints* adjoints = nullptr;  ///< while a custom gradient is evaluated
  /// Whose imports may add to functions; null if the signature has spelt them out.
  eval::SourceModule* file = nullptr;
  bool has_registrations = false;  ///< those of `file` have been run
  std::map<std::string, Diagnostic> unknown_overloads;
  std::optional<Diagnostic> gradient_error;
  Values addressed;  ///< the arrays that the author's code has reached through an address
  bool needs_whole_blocks =
      false;  ///< a native snippet counts on the GPU's blocks being the launch's
  /// The buffer that a variable of a call had last, so that both arms of a branch use the same.
  std::map<std::pair<std::shared_ptr<const CallSite>, std::string>, std::shared_ptr<Buffer>>
      buffers;

 private:
  eval::Program& program_;
};

/// Runs `action` as kernel code. From host code, that must give a constant.
Object in_kernel(Evaluator& ev, const std::function<Object(Evaluator&)>& action);
/// `object.name` or `object[index]`.
Object follow(Evaluator& ev, const Object& object, const eval::Step& step);

/// `print`, `printf` and the expectations; in printing.cpp.
const Members& printing_functions();

}  // namespace tilec::warp
