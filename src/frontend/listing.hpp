#pragma once

#include "frontend/host/settings.hpp"
#include "frontend/selection.hpp"

namespace tilec::frontend {

/// A signature to complete and paste for each kernel of the modules, nested ones too, and for each
/// function that launches one. The files' own launches and calls fill in what they can.
std::vector<std::string> list_signatures(eval::Program& program, const host::Settings& settings,
                                         const Modules& modules);

}  // namespace tilec::frontend
