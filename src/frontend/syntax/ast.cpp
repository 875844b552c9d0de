#include "frontend/syntax/ast.hpp"

#include <array>

namespace tilec::syntax {

std::string to_string(Operator op) {
  constexpr std::array kSpellings = {"+",  "-",  "*",      "/",  "//",     "%",  "**", "@",  "<<",
                                     ">>", "&",  "|",      "^",  "==",     "!=", "<",  "<=", ">",
                                     ">=", "is", "is not", "in", "not in", "-",  "+",  "~",  "not"};
  return kSpellings[static_cast<size_t>(op)];
}

std::string ImportedName::bound_name() const {
  if (!alias.empty()) return alias;
  return name.empty() ? module.substr(0, module.find('.')) : name;
}

}  // namespace tilec::syntax
