#pragma once

#include <optional>
#include <variant>

#include "codegen/common/library.hpp"
#include "frontend/frontend.hpp"
#include "passes/pipeline.hpp"

namespace tilec::cli {

constexpr int kInputError = 1;
constexpr int kUsageError = 2;
constexpr int kInternalError = 70;

struct Options {
  frontend::Request request;
  std::vector<std::string> signature_files;
  std::string output;
  std::string name;
  std::vector<codegen::Target> targets;
  std::vector<std::string> architectures = {"75", "80", "90a"};
  std::vector<std::string> bindings;
  passes::Options passes;
  std::string depfile;
  int parts = 1;  ///< the files over which each target's code is spread
  bool strict = false;
  bool list = false;
  bool reads_ir = false;   ///< the files are IR text
  bool emit_ir = false;    ///< as the targets receive it
  std::string emit_after;  ///< the pass after which to print the IR
  std::vector<std::string> lone_passes;
  bool line_directives = false;
  bool remarks = false;
  bool shares_runtime = false;  ///< the output folder is new, but for a link to the runtime
  bool json_diagnostics = false;
};

/// The options, or the exit status if there is nothing more to do.
std::variant<Options, int> parse_options(int argc, char** argv);

}  // namespace tilec::cli
