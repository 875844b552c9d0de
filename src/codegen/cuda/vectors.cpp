#include <algorithm>

#include "codegen/cuda/steps.hpp"
#include "ir/access.hpp"
#include "passes/affine.hpp"

namespace tilec::codegen::cuda {

void choose_vectors(Plan& plan) {
  ir::walk(*plan.kernel.body, [&](const ir::Op& op) {
    if (!ir::Access::matches(op) || !ir::Access(op).is_box()) return;
    if (!op.results.empty() && plan.shared.contains(op.result())) return;
    const ir::Access access(op);
    const ir::Value* array = access.array();
    const int64_t width = access.tile().shape.back();
    const int64_t most =
        std::min<int64_t>(kVectorBytes / ir::byte_size(array->dtype()), width & -width);
    const Layout layout = plan.layout(op.results.empty() ? access.values() : op.result());
    Vectors& vectors = plan.vectors[&op];
    if (plan.tier != Tier::General) vectors.count = 1 << layout.run(bits_for(most));
    if (vectors.count == 1 || passes::known_multiple(access.indices().back()) < vectors.count)
      return;
    if (const ir::Op* alloc = array->made_by(ir::OpKind::Alloc)) {
      vectors.aligned = alloc->attributes.extents.back() % vectors.count == 0;
    } else if (array->region == plan.kernel.body.get() && plan.products.empty()) {
      // Beside a product the tests cost little, and an odd array must not cost it its variant.
      vectors.aligned = true;
      plan.aligned[array->index()] = std::max(plan.aligned[array->index()], vectors.count);
    }
  });
}

}  // namespace tilec::codegen::cuda
