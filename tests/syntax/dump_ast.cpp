// Prints the syntax tree of each file named on standard input, as one line of JSON.
#include <iostream>
#include <nlohmann/json.hpp>

#include "frontend/syntax/parse.hpp"
#include "support/diagnostic.hpp"
#include "support/files.hpp"

namespace {

using Json = nlohmann::json;
using namespace tilec::syntax;

Json dump(const Expr& expr);
Json dump(const Stmt& stmt);

Json dump(Operator op) { return to_string(op); }
Json dump(const ImportedName& name) { return {name.dots, name.module, name.name, name.alias}; }
Json dump(const Parameter& parameter) {
  return {parameter.kind, parameter.name, dump(parameter.annotation),
          dump(parameter.default_value)};
}

template <class T>
Json dump(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(dump(item));
  return list;
}

Json dump(const std::shared_ptr<const Definition>& made) {
  if (!made) return nullptr;
  return {made->name,        dump(made->decorators), dump(made->parameters),
          dump(made->bases), dump(made->returns),    dump(made->body)};
}

Json dump(const Expr& expr) {
  return {expr.kind, expr.text, dump(expr.children), dump(expr.operators), dump(expr.definition)};
}

Json dump(const Stmt& stmt) {
  return {stmt.kind,     stmt.span.line(),   dump(stmt.exprs),     dump(stmt.blocks),
          dump(stmt.op), dump(stmt.imports), dump(stmt.definition)};
}

Json dump_file(const std::string& path) {
  const tilec::SourceFile file(path, tilec::read_file(path));
  try {
    return dump(parse(file).body);
  } catch (const tilec::CompileError& error) {
    return render(error.diagnostic);
  }
}

}  // namespace

int main() {
  for (std::string path; std::getline(std::cin, path);)
    std::cout << dump_file(path).dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}
