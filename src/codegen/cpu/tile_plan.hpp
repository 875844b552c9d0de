#pragma once

#include <unordered_map>

#include "ir/kernel.hpp"

namespace tilec::codegen::cpu {

inline bool is_real_tile(const ir::Value* value) {
  return value->type.is_tile() && value->rank() > 0;
}

/// For a Broadcast, a Permute, an Extract, or a Reshape that only adds and drops axes of extent 1:
/// the result's axis that each axis of the operand follows, or -1 for none.
std::optional<std::vector<int>> followed_axes(const ir::Op& op);

/// Decides where each tile lives. Most live nowhere: they are fused, which is to say computed an
/// element at a time by the loop that needs them. The others are kept in scratch memory, or are
/// borrowed from the array that they were loaded from.
class TilePlan {
 public:
  explicit TilePlan(const ir::Kernel& kernel);

  bool is_fused(const ir::Value* tile) const { return tiles_.at(tile).fused; }
  /// The operations whose loops read it, in no order; of very many, only some.
  const std::vector<const ir::Op*>& readers(const ir::Value* tile) const {
    return tiles_.at(tile).readers;
  }
  /// Whether matrix products are all that read it, so that it may have any strides.
  bool is_only_multiplied(const ir::Value* tile) const { return tiles_.at(tile).only_multiplied; }

  /// Times count operations in program order. An operation ends after those inside it.
  int start(const ir::Op& op) const { return times_.at(&op).start; }
  /// The last time at which its memory is read, or a control operation writes it.
  int last_use(const ir::Value* tile) const { return tiles_.at(tile).last_use; }

  /// A tile whose memory the operation's result can take over, element by element, or null.
  const ir::Value* donor(const ir::Op& op) const;

  /// A Load may be borrowed unless the parameter that it reads overlaps one of the others.
  struct Borrowing {
    ir::Value* read;
    ir::Values written;
  };
  std::optional<Borrowing> borrowing(const ir::Op& load) const;

  /// The tiles that are not fused from which a tile is computed, and the largest element on the
  /// way.
  struct Sources {
    std::vector<const ir::Value*> aligned = {};  ///< read only at the element's own index
    std::vector<const ir::Value*> others = {};
    int widest_bytes = 0;
  };
  /// Of an operation's operands, among which only `aligned_operands` may give aligned sources.
  Sources sources(const ir::Values& aligned_operands, const ir::Values& other_operands = {}) const;

 private:
  enum class Need : uint8_t {
    Elements,  ///< any way to compute them will do
    Strides,   ///< an address and strides
    RowMajor,
  };

  struct Use {
    const ir::Op* user;
    const ir::Region* region;
    bool is_yield;
  };

  struct Tile {
    std::vector<Use> uses;
    int cost = 0;  ///< of an element, if everything were fused that can be
    bool fused = false;
    bool only_multiplied = true;
    Need need = Need::Elements;
    std::vector<const ir::Op*> readers;
    bool repeated = false;  ///< fused, an element would be computed more than once
    int depth = 0;          ///< of fusion, from its readers
    int last_use = 0;
  };

  struct Times {
    int start;
    int end;
  };

  void survey(const ir::Region& region);
  void decide(const ir::Region& region);
  void decide(const ir::Value* value);
  void add_use(const ir::Value* value, const Use& use);
  Need need_of(const ir::Value* value, const Use& use) const;
  int time_of(const ir::Value* value, const Use& use) const;

  std::unordered_map<const ir::Value*, Tile> tiles_;
  std::unordered_map<const ir::Op*, Times> times_;
  std::vector<const ir::Op*> effects_;  ///< the writes and the ordered reads, by time
  int clock_ = 0;
};

}  // namespace tilec::codegen::cpu
