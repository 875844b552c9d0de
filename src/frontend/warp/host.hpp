#pragma once

#include "frontend/eval/program.hpp"
#include "frontend/host/parameters.hpp"
#include "frontend/warp/types.hpp"

// Warp's types in the host code that launches kernels.

namespace tilec::warp {

constexpr int kUsualBlockDim = 256;  ///< of a launch that gives none

/// Adds `_tilec.wp`, on which the host library builds Warp's host side.
void add_host_module(eval::Program& program);

/// What calling a type gives in host code, where that differs from a compile-time value: an array,
/// a struct that can hold arrays, or a vector of run-time numbers.
std::optional<Object> construct_on_host(Evaluator& ev, const Type& type,
                                        const Arguments& arguments);

/// What `isinstance` asks of a type in host code.
Object instance_test(const Type& type);

/// A host::DialectParameter, for arrays, vectors, matrices and structs.
std::optional<host::Maker> declare_host_parameter(Evaluator& ev, ir::Kernel& entry,
                                                  eval::Function& function, const std::string& name,
                                                  const Object& given,
                                                  const host::ArrayMaker& arrays);

}  // namespace tilec::warp
