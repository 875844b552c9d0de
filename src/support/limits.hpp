#pragma once

#include <cstdint>

/// Bounds on the input, far above real use, past which tilec stops with an error.
namespace tilec::limits {

constexpr uint64_t kFileBytes = uint64_t{4} << 20U;
constexpr uint64_t kMemoryBytes = uint64_t{2} << 30U;
constexpr int kNesting = 200;           ///< of brackets, and of blocks
constexpr int kExpressionDepth = 3000;  ///< of operators, one inside another
constexpr int kCallDepth = 1000;        ///< of inlined calls
constexpr int64_t kSteps = 3'000'000;   ///< expressions evaluated for one kernel
constexpr int64_t kItems = 1'000'000;   ///< in one compile-time tuple, list, range or string
constexpr int64_t kTileElements = int64_t{1} << 24;
constexpr int64_t kAggregateScalars = 4096;  ///< in one Warp vector or matrix

}  // namespace tilec::limits
