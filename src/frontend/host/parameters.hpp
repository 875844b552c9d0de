#pragma once

#include "frontend/eval/function.hpp"
#include "ir/kernel.hpp"

namespace tilec::host {

/// Gives the object that a path sees for a parameter. Each path makes its own.
using Maker = std::function<eval::Object(eval::Evaluator&)>;
/// What a path makes of the IR value of an array parameter, whose elements may be of a dialect's
/// type.
using ArrayMaker =
    std::function<eval::Object(eval::Evaluator&, ir::Value* array, const eval::Object& element)>;
/// Declares a parameter whose type is a dialect's own, such as a Warp vector; nothing for any
/// other.
using DialectParameter = std::function<std::optional<Maker>(
    eval::Evaluator&, ir::Kernel&, eval::Function&, const std::string& name,
    const eval::Object& type, const ArrayMaker&)>;

/// Adds the parameters of a host function's entry point. Dataclasses, dictionaries, lists and
/// tuples are taken apart, and kept as the function's bundles.
class Parameters {
 public:
  Parameters(ir::Kernel& entry, eval::Function& function, DialectParameter declare_own);

  /// `given` is a type, a value to build in, or a container of those.
  Maker declare(eval::Evaluator& ev, const std::string& name, const eval::Object& given);
  /// Adds the gradient of an array parameter.
  void declare_gradient(size_t array);
  /// The object for an array parameter, without its gradient.
  eval::Object array(eval::Evaluator& ev, ir::Value* parameter, const eval::Object& element) const;
  /// Null if the parameter has none.
  ir::Value* gradient_of(const ir::Value* parameter) const;
  /// A name that no parameter has yet.
  std::string fresh(std::string name) const;

  const DialectParameter of_dialect;
  bool differentiates = false;

 private:
  Maker declare(eval::Evaluator& ev, const std::string& name, const eval::Object& given,
                ir::Bundle& place);
  Maker declare_container(eval::Evaluator& ev, const std::string& name, const eval::Object& given,
                          ir::Bundle& place);
  Maker declare_state(eval::Evaluator& ev, const std::string& name, const eval::Object& given);
  eval::Object argument(eval::Evaluator& ev, ir::Value* parameter,
                        const eval::Object& element) const;

  ir::Kernel& entry_;
  eval::Function& function_;
  std::string library_;  ///< whose arrays the function expects
};

/// Whether an array of such elements has a gradient.
bool has_gradient(const ir::Parameter& parameter);

/// Whether it is an instance of this class of the host library.
bool is_library_object(const eval::Object& object, std::string_view type);

/// Has the caller see an array whose last axis holds pairs as one of complex numbers.
void make_complex(ir::Parameter& pairs);

}  // namespace tilec::host
