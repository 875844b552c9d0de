#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <tuple>

#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/runs.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "passes/passes.hpp"

// Tiles that must share a layout form a class. Layouts spread from class to class across views,
// first from matrix products and then from the largest tiles, each reaching only classes that have
// none yet. A tile that is made from indices and scalars alone is in no class: it is computed
// afresh in each layout that wants it. So is a Producer's tile of loaded indices, since that
// warpgroup has no barrier to exchange it by.

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

/// How many of the lowest bits of a box's index are neighbours in memory, up to `bytes`.
int row_bits(const ir::Type& box, int bytes) {
  return std::min(bits_for(box.shape.back()),
                  bits_for(std::max(1, bytes / ir::byte_size(box.dtype))));
}

/// Whether each access of a warp covers runs of at least this many bytes.
bool is_coalesced(const Layout& layout, const ir::Type& box, int bytes) {
  const Bits lanes(layout.threads.begin(), layout.threads.begin() + kLaneBits);
  int run = layout.run(row_bits(box, kVectorBytes));
  while (position_of(lanes, run) != kNoBit) ++run;
  return run >= row_bits(box, bytes) || padded_count(box.shape) <= 2 << layout.threads.size();
}

/// The layout in which lanes have traded the bits of a whole vector for the next of the row.
Layout with_vectors(Layout layout, const ir::Type& box) {
  const int run = row_bits(box, kVectorBytes);
  for (int bit = 0; bit < run; ++bit) {
    const int lane = position_of(layout.threads, bit);
    const Bits registers = layout.registers();
    const auto next = std::ranges::lower_bound(registers, run);
    if (lane != kNoBit && lane < kLaneBits && next != registers.end()) layout.threads[lane] = *next;
  }
  return layout;
}

/// A broadcast tile is cheaper to convert before it is broadcast.
bool is_spread(const Value* value) { return value->made_by(OpKind::Broadcast) != nullptr; }

/// A vector is cheaper to read again from shared memory.
bool is_read_again(const Value* value) {
  while (value->made_by(OpKind::Reshape) != nullptr) value = value->op->operands[0];
  return value->made_by(OpKind::FromShared) != nullptr && ir::squeezed(value->shape()).size() <= 1;
}

/// The axis along which a loop reduces tiles like this carried one, if it does so along just one,
/// and neither multiplies nor moves anything as large.
std::optional<int> only_reduced_axis(const Op& loop, const Value* carried) {
  std::set<int> axes;
  bool is_bound = false;
  ir::walk(*loop.regions.back(), [&](const Op& op) {
    if (op.kind == OpKind::Reduce && op.operands[0]->shape() == carried->shape())
      axes.insert(op.attributes.axis);
    const auto is_large = [&](const Value* tile) {
      return padded_count(tile->shape()) >= padded_count(carried->shape());
    };
    is_bound =
        is_bound || is_product(op) || (op.kind == OpKind::FromShared && is_large(op.result())) ||
        (ir::Access::matches(op) && is_large(op.results.empty() ? op.operands[1] : op.result()));
  });
  return axes.size() == 1 && !is_bound ? std::optional(*axes.begin()) : std::nullopt;
}

bool is_part(const Op& op) { return op.kind == OpKind::Extract && in_registers(op.result()); }

/// Whether a layout follows from that of the operand, with its bits renamed.
bool is_view(const Op& op) { return op.is(ir::Rearranges) || is_part(op); }

Layout set_layout(Value* value, Layout layout) {
  if (in_registers(value)) value->type.layout = layout.threads;
  return layout;
}

class LayoutAssigner {
 public:
  explicit LayoutAssigner(ir::Kernel& kernel)
      : kernel_(kernel),
        producer_(find_producer(*kernel.body)),
        multiplies_(!find_products(*kernel.body).empty()) {}

  void run() {
    for (Op* loop : ir::find_ops(*kernel_.body, OpKind::For)) isolate_reductions(*loop);
    ir::walk(*kernel_.body, [&](Op& op) { connect(op); });
    for (Op* control : controls_) unite_results(*control);
    for (const Link& link : links_) by_class_[root(link.from)].push_back(&link);
    std::ranges::stable_sort(seeds_, std::greater(), &Seed::weight);
    for (const Seed& seed : seeds_) spread(seed.value, seed.layout);
    for (const Seed& seed : seeds_) set_layout(seed.value, chosen_.at(root(seed.value)));
    settle(*kernel_.body);
    while (!free_ops_.empty()) {
      free_ops_.back()->erase();
      free_ops_.pop_back();
    }
  }

 private:
  struct Link {
    const Value* from;
    const Value* to;
    Bits map;
    bool keeps_threads = false;  ///< no layout crosses it that would leave some threads no elements
  };
  struct Seed {
    Value* value;
    Layout layout;
    std::tuple<bool, int, int> weight;  ///< whether fixed, the bits, and the size of an access
  };

  bool in_producer(const Op& op) const { return producer_ != nullptr && is_inside(op, *producer_); }
  void enter(const Op& op) { threads_ = in_producer(op) ? kWarpgroup : kernel_.gpu->threads; }

  bool is_placed(const Value* value) const { return in_registers(value) && !free_.contains(value); }

  const Value* root(const Value* value) {
    const auto found = parents_.find(value);
    return found == parents_.end() ? value : found->second = root(found->second);
  }

  void unite(const ir::Values& values) {
    const Value* first = nullptr;
    for (const Value* value : values) {
      if (!is_placed(value)) continue;
      if (first == nullptr) first = root(value);
      if (const Value* other = root(value); other != first) parents_[other] = first;
    }
  }

  Layout plain_layout(const ir::Type& tile, bool by_runs) const {
    int run = by_runs && kernel_.gpu->tier != ir::Tier::General ? row_bits(tile, kVectorBytes) : 0;
    // A run that cannot be a vector would only spread the lanes, unless it is the whole row.
    while (run < bits_for(tile.shape.back()) && tile.shape.back() % (1 << run) != 0) --run;
    // A few rows that each fill the block stay in one thread, as do their sums and their weights.
    constexpr int kMostRowBits = 4;
    const int bits = bit_count(tile.shape);
    const int row = bits_for(tile.shape.back());
    const bool by_columns = row >= run + bits_for(threads_) && bits - row <= kMostRowBits;
    return {bits, coalesced_layout(by_columns ? row : bits, run, threads_).threads};
  }

  /// Each thread has whole vectors, even if that leaves some threads none of their own.
  Layout gather_layout(const Op& op) const {
    Layout layout{bit_count(op.operands[0]->shape())};
    const int run = row_bits(op.operands[0]->type, kVectorBytes);
    for (int bit = run; bit < run + bits_for(threads_); ++bit)
      layout.threads.push_back(bit < layout.bits ? bit : kNoBit);
    return layout;
  }

  void seed(Value* value, Layout layout, bool fixed, int access_bytes = 0) {
    if (is_placed(value))
      seeds_.push_back(
          {value, std::move(layout), {fixed, bit_count(value->shape()), access_bytes}});
  }

  /// A loop that reduces what it carries on every trip gives that a layout of its own.
  void isolate_reductions(Op& op) {
    if (in_producer(op)) return;
    const ir::Loop loop(op);
    const auto cut = [&](Builder build, Value* tile) {
      return *cuts_.insert(build.create(OpKind::Reshape, {tile}, {tile->type}).result()).first;
    };
    for (size_t i = 0; i < loop.carried_count(); ++i) {
      Value* carried = loop.carried(i);
      if (carried->rank() < 2 || padded_count(carried->shape()) < kernel_.gpu->threads) continue;
      const std::optional<int> axis = only_reduced_axis(op, carried);
      if (!axis) continue;
      loop.initial(i) = cut(Builder::before(op), loop.initial(i));
      Value* after = cut(Builder::after(op), op.result(i));
      ir::replace_uses(*op.parent, {{op.result(i), after}});
      after->op->operands[0] = op.result(i);
      seed(carried, reducing_layout(carried->shape(), *axis, kernel_.gpu->threads), false,
           kVectorBytes);
    }
  }

  bool is_free(const Op& op) const {
    const bool cheap = op.kind == OpKind::Constant || op.kind == OpKind::Iota || is_view(op) ||
                       (op.is(ir::Elementwise) && !op.is(ir::Costly)) ||
                       ((op.is(ir::Elementwise) || is_plain_read(op)) && in_producer(op));
    return cheap && in_registers(op.result()) &&
           std::ranges::none_of(op.operands,
                                [&](const Value* operand) { return is_placed(operand); });
  }

  void connect(Op& op) {
    enter(op);
    if (is_free(op)) {
      free_.insert(op.result());
      return free_ops_.push_back(&op);
    }
    ir::Values made = op.result_values();
    ir::Values all = op.operands;
    all.insert(all.end(), made.begin(), made.end());
    if (op.is(ir::Elementwise) || op.kind == OpKind::Scan || ir::Access::matches(op)) unite(all);
    if (op.kind == OpKind::Reduce) {
      unite(op.operands);
      unite(made);
    }
    if ((is_view(op) || op.kind == OpKind::Reduce) && !cuts_.contains(op.result())) link(op);
    if (may_have_runs(op)) {
      const ir::Type& box = ir::Access(op).tile();
      seed(all[op.results.empty() ? 1 : all.size() - 1], plain_layout(box, true), false,
           ir::byte_size(box.dtype));
    }
    if (op.kind == OpKind::FromShared)
      seed(op.result(), plain_layout(op.result()->type, true), false,
           ir::byte_size(op.result()->dtype()));
    if (op.kind == OpKind::AsyncGather) {
      unite(all);
      for (Value* operand : op.operands) seed(operand, gather_layout(op), true);
    }
    if (is_product(op)) {
      const Mma product = Mma::of(op);
      unite({op.result(), op.operands[2]});
      seed(op.result(), product.accumulator_layout(threads_), true);
      seed(op.operands[0], product.a_layout(op.operands[0]->dtype(), threads_), true);
      seed(op.operands[1], product.b_layout(threads_), true);
    }
    if (op.is(ir::Control)) {
      controls_.push_back(&op);
      for (const auto& region : op.regions)
        std::ranges::copy(region->argument_values(), std::back_inserter(made));
    }
    for (Value* value : made) {
      if (in_registers(value)) seed(value, plain_layout(value->type, false), false);
    }
  }

  void unite_results(Op& control) {
    for (size_t i = 0; i < control.results.size(); ++i) {
      ir::Values all = ir::incoming_values(control.result(i));
      all.push_back(control.result(i));
      if (ir::Loop::matches(control))
        std::ranges::copy(ir::Loop(control).aliases(i), std::back_inserter(all));
      unite(all);
    }
  }

  void link(const Op& op) {
    const Bits back = source_bits(op);
    const Value* result = op.result();
    for (const Value* source : op.operands) {
      if (!is_placed(source) || !is_placed(result)) continue;
      if (op.kind != OpKind::Reduce) links_.push_back({result, source, back});
      if (op.kind != OpKind::Broadcast)
        links_.push_back({source, result, inverse(back, bit_count(source->shape())), is_part(op)});
    }
  }

  void spread(const Value* start, const Layout& layout) {
    std::deque<std::pair<const Value*, Layout>> pending = {{start, layout}};
    for (; !pending.empty(); pending.pop_front()) {
      const auto& [value, offered] = pending.front();
      if (!chosen_.emplace(root(value), offered).second) continue;
      for (const Link* link : by_class_[root(value)]) {
        const Layout next = mapped(offered, link->map, bit_count(link->to->shape()));
        if (!link->keeps_threads || next.duplicates() == offered.duplicates())
          pending.emplace_back(link->to, next);
      }
    }
  }

  /// The value in this layout, for a use at the place of `build`.
  Value* in_layout(Builder& build, Value* value, const Layout& layout) {
    if (!in_registers(value) || (is_placed(value) && layout_of(kernel_, value) == layout))
      return value;
    const bool at_use = free_.contains(value) && !in_producer(*value->op);
    const auto key = std::tuple(value, layout, at_use ? &build.region() : nullptr);
    if (copies_.contains(key)) return copies_.at(key);
    Value* copy = nullptr;
    if (is_placed(value) && !is_spread(value) && !is_read_again(value)) {
      copy = after_definition(value).create(OpKind::ConvertLayout, {value}, {value->type}).result();
    } else {
      Op& op = *value->op;
      ir::Values operands = op.operands;
      for (Value*& operand : operands)
        operand = in_layout(build, operand, is_view(op) ? source_layout(op, layout) : layout);
      Op& again = (at_use ? build : Builder::before(op))
                      .create(op.kind, operands, {value->type}, op.attributes);
      again.location = op.location;
      copy = again.result();
    }
    copy->name = value->name;
    set_layout(copy, layout);
    return copies_[key] = copy;
  }

  static Layout source_layout(const Op& view, const Layout& layout) {
    return mapped(layout, source_bits(view), bit_count(view.operands[0]->shape()));
  }

  /// The layout of the first operand that has one.
  Layout operand_layout(const Op& op) const {
    const auto placed =
        std::ranges::find_if(op.operands, [&](const Value* value) { return is_placed(value); });
    if (placed != op.operands.end()) return layout_of(kernel_, *placed);
    const auto tile = std::ranges::find_if(
        op.operands, [&](const Value* value) { return free_.contains(value); });
    return tile == op.operands.end() ? Layout() : plain_layout((*tile)->type, may_have_runs(op));
  }

  Layout store_layout(const Op& op) const {
    // Whole sectors do for the epilogue of a product; a kernel that memory bounds wants whole
    // lines. The L2 cache adds whole vectors faster.
    const int wanted = multiplies_ ? (op.attributes.accumulates ? 64 : 32) : 128;
    const ir::Type& box = ir::Access(op).tile();
    Layout held = operand_layout(op);
    if (is_coalesced(held, box, wanted)) return held;
    Layout traded = with_vectors(held, box);
    const bool worth_it =
        kernel_.gpu->tier != ir::Tier::General && is_coalesced(traded, box, wanted);
    return worth_it ? traded : plain_layout(box, true);
  }

  /// An epilogue that scatters rows does so in whole vectors, if only its values need to move for
  /// it.
  Layout scatter_layout(const Op& op) const {
    const bool only_values =
        std::all_of(op.operands.begin() + 2, op.operands.end(),
                    [&](const Value* use) { return !is_placed(use) || is_spread(use); });
    return multiplies_ && only_values && may_have_runs(op) ? store_layout(op) : operand_layout(op);
  }

  /// Fixes the layouts of the results that an operation decides, and gives that of its operands.
  Layout decide(const Op& op) {
    const Layout lanes = coalesced_layout(bits_for(threads_), 0, threads_);
    switch (op.kind) {
      case OpKind::Store: return store_layout(op);
      case OpKind::Scatter: return scatter_layout(op);
      case OpKind::AsyncGather: return gather_layout(op);
      case OpKind::Extract:
        return is_part(op) ? source_layout(op, layout_of(kernel_, op.result())) : lanes;
      case OpKind::LanesToTile: return set_layout(op.result(), lanes);
      case OpKind::Load:
        if (!is_coalesced(layout_of(kernel_, op.result()), op.result()->type, kVectorBytes))
          set_layout(op.result(), plain_layout(op.result()->type, true));
        return {};
      case OpKind::Reduce: {
        Layout layout = operand_layout(op);
        const Bits kept = inverse(source_bits(op), layout.bits);
        for (const auto& result : op.results)
          set_layout(result.get(), mapped(layout, kept, bit_count(result->shape())));
        return layout;
      }
      default:
        if (op.results.empty() || !in_registers(op.result())) return operand_layout(op);
        return op.is(ir::Rearranges) ? source_layout(op, layout_of(kernel_, op.result()))
                                     : layout_of(kernel_, op.result());
    }
  }

  void settle(ir::Region& region) {
    for (auto next = region.ops.begin(); next != region.ops.end();) {
      Op& op = **next++;
      if (!op.results.empty() && free_.contains(op.result())) continue;
      if (op.kind == OpKind::Load && op.result()->type.is_shared()) continue;
      enter(op);
      Builder build = Builder::before(op);
      if (op.is(ir::Control)) {
        settle_control(build, op);
        continue;
      }
      if (is_product(op)) {
        const Mma product = Mma::of(op);
        const Layout layout = set_layout(op.result(), product.accumulator_layout(threads_));
        op.operands[0] =
            in_layout(build, op.operands[0], product.a_layout(op.operands[0]->dtype(), threads_));
        op.operands[1] = in_layout(build, op.operands[1], product.b_layout(threads_));
        op.operands[2] = in_layout(build, op.operands[2], layout);
        continue;
      }
      const Layout layout = decide(op);
      for (Value*& operand : op.operands) operand = in_layout(build, operand, layout);
    }
  }

  void settle_control(Builder& build, Op& op) {
    const auto fit = [&](Builder& at, Value*& value, size_t i) {
      if (in_registers(value)) value = in_layout(at, value, layout_of(kernel_, op.result(i)));
    };
    for (size_t i = 0; ir::Loop::matches(op) && i < op.results.size(); ++i)
      fit(build, ir::Loop(op).initial(i), i);
    for (const auto& region : op.regions) {
      settle(*region);
      Builder end = build.inside(*region);
      for (size_t i = 0; i < region->yields.size(); ++i) fit(end, region->yields[i], i);
    }
  }

  ir::Kernel& kernel_;
  const Op* producer_;
  int threads_ = 0;  ///< that run the operation in hand
  bool multiplies_;
  std::unordered_set<const Value*> free_;
  std::unordered_set<Value*> cuts_;  ///< Reshapes that change nothing, and that no layout crosses
  std::vector<Op*> free_ops_;
  std::vector<Op*> controls_;
  std::unordered_map<const Value*, const Value*> parents_;
  std::deque<Link> links_;
  std::unordered_map<const Value*, std::vector<const Link*>> by_class_;
  std::vector<Seed> seeds_;
  std::unordered_map<const Value*, Layout> chosen_;
  std::map<std::tuple<Value*, Layout, ir::Region*>, Value*> copies_;
};

}  // namespace

void assign_layouts(ir::Kernel& kernel) {
  LayoutAssigner(kernel).run();
  passes::remove_dead_code(kernel);
}

}  // namespace tilec::codegen::cuda
