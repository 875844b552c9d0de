#include "codegen/cuda/print/kernel_writer.hpp"

#include <algorithm>

#include "codegen/common/spelling.hpp"
#include "codegen/cuda/architectures.hpp"
#include "codegen/cuda/print/printer.hpp"
#include "codegen/host/entry.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Op;
using ir::OpKind;

class KernelWriter {
 public:
  KernelWriter(const Library& library, const ir::Kernel& kernel,
               const std::vector<Variant>& variants)
      : kernel_(kernel), entry_(library, kernel, Target::Cuda), variants_(variants) {}

  std::string write() {
    out_.lines("namespace {\n\n");
    entry_.print_arguments_type(out_);
    for (const Variant& variant : variants_) write_variant(variant);
    out_.lines("\n}  // namespace\n\n");
    write_entry();
    return out_.text();
  }

 private:
  std::string function_name(const Variant& variant) const {
    return identifier(cat(kernel_.name, '_', variants_.size() > 1 ? variant.name() : "kernel"));
  }

  std::string argument(int parameter) const { return "arguments." + entry_.member(parameter); }

  /// The condition under which nvcc compiles a variant: where it can run, and may be needed.
  std::string guard_of(const Variant& variant) const {
    if (variant.is_compact) {
      const int64_t wanted = variants_.end()[-2].needs.shared_bytes;
      return wanted <= architecture("80").least_shared_bytes ? "TILEC_ARCH < 800" : "!TILEC_HOPPER";
    }
    const ir::Tier tier = variant.kernel.gpu->tier;
    return tier == ir::Tier::Hopper ? "TILEC_HOPPER"
                                    : (tier == ir::Tier::Pipelined ? "TILEC_AMPERE" : "");
  }

  void write_variant(const Variant& variant) {
    const ir::GpuVariant& gpu = *variant.kernel.gpu;
    const bool needs_hopper = gpu.tier == ir::Tier::Hopper;
    const std::string guard = guard_of(variant);
    Printer printer(out_, variant.kernel, failures_);
    std::vector<std::string> types = {"gpu::Context", entry_.arguments_type()};
    std::string parameters = cat(gpu.is_persistent || gpu.packs_warps ? "" : "const ",
                                 "gpu::Context context, const ", types[1], " arguments");
    for (const Op* load : variant.needs.tensor_maps) {
      types.emplace_back("CUtensorMap");
      parameters += cat(",\n    const __grid_constant__ CUtensorMap ",
                        printer.text(load->operands[0]), "_map");
    }
    out_.line();
    if (!guard.empty()) out_.line("#if ", guard);
    printer.print_functions(variant.kernel, function_name(variant), "__device__ ");
    out_.line(
        "__global__ void __launch_bounds__(", variant.needs.threads,
        gpu.packs_warps ? " * gpu::kPackedWarps" : "",
        needs_hopper || gpu.blocks_per_processor > 1 ? cat(", ", gpu.blocks_per_processor) : "",
        ')');
    out_.open(function_name(variant), '(', parameters, ')');
    write_preamble(variant);
    for (int i = 0; i < std::ssize(kernel_.parameters); ++i) printer.unpack(i, argument(i));
    gpu.is_persistent ? write_persistent_loop(variant, printer) : write_block(variant, printer);
    out_.close();
    if (guard.empty()) return;
    out_.line("#else");
    out_.line("__global__ void __launch_bounds__(1) ", function_name(variant), '(', join(types),
              ") {}");
    out_.line("#endif");
  }

  void write_preamble(const Variant& variant) {
    const ir::GpuVariant& gpu = *variant.kernel.gpu;
    if (!gpu.lanes_are_independent || gpu.is_persistent)
      out_.line("using Block [[maybe_unused]] = gpu::Block<", gpu.threads,
                variant.needs.threads > gpu.threads ? ", true>;" : ">;");
    out_.line("[[maybe_unused]] const int thread = gpu::", gpu.packs_warps ? "lane" : "thread",
              "_index();");
    if (gpu.packs_warps) out_.line("if (!context.give_each_warp_a_block()) return;");
    if (variant.needs.shared_bytes > 0) out_.line("char* const shared = gpu::shared_memory();");
    if (const int stages = most_stages(variant.kernel); stages > 1)
      out_.line("constexpr int kStages = ", stages, ';');
  }

  /// The work of one block of the grid.
  void write_block(const Variant& variant, Printer& printer) {
    const ir::LaunchForm& launch = kernel_.launch;
    const ir::GpuVariant& gpu = *variant.kernel.gpu;
    if (gpu.lanes_are_independent && launch.grid == ir::GridKind::Threads) {
      out_.line("if (thread >= context.active_lanes(", launch.block_dim, ")) ",
                gpu.is_persistent ? "break;" : "return;");
    }
    if (!ir::find_ops(*variant.kernel.body, OpKind::BlockId).empty())
      out_.line("gpu::BlockIds block(context);");
    printer.print(*variant.kernel.body);
  }

  void write_persistent_loop(const Variant& variant, Printer& printer) {
    const std::vector<Op*> sums = find_partial_sums(*variant.kernel.body);
    for (const Op* sum : sums) {
      out_.line("gpu::PartialSum<", type_text(sum->result()->dtype()), "> ",
                printer.text(sum->result()), ';');
    }
    out_.open("for (; context.block() < context.blocks; context.first_block += gridDim.x)");
    write_block(variant, printer);
    if (!variant.kernel.gpu->lanes_are_independent) out_.line("Block::sync();");
    out_.close();
    for (const Op* sum : sums) out_.line(printer.text(sum->result()), ".flush<Block>(shared);");
  }

  void write_entry() {
    entry_.open(out_);
    out_.open();  // so that no name here can clash with a parameter's
    out_.line(
        "gpu::Launch launch(", quoted(kernel_.name), ", stream, arguments.grid",
        kernel_.launch.grid == ir::GridKind::Threads ? cat(", ", kernel_.launch.block_dim) : "",
        ");");
    if (!failures_.empty()) {
      out_.open("static const char* const failures[] =");
      for (const std::string& message : failures_) out_.line(quoted(message), ',');
      out_.close(";");
      out_.line("launch.report(failures);");
    }
    std::vector<std::string> lists;
    for (int i = 0; i < std::ssize(kernel_.parameters); ++i) {
      if (kernel_.parameters[i].type.is_list()) lists.push_back(argument(i));
    }
    if (!lists.empty()) out_.line("launch.upload(", join(lists), ");");
    if (!entry_.marks().empty()) out_.line("launch.allocate_marks(", entry_.marks(), ");");
    for (const Variant& variant : variants_) write_launch(variant);
    out_.close();
    out_.close();
  }

  void write_launch(const Variant& variant) {
    const Needs& needs = variant.needs;
    const std::string name = variant.name();
    out_.line("static gpu::Variant ", name, '(', quoted(name), ", ::", function_name(variant), ", ",
              needs.threads, ", ", needs.shared_bytes,
              needs.workspace_bytes > 0 ? cat(", ", needs.workspace_bytes) : "", ");");
    std::vector<std::string> tests;
    if (variant.kernel.gpu->needs_launch_fact) tests.emplace_back("arguments.launch_fact");
    for (const auto& [parameter, count] : needs.aligned)
      tests.push_back(cat("gpu::has_aligned_rows(", argument(parameter), ", ", count, ')'));
    for (const auto& [a, b] : needs.apart)
      tests.push_back(cat("!tilec::overlaps(", argument(a), ", ", argument(b), ')'));
    if (needs.read_twice) {
      tests.push_back(cat("launch.can_reread(", name, ", ", argument(*needs.read_twice), ')'));
    } else {
      tests.push_back(
          cat(needs.resident ? "launch.can_run_at_once(" : "launch.can_run(", name, ')'));
    }
    std::string maps;
    std::vector<std::string> arrays;
    bool multicasts = false;
    if (!needs.tensor_maps.empty()) out_.line("CUtensorMap maps[", needs.tensor_maps.size(), "];");
    for (const Op* load : needs.tensor_maps) {
      const ir::Value* pipeline = load->operands[0];
      const std::string map = cat("maps[", arrays.size(), ']');
      std::vector<std::string> reading;
      if (needs.limited_rows.contains(pipeline)) reading.emplace_back("gpu::kLimitedRows");
      arrays.push_back(argument(load->operands[1]->index()));
      if (pipeline->op->attributes.reads_on) {
        reading.push_back(cat("gpu::reads_on(", arrays.back(), ", launch.blocks() * ",
                              SharedTile::of(pipeline).height, ')'));
      }
      tests.push_back(cat(
          "gpu::make_tensor_map<", shared_type(SharedTile::of(pipeline)), ", ",
          load->attributes.axis, pipeline->dtype() != load->operands[1]->dtype() ? ", true" : "",
          ">(", map, ", ", arrays.back(), reading.empty() ? "" : ", ", join(reading, " | "), ')'));
      maps += ", " + map;
      multicasts = multicasts || pipeline->op->attributes.multicast;
    }
    const std::string run =
        cat("return launch", needs.parts > 1 ? cat(".split_blocks(", needs.parts, ')') : "",
            variant.kernel.gpu->is_persistent ? ".persist()" : "",
            variant.kernel.gpu->packs_warps ? ".pack_warps()" : "",
            multicasts ? cat(".multicast_for(", join(arrays), ')') : "", ".run(", name,
            ", arguments", maps, ");");
    if (&variant == &variants_.back()) return out_.line(run);
    out_.lines(cat("if (", join(tests, " &&\n    "), ")\n  ", run, '\n'));
  }

  const ir::Kernel& kernel_;
  EntryPoint entry_;
  const std::vector<Variant>& variants_;
  std::vector<std::string> failures_;
  Writer out_;
};

}  // namespace

std::string write_kernel(const Library& library, const ir::Kernel& kernel,
                         const std::vector<Variant>& variants) {
  return KernelWriter(library, kernel, variants).write();
}

}  // namespace tilec::codegen::cuda
