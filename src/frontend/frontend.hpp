#pragma once

#include <memory>

#include "frontend/eval/versions.hpp"
#include "ir/kernel.hpp"

namespace tilec::eval {
class Program;
}

namespace tilec::frontend {

/// Signatures, with the name under which their errors are shown.
struct SignatureText {
  std::string label;
  std::string text;
};

struct Request {
  std::vector<std::string> files;
  std::vector<std::string> include_folders = {};
  std::vector<std::string> defines = {};  ///< NAME=EXPR
  std::vector<SignatureText> signatures = {};
  DialectVersions versions = {};
};

/// One kernel that was asked for, or found.
struct Entry {
  std::string name;
  bool has_signature = false;  ///< if not, a failure only skips it
  std::optional<ir::Kernel> kernel = {};
  std::vector<Diagnostic> diagnostics = {};  ///< the error if there is no kernel, else notes
};

/// Reads kernel files and turns their kernels into IR. Locations point into the files that it
/// holds, so it must outlive what it gives and what it throws.
class Frontend {
 public:
  explicit Frontend(Request request);
  ~Frontend();

  /// Throws CompileError for a fault that is not one kernel's.
  std::vector<Entry> compile();
  /// A signature line for each module-level kernel.
  std::vector<std::string> list();
  /// Every file that was read.
  std::vector<std::string> dependencies() const;

 private:
  Request request_;
  std::unique_ptr<eval::Program> program_;
};

}  // namespace tilec::frontend
