#include "codegen/cpu/cpu.hpp"

#include "codegen/cpu/block_cost.hpp"
#include "codegen/cpu/block_printer.hpp"
#include "codegen/cpu/columns.hpp"
#include "codegen/cpu/passes.hpp"
#include "codegen/cpu/split_lanes.hpp"
#include "codegen/host/entry.hpp"
#include "passes/boxes.hpp"
#include "passes/components.hpp"
#include "passes/gradient_schedules/schedule.hpp"
#include "passes/passes.hpp"
#include "passes/routines.hpp"

namespace tilec::codegen::cpu {
namespace {

std::string block_count(const ir::Kernel& kernel) {
  const int lanes = kernel.launch.block_dim;
  if (goes_by_columns(kernel)) {
    return cat("tilec::ceil_div<int64_t>(tilec::cpu::column_count(arguments.grid), ",
               lanes / kColumnThreads, ')');
  }
  const bool counts_threads = kernel.launch.grid == ir::GridKind::Threads;
  return cat("tilec::cpu::block_count(arguments.grid", counts_threads ? cat(", ", lanes) : "", ')');
}

}  // namespace

passes::PassList pass_list() {
  return {
      {"choose-arms", passes::choose_arms},
      {"raise-boxes-again", passes::raise_boxes},
      {"save-products", passes::schedules::save_products_on_cpu},
      {"call-routines", passes::call_routines},
      {"split-lanes", split_lanes, ir::Stage::Cpu},
      {"flatten-accesses", flatten_accesses},  // after that: each lane's Alloc is a row
      {"mark-columns", mark_columns},
      {"group-components", passes::group_components},
      {"merge-few-row-trips", merge_few_row_trips},  // before the factors are cut into parts
      {"choose-products", choose_products},
      {"lengthen-rows", lengthen_rows},
      {"merge-blocks", merge_blocks},
      {"merge-trips", merge_trips},
      {"merge-product-steps", merge_product_steps},
      {"fuse-tiles", fuse_tiles},  // after all that rewrites: the rest look through fused tiles
      {"borrow-loads", borrow_loads},
      {"plan-prefetches", plan_prefetches},
      {"allocate-scratch", allocate_scratch},
      {"choose-lane-widths", choose_lane_widths},  // after the copies that allocation adds
      {"skip-idle-lanes", skip_idle_lanes},
      {"prefetch-rows", prefetch_rows},
      {"follow-hints", follow_hints},
      {"outline-helpers", passes::outline_helpers},
      {"make-loops", make_loops},        // afterwards tiles are memory, and no longer values
      {"plan-accesses", plan_accesses},  // last: it goes by which operations are neighbours
  };
}

KernelCode compile(const Library& library, const ir::Kernel& kernel) {
  ir::Kernel lowered = kernel.clone();
  library.runner.run(pass_list(), lowered);

  const EntryPoint entry(library, lowered, Target::Cpu);
  const std::string function = entry.symbol() + "_block";
  Writer out;
  out.lines("namespace {\n");
  entry.print_arguments_type(out);
  BlockPrinter printer(out, lowered);
  printer.print_functions(lowered, kernel.name, "");
  out.lines("}  // namespace\n\n");
  out.line("TILEC_DECLARE_VARIANTS(tilec::cpu::BlockFunction, ", function, ");");
  out.open("const char* TILEC_VARIANT(", function,
           ")(const void* packed, [[maybe_unused]] int64_t block, [[maybe_unused]] char* scratch)");
  out.line("[[maybe_unused]] const auto& arguments = *static_cast<const ", entry.arguments_type(),
           "*>(packed);");
  entry.unpack_arguments(printer, *lowered.body);
  printer.print_body();
  out.line("return nullptr;");
  out.close();

  out.lines("\n#ifndef TILEC_CPU_VARIANT\n");
  entry.open(out);
  const std::string marks = entry.marks();
  const int64_t few = few_blocks(kernel);
  const std::string last = marks.empty() && few > 1 ? cat("/*few_blocks=*/", few) : marks;
  out.line("return tilec::cpu::", marks.empty() ? "launch" : "launch_with_marks", "(TILEC_BEST(",
           function, "), &arguments, ", block_count(lowered), ", ", printer.scratch_bytes(),
           last.empty() ? "" : ", ", last, ");");
  out.close();
  out.line("#endif");
  return {out.text(), {{"scratch_bytes", printer.scratch_bytes()}}, printer.remarks};
}

std::string source_file(const Library& library, const std::vector<std::string>& kernels) {
  return cat("// ", banner(library, "The CPU kernels"), "\n#include \"", library.name,
             ".h\"\n#include \"tilec_runtime/cpu/kernel.hpp\"\n", further_includes(kernels, "cpu"),
             '\n', join(kernels, "\n"));
}

}  // namespace tilec::codegen::cpu
