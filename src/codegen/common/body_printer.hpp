#pragma once

#include <unordered_map>

#include "codegen/common/names.hpp"
#include "codegen/common/writer.hpp"
#include "ir/control.hpp"
#include "ir/kernel.hpp"

namespace tilec::codegen {

/// Prints what every target writes alike: scalars, array views and control flow, under the Python
/// names and with references to the Python lines. A target adds tiles, memory and its ids.
class BodyPrinter {
 public:
  BodyPrinter(Writer& writer, ir::Region& root);
  virtual ~BodyPrinter() = default;

  /// Gives a value its text without printing anything: a parameter, or a combiner's argument.
  void bind(const ir::Value* value, std::string text) { texts_[value] = std::move(text); }
  /// A variable's name, or the expression of a scalar that needs none.
  const std::string& text(const ir::Value* value) const { return texts_.at(value); }
  std::vector<std::string> texts(const ir::Values& values) const;
  int use_count(const ir::Value* value) const;
  void print(const ir::Region& region);
  /// Prints a kernel's functions, in a namespace named after `owner`. `qualifiers` start each.
  void print_functions(const ir::Kernel& kernel, std::string_view owner,
                       std::string_view qualifiers);
  /// Prints a combiner's operations on these arguments, and gives the texts of what it yields.
  std::vector<std::string> print_combiner(const ir::Region& region,
                                          const std::vector<std::string>& arguments);

  Writer& out;
  Names names;

 protected:
  /// Prints any operation. An override handles its target's, and leaves the others to this one.
  virtual void print(ir::Op& op);
  /// The expression of an operation that has no effect and gives a scalar or an array, or nothing.
  virtual std::optional<std::string> expression(const ir::Op& op);

  /// These three hold the results of control operations. A target overrides them for tiles.
  /// `declare` gives a new variable, fit for values like `like`.
  virtual std::string declare(const ir::Value* like, const ir::Value* initial);
  virtual void assign(const ir::Value* variable, const ir::Value* value);
  virtual void open_for(const ir::Loop& loop);

  /// A target whose functions need more than their arguments overrides these three. `parameters`
  /// stand first in the function, and `call_context` first in a call.
  virtual void print_function(const ir::Function& function, std::string_view qualifiers,
                              std::vector<std::string> parameters);
  virtual std::vector<std::string> call_context() const { return {}; }
  virtual std::string parameter_type(const ir::Value* value) const;

  std::string fresh_name(const ir::Value* value);
  /// Makes a scalar or an array `const T name = expression;`.
  void define(const ir::Value* value, const std::string& expression);
  /// Writes the Python line of an operation as a comment, unless that was the last one written.
  void mention(const ir::Op& op);

  /// Gives each value that a loop carries its variable.
  void declare_carried(ir::Op& op);

 private:
  struct Uses {
    int count = 0;
    bool needs_name = false;
  };

  void count_uses(const ir::Region& region);
  void print_branch(const ir::Op& op);
  void print_loop(ir::Op& op);
  void print_call(const ir::Op& op);
  void print_native(const ir::Op& op);
  void assign_all(const ir::Values& variables, const ir::Values& values);

  std::unordered_map<const ir::Value*, std::string> texts_;
  std::unordered_map<const ir::Value*, Uses> uses_;
  std::unordered_map<std::string, std::string> functions_;  ///< the qualified name of each
  std::string last_mention_;
};

/// The lines that include Warp's C++ names and the routines in the runtime's `folder`, for those
/// that the text of any kernel uses.
std::string further_includes(const std::vector<std::string>& kernels, std::string_view folder);

}  // namespace tilec::codegen
