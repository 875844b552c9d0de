#pragma once

#include "ir/access.hpp"
#include "ir/builder.hpp"

// Building blocks for the code that moves gradients and checkpoints through memory.

namespace tilec::passes::autodiff {

/// The dtype of a float's adjoint: narrow floats gather theirs in float32.
ir::DType adjoint_dtype(ir::DType dtype);

/// Adds a For over [0, count) that carries `initial`. `trip` fills its body and gives the next
/// values.
using Trip = std::function<ir::Values(ir::Builder&, ir::Value* index, const ir::Values& carried)>;
ir::Values repeat(ir::Builder& build, ir::Value* count, const ir::Values& initial,
                  const Trip& trip);

/// Adds a While that carries `initial`.
ir::Values repeat_while(ir::Builder& build, const ir::Values& initial,
                        const std::function<ir::Value*(ir::Builder&, const ir::Values&)>& test,
                        const std::function<ir::Values(ir::Builder&, const ir::Values&)>& trip);

/// Adds an If. Each arm gives its results.
using Arm = std::function<ir::Values(ir::Builder&)>;
ir::Values choose(ir::Builder& build, ir::Value* condition, const Arm& if_true,
                  const Arm& if_false);

/// Copies between arrays that have the form of the Alloc `like`. A null `from` is all zeros.
void copy_buffer(ir::Builder& build, const ir::Op& like, ir::Value* to, ir::Value* from);

/// The place that a memory operation touches.
struct Place {
  ir::Value* array;
  ir::Values indices;  ///< offsets for a box
  ir::Value* mask;     ///< null for a box
  ir::Shape shape;
  ir::Attributes attributes = {};

  /// With the operands taken through `map`.
  static Place of(const ir::Op& op, const ir::ValueMap& map = {});

  ir::Value* read(ir::Builder& build) const;
  void write(ir::Builder& build, ir::Value* values) const;
  ir::Value* update(ir::Builder& build, ir::AtomicKind kind, ir::Value* values) const;
  /// Which elements are neither masked nor outside the array.
  ir::Value* reached(ir::Builder& build) const;

 private:
  ir::Values element_indices(ir::Builder& build) const;
};

}  // namespace tilec::passes::autodiff
