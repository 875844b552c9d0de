#pragma once

#include <climits>
#include <map>
#include <set>

#include "ir/dtype.hpp"

namespace tilec::codegen::cpu {

/// Lays out a block's scratch memory. A buffer is used again once its time has passed, but only for
/// the same dtype: C++ compilers assume that different types do not overlap.
class Scratch {
 public:
  static constexpr int kForever = INT_MAX;

  /// Frees what was needed only before `now`.
  void advance(int now);
  /// Gives the buffer's offset in bytes.
  int64_t allocate(ir::DType dtype, int64_t count, int until);
  void keep(int64_t offset, int until);

  int64_t size() const { return size_; }

 private:
  struct Buffer {
    ir::DType dtype;
    int64_t count;
    int until;
  };

  std::map<int64_t, Buffer> buffers_;                             ///< by offset
  std::set<std::pair<int, int64_t>> taken_;                       ///< until, offset
  std::multimap<std::pair<ir::DType, int64_t>, int64_t> unused_;  ///< by dtype and count
  int64_t size_ = 0;
};

}  // namespace tilec::codegen::cpu
