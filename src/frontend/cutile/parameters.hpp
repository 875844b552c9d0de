#pragma once

#include "frontend/cutile/dialect.hpp"
#include "frontend/eval/signature.hpp"

namespace tilec::cutile {

/// What a parameter's annotation says. One that cannot be evaluated says nothing.
struct Annotation {
  bool constant = false;
  bool is_text = false;
  std::optional<ir::Type::Kind> kind;
  std::optional<DType> dtype;
  bool wide_indices = false;
  std::vector<int64_t> static_extents;  ///< the axes
  std::vector<int64_t> static_strides;
  std::vector<Annotation> items;  ///< of a tuple; the last stands for any further ones
};

Annotation read_annotation(Evaluator& ev, const eval::Function& function,
                           const syntax::Parameter& parameter);

/// Adds to `kernel` what stands for one Python parameter, and gives the object that the body sees.
/// `given` is what the signature says, or null for a parameter whose type is to be inferred.
Object declare_parameter(Evaluator& ev, ir::Kernel& kernel, const std::string& name,
                         const Annotation& annotation, const Object* given);

}  // namespace tilec::cutile
