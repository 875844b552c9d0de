#pragma once

#include "codegen/common/library.hpp"

namespace tilec::codegen::cpu {

/// What `compile` runs before it prints.
passes::PassList pass_list();

/// Throws CompileError for a kernel that this target cannot run.
KernelCode compile(const Library& library, const ir::Kernel& kernel);

/// `<name>_cpu.cpp`, from the texts of its kernels.
std::string source_file(const Library& library, const std::vector<std::string>& kernels);

}  // namespace tilec::codegen::cpu
