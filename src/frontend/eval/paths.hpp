#pragma once

#include <functional>
#include <span>

#include "frontend/eval/scope.hpp"

namespace tilec::eval {

enum class Exit : uint8_t { None, Continue, Break, Return };

/// One way through the run-time branches of a function. Its operations end in `region`, which is
/// a leaf of a tree of Ifs that are still open: they gain their results when paths are joined.
///
/// After `if c: return`, only one path goes on, and it simply goes on inside the else arm. That is
/// how the IR needs no jumps, and why what is constant on that path stays constant.
struct Path {
  ir::Region* region;
  Variables variables;
  Exit exit = Exit::None;
  Object value = {};  ///< what is returned
};

/// Where some of the paths below `root` meet.
class Junction {
 public:
  Junction(Evaluator& ev, ir::Region& root, std::span<const Path> paths);

  /// A value in the root that is `values[i]` after path i. A null entry means nothing is needed.
  ir::Value* join_values(const ir::Values& values);
  /// One path in the root that stands for all. What they disagree on beyond repair is Unknown.
  Path join();

 private:
  using Candidates = std::vector<std::optional<Object>>;

  ir::Value* export_from(ir::Region& region, const ir::Values& values);
  Candidates in_one_form(Candidates candidates);
  Object join_objects(const std::string& name, const Candidates& given);
  Object join_data(const std::string& name, const Candidates& candidates, const Object& first);

  Evaluator& ev_;
  ir::Region& root_;
  std::span<const Path> paths_;
  std::unordered_map<const ir::Region*, size_t> leaves_;
  std::unordered_map<const ir::Region*, ir::Op*> forks_;
};

/// The object with each number and IR value in it, at any depth, replaced by `change`.
Object map_data(const Object& object, const std::function<Object(const Object&)>& change);

}  // namespace tilec::eval
