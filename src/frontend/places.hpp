#pragma once

#include "frontend/eval/program.hpp"

namespace tilec::frontend {

/// What `tilec` means in a signature. It names objects by their place in the source, together with
/// the values that a running program gave them:
///
///     tilec.definition("file.py", "outer.inner", line, column, **captured)
///     tilec.module("cuda.tile"), tilec.module("file.py", **attributes)
///     tilec.instance(Class, **attributes)
///
/// Relative paths start at the folder of any of `files`.
eval::Object make_places(const std::vector<eval::SourceModule*>& files);

/// What `import tilec` gives: those functions, and what else a recording uses. Relative paths start
/// at the folder of the file that they are written in, and then at those that imports search.
eval::Object make_tilec_module(eval::Program& program);

}  // namespace tilec::frontend
