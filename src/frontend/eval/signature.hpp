#pragma once

#include "frontend/eval/builtin.hpp"
#include "frontend/eval/function.hpp"
#include "ir/kernel.hpp"

namespace tilec::eval {

/// `float16`, whether it is spelt `ct.float16`, `wp.float16` or `torch.float16`.
class DTypeObject : public Entity {
 public:
  explicit DTypeObject(ir::DType type) : dtype(type) {}
  std::string type_name() const override { return "dtype"; }
  std::string repr() const override { return to_string(dtype); }
  bool equals(const Entity& other) const override;
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  Object call(Evaluator& ev, const Arguments& arguments) override;
  Object item(Evaluator& ev, const Object& index) override;

  const ir::DType dtype;
};

inline Object make_dtype(ir::DType dtype) { return make<DTypeObject>(dtype); }
/// Every dtype by its name.
Members dtype_names();

/// `float32[:, 64, ::1]` in a signature.
class ArraySpec : public Entity {
 public:
  /// `element` is a dtype, or another type that a dialect's arrays can hold.
  ArraySpec(Evaluator& ev, Object element_type, const Object& axes);
  std::string type_name() const override { return "array type"; }
  std::string repr() const override;

  const Object element;
  ir::Shape extents;  ///< kDynamic where not promised
  ir::Shape strides;
};

/// A parameter as a signature would give it: "float32[:, ::1]".
std::string signature_text(const ir::Parameter& parameter);

class Signature;

/// A function that a dialect has marked as a kernel. Calling it makes a Signature.
class KernelObject : public Entity {
 public:
  explicit KernelObject(Function& body)
      : function(std::static_pointer_cast<Function>(body.shared_from_this())) {}
  std::string type_name() const override { return "kernel"; }
  std::string repr() const override { return cat("<kernel ", function->definition->name, '>'); }
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  Object call(Evaluator& ev, const Arguments& arguments) override;
  Objects contents() const override { return {function}; }

  /// Builds the kernel's IR. Adds a note to `notes` for everything that it assumed.
  virtual ir::Kernel compile(Program& program, const Signature& signature,
                             std::vector<Diagnostic>& notes) = 0;
  /// The arguments of a signature that would build it, with `...` for what cannot be inferred.
  virtual std::string suggest_arguments(Program& program) = 0;
  /// Whether its types depend on the `block_dim` of its launches.
  virtual bool takes_block_dim() const { return false; }

  const std::shared_ptr<Function> function;
  NamedObjects presets;  ///< the arguments of every signature for it, as `wp.overload` fixes them
};

/// `kernel(x=float32[:], TILE=64).require("...").options(...)`.
class Signature : public Entity {
 public:
  explicit Signature(std::shared_ptr<KernelObject> of) : kernel(std::move(of)) {}
  std::string type_name() const override { return "signature"; }
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;

  /// Adds the conditions to `built.requirements`. `arguments` are the values of the Python
  /// parameters, made of the arguments of its body.
  void add_requirements(Program& program, Dialect& dialect, ir::Kernel& built,
                        const Objects& arguments) const;
  /// The value of one condition, with the parameters in `scope`.
  Object evaluate_requirement(Evaluator& ev, const std::shared_ptr<Scope>& scope,
                              const std::string& text) const;
  /// The strings of an option that is one or several, if it is given.
  std::optional<std::vector<std::string>> names_in_option(const std::string& option) const;
  /// Fails for an option that is not among `known`.
  void check_options(const std::vector<std::string>& known) const;

  std::shared_ptr<KernelObject> kernel;
  Location location;
  NamedObjects arguments;  ///< for parameters
  Variables captured;      ///< for globals and captured names
  NamedObjects options;
  std::vector<std::string> requirements;
  syntax::Names run_time_constants;  ///< the Constants that it gives a type, to make them scalars
};

}  // namespace tilec::eval
