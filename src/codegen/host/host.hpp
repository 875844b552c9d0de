#pragma once

#include "codegen/common/library.hpp"

namespace tilec::codegen {

/// For each of the library's kernels, what each of its targets made.
using LibraryCode = std::vector<std::map<Target, KernelCode>>;

std::string c_header(const Library& library);
std::string cpp_header(const Library& library);
std::string manifest(const Library& library, const LibraryCode& code);
/// `<name>.cmake`, which defines the library's target.
std::string build_rules(const Library& library, int parts);
/// A CMakeLists.txt that includes the rules of every library in its folder.
std::string cmake_lists();

/// Generated `code`, to be written at `path`, with `#line` directives that give each statement the
/// Python line that the comment above it names. `sources` are the paths of the Python files.
std::string with_line_directives(std::string_view code, const std::string& path,
                                 const std::vector<std::string>& sources);

/// A prefix for files and symbols, with a trailing `_` if `<name>.h` would hide a system header.
std::string library_name(std::string_view wanted);
/// The library's name, with a trailing `_` if the C library or CUDA has a global so called.
std::string namespace_name(const Library& library);
/// Throws CompileError if two entry points would have one name in C or C++.
void check_names(const Library& library);

}  // namespace tilec::codegen
