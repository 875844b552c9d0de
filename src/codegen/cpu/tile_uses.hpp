#pragma once

#include <unordered_map>

#include "codegen/cpu/tiles.hpp"
#include "ir/kernel.hpp"

namespace tilec::codegen::cpu {

/// Finds how and when each tile is read, looking through the tiles that are fused.
class TileUses {
 public:
  enum class Need : uint8_t {
    Elements,  ///< any way to compute them will do
    Strides,   ///< an address and strides
    RowMajor,
  };

  struct Summary {
    Need need = Need::Elements;
    /// The operations whose loops read it, in no order; of very many, only some.
    std::vector<const ir::Op*> readers;
    bool only_multiplied = true;  ///< by products that take any strides
    /// If FusedMmas are all that read it: the axis along which their vectors run, or -1 for none.
    std::optional<int> streamed_axis;
    bool repeated = false;  ///< fused, an element would be computed more than once
    int depth = 0;          ///< of fusion, from its readers
    int last_use = 0;       ///< when its memory is last read, or a control operation writes it
  };

  /// `decide` sees each tile after all that read it, and may fuse it.
  using Decide = std::function<void(ir::Value* tile, const Summary&)>;
  explicit TileUses(const ir::Kernel& kernel, Decide decide = {});

  const Summary& of(const ir::Value* tile) const { return summaries_.at(tile); }

  /// Times count operations in program order. An operation ends after those inside it.
  int start(const ir::Op& op) const { return times_.at(&op).start; }
  int end(const ir::Op& op) const { return times_.at(&op).end; }

 private:
  struct Use {
    const ir::Op* user;
    const ir::Region* region;
    bool is_yield;
  };

  struct Times {
    int start;
    int end;
  };

  void survey(const ir::Region& region);
  void summarize(const ir::Region& region);
  void summarize(ir::Value* value);
  void add_use(const ir::Value* value, const Use& use, bool is_first);
  Need need_of(const ir::Value* value, const Use& use) const;
  std::optional<int> streamed_axis(const ir::Value* value, const ir::Op& user) const;
  int time_of(const ir::Value* value, const Use& use) const;

  Decide decide_;
  std::unordered_map<const ir::Value*, std::vector<Use>> uses_;
  std::unordered_map<const ir::Value*, Summary> summaries_;
  std::unordered_map<const ir::Op*, Times> times_;
  int clock_ = 0;
};

}  // namespace tilec::codegen::cpu
