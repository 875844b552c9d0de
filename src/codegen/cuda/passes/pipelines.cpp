#include <algorithm>

#include "analysis/integers.hpp"
#include "analysis/memory.hpp"
#include "codegen/cuda/analysis/copies.hpp"
#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/passes/gpu_passes.hpp"
#include "codegen/cuda/passes/run_ahead.hpp"
#include "ir/access.hpp"
#include "ir/control.hpp"
#include "ir/type_rules.hpp"
#include "passes/passes.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Builder;
using ir::Op;
using ir::OpKind;
using ir::Value;

const Value* parameter_of(const Copy& copy) {
  return analysis::memory_roots(ir::Access(*copy.load).array())[0];
}

class PipelineBuilder {
 public:
  PipelineBuilder(ir::Kernel& kernel, Copies copies)
      : kernel_(kernel),
        body_(*kernel.body),
        first_(*body_.ops.front()),
        prelude_(Builder::at_start(body_)),
        written_(analysis::written_parameters(kernel)),
        by_producer_(copies.by_producer) {
    for (Copy& copy : copies.all) add_feed(std::move(copy));
  }

  void run() {
    order_blocks();
    keep_apart(kernel_, prelude_, arrays_read_ahead());
    limit_rows();
    for (const auto& [copy, pipeline] : feeds_) pipeline->op->attributes.reads_on = reads_on(copy);
    by_producer_ ? build_producer(prelude_, first_, feeds_) : build_prefetches(kernel_, feeds_);
    take_stages();
    passes::remove_dead_code(kernel_);
    multiply_in_stages();
    passes::remove_dead_code(kernel_);
  }

 private:
  void add_feed(Copy copy) {
    const SharedTile tile = copy.stage();
    const ir::Type type = {ir::Type::Kind::Pipeline, tile.dtype, {tile.height, tile.width}};
    const auto shared = std::ranges::find_if(feeds_, [&](const Feed& other) {
      return std::ranges::all_of(feeds_, [&](const Feed& third) {
        return third.pipeline != other.pipeline || can_share(third.copy, copy);
      });
    });
    Value* pipeline = shared != feeds_.end() ? shared->pipeline : nullptr;
    if (pipeline == nullptr) {
      pipeline =
          prelude_.create(OpKind::Pipeline, {}, {type}, {.count = copy.deep ? 0 : 1}).result();
      pipeline->name = kernel_.parameters[parameter_of(copy)->index()].name + "_tiles";
    }
    feeds_.push_back({std::move(copy), pipeline});
  }

  std::set<int> arrays_read_ahead() const {
    std::set<int> arrays;
    for (const Feed& feed : feeds_)
      arrays.insert(feed.copy.slice.arrays().begin(), feed.copy.slice.arrays().end());
    return arrays;
  }

  /// Whether the offset along an axis depends on the counter of the loop around a copy.
  bool moves_along(const Copy& copy, int axis) const {
    BackwardSlice slice(written_);
    slice.add({ir::Access(*copy.load).indices()[axis]});
    return slice.contains(ir::Loop(*enclosing_loop(*copy.load)).index());
  }

  static bool is_counted_tma(const Copy& copy) {
    return copy.method == OpKind::TmaLoad && copy.deep &&
           enclosing_loop(*copy.load)->kind == OpKind::For;
  }

  /// Whether a block keeps to the same rows, and takes one cache line of each at a time.
  bool reads_on(const Copy& copy) const {
    constexpr int kLineBytes = 128;
    const ir::Shape& shape = copy.load->result()->shape();
    return is_counted_tma(copy) && shape.size() > 1 &&
           enclosing_loop(*enclosing_loop(*copy.load)) == nullptr &&
           copy.tile().bytes() / copy.tile().height <= kLineBytes &&
           moves_along(copy, static_cast<int>(shape.size()) - 1) &&
           !moves_along(copy, row_axis(shape));
  }

  /// Whether a loop copies the same rows on every trip, and they are the first or past a whole
  /// tile.
  bool keeps_to_its_rows(const Copy& copy) const {
    constexpr int kLeastRows = 32;
    constexpr int kMostRows = 256;  // of one box
    const int64_t height = copy.tile().height;
    const int axis = row_axis(copy.load->result()->shape());
    return is_counted_tma(copy) && height >= kLeastRows && height <= kMostRows &&
           !moves_along(copy, axis) &&
           analysis::known_multiple(ir::Access(*copy.load).indices()[axis]) >= height;
  }

  /// TMA takes longer over a row of zeros than over one that it reads.
  void limit_rows() {
    for (const auto& [copy, pipeline] : feeds_) {
      if (std::ranges::count(feeds_, pipeline, &Feed::pipeline) == 1 && keeps_to_its_rows(copy)) {
        prelude_.create(OpKind::LimitRows, {pipeline, copy.load->operands[0]}, {},
                        {.axis = row_axis(copy.load->result()->shape())});
      }
    }
  }

  /// Blocks that meet through atomics may count on starting in order; others cannot tell.
  void order_blocks() {
    constexpr int kGroupHeight = 16;
    if (!ir::find_ops(body_, OpKind::Atomic).empty() || find_products(body_).empty()) return;
    const auto own_axis = [&](const Feed& feed, const Feed& other) {
      int axis = 0;
      while (axis < ir::kMostGridAxes &&
             (!feed.copy.slice.uses_block_id(axis) || other.copy.slice.uses_block_id(axis)))
        ++axis;
      return axis;
    };
    std::vector<Feed> factors = feeds_;
    std::erase_if(factors, [](const Feed& feed) { return feed.copy.staging == nullptr; });
    const Feed& first = (factors.size() > 1 ? factors : feeds_).front();
    const Feed& last = (factors.size() > 1 ? factors : feeds_).back();
    if (own_axis(first, last) < ir::kMostGridAxes && own_axis(last, first) < ir::kMostGridAxes) {
      // Grouping along axis 0 keeps neighbours on it together, so TMA can multicast the other copy.
      last.pipeline->op->attributes.multicast = feeds_.size() == 2 && own_axis(first, last) == 0 &&
                                                first.copy.method == OpKind::TmaLoad &&
                                                last.copy.method == OpKind::TmaLoad;
      Builder::at_start(body_).create(
          OpKind::GroupBlocks, {}, {},
          {.axes = {own_axis(first, last), own_axis(last, first)}, .count = kGroupHeight});
      return;
    }
    const Op* loop = enclosing_loop(*last.copy.load);
    if (loop == nullptr || loop->kind != OpKind::For) return;
    BackwardSlice start(written_);
    BackwardSlice stop(written_);
    start.add({loop->operands[0]});
    stop.add({loop->operands[1]});
    if (stop.uses_block_id(0) && !start.uses_block_id(0))
      Builder::at_start(body_).create(OpKind::ReverseBlocks, {}, {}, {.axis = 0});
  }

  void take_stages() {
    ir::ValueMap replaced;
    for (const auto& [copy, pipeline] : feeds_) {
      Op& old = copy.staging != nullptr ? *copy.staging : *copy.load;
      const Value* tile = old.result();
      Builder build = Builder::before(old);
      Value* taken = build
                         .create(OpKind::TakeStage, {pipeline},
                                 {ir::Type::shared(tile->dtype(), tile->shape())})
                         .result();
      if (copy.staging == nullptr)
        taken = build.create(OpKind::FromShared, {taken}, {tile->type}).result();
      taken->name = tile->name;
      replaced[tile] = taken;
    }
    ir::replace_uses(body_, replaced);
  }

  /// A tile that has other uses besides is still multiplied where it arrived.
  void multiply_in_stages() {
    ir::ValueMap replaced;
    for (Op* staging : ir::find_ops(body_, OpKind::ToShared)) {
      const Value* tile = staging->operands[0];
      while (const Op* view = tile->made_by(OpKind::Reshape)) tile = view->operands[0];
      const Op* read = tile->made_by(OpKind::FromShared);
      if (read == nullptr || read->parent != staging->parent ||
          SharedTile::of(tile) != SharedTile::of(staging->result()))
        continue;
      replaced[staging->result()] =
          Builder::before(*staging)
              .create(OpKind::Reshape, read->operands, {staging->result()->type})
              .result();
    }
    ir::replace_uses(body_, replaced);
  }

  ir::Kernel& kernel_;
  ir::Region& body_;
  Op& first_;
  Builder prelude_;  ///< in front of that first operation
  std::vector<bool> written_;
  bool by_producer_;
  std::vector<Feed> feeds_;
};

}  // namespace

void pipeline_loads(ir::Kernel& kernel, Remarks& remarks) {
  if (kernel.gpu->tier < ir::Tier::Pipelined) return;
  Copies copies = find_copies(kernel, false);
  if (kernel.gpu->tier == ir::Tier::Hopper && kernel.gpu->threads % kWarpgroup == 0) {
    Copies by_producer = find_copies(kernel, true);
    if (by_producer.missed.size() <= copies.missed.size()) {
      copies = std::move(by_producer);
    } else {
      remark(remarks, *by_producer.missed[0].first,
             "this operand is copied by every thread, not by a producer",
             {by_producer.missed[0].second});
    }
  }
  for (const auto& [load, obstacle] : copies.missed)
    remark(remarks, *load, "this operand is not copied ahead of its product", {obstacle});
  if (!copies.all.empty()) PipelineBuilder(kernel, std::move(copies)).run();
}

}  // namespace tilec::codegen::cuda
