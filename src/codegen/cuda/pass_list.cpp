#include "codegen/cuda/pass_list.hpp"

#include "codegen/cuda/passes/gpu_passes.hpp"
#include "passes/components.hpp"
#include "passes/passes.hpp"
#include "passes/routines.hpp"

namespace tilec::codegen::cuda {

passes::PassList pass_list(const ir::GpuVariant& variant, ProductSplit split,
                           const std::shared_ptr<Remarks>& remarks) {
  const auto remarking = [&](void (*pass)(ir::Kernel&, Remarks&)) {
    return [remarks, pass](ir::Kernel& kernel) { pass(kernel, *remarks); };
  };
  return {
      {"start-variant", [variant](ir::Kernel& kernel) { kernel.gpu = variant; }, ir::Stage::Cuda},
      {"choose-device-arms", passes::choose_arms},
      {"drop-hints", passes::drop_hints},  // other warps hide the wait for memory
      {"assume-launch-fact", assume_launch_fact},
      {"index-ordered-boxes", index_ordered_boxes},
      {"accumulate-boxes", accumulate_boxes},
      {"fold-accumulations", fold_accumulations},
      {"orient-products", orient_products},
      {"split-blocks", split_blocks},
      {"split-products", [=](ir::Kernel& kernel) { split_products(kernel, split); }},
      {"orient-gathers", orient_gathers},
      {"choose-threads", choose_threads},
      {"keep-partial-sums", remarking(keep_partial_sums)},
      {"call-device-routines", passes::call_routines},
      {"merge-components", merge_components},  // before it takes their sub-arrays for its own
      {"widen-sub-arrays", widen_sub_arrays},
      {"start-loads-early", start_loads_early},
      {"start-products-early", start_products_early},
      {"relax-exponentials", relax_exponentials},  // while tiles still show where they come from
      {"choose-divisions", choose_divisions},
      {"pair-arithmetic", pair_arithmetic},
      {"buffer-views", buffer_views},
      {"skip-slope-guards", skip_slope_guards},
      {"skip-masks", skip_masks},      // before the masks of padding, which it would take for true
      {"mask-padding", mask_padding},  // nothing may simplify from here on, for the same reason
      {"guard-lanes", guard_lanes},
      {"place-products", remarking(place_products)},
      {"stage-stores", stage_stores},
      {"skip-empty-loops", skip_empty_loops},
      {"pipeline-loads", remarking(pipeline_loads)},
      {"load-directly", load_directly},
      {"skip-dropped-rows", skip_dropped_rows},  // after the producer has copied the loops
      {"assign-layouts", assign_layouts},
      {"choose-vectors", choose_vectors},
      {"choose-evictions", choose_evictions},
      {"group-additions", passes::group_components},
      {"schedule-waits", schedule_waits},
      {"allocate-memory", remarking(allocate_memory)},
      {"insert-barriers", insert_barriers},  // after anything that moves or reuses shared memory
      {"pack-warps", pack_warps},            // after both, since it needs a block without either
      {"shift-quotients", shift_quotients},
      {"narrow-strides", narrow_strides},
      {"outline-device-helpers", passes::outline_helpers},
  };
}

passes::PassList pass_list() {
  return pass_list({.tier = ir::Tier::Hopper, .architecture = 90}, kSplits[0],
                   std::make_shared<Remarks>());
}

}  // namespace tilec::codegen::cuda
