#include <doctest/doctest.h>

#include "codegen/common/names.hpp"
#include "codegen/common/writer.hpp"

namespace tilec::codegen {

TEST_CASE("a reserved name gains an underscore") {
  CHECK(identifier("total") == "total");
  CHECK(identifier("new") == "new_");
  CHECK(identifier("threadIdx") == "threadIdx_");
}

TEST_CASE("a function's names are handed out once") {
  Names names;
  CHECK(names.fresh("x") == "x");
  CHECK(names.fresh("x_2") == "x_2");
  CHECK(names.fresh("x") == "x_3");
}

TEST_CASE("a long line is never broken inside a string") {
  const std::string literal = cat('"', join(std::vector<int>(60, 1)), '"');
  Writer out;
  out.line("call(", literal, ", last);");
  CHECK(out.text() == cat("call(", literal, ",\n    last);\n"));
}

}  // namespace tilec::codegen
