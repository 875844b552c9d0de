#include "codegen/cuda/analysis/copies.hpp"

#include <algorithm>

#include "analysis/integers.hpp"
#include "analysis/memory.hpp"
#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/analysis/runs.hpp"
#include "codegen/cuda/analysis/structure.hpp"
#include "codegen/cuda/architectures.hpp"
#include "ir/access.hpp"

namespace tilec::codegen::cuda {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

/// What a trip of a loop with no product must load for a pipeline to be worth another variant: in
/// any loop, and in that of a persistent block.
constexpr int64_t kLeastTripBytes = 8 * kKibi;
constexpr int64_t kLeastPersistentBytes = 2 * kKibi;

/// Whether no product in a loop is in another loop inside it.
bool is_innermost(const Op& loop) {
  return std::ranges::all_of(find_products(*loop.regions.back()),
                             [&](const Op* op) { return enclosing_loop(*op) == &loop; });
}

bool is_tile_read(const Op& op) { return is_plain_read(op) && in_registers(op.result()); }

bool has_stage_shape(const Op& load) {
  const ir::Shape& shape = load.result()->shape();
  const ir::Shape rows = ir::squeezed({shape.begin(), shape.end() - 1});
  return padded_count(shape) == ir::element_count(shape) &&
         shape.back() * ir::byte_size(load.result()->dtype()) >= kVectorBytes &&
         (load.kind == OpKind::Gather || rows.size() <= 1);
}

/// TMA moves a panel of 128 bytes at a time, so a long, low tile would take too many copies.
bool suits_tma(const Copy& copy) {
  constexpr int kMostRank = 5;
  constexpr int kMostLowRowBytes = 512;
  const ir::Access access(*copy.load);
  const SharedTile tile = copy.tile();
  return access.array()->rank() <= kMostRank &&
         access.padding()->constant() == ir::Scalar::of_int(tile.dtype, 0) &&
         (tile.height >= 8 || tile.bytes() / tile.height <= kMostLowRowBytes);
}

class CopyFinder {
 public:
  CopyFinder(const ir::Kernel& kernel, bool by_producer)
      : kernel_(kernel),
        users_(find_users(*kernel.body)),
        written_(analysis::written_parameters(kernel)),
        products_(find_products(*kernel.body)),
        is_chained_(has_chained_products(kernel)),
        copies_{by_producer} {
    for (const Op* product : products_) {
      mark_factor(product->operands[0]);
      mark_factor(product->operands[1]);
    }
  }

  Copies run() {
    ir::walk(*kernel_.body, [&](Op& op) {
      if (is_tile_read(op)) consider(op);
    });
    drop_if([&](const Copy& copy, const Copy& other) {
      return copy.staging == nullptr && other.slice.contains(copy.load->result());
    });
    if (!copies_.by_producer) {  // the waits of cp.async count one loop's trips
      drop_if([](const Copy& copy, const Copy& other) {
        return is_inside(*enclosing_loop(*other.load), *enclosing_loop(*copy.load));
      });
    }
    if (products_.empty()) drop_if([&](const Copy& copy, const Copy&) { return is_light(copy); });
    fit_shared_memory();
    return std::move(copies_);
  }

 private:
  /// Notes the tiles that a factor is made from, element by element.
  void mark_factor(const Value* value) {
    const Op* op = value->op;
    if (op == nullptr || value->rank() == 0 || !factors_.insert(value).second) return;
    if (!op->is(ir::Elementwise) && !op->is(ir::Rearranges) && op->kind != OpKind::ToShared) return;
    for (const Value* operand : op->operands) mark_factor(operand);
  }

  void consider(Op& load) {
    const Op* loop = enclosing_loop(load);
    Copy copy{&load, BackwardSlice(written_, copies_.by_producer ? nullptr : loop)};
    copy.deep = loop != nullptr && is_innermost(*loop) &&
                (products_.empty() || !find_products(*loop->regions.back()).empty());
    choose_method(copy);
    const bool once = copies_.by_producer && copy.staging != nullptr &&
                      (loop != nullptr || copy.method == OpKind::TmaLoad);
    if (!copy.deep && !once) return;
    const std::string obstacle = find_obstacle(copy, loop);
    if (obstacle.empty()) return copies_.all.push_back(std::move(copy));
    miss(copy, obstacle);
  }

  void miss(const Copy& copy, const std::string& obstacle) {
    constexpr int64_t kLeastWorthARemark = kKibi;
    if (factors_.contains(copy.load->result()) && enclosing_loop(*copy.load) != nullptr &&
        copy.load->operands[0]->made_by(OpKind::Alloc) == nullptr &&
        (copy.staging != nullptr || copy.tile().bytes() >= kLeastWorthARemark))
      copies_.missed.emplace_back(copy.load, obstacle);
  }

  void choose_method(Copy& copy) const {
    constexpr int64_t kLeastVouchedBytes = 4 * kKibi;
    const ir::Access access(*copy.load);
    const auto all_round = [&](bool by_tma) {  // TMA can, and so can the loads of mma.sync
      return std::ranges::all_of(products_, [&](const Op* op) {
        return op->kind == OpKind::WarpMma || (by_tma && op->kind == OpKind::WarpgroupMma);
      });
    };
    // A small tile of scales tests its own rows, so that an odd array of them costs no variant.
    const bool has_aligned_columns =
        access.is_box() && is_parameter(access.array()) &&
        analysis::known_multiple(access.indices().back()) * ir::byte_size(access.tile().dtype) >=
            kVectorBytes;
    copy.aligned = has_aligned_columns &&
                   (copy.tile().bytes() >= kLeastVouchedBytes || is_own_temporary(access.array()) ||
                    (copy.tile().height >= 8 && factors_.contains(copy.load->result())) ||
                    find_staging(copy, true) != nullptr);
    if (!access.is_box()) copy.method = OpKind::AsyncGather;
    // A vector of any length has a tensor map. That frees registers, which chained products need.
    const bool can_map =
        access.array()->rank() > 1 ? copy.aligned : has_aligned_columns && is_chained_;
    if (copies_.by_producer && can_map && suits_tma(copy)) {
      copy.method = OpKind::TmaLoad;
      copy.aligned = access.array()->rank() > 1;
    }
    copy.staging = find_staging(copy, all_round(copy.method == OpKind::TmaLoad));
  }

  /// A gradient's temporaries have whole, aligned rows.
  bool is_own_temporary(const Value* array) const {
    return kernel_.is_internal && kernel_.parameters[array->index()].extents.back() != ir::kDynamic;
  }

  Op* find_staging(const Copy& copy, bool may_round) const {
    const Value* tile = copy.load->result();
    while (users_.contains(tile) && users_.at(tile).size() == 1) {
      Op* user = users_.at(tile)[0];
      if (user->kind == OpKind::ToShared)
        return user->parent == copy.load->parent &&
                       SharedTile::of(user->result()).width == copy.tile().width
                   ? user
                   : nullptr;
      if (user->kind != OpKind::Reshape && !(may_round && rounds_to_tfloat32(*user))) break;
      tile = user->result();
    }
    return nullptr;
  }

  std::string find_obstacle(Copy& copy, const Op* loop) const {
    const ir::Access access(*copy.load);
    if (!has_runs(*copy.load)) return "its indices are not known to count up along a row";
    if (!has_stage_shape(*copy.load))
      return "it is not a matrix of powers of two, with at least 16 bytes along the last axis";
    if (!access.is_box() && !access.padding()->constant()) return "its padding is no constant";
    copy.slice.add_memory(access.array());
    if (!copy.slice.is_repeatable() || copy.slice.arrays().empty())
      return "the kernel also writes to its array";
    copy.slice.add(copy.load->operands);
    for (const Op* outer = copy.load->parent->parent; outer != nullptr;
         outer = outer->parent->parent) {
      copy.slice.add_conditions(*outer);
      if (outer == loop && !copies_.by_producer) break;
    }
    const bool in_test =
        loop != nullptr && ancestor_in(*loop->regions.back(), copy.load) == nullptr;
    if (!copy.slice.is_repeatable() || in_test)
      return "its place depends on a reduction, on a lane, or on memory that the kernel writes";
    return "";
  }

  /// Drops each copy for which `test` holds with some copy, itself included.
  void drop_if(const std::function<bool(const Copy&, const Copy&)>& test) {
    std::vector<Copy> kept;
    for (const Copy& copy : copies_.all) {
      if (std::ranges::none_of(copies_.all, [&](const Copy& other) { return test(copy, other); }))
        kept.push_back(copy);
    }
    copies_.all = std::move(kept);
  }

  bool is_light(const Copy& copy) const {
    const Op* loop = enclosing_loop(*copy.load);
    int64_t bytes = 0;
    for (const Copy& other : copies_.all)
      bytes += enclosing_loop(*other.load) == loop ? other.tile().bytes() : 0;
    return bytes < (is_persistent(kernel_, *loop) ? kLeastPersistentBytes : kLeastTripBytes);
  }

  /// What the copies that stand in for stagings leave of shared memory, at this many stages.
  int64_t room_left(int stages) const {
    const Architecture& row = architecture(cat(kernel_.gpu->architecture));
    const bool portable = kernel_.gpu->tier != ir::Tier::Hopper && !products_.empty();
    int64_t room = (portable ? row.least_shared_bytes : row.shared_bytes) - kScratchBytes;
    ir::walk(*kernel_.body, [&](const Op& op) {
      if (op.kind == OpKind::Alloc && !op.attributes.per_lane)
        room -= ir::element_count(op.attributes.extents) * ir::byte_size(op.result()->dtype());
      if (op.kind != OpKind::ToShared) return;
      const auto copy = std::ranges::find(copies_.all, &op, &Copy::staging);
      const bool is_deep = copy != copies_.all.end() && copy->deep;
      const auto lends = [&](const Copy& earlier) {
        return earlier.staging != nullptr && can_share(earlier, *copy);
      };
      if (is_deep && std::any_of(copies_.all.begin(), copy, lends)) return;
      room -= SharedTile::of(op.result()).bytes() * (is_deep ? stages : 1);
    });
    return room;
  }

  void fit_shared_memory() {
    std::vector<Copy>& all = copies_.all;
    int64_t room = room_left(2);
    // A producer overlaps the products of a loop even with one stage each: they take turns.
    const auto takes_turns = [](const Copy& copy) {
      return copy.deep && find_products(*enclosing_loop(*copy.load)->regions.back()).size() > 1;
    };
    // So may a lone warpgroup, if that makes room for the second block that its author asks for.
    const Architecture& row = architecture(cat(kernel_.gpu->architecture));
    const int64_t second = row.shared_bytes - row.shared_bytes_for(2);
    const bool halves = kernel_.launch.occupancy > 1 && kernel_.gpu->threads == kWarpgroup &&
                        room + kScratchBytes < second && room_left(1) + kScratchBytes >= second;
    if (copies_.by_producer && (room + kScratchBytes < 0 || halves) &&
        std::ranges::any_of(all, takes_turns)) {
      for (Copy& copy : all) copy.deep = false;
    }
    std::unordered_set<const Op*> left_out;
    for (const bool factors : {true, false}) {
      for (const Copy& copy : all) {
        if (copy.staging != nullptr || factors_.contains(copy.load->result()) != factors) continue;
        if (2 * copy.tile().bytes() <= room) {
          room -= 2 * copy.tile().bytes();
        } else {
          left_out.insert(copy.load);
          miss(copy, "shared memory has no room for two stages of it");
        }
      }
    }
    std::erase_if(all, [&](const Copy& copy) { return left_out.contains(copy.load); });
  }

  const ir::Kernel& kernel_;
  Users users_;
  std::vector<bool> written_;
  std::vector<Op*> products_;
  bool is_chained_;
  std::unordered_set<const Value*> factors_;
  Copies copies_;
};

}  // namespace

bool can_share(const Copy& a, const Copy& b) {
  const auto memory = [](const Copy& copy) {
    return analysis::memory_roots(copy.load->operands[0])[0];
  };
  return a.deep && b.deep && a.method == b.method && memory(a) == memory(b) &&
         a.stage() == b.stage() && enclosing_loop(*a.load) != enclosing_loop(*b.load) &&
         row_axis(a.load->result()->shape()) == row_axis(b.load->result()->shape());
}

Copies find_copies(const ir::Kernel& kernel, bool by_producer) {
  return CopyFinder(kernel, by_producer).run();
}

bool may_have_copies(const ir::Kernel& kernel) {
  int64_t bytes = 0;
  ir::walk(*kernel.body, [&](const Op& op) {
    if (is_tile_read(op) && enclosing_loop(op) != nullptr)
      bytes += SharedTile::of(op.result()).bytes();
  });
  return bytes >= kLeastPersistentBytes || !find_products(*kernel.body).empty();
}

}  // namespace tilec::codegen::cuda
