#pragma once

#include <deque>

#include "options.hpp"

// Looking inside the compiler: `--emit`, `--pass`, and files of IR as input.

namespace tilec::cli {

/// The shared passes and then those of each target, in the order in which they run.
std::vector<std::string> pass_names(const Options& options);

/// A runner that prints what `--emit ir=PASS` asks for.
passes::Runner runner_for(const Options& options);

/// The targets whose passes must run: all of them to write files, and else that of the printed
/// pass.
std::vector<codegen::Target> targets_to_run(const Options& options);

/// The `.ir` files of a command. Locations point into them, so it must outlive what it throws.
class IrInput {
 public:
  /// Does all that the command asks, and says so, if that is to print IR back or after `--pass`.
  bool rewrite(const Options& options);
  /// Gives the kernels as the front end would.
  std::vector<frontend::Entry> entries(const Options& options);

 private:
  ir::Module read(const Options& options);

  std::deque<SourceFile> files_;
};

}  // namespace tilec::cli
