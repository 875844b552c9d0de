#include <algorithm>

#include "analysis/integers.hpp"
#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/runs.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"

namespace tilec::codegen::cuda {

void choose_vectors(ir::Kernel& kernel) {
  const bool multiplies = !find_products(*kernel.body).empty();
  ir::walk(*kernel.body, [&](ir::Op& op) {
    if (!may_have_runs(op)) return;
    if (!op.results.empty() && op.result()->type.is_shared()) return;
    const ir::Access access(op);
    const ir::Value* array = access.array();
    const int64_t width = access.tile().shape.back();
    const int64_t most =
        std::min<int64_t>(kVectorBytes / ir::byte_size(array->dtype()), width & -width);
    const Layout layout = layout_of(kernel, op.results.empty() ? access.values() : op.result());
    const int run = kernel.gpu->tier == ir::Tier::General ? 0 : layout.run(bits_for(most));
    if (run == 0) return;
    ir::Attributes& vectors = op.attributes;
    vectors.count = 1 << run;
    if (!access.is_box() || analysis::known_multiple(access.indices().back()) < vectors.count)
      return;
    if (const ir::Op* alloc = array->made_by(ir::OpKind::Alloc)) {
      vectors.aligned = alloc->attributes.extents.back() % vectors.count == 0;
    } else if (is_parameter(array) && !multiplies) {
      // Beside a product the tests cost little, and an odd array must not cost it its variant.
      vectors.aligned = true;
    }
  });
}

}  // namespace tilec::codegen::cuda
