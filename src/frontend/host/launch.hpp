#pragma once

#include "frontend/eval/signature.hpp"

namespace tilec::host {

/// One launch in host code, as its dialect has read it.
struct Launch {
  struct Argument {
    std::string name;
    /// What a signature would give: a type, or the value of a Constant, in which there may be
    /// run-time scalars. Unknown if it could not be evaluated.
    eval::Object given;
    bool is_constant = false;
    eval::Objects values = {};  ///< a number, an array, a list of arrays or None for each parameter
  };

  std::shared_ptr<eval::KernelObject> kernel;
  eval::Objects grid = {};
  std::vector<Argument> arguments = {};
  eval::NamedObjects options = {};

  /// The run-time scalars in its Constants, each once.
  ir::Values open_constants() const;
  /// Its signature where those have these values.
  eval::Signature signature(const ir::Values& open, const std::vector<ir::Scalar>& values) const;
};

/// Whether an object is an array of torch, CuPy, NumPy or Warp, as host code models them.
bool is_array(const eval::Object& object);
/// Its type in a signature, with no promises.
std::shared_ptr<eval::ArraySpec> array_type(eval::Evaluator& ev, const eval::Object& array);
/// Whether an Unknown lies anywhere in an object.
bool holds_unknown(const eval::Object& object);
/// Whether two signatures ask for the same kernel.
bool is_same(const eval::Signature& a, const eval::Signature& b);

/// Hands a launch to the run that the evaluator is in.
void launch(eval::Evaluator& ev, const Launch& launch);

}  // namespace tilec::host
