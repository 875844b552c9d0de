#include "report.hpp"

#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>

namespace tilec::cli {
namespace {

using Json = nlohmann::ordered_json;

Json position(const Span& span) {
  if (span.file == nullptr) return Json::object();
  return {{"file", span.file->path()},
          {"line", span.line()},
          {"column", span.file->column_of(span.begin)}};
}

std::string json_line(const Diagnostic& diagnostic) {
  Json json = {{"severity", to_string(diagnostic.severity)},
               {"kind", to_string(diagnostic.kind)},
               {"message", diagnostic.message}};
  json.update(position(diagnostic.location.span));
  json["notes"] = diagnostic.notes;
  json["calls"] = Json::array();
  for (const CallSite* site = diagnostic.location.caller.get(); site != nullptr;
       site = site->location.caller.get()) {
    json["calls"].emplace_back(position(site->location.span))["function"] = site->function;
  }
  json["text"] = render(diagnostic);
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace

void report(const Diagnostic& diagnostic, bool as_json) {
  const bool colour = isatty(STDERR_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  std::fputs((as_json ? json_line(diagnostic) : render(diagnostic, colour)).c_str(), stderr);
}

}  // namespace tilec::cli
