#pragma once

#include "frontend/eval/program.hpp"
#include "frontend/eval/signature.hpp"
#include "frontend/host/settings.hpp"

namespace tilec::host {

/// What one launch in a file asks for. Its signature lies at that launch.
struct Sighting {
  eval::Signature signature;
  bool is_partial;  ///< it leaves out an argument that could not be evaluated
};

struct Sightings {
  std::vector<Sighting> launches;
  /// For a function that was called with arrays: the arguments of a signature for that call.
  std::map<const syntax::Definition*, std::string> calls;
  /// The run-time values that the kernels' closures may still point to.
  std::unique_ptr<ir::Region> scratch = std::make_unique<ir::Region>();
};

/// Finds the distinct launches of a file by following its code, with the dtypes and shapes of
/// arrays and none of their elements. It runs the file as a script, then its tests, and last every
/// function that nothing has called, with arguments of which nothing is known. What it cannot
/// evaluate is Unknown, and it goes on.
Sightings survey(eval::Program& program, const Settings& settings, eval::SourceModule& module);

}  // namespace tilec::host
