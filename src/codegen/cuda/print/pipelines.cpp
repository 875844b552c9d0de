#include <algorithm>

#include "codegen/cuda/analysis/needs.hpp"
#include "codegen/cuda/print/printer.hpp"

namespace tilec::codegen::cuda {

using ir::Op;
using ir::OpKind;
using ir::Value;

void Printer::print_pipeline(const Op& op) {
  const ir::Attributes& form = op.attributes;
  const std::string type =
      cat(shared_type(SharedTile::of(op.result())), ", ",
          form.count > 1 && form.count == most_stages(kernel_) ? "kStages" : cat(form.count));
  if (find_producer(*kernel_.body) == nullptr) {
    return out.line("gpu::Multistage<", type, ", ", gpu_.threads, "> ", text(op.result()),
                    "(shared + ", form.offset, ");");
  }
  out.line("gpu::Pipeline<", type, ", ", gpu_.threads / kWarpSize,
           uses_cp_async(kernel_, op.result()) ? cat(", ", kWarpgroup) : "", "> ",
           text(op.result()), "(shared + ", form.offset, ", shared + ", form.barrier_offset,
           form.multicast ? ", context.clustered);" : ");");
}

void Printer::print_producer(const Op& op) {
  std::vector<Op*> multicast = ir::find_ops(*kernel_.body, OpKind::Pipeline);
  std::erase_if(multicast, [](const Op* pipeline) { return !pipeline->attributes.multicast; });
  const std::optional<RegisterShares> registers = register_shares(kernel_);
  out.line("gpu::start_pipelines(", multicast.empty() ? "" : "context.clustered", ");");
  out.line("// Warp specialisation: the last warpgroup is the producer, and the others consume.");
  out.open("if (const int warp = gpu::warp_index() - ", gpu_.threads / kWarpSize, "; warp >= 0)");
  if (registers) out.line("gpu::shrink_registers<", registers->producer, ">();");
  const bool all_copy = uses_cp_async(kernel_);
  if (all_copy) {
    out.line("[[maybe_unused]] const int thread = gpu::thread_index() % ", kWarpgroup, ';');
  } else {
    out.line("if (warp > 0) return;");
  }
  const Names outside = names;
  names.fresh("warp");
  print(op.region());
  names = outside;
  for (const Op* pipeline : multicast) out.line(text(pipeline->result()), ".producer_tail();");
  if (all_copy) out.line("gpu::finish_copies();");
  out.line("return;");
  out.close();
  if (registers) out.line("gpu::grow_registers<", registers->consumer, ">();");
}

void Printer::print_copy(const Op& op) {
  const std::string& pipeline = text(op.operands[0]);
  const std::string offsets = join(texts({op.operands.begin() + 3, op.operands.end()}));
  mention(op);
  if (op.kind == OpKind::TmaLoad) {
    return out.line(uses_cp_async(kernel_) ? "if (warp == 0) " : "", pipeline, ".tma_load<",
                    op.attributes.axis, ">(", pipeline, "_map, {", offsets, "});");
  }
  const Value* padding = op.operands[2];
  const bool zeros = padding->constant() == ir::Scalar::of_int(padding->dtype(), 0);
  const bool is_last = op.attributes.aligned && op.attributes.eviction == ir::Eviction::First;
  out.line("gpu::async_load<", op.attributes.axis, op.attributes.aligned ? "" : ", gpu::Rows::Any",
           is_last ? ", gpu::Rows::Aligned, /*EvictsFirst=*/true" : "", ">(", pipeline, ", ",
           text(op.operands[1]), ", {", offsets, '}', zeros ? "" : ", " + text(padding), ");");
}

void Printer::print_async_gather(const Op& op) {
  const Value* array = op.operands[1];
  const Value* mask = op.operands[3];
  const int count = kVectorBytes / ir::byte_size(array->dtype());
  mention(op);
  const std::string masks = array_of(mask);
  const std::string gather = names.fresh("gather");
  const std::string first = leader(layout_of(mask));
  const auto [row, column] = SharedTile::of(mask).axes();
  out.line("gpu::AsyncGather ", gather, '(', text(op.operands[0]), ", ",
           coordinate(layout_of(mask), row, {}), ", ", coordinate(layout_of(mask), column, {}),
           ", ", text(array), ", ", text(op.operands[2]), ");");
  const auto print_runs = [&](bool finishes) {
    for_each_register(layout_of(mask), count, [&](const Cursor& cursor) {
      Cursor start = cursor;
      std::fill_n(start.begin(), std::min<size_t>(start.size(), bits_for(count)), kNoBit);
      const std::string place = cat(subscript(row, start), ", ", subscript(column, start));
      const std::string run = cursor.empty() ? "" : " + r";
      std::vector<std::string> arguments = {place, masks + run, element(op.operands.back(), start)};
      for (size_t i = 4; i + 1 < op.operands.size(); ++i)
        arguments.push_back(element(op.operands[i], cursor));
      out.line(first.empty() ? "" : cat("if (", first, ") "), gather,
               finishes ? ".finish(" : ".start(", join(arguments), ");");
    });
  };
  print_runs(false);
  out.open("if (", gather, ".has_rest())");
  print_runs(true);
  out.close();
  out.line(gather, ".commit();");
}

void Printer::print_gpu(const Op& op) {
  constexpr std::array kFences = {"__threadfence_block();", "__threadfence();",
                                  "__threadfence_system();"};
  const ir::Attributes& form = op.attributes;
  switch (op.kind) {
    case OpKind::GroupBlocks:
      return out.line("block.group<", join(form.axes), ", ", form.count, ">(context);");
    case OpKind::ReverseBlocks: return out.line("block.reverse<", form.axis, ">(context);");
    case OpKind::SplitBlocks:
    case OpKind::AssumeApart: return;
    case OpKind::FromShared: return print_from_shared(op);
    case OpKind::AsyncGather: return print_async_gather(op);
    case OpKind::ConvertLayout: return print_conversion(op);
    case OpKind::ToShared: return print_staging(op);
    case OpKind::All: return define(op.result(), cat("Block::all(", array_of(op.operands[0]), ')'));
    case OpKind::StartLoads: return out.line("gpu::start_loads();");
    case OpKind::Barrier: return out.line(kBarrier);
    case OpKind::Fence: return out.line(kFences[static_cast<size_t>(form.scope)]);
    case OpKind::ProxyFence: return out.line("gpu::fence_async_proxy();");
    case OpKind::ScalarMma:
    case OpKind::WarpMma:
    case OpKind::WarpgroupMma: return print_product(op);
    case OpKind::WaitMma: return out.line("gpu::wait_for_wgmma<", form.count, ">();");
    case OpKind::PinMma: return out.line("gpu::pin(", text(op.operands[0]), ");");
    case OpKind::Pipeline: return print_pipeline(op);
    case OpKind::LimitRows:
      return out.line(text(op.operands[0]), ".limit_rows(", text(op.operands[1]), ".shape[",
                      form.axis, "]);");
    case OpKind::StageCount: return bind(op.result(), "kStages");
    case OpKind::TmaLoad:
    case OpKind::AsyncLoad: return print_copy(op);
    case OpKind::CommitCopies: return out.line("gpu::commit_copies();");
    case OpKind::WaitCopies: return out.line("gpu::wait_for_copies<kStages - 2>();");
    case OpKind::TakeStage:
      bind(op.result(), names.fresh(op.result()->name.empty() ? "stage" : op.result()->name));
      return out.line("const auto ", text(op.result()), " = ", text(op.operands[0]), ".take();");
    case OpKind::ReleaseStage:
      return out.line(text(op.operands[0]), ".release",
                      form.count > 0 ? cat('<', form.count, '>') : "", "();");
    case OpKind::Producer: return print_producer(op);
    default: internal_error(cat("CUDA cannot print `", op.kind, '`'));
  }
}

}  // namespace tilec::codegen::cuda
