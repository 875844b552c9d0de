#pragma once

#include "frontend/frontend.hpp"
#include "frontend/host/survey.hpp"
#include "frontend/host/trace.hpp"
#include "frontend/selection.hpp"

namespace tilec::frontend {

/// Decides which entry points a library has, and compiles each to IR.
class Collector {
 public:
  Collector(eval::Program& program, const host::Settings& settings, Modules modules)
      : program_(program), callees_(program, settings), modules_(std::move(modules)) {}

  /// `visible` are the modules whose names the signatures may use.
  void add_signatures(const Modules& visible, const eval::SourceModule& parsed);
  /// The kernels of a module that no signature has named: each as it can be inferred, and as each
  /// distinct launch in the files has it.
  void add_remaining(eval::SourceModule& module);

  std::vector<Entry> entries;

 private:
  using Launches = std::vector<const host::Sighting*>;

  Entry build(const std::string& name, Need need,
              const std::function<eval::Signature(eval::Evaluator&)>& find);
  ir::Module compile(eval::Signature signature, const std::string& name,
                     std::vector<Diagnostic>& notes);
  void add_launched(const std::string& name, Entry inferred, Launches launches,
                    const syntax::Names& taken);
  void take_block_dim(eval::Signature& signature);
  Launches launches_of(const eval::Function& kernel);
  const std::vector<host::Sightings>& sightings();

  eval::Program& program_;
  host::Callees callees_;
  Modules modules_;
  std::optional<std::vector<host::Sightings>> sightings_;
  std::set<const syntax::Definition*> covered_definitions_;
  std::set<const eval::Function*> covered_;
  std::set<host::Site>
      launched_by_hosts_;  ///< the kernels that a host function with a signature has
};

/// Whether a launch is of this kernel. A survey runs the `if` or the `try` around a definition
/// again, and so has a function of its own.
bool launches(const host::Sighting& sighting, const eval::Function& kernel);
/// The arguments and options of a signature, as they would be written.
std::string arguments_text(const eval::Signature& signature);

}  // namespace tilec::frontend
