#pragma once

#include <map>
#include <set>

#include "ir/kernel.hpp"

namespace tilec::codegen::cuda {

/// What a finished variant needs of its device and its arguments.
struct Needs {
  explicit Needs(const ir::Kernel& variant);

  int threads = 0;  ///< a Producer's included
  int64_t shared_bytes = 0;
  int64_t workspace_bytes = 0;
  int parts = 1;  ///< the blocks that run for each of the grid's
  /// Its pipelines only pay while few blocks share a processor, so the whole grid must fit at once.
  bool resident = false;
  std::optional<int> read_twice;  ///< a parameter whose rows, if they are long, excuse it from that
  std::map<int, int> aligned;     ///< the length of vector that each parameter's rows must allow
  std::set<std::pair<int, int>> apart;      ///< the parameters that must not overlap
  std::vector<const ir::Op*> tensor_maps;   ///< one TmaLoad of each pipeline that has any
  std::set<const ir::Value*> limited_rows;  ///< the pipelines that have a LimitRows
};

/// The stages of a variant's longest pipeline, or 0.
int most_stages(const ir::Kernel& variant);

/// Whether cp.async fills a pipeline, or with none given any.
bool uses_cp_async(const ir::Kernel& variant, const ir::Value* pipeline = nullptr);

/// The registers of each thread, once a Producer has given most of its own to the consumers.
struct RegisterShares {
  int producer;
  int consumer;
};
/// Nothing, if every thread has as many as it can use.
std::optional<RegisterShares> register_shares(const ir::Kernel& variant);

/// The workspace keeps each buffer on a line of the cache.
constexpr int kWorkspaceAlignment = 128;

}  // namespace tilec::codegen::cuda
