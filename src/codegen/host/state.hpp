#pragma once

#include "codegen/common/library.hpp"
#include "codegen/common/writer.hpp"

// The state of a recording: a struct of its named arrays, and the functions that make, load, save
// and release it. Each prints nothing for an entry point that has no state.

namespace tilec::codegen {

/// Null unless it is a host function that takes one.
const ir::State* state_of(const ir::Kernel& entry);
bool has_states(const Library& library);
/// `<entry>_state`, the class in C++.
std::string state_class(const ir::Kernel& entry);
/// `<library>_<entry>_state_<action>_<target>`, where the action is one of kStateActions.
std::string state_symbol(const Library& library, const ir::Kernel& entry, std::string_view action,
                         Target target);
inline constexpr std::array kStateActions = {"create", "load", "save", "destroy"};

void print_c_state(Writer& out, const Library& library, const ir::Kernel& entry);
void print_cpp_state(Writer& out, const Library& library, const ir::Kernel& entry);
/// Builds the state file in. Throws CompileError if that is unreadable, or another recording's.
void print_state_functions(Writer& out, const Library& library, const ir::Kernel& entry,
                           Target target);

}  // namespace tilec::codegen
