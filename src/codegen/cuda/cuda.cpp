#include "codegen/cuda/cuda.hpp"

#include "codegen/cuda/print/kernel_writer.hpp"
#include "codegen/host/entry.hpp"
#include "codegen/host/state.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::OpKind;

/// The words for those of these kinds of operation that a variant has.
std::string words_for(const Variant& variant,
                      std::initializer_list<std::pair<OpKind, std::string>> kinds) {
  std::vector<std::string> words;
  for (const auto& [kind, word] : kinds) {
    if (!ir::find_ops(*variant.kernel.body, kind).empty()) words.push_back(word);
  }
  return join(words, " and ");
}

std::string describe(const Variant& variant) {
  const Needs& needs = variant.needs;
  std::string note = cat(variant.name(), ": ", needs.threads, " threads, ", needs.shared_bytes,
                         " bytes of shared memory");
  const std::string units = words_for(variant, {{OpKind::WarpMma, "mma.sync"},
                                                {OpKind::ScalarMma, "scalar arithmetic"},
                                                {OpKind::WarpgroupMma, "wgmma"}});
  if (!units.empty()) note += ", products by " + units;
  if (const int stages = most_stages(variant.kernel); stages > 0) {
    note += cat(", ", stages, stages == 1 ? " stage of " : " stages of ",
                words_for(variant, {{OpKind::TmaLoad, "TMA"},
                                    {OpKind::AsyncLoad, "cp.async"},
                                    {OpKind::AsyncGather, "gathers by cp.async"}}));
  }
  if (needs.parts > 1) note += cat(", ", needs.parts, " blocks for each of the grid's");
  if (variant.is_split) note += ", products split along their depth";
  if (variant.kernel.gpu->is_persistent) note += ", partial sums kept in registers";
  if (needs.resident) note += "; needs a grid that the device holds at once";
  if (needs.read_twice)
    note += cat(", or long rows in `", variant.kernel.parameters[*needs.read_twice].name, '`');
  if (variant.kernel.gpu->needs_launch_fact)
    note += "; needs gradients that lie apart, and no grid axis that the kernel ignores";
  if (!needs.aligned.empty()) {
    note +=
        "; needs contiguous, aligned rows in " + join(needs.aligned, ", ", [&](const auto& entry) {
          return cat('`', variant.kernel.parameters[entry.first].name, '`');
        });
  }
  if (!variant.too_large_for.empty())
    note += "; too large for sm_" + join(variant.too_large_for, ", sm_");
  return note;
}

}  // namespace

KernelCode compile(const Library& library, const ir::Kernel& kernel) {
  const std::vector<Variant> variants = make_variants(library, kernel);
  Diagnostic summary{
      Severity::Remark, ErrorKind::Unsupported, kernel.location,
      cat("on CUDA, `", kernel.name, "` runs the first of these variants that suits the launch")};
  for (const Variant& variant : variants) summary.notes.push_back(describe(variant));
  const Variant& fastest = variants.front();
  KernelCode code{
      write_kernel(library, kernel, variants),
      {{"threads", fastest.needs.threads}, {"shared_bytes", fastest.needs.shared_bytes}},
      fastest.remarks};
  code.remarks.insert(code.remarks.begin(), summary);
  return code;
}

std::string source_file(const Library& library, const std::vector<std::string>& kernels) {
  const std::string includes = further_includes(kernels, "cuda");
  const bool may_sample_state =
      has_states(library) && includes.find("warp.hpp") != std::string::npos;
  return cat("// ", banner(library, "The CUDA kernels"), "\n#include \"", library.name,
             ".h\"\n#include \"tilec_runtime/cuda/kernel.hpp\"\n",
             may_sample_state ? "#define TILEC_TEXTURES_IN_MEMORY\n" : "", includes,
             "\nnamespace gpu = tilec::gpu;\n\n", join(kernels, "\n"));
}

}  // namespace tilec::codegen::cuda
