#include "frontend/host/paths.hpp"

#include <algorithm>
#include <deque>

namespace tilec::host {
namespace {

constexpr size_t kMostPaths = 256;

/// Joins paths into one tree. Up to their next fork they hold the same operations, of which the
/// first path's are kept.
class Grafter {
 public:
  void graft(std::vector<Path*> paths, size_t depth, ir::Region& into) {
    const Path& first = *paths[0];
    while (!first.root->ops.empty()) {
      ir::Op& kept = *first.root->ops.front();
      for (const Path* other : paths) {
        ensure(!other->root->ops.empty() && other->root->ops.front()->kind == kept.kind,
               "paths agree up to their fork");
        ir::Op& twin = *other->root->ops.front();
        for (size_t i = 0; &twin != &kept && i < twin.results.size(); ++i)
          same_[twin.result(i)] = kept.result(i);
        ir::Region& home = &twin == &kept ? into : discarded_;
        twin.move_before(home, home.ops.end());
      }
      if (depth == first.forks.size() || &kept != first.forks[depth]) continue;
      for (const bool taken : {true, false}) {
        std::vector<Path*> some;
        std::ranges::copy_if(paths, std::back_inserter(some),
                             [&](const Path* path) { return path->decisions[depth] == taken; });
        graft(some, depth + 1, kept.region(taken ? 0 : 1));
      }
    }
  }

  void finish(ir::Region& body) const { ir::replace_uses(body, same_); }

 private:
  ir::ValueMap same_;
  ir::Region discarded_;
};

}  // namespace

void trace_paths(eval::Program& program, Callees& callees, const eval::Signature& signature,
                 Strategy& strategy, ir::Region& body,
                 const std::function<void(Evaluator&, Trace&)>& trace_path) {
  Constants constants(body);
  ir::Op& holder =
      ir::Builder(body).create(OpKind::Defer, {});  // of the paths, until they are joined
  std::deque<Path> paths = {{&holder.add_region(), {}}};
  std::vector<Raised> failures;
  for (size_t next = 0; next < paths.size(); ++next) {
    Path& path = paths[next];
    const size_t given = path.decisions.size();
    Trace trace(callees, signature, constants, strategy, path);
    Evaluator ev(program, trace, *path.root);
    try {
      trace_path(ev, trace);
      trace.finish();
    } catch (CompileError& error) {
      const auto* raised = dynamic_cast<const Raised*>(&error);
      if (raised != nullptr && !trace.is_nested()) {
        failures.push_back(*raised);
      } else if (trace.change_strategy()) {
        throw Retry();
      } else {
        if (!path.forks.empty() && error.diagnostic.kind != ErrorKind::Signature) {
          error.diagnostic.notes.push_back(
              cat("this follows a run-time choice at ",
                  short_position(path.forks.back()->location.span),
                  ", which a `require` in the signature may rule out"));
        }
        throw;
      }
    }
    for (size_t fork = given; fork < path.decisions.size(); ++fork) {
      std::vector<bool> other(path.decisions.begin(),
                              path.decisions.begin() + static_cast<ptrdiff_t>(fork));
      other.push_back(false);
      paths.push_back({&holder.add_region(), other});
    }
    if (paths.size() > kMostPaths) {
      throw CompileError(ErrorKind::Limit, path.forks.back()->location,
                         cat("run-time choices give this function more than ", kMostPaths,
                             " different paths; fix more extents or scalars in its signature"));
    }
  }
  if (failures.size() == paths.size()) throw CompileError(failures.back().diagnostic);
  std::vector<Path*> all;
  for (Path& path : paths) all.push_back(&path);
  Grafter grafter;
  grafter.graft(all, 0, body);
  holder.erase();
  grafter.finish(body);
}

}  // namespace tilec::host
