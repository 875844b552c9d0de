#pragma once

#include "codegen/common/library.hpp"
#include "codegen/common/writer.hpp"

// The dataclasses, dictionaries, lists and tuples that host functions take. In C each is a struct
// of scalars and pointers to tensors, and in C++ one of scalars and views. A list of like items is
// an array: `weights.layers[3].bias`.

namespace tilec::codegen {

/// Numbers the types of a function's bundles that differ from an earlier one of their name.
void name_bundles(const Library& library, ir::Kernel& function);
/// The argument that a parameter is a part of, or null.
const ir::Bundle* bundle_of(const ir::Kernel& function, size_t parameter);
/// The name in C, which has the library's prefix.
std::string bundle_type(const Library& library, const ir::Bundle& bundle);

void print_c_bundles(Writer& out, const Library& library);
void print_cpp_bundles(Writer& out, const Library& library);

/// Visits the parts of a bundle that are parameters, each with the C that follows the bundle's own
/// expression to reach it, such as `layers[3].bias`.
void for_each_member(const ir::Kernel& function, const ir::Bundle& bundle,
                     const std::function<void(size_t parameter, const std::string& member)>& visit);
/// The braces that make the C struct, given what stands for each member.
std::string bundle_initialiser(
    const ir::Kernel& function, const ir::Bundle& bundle,
    const std::function<std::string(size_t parameter, const std::string& member)>& value);

}  // namespace tilec::codegen
