#include "frontend/cutile/dialect.hpp"

namespace tilec::cutile {
namespace {

Object assert_statically(Call& call) {
  if (!call["condition"].is_bool())
    call.ev.fail(cat("`static_assert` needs a constant bool, not ", type_name(call["condition"])));
  if (call.flag("condition")) return {};
  call.ev.fail(
      cat("Static assertion failed", call.has("message") ? ": " + eval::str(call["message"]) : ""),
      ErrorKind::StaticAssert);
}

}  // namespace

const Members& static_functions() {
  static const Members kFunctions = eval::members({
      {"static_eval", "expr, /", [](Call& call) { return call["expr"]; }, true},
      {"static_assert", "condition, message?, /", assert_statically, true},
      {"static_iter", "iterable",
       [](Call& call) { return eval::make<StaticItems>(call.ev.items(call["iterable"])); }, true},
  });
  return kFunctions;
}

}  // namespace tilec::cutile
