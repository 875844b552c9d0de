#pragma once

#include "codegen/common/library.hpp"

namespace tilec::codegen::bindings {

struct File {
  std::string suffix;  ///< after the library's name
  std::string text;
};

/// The sources of the library's bindings. `keeps_output_grads` is the option of its backward
/// entries.
std::vector<File> files(const Library& library, bool keeps_output_grads);

}  // namespace tilec::codegen::bindings
