#pragma once

#include "codegen/host/host.hpp"
#include "options.hpp"

namespace tilec::cli {

/// Hands prepared kernels and host functions to the targets, and collects their code.
class LibraryBuilder {
 public:
  LibraryBuilder(const Options& options, codegen::Library& library)
      : options_(options), library_(library) {
    library.has_parts = options.parts > 1;
  }

  /// Adds all of a module to the library, or throws and adds nothing.
  void add(ir::Module module, std::vector<Diagnostic>& remarks);

  const codegen::LibraryCode& code() const { return code_; }
  /// What one of a target's source files holds, in order. A kernel's name alone picks its file, so
  /// an edit moves no other kernel.
  std::vector<std::string> texts(codegen::Target target, int part) const;

 private:
  struct InternalCode {
    std::string declaration;
    std::string text;
  };
  using Internal = std::map<std::pair<codegen::Target, std::string>, InternalCode>;

  int part_of(const std::string& kernel) const;

  const Options& options_;
  codegen::Library& library_;
  codegen::LibraryCode code_;
  Internal internal_;  ///< the code of the kernels that only host functions launch
};

/// What the front end must know to compile host functions under these options.
host::Settings host_settings(const Options& options);

}  // namespace tilec::cli
