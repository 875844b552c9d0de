#pragma once

#include <memory>

#include "frontend/eval/versions.hpp"
#include "frontend/host/settings.hpp"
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
  host::Settings host = {};
  std::string tree_cache = {};  ///< a folder that keeps syntax trees from one run to the next
};

/// How much it matters if an entry point cannot be built.
enum class Need : uint8_t {
  Required,  ///< a signature asks for it
  Usual,     ///< a kernel of a module, which only --strict requires
  Optional,  ///< one more that a launch in the file asks for
};

/// One kernel or host function that was asked for, or found.
struct Entry {
  std::string name;
  Need need = Need::Usual;
  /// The kernel. Or a host function, its backward entry if it has one, and the kernels that they
  /// launch.
  ir::Module module = {};
  std::vector<Diagnostic> diagnostics = {};  ///< the error if the module is empty, else notes
};

/// Reads kernel files and turns their kernels into IR. Locations point into the files that it
/// holds, so it must outlive what it gives and what it throws.
class Frontend {
 public:
  explicit Frontend(Request request);
  ~Frontend();

  /// Throws CompileError for a fault that is not one kernel's.
  std::vector<Entry> compile();
  /// A signature line for each kernel, and for each function that launches one.
  std::vector<std::string> list();
  /// Every file that was read.
  std::vector<std::string> dependencies() const;

 private:
  Request request_;
  std::unique_ptr<eval::Program> program_;
};

}  // namespace tilec::frontend
