#pragma once

#include <set>

#include "analysis/divergence.hpp"
#include "analysis/integers.hpp"

namespace tilec::analysis {

/// What the place of an access is computed from.
struct Sources {
  explicit Sources(const ir::Op& access);
  void add(ir::Values pending);

  std::set<int> grid_axes;
  bool memory = false;
};

/// Which elements each memory operation may touch, as far as its indices tell. Distinct parameters
/// are taken to be distinct memory; a backward entry checks that where it matters.
class Dependences {
 public:
  Dependences(const ir::Kernel& kernel, const Divergence& divergence);

  /// Whether nothing that runs at the same time touches the elements that this operation does, in
  /// a grid whose `unread_axes` have extent 1.
  bool is_exclusive(const ir::Op& op) const;
  const std::set<int>& unread_axes() const { return unread_axes_; }

  /// A write that may change, after `op`, an element that it touched. Atomics of its own kind
  /// commute with it, and do not count.
  const ir::Op* overwriter(const ir::Op& op) const;
  /// Whether an element that `op` writes may have been read before, except by atomics of its kind.
  bool follows_read(const ir::Op& op) const;
  /// Whether it may have been written before.
  bool follows_write(const ir::Op& op) const;
  /// Whether it may be loaded afterwards.
  bool is_read_back(const ir::Op& op) const;

 private:
  /// The elements of one access.
  struct Footprint {
    const ir::Op* op;
    std::vector<Affine> indices;  ///< one for each axis of the root; none if they are unknown
    std::vector<const ir::Value*> unwrapped;  ///< for each, `before_wrapping`
    std::vector<const ir::Region*> regions;   ///< around it, outermost first
    bool in_forward;
    size_t order;
  };
  struct Memory {
    std::vector<Footprint> footprints;
    std::vector<Footprint> writes;  ///< some of those
    std::set<Atom> pinned;          ///< the atoms whose values can be told from the element
    bool exclusive = false;
  };
  struct Moment;

  Footprint locate(const ir::Op& op, size_t order) const;
  std::set<Atom> pin(const std::vector<const Footprint*>& footprints) const;
  bool separates(Atom atom, size_t axis, const std::vector<const Footprint*>& footprints,
                 const std::set<Atom>& known) const;
  bool is_determined(const ir::Value* id, const std::set<Atom>& pinned) const;
  bool owns_elements(const ir::Value* root, const Memory& memory) const;
  Interval distance(const Moment& moment, const Affine& first, const Affine& second) const;
  bool may_meet(const Moment& moment) const;
  bool may_follow(const Memory& memory, const Footprint& first, const Footprint& second) const;
  /// The first operation `among` those on its memory for which `test(memory, own, other)` holds.
  const ir::Op* find(
      const ir::Op& op, std::vector<Footprint> Memory::*among,
      const std::function<bool(const Memory&, const Footprint&, const Footprint&)>& test) const;

  const ir::Kernel& kernel_;
  const Divergence& divergence_;
  Integers integers_;
  std::unordered_map<const ir::Value*, Memory> memories_;
  std::unordered_map<const ir::Op*, Footprint> footprints_;
  ir::Values grid_ids_;
  std::vector<const ir::Op*> divisions_;
  const ir::Value* lane_ = nullptr;
  std::set<int> unread_axes_;
};

}  // namespace tilec::analysis
