#pragma once

#include <map>
#include <set>

#include "passes/runner.hpp"

namespace tilec::codegen {

enum class Target : uint8_t { Cpu, Cuda };

inline std::string to_string(Target target) { return target == Target::Cpu ? "cpu" : "cuda"; }

/// What one run of the compiler makes.
struct Library {
  std::string name;
  std::vector<std::string> sources = {};  ///< the kernel files' names
  std::vector<Target> targets = {};
  std::vector<std::string> architectures = {};  ///< of CUDA, such as "80" and "90a"
  bool checked = false;
  std::vector<ir::Kernel> kernels = {};
  std::vector<std::string> bindings = {};  ///< "torch" and "tvm-ffi"
  passes::Runner runner = {};              ///< for the targets' passes
  /// The names of the kernels that only host functions launch.
  std::set<std::string> internal_kernels = {};
  bool has_parts = false;  ///< a host function may then launch such a kernel of another file
};

/// What a back end makes of one kernel.
struct KernelCode {
  std::string text;                               ///< its definitions and its entry point
  std::map<std::string, int64_t> resources = {};  ///< for the manifest, such as "threads"
  std::vector<Diagnostic> remarks = {};
};

}  // namespace tilec::codegen
