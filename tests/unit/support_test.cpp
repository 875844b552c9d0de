#include <doctest/doctest.h>

#include "support/diagnostic.hpp"

namespace tilec {

TEST_CASE("a source file has one kind of line end and no byte order mark") {
  const SourceFile file("dir/a.py", "\xEF\xBB\xBFx\r\ny\rz\n");
  CHECK(file.text() == "x\ny\nz\n");
  CHECK(file.line_of(4) == 3);
  CHECK(short_position({&file, 2, 3}) == "a.py:2");
}

TEST_CASE("columns count characters") {
  const SourceFile file("a.py", "größe = 1\n");
  CHECK(file.column_of(8) == 7);
}

TEST_CASE("a diagnostic shows its line, a caret and the calls that led there") {
  const SourceFile file("a.py", "def f():\n    return oops\nf()\n");
  const auto caller = std::make_shared<CallSite>(CallSite{{{&file, 25, 28}}, "kernel"});
  const Diagnostic diagnostic{
      Severity::Error, ErrorKind::Type, {{&file, 20, 24}, caller}, "no such name", {"a hint"}};
  CHECK(render(diagnostic) ==
        "a.py:2:12: error: no such name\n"
        "    return oops\n"
        "           ^~~~\n"
        "    note: a hint\n"
        "a.py:3:1: note: called from `kernel`\n"
        "    f()\n"
        "    ^~~\n");
}

TEST_CASE("only a near name is suggested") {
  CHECK(did_you_mean("laod", {"store", "load"}) == "; did you mean `load`?");
  CHECK(did_you_mean("transpose", {"store", "load"}).empty());
}

TEST_CASE("floats are written as Python writes them") {
  CHECK(float_text(1) == "1.0");
  CHECK(float_text(0.1) == "0.1");
  CHECK(float_text(1e16) == "1e+16");
  CHECK(float_text(-2.5e-5) == "-2.5e-05");
}

}  // namespace tilec
