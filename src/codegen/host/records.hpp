#pragma once

#include "codegen/common/library.hpp"
#include "codegen/common/writer.hpp"
#include "ir/record.hpp"

// Vectors, matrices and structs in the C and C++ interfaces. A record that is an argument passes by
// pointer; the kernel has a parameter for each scalar and array in it.

namespace tilec::codegen {

/// Whether a parameter is a part of the same record as the one before it.
bool continues_record(const ir::Kernel& kernel, size_t index);
/// The name in C, which has the library's prefix.
std::string record_type(const Library& library, const ir::Record& record);
/// The C++ type that an array of records is passed as.
std::string record_view_type(const Library& library, const ir::Parameter& array, bool is_written);

/// Defines the records in the C header, and names them in the namespace of the C++ one.
void print_records(Writer& out, const Library& library);
void print_record_aliases(Writer& out, const Library& library);
bool has_records(const Library& library);

/// Defines a local called `name` for a parameter that lies in `*record`.
void print_record_part(Writer& out, const ir::Parameter& part, const std::string& name,
                       const std::string& record, Target target);

}  // namespace tilec::codegen
