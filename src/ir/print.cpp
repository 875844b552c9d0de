#include "ir/print.hpp"

#include <array>

namespace tilec::ir {
namespace {

bool has_axis(OpKind kind) {
  switch (kind) {
    case OpKind::BlockId:
    case OpKind::GridExtent:
    case OpKind::ThreadId:
    case OpKind::Concat:
    case OpKind::Reduce:
    case OpKind::Scan:
    case OpKind::Extent:
    case OpKind::Stride:
    case OpKind::Slice:
    case OpKind::ReverseBlocks:
    case OpKind::TmaLoad:
    case OpKind::AsyncLoad:
    case OpKind::SubArray: return true;
    default: return false;
  }
}

std::string quoted_text(const std::string& text) {
  std::string out = "\"";
  for (const char c : text) out += c == '\n' ? "\\n" : std::string(1, c);
  return out + '"';
}

std::string attribute_text(const Op& op) {
  const Attributes& all = op.attributes;
  std::vector<std::string> parts;
  const auto add = [&](bool present, std::string text) {
    if (present) parts.push_back(std::move(text));
  };
  add(op.kind == OpKind::Constant, to_string(all.value));
  add(op.kind == OpKind::Atomic, to_string(all.atomic));
  add(has_axis(op.kind), cat("axis=", all.axis));
  add(!all.axes.empty(), cat("axes=(", join(all.axes), ')'));
  add(!all.extents.empty(), cat("extents=", shape_text(all.extents)));
  add(op.kind == OpKind::Field || all.bytes != 0, cat("offset=", all.offset));
  add(!all.text.empty(), quoted_text(all.text));
  add(all.rounding != Rounding::Nearest, cat("rounding=", all.rounding));
  add(all.order != MemoryOrder::Weak, cat(all.order, ", ", all.scope));
  add(all.flush_to_zero, "flush_to_zero");
  add(all.reverse, "reverse");
  add(all.in_bounds, "in_bounds");
  add(all.per_lane, "per_lane");
  add(op.kind == OpKind::Fence, to_string(all.scope));
  add(all.count != 0, cat("count=", all.count));
  add(all.bytes != 0, cat("bytes=", all.bytes));
  add(all.barrier_offset != 0, cat("barrier_offset=", all.barrier_offset));
  add(all.in_workspace, "in_workspace");
  add(all.aligned, "aligned");
  add(all.accumulates, "accumulates");
  add(all.multicast, "multicast");
  return parts.empty() ? "" : cat(" [", join(parts), ']');
}

class Printer {
 public:
  std::string region(const Region& region, int depth) {
    std::string out = "{";
    if (!region.arguments.empty()) {
      out += cat(" (",
                 join(region.arguments, ", ",
                      [&](const auto& argument) {
                        return cat(name(argument.get()), ": ", argument->type);
                      }),
                 ')');
    }
    const std::string indent(2 * static_cast<size_t>(depth), ' ');
    out += '\n';
    for (const auto& op : region.ops) out += cat(indent, "  ", operation(*op, depth + 1), '\n');
    if (!region.yields.empty()) out += cat(indent, "  yield ", names(region.yields), '\n');
    return cat(out, indent, '}');
  }

 private:
  std::string operation(const Op& op, int depth) {
    std::string out = op.results.empty() ? "" : names(op.result_values()) + " = ";
    out += to_string(op.kind);
    if (!op.operands.empty()) out += " " + names(op.operands);
    out += attribute_text(op);
    if (!op.results.empty()) {
      out += " : " + join(op.results, ", ", [](const auto& result) { return result->type; });
    }
    for (const auto& inner : op.regions) out += " " + region(*inner, depth);
    return out;
  }

  std::string names(const Values& values) {
    return join(values, ", ", [&](const Value* value) { return name(value); });
  }

  std::string name(const Value* value) {
    std::string& text = names_[value];
    if (text.empty()) {
      const int earlier = counts_[value->name]++;
      if (value->name.empty()) {
        text = cat('%', earlier);
      } else {
        text = cat('%', value->name, earlier == 0 ? "" : cat('.', earlier));
      }
    }
    return text;
  }

  std::unordered_map<const Value*, std::string> names_;
  std::unordered_map<std::string, int> counts_;
};

}  // namespace

std::string to_string(const Kernel& kernel) {
  std::string out = cat("kernel ", kernel.name);
  if (kernel.launch.block_dim != 0) {
    out += cat(" [", kernel.launch.grid == GridKind::Blocks ? "blocks" : "threads",
               ", block_dim=", kernel.launch.block_dim, ']');
  }
  if (const std::optional<GpuVariant>& gpu = kernel.gpu) {
    out +=
        cat(" [tier=", gpu->tier, ", architecture=", gpu->architecture, ", threads=", gpu->threads,
            ", blocks_per_processor=", gpu->blocks_per_processor, gpu->checked ? ", checked" : "",
            gpu->lanes_are_independent ? ", lanes_are_independent" : "", ']');
  }
  if (!kernel.requirements->ops.empty())
    out += " requires " + Printer().region(*kernel.requirements, 0);
  return cat(out, ' ', Printer().region(*kernel.body, 0), '\n');
}

std::string to_string(Tier tier) {
  constexpr std::array kNames = {"general", "aligned", "pipelined", "hopper"};
  return kNames[static_cast<size_t>(tier)];
}

std::string to_string(Rounding rounding) {
  constexpr std::array kNames = {"Nearest", "Zero", "Down", "Up", "NearestAway", "Approximate"};
  return kNames[static_cast<size_t>(rounding)];
}

std::string to_string(AtomicKind kind) {
  constexpr std::array kNames = {"add",    "min",     "max",      "bit_and",
                                 "bit_or", "bit_xor", "exchange", "compare_exchange"};
  return kNames[static_cast<size_t>(kind)];
}

std::string to_string(MemoryOrder order) {
  constexpr std::array kNames = {"Weak", "Relaxed", "Acquire", "Release", "AcquireRelease"};
  return kNames[static_cast<size_t>(order)];
}

std::string to_string(MemoryScope scope) {
  constexpr std::array kNames = {"Block", "Device", "System"};
  return kNames[static_cast<size_t>(scope)];
}

}  // namespace tilec::ir
