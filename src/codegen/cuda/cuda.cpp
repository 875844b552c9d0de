#include "codegen/cuda/cuda.hpp"

#include <algorithm>

#include "codegen/common/spelling.hpp"
#include "codegen/cuda/printer.hpp"
#include "codegen/cuda/steps.hpp"
#include "codegen/host/entry.hpp"

namespace tilec::codegen::cuda {
namespace {

std::string tier_name(const Plan& plan) {
  constexpr std::array kNames = {"general", "aligned", "pipelined", "hopper"};
  const bool needs_nothing = plan.tier == Tier::Aligned && plan.aligned.empty();
  return kNames[static_cast<size_t>(needs_nothing ? Tier::General : plan.tier)];
}

int launched_threads(const Plan& plan) { return plan.threads + (plan.producer ? kWarpgroup : 0); }

bool has_pairs(const Plan& plan) { return std::ranges::any_of(plan.queues, &Queue::pairs); }

class KernelWriter {
 public:
  KernelWriter(const Library& library, const ir::Kernel& kernel)
      : kernel_(kernel),
        entry_(library, kernel, Target::Cuda),
        variants_(plan_variants(kernel, library.architectures, library.checked)) {}

  KernelCode write() {
    out_.lines("namespace {\n\n");
    entry_.print_arguments_type(out_);
    for (const Plan& plan : variants_) write_variant(plan);
    out_.lines("\n}  // namespace\n\n");
    write_entry();
    const Plan& fastest = variants_.front();
    KernelCode code{
        out_.text(),
        {{"threads", launched_threads(fastest)}, {"shared_bytes", fastest.shared_bytes}},
        fastest.remarks};
    code.remarks.insert(code.remarks.begin(), summary());
    return code;
  }

 private:
  std::string function_name(const Plan& plan) const {
    return identifier(cat(kernel_.name, '_', variants_.size() > 1 ? tier_name(plan) : "kernel"));
  }

  std::string argument(int parameter) const { return "arguments." + entry_.name(parameter); }

  void write_variant(const Plan& plan) {
    const bool needs_hopper = plan.tier == Tier::Hopper;
    const bool guarded = plan.tier >= Tier::Pipelined;
    std::vector<std::string> types = {"gpu::Context", entry_.arguments_type()};
    std::string parameters = cat("const gpu::Context context, const ", types[1], " arguments");
    for (const Queue& queue : plan.producer ? plan.queues : std::vector<Queue>()) {
      types.emplace_back("CUtensorMap");
      parameters += cat(",\n    const __grid_constant__ CUtensorMap ", queue.name, "_map");
    }
    out_.line();
    if (guarded) out_.line(needs_hopper ? "#if TILEC_HOPPER" : "#if TILEC_AMPERE");
    out_.line(
        "__global__ void __launch_bounds__(", launched_threads(plan),
        needs_hopper || plan.blocks_per_processor > 1 ? cat(", ", plan.blocks_per_processor) : "",
        ')');
    out_.open(function_name(plan), '(', parameters, ')');
    write_preamble(plan);
    if (plan.producer) write_producer(plan, *plan.producer);
    write_body(plan, *plan.kernel.body);
    out_.close();
    if (!guarded) return;
    out_.line("#else");
    out_.line("__global__ void __launch_bounds__(1) ", function_name(plan), '(', join(types),
              ") {}");
    out_.line("#endif");
  }

  void write_preamble(const Plan& plan) {
    const ir::LaunchForm& launch = kernel_.launch;
    if (!plan.lanes_are_independent)
      out_.line("using Block [[maybe_unused]] = gpu::Block<", plan.threads,
                plan.producer ? ", true>;" : ">;");
    out_.line("[[maybe_unused]] const int thread = gpu::thread_index();");
    if (plan.lanes_are_independent && launch.grid == ir::GridKind::Threads)
      out_.line("if (thread >= context.active_lanes(", launch.block_dim, ")) return;");
    if (!ir::find_ops(*kernel_.body, ir::OpKind::BlockId).empty())
      out_.line("gpu::BlockIds block(context);");
    for (const std::string& order : plan.block_order) out_.line("block.", order, "(context);");
    if (plan.shared_bytes > 0) out_.line("char* const shared = gpu::shared_memory();");
    if (std::ranges::any_of(plan.queues, &Queue::deep))
      out_.line("constexpr int kStages = ", plan.stages, ';');
    for (const Queue& queue : plan.queues) {
      const std::string form = cat(shared_type(queue.tile), ", ", queue.deep ? "kStages" : "1");
      if (plan.producer) {
        out_.line("gpu::Ring<", form, ", ", plan.threads / kWarpSize, "> ", queue.name,
                  "(shared + ", queue.offset, ", shared + ", queue.barriers,
                  queue.pairs ? ", context.paired);" : ");");
      } else {
        out_.line("gpu::Stages<", form, ", ", plan.threads, "> ", queue.name, "(shared + ",
                  queue.offset, ");");
      }
    }
  }

  /// The producer's warpgroup gives most of its registers to the others.
  void write_producer(const Plan& plan, const ir::Kernel& producer) {
    constexpr int kKept = 40;
    const int each =
        plan.architecture.registers / plan.blocks_per_processor / launched_threads(plan) / 8 * 8;
    const bool trades = each < 256;
    out_.line("gpu::start_rings(", has_pairs(plan) ? "context.paired" : "", ");");
    out_.open("if (gpu::warp_index() >= ", plan.threads / kWarpSize, ')');
    if (trades) out_.line("gpu::shrink_registers<", kKept, ">();");
    out_.line("if (thread != ", plan.threads, ") return;");
    write_body(plan, *producer.body);
    for (const Queue& queue : plan.queues) {
      if (queue.pairs) out_.line(queue.name, ".outlast_pair();");
    }
    out_.line("return;");
    out_.close();
    if (trades)
      out_.line("gpu::grow_registers<", (each + (each - kKept) * kWarpgroup / plan.threads) / 8 * 8,
                ">();");
  }

  void write_body(const Plan& plan, ir::Region& body) {
    Printer printer(out_, plan, body, failures_);
    entry_.unpack_arguments(printer, body);
    printer.print(body);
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
    for (const Plan& plan : variants_) write_launch(plan);
    out_.close();
    out_.close();
  }

  void write_launch(const Plan& plan) {
    const std::string name = tier_name(plan);
    out_.line("static gpu::Variant ", name, '(', quoted(name), ", ::", function_name(plan), ", ",
              launched_threads(plan), ", ", plan.shared_bytes,
              plan.workspace_bytes > 0 ? cat(", ", plan.workspace_bytes) : "", ");");
    std::vector<std::string> tests;
    for (const auto& [parameter, count] : plan.aligned)
      tests.push_back(cat("gpu::has_aligned_rows(", argument(parameter), ", ", count, ')'));
    for (const auto& [a, b] : plan.apart)
      tests.push_back(cat("!tilec::overlaps(", argument(a), ", ", argument(b), ')'));
    tests.push_back(cat("launch.can_run(", name, ')'));
    std::string maps;
    if (plan.producer) out_.line("CUtensorMap maps[", plan.queues.size(), "];");
    for (size_t i = 0; plan.producer && i < plan.queues.size(); ++i) {
      const Queue& queue = plan.queues[i];
      tests.push_back(cat("gpu::describe<", shared_type(queue.tile), ", ", queue.row_axis,
                          queue.rounds ? ", true" : "", ">(maps[", i, "], ",
                          argument(queue.parameter), ')'));
      maps += cat(", maps[", i, ']');
    }
    const auto array = [&](const Queue& queue) { return argument(queue.parameter); };
    const std::string pairing =
        has_pairs(plan) ? cat(".paired_for(", join(plan.queues, ", ", array), ')') : "";
    const std::string run = cat("return launch", pairing, ".run(", name, ", arguments", maps, ");");
    if (&plan == &variants_.back()) return out_.line(run);
    out_.lines(cat("if (", join(tests, " &&\n    "), ")\n  ", run, '\n'));
  }

  Diagnostic summary() const {
    constexpr std::array kUnits = {"scalar arithmetic", "mma.sync", "wgmma"};
    Diagnostic remark{Severity::Remark, ErrorKind::Unsupported, kernel_.location,
                      cat("on CUDA, `", kernel_.name,
                          "` runs the first of these variants that suits the launch")};
    for (const Plan& plan : variants_) {
      std::set<std::string> units;
      for (const auto& [op, product] : plan.products)
        units.insert(kUnits[static_cast<size_t>(product.unit)]);
      std::string note = cat(tier_name(plan), ": ", launched_threads(plan), " threads, ",
                             plan.shared_bytes, " bytes of shared memory");
      if (!units.empty()) note += ", products by " + join(units, " and ");
      if (!plan.queues.empty())
        note += cat(", ", plan.stages, " stages of ", plan.producer ? "tensor copies" : "cp.async");
      if (!plan.aligned.empty()) {
        note += "; needs contiguous, aligned rows in " +
                join(plan.aligned, ", ", [&](const auto& entry) {
                  return cat('`', kernel_.parameters[entry.first].name, '`');
                });
      }
      if (!plan.too_large_for.empty())
        note += "; too large for sm_" + join(plan.too_large_for, ", sm_");
      remark.notes.push_back(note);
    }
    return remark;
  }

  const ir::Kernel& kernel_;
  EntryPoint entry_;
  std::vector<Plan> variants_;
  std::vector<std::string> failures_;
  Writer out_;
};

}  // namespace

KernelCode compile(const Library& library, const ir::Kernel& kernel) {
  return KernelWriter(library, kernel).write();
}

std::string source_file(const Library& library, const std::vector<std::string>& kernels) {
  return cat("// ", banner(library, "The CUDA kernels"), "\n#include \"", library.name,
             ".h\"\n#include \"tilec_runtime/cuda/kernel.hpp\"\n\nnamespace gpu = tilec::gpu;\n\n",
             join(kernels, "\n"));
}

}  // namespace tilec::codegen::cuda
