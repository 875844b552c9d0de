#pragma once

#include <map>

#include "ir/kernel.hpp"

namespace tilec::passes::host {

/// Visits each operand that is an array or a list whose elements the operation touches.
void for_each_access(const ir::Kernel& function,
                     const std::function<void(ir::Op&, ir::Value*)>& visit);

/// The place of each operation in program order, and that of the last one inside it.
using Places = std::map<const ir::Op*, std::pair<int, int>>;
Places places_in(const ir::Region& body);

/// What a backward entry needs of its temporaries while it undoes its launches.
class Undoing {
 public:
  Undoing(const ir::Kernel& function, const ir::Module& module);

  /// Whether nothing that runs after this Save is undone could tell.
  bool is_needless(const ir::Op& save) const;

  /// Whether an Allocate's memory is done with when the undoing starts.
  bool ends_before(const ir::Op& allocate) const;

  /// For an Allocate in a loop, of zeros that only the undoing changes, as a gradient is: its
  /// Clear. Its trips can take turns in a few buffers, as they would if they ran forward.
  ir::Op* clear_of_gradient(const ir::Op& allocate) const;

  /// For an Allocate in a loop, whether the first that happens to its memory is a Clear.
  bool starts_cleared(const ir::Op& allocate) const;

 private:
  struct Access {
    ir::Op* op;
    const ir::Value* array;
    bool is_deferred;
  };
  const std::vector<Access>& accesses_of(const ir::Value* memory) const;

  Places places_;
  /// Of each memory, without the arguments that a deferred kernel only measures.
  std::map<const ir::Value*, std::vector<Access>> accesses_;
};

}  // namespace tilec::passes::host
