#pragma once

#include <array>

#include "ir/parse.hpp"
#include "ir/print.hpp"

namespace tilec::fuzz {

inline constexpr auto kAwkwardIr = std::to_array<std::string_view>(
    {"",   "0",    "1",     "-1",  "3",   "64",  "2147483648", "9223372036854775807", "1e400",
     "()", "true", "none",  "nan", "f32", "i64", "4x4xf16",    "array<0, u8>",        "shared<f32>",
     "\"", "{",    "} {\n", "[",   "if",  "for", "concat",     "stage=Cuda, gpu=[]",  "reverse"});

/// Says whether `text` is IR. It must get an error at a line, or else print as a fixed point.
inline bool check_ir_text(std::string_view text) {
  const SourceFile file("fuzz.ir", text);
  std::string printed;
  try {
    printed = join(ir::parse(file), "");
  } catch (const CompileError& error) {
    ensure(error.diagnostic.location.span.line() > 0, "an error has no line");
    render(error.diagnostic);
    return false;
  }
  ensure(join(ir::parse(SourceFile("printed.ir", printed)), "") == printed, "the text changed");
  return true;
}

}  // namespace tilec::fuzz
