#pragma once

#include <exception>
#include <source_location>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/source.hpp"
#include "support/text.hpp"

namespace tilec {

enum class Severity { Error, Warning, Note, Remark };

/// What sort of mistake an error is. The Python package turns each into an exception class.
enum class ErrorKind {
  Syntax,
  Type,
  Value,
  Unsupported,
  Recursion,
  StaticEval,
  StaticAssert,
  Signature,
  Limit,
  File,
  NeedsOneLane,  ///< the kernel would compile with `block_dim=1`
};

std::string to_string(Severity severity);
std::string to_string(ErrorKind kind);

struct Diagnostic {
  Severity severity = Severity::Error;
  ErrorKind kind = ErrorKind::Type;
  Location location;
  std::string message;
  std::vector<std::string> notes = {};
};

/// `file:line:column: error: message`, the source line with a caret, the notes, and the calls.
std::string render(const Diagnostic& diagnostic, bool colour = false);

/// A fault in the user's input.
class CompileError : public std::exception {
 public:
  CompileError(ErrorKind kind, Location location, std::string message)
      : diagnostic{Severity::Error, kind, std::move(location), std::move(message)} {}
  explicit CompileError(Diagnostic whole) : diagnostic(std::move(whole)) {}
  const char* what() const noexcept override { return diagnostic.message.c_str(); }

  Diagnostic diagnostic;
};

/// What a failed allocation means: the command caps its memory at limits::kMemoryBytes.
CompileError out_of_memory(Location location);

/// A fault in the compiler.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

[[noreturn]] void internal_error(std::string_view message,
                                 std::source_location where = std::source_location::current());

/// States an invariant of the compiler itself.
inline void ensure(bool holds, std::string_view message,
                   std::source_location where = std::source_location::current()) {
  if (!holds) internal_error(message, where);
}

}  // namespace tilec
