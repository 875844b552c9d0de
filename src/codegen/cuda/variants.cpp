#include "codegen/cuda/variants.hpp"

#include <algorithm>

#include "codegen/cuda/analysis/copies.hpp"
#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/architectures.hpp"
#include "codegen/cuda/pass_list.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::OpKind;
using ir::Tier;

/// Those of the architectures that have a tier's instructions.
std::vector<std::string> able_to_run(Tier tier, std::vector<std::string> architectures) {
  const Instructions needed = tier == Tier::Hopper      ? Instructions::Hopper
                              : tier == Tier::Pipelined ? Instructions::Ampere
                                                        : Instructions::Turing;
  std::erase_if(architectures,
                [&](const std::string& name) { return architecture(name).instructions < needed; });
  return architectures;
}

Variant make_variant(const Library& library, const ir::Kernel& source, Tier tier,
                     const std::vector<std::string>& architectures, ProductSplit split = {}) {
  const std::string& smallest = *std::ranges::min_element(
      architectures, {}, [](const auto& name) { return architecture(name).least_shared_bytes; });
  ir::Kernel kernel = source.clone();
  const ir::GpuVariant start{tier, architecture(smallest).number, library.checked};
  const auto remarks = std::make_shared<Remarks>();
  library.runner.run(pass_list(start, split, remarks), kernel);
  Needs needs(kernel);
  Variant variant{std::move(kernel), std::move(needs), *remarks};
  variant.is_split = split.most_factor_bytes != INT64_MAX;
  for (const std::string& name : architectures) {
    if (variant.needs.shared_bytes > architecture(name).shared_bytes)
      variant.too_large_for.push_back(name);
  }
  return variant;
}

/// Splits the products if the variant fits none of the architectures, until it fits them all.
/// Unless it `must_fit`, it keeps its tensor cores if it then fits some.
Variant make_fitting(const Library& library, const ir::Kernel& source, Tier tier,
                     const std::vector<std::string>& architectures, bool must_fit = false) {
  Variant variant = make_variant(library, source, tier, architectures);
  if (variant.too_large_for != architectures) return variant;
  for (const ProductSplit split : kSplits) {
    variant = make_variant(library, source, tier, architectures, split);
    if (variant.too_large_for.empty()) break;
  }
  for (const ProductSplit split : kShallowSplits) {
    if (variant.too_large_for == architectures || (must_fit && !variant.too_large_for.empty()))
      variant = make_variant(library, source, tier, architectures, split);
  }
  return variant;
}

/// Whether a producer would have to exchange a tile, for which it has no barrier.
bool exchanges(const ir::Op* producer) {
  return producer != nullptr && !ir::find_ops(producer->region(), OpKind::ConvertLayout).empty();
}

/// A kernel that spills to global memory would gain little for three times the code.
bool is_worth_pipelining(const Variant& variant) {
  const ir::Region& body = *variant.kernel.body;
  if (ir::find_ops(body, OpKind::Pipeline).empty() || variant.needs.workspace_bytes > 0 ||
      exchanges(find_producer(body)))
    return false;
  const ir::GpuVariant& gpu = *variant.kernel.gpu;
  return gpu.tier != Tier::Hopper ||
         ((gpu.threads == kWarpgroup || gpu.threads == 2 * kWarpgroup) &&
          std::ranges::any_of(find_products(body),
                              [](const ir::Op* op) { return op->kind != OpKind::ScalarMma; }));
}

}  // namespace

std::string Variant::name() const {
  if (is_compact) return "compact";
  if (kernel.gpu->is_persistent) return "persistent";
  const bool needs_nothing =
      kernel.gpu->tier == Tier::Aligned && needs.aligned.empty() && !kernel.gpu->needs_launch_fact;
  return to_string(needs_nothing ? Tier::General : kernel.gpu->tier);
}

std::vector<Variant> make_variants(const Library& library, const ir::Kernel& kernel) {
  const std::vector<std::string>& architectures = library.architectures;
  std::vector<Variant> variants;
  Remarks missed;
  const auto try_pipelines = [&](Tier tier) {
    const std::vector<std::string> able = able_to_run(tier, architectures);
    if (able.empty()) return;
    Variant variant = make_fitting(library, kernel, tier, able);
    if (variant.too_large_for != able && is_worth_pipelining(variant)) {
      variants.push_back(std::move(variant));
    } else if (variants.empty()) {
      missed = variant.remarks;
    }
  };
  const auto last_tier = [&] { return variants.back().kernel.gpu->tier; };
  // A failed check ends its threads early, which a producer would wait for.
  if (!library.checked && !find_products(*kernel.body).empty()) try_pipelines(Tier::Hopper);
  if (may_have_copies(kernel)) try_pipelines(Tier::Pipelined);
  if (variants.empty() || last_tier() == Tier::Hopper || variants.back().needs.resident)
    variants.push_back(make_fitting(library, kernel, Tier::Aligned, architectures));
  if (variants.back().name() != "general")
    variants.push_back(make_fitting(library, kernel, Tier::General, architectures));
  if (const std::vector<std::string> small = variants.back().too_large_for; !small.empty()) {
    Variant compact = make_fitting(library, kernel, Tier::General, small, true);
    compact.is_compact = true;
    ensure(compact.too_large_for.empty(), "a compact variant fits every architecture");
    variants.push_back(std::move(compact));
  }
  std::ranges::copy(missed, std::back_inserter(variants.front().remarks));
  return variants;
}

}  // namespace tilec::codegen::cuda
