#include "frontend/warp/launches.hpp"

#include <algorithm>

#include "frontend/eval/program.hpp"
#include "frontend/warp/dialect.hpp"

namespace tilec::warp {
namespace {

using syntax::Expr;

const Expr* argument(const Expr& call, size_t position, std::string_view keyword) {
  for (size_t i = 1; i < call.children.size(); ++i) {
    if (call[i].kind == Expr::Kind::Keyword && call[i].text == keyword) return &call[i][0];
    if (call[i].kind != Expr::Kind::Keyword && i == position) return &call[i];
  }
  return nullptr;
}

/// Whether an expression has a name that a function around it binds, other than the one that
/// `scope` belongs to. The scope would find another value by that name, or none.
bool has_local(const eval::Scope& scope, const Expr& expr) {
  bool found = false;
  syntax::walk_nested(scope.module.tree.body, [&](const syntax::Stmt& stmt) {
    if (stmt.kind != syntax::Stmt::Kind::Function || expr.span.begin < stmt.span.begin ||
        expr.span.end > stmt.span.end)
      return;
    const syntax::Names locals = eval::local_names(*stmt.definition);
    syntax::walk(expr, [&](const Expr& name) {
      found |= name.kind == Expr::Kind::Name && locals.contains(name.text) &&
               std::ranges::count(scope.parent ? scope.names() : std::vector<std::string>(),
                                  name.text) == 0;
    });
  });
  return found;
}

/// What one `wp.launch` or `wp.launch_tiled` shows, as far as it can be told without running it.
LaunchOptions options_of(Evaluator& ev, const std::shared_ptr<eval::Scope>& scope,
                         const Expr& call) {
  LaunchOptions options{call[0].text == "launch_tiled"};
  const Expr* size = argument(call, 0, "block_dim");
  try {
    options.block_dim = size == nullptr
                            ? Launch().block_dim
                            : ev.constant_int(ev.evaluate_in(scope, *size), "block_dim");
  } catch (const CompileError&) {
    options.block_dim.reset();
  }
  const auto is_spread = [](const Expr& given) { return given.kind == Expr::Kind::DoubleStarred; };
  if (size == nullptr ? std::ranges::any_of(call.children, is_spread) : has_local(*scope, *size))
    options.block_dim.reset();
  options.doubt = {call.span};
  const Expr* dim = argument(call, 2, "dim");
  if (dim == nullptr || dim->kind == Expr::Kind::Name || dim->kind == Expr::Kind::Attribute)
    return options;
  const bool is_listed = dim->kind == Expr::Kind::List || dim->kind == Expr::Kind::Tuple;
  if (is_listed && std::ranges::count(dim->children, Expr::Kind::Starred, &Expr::kind) == 0)
    options.grid_rank = dim->children.size();
  if (dim->kind == Expr::Kind::Integer) options.grid_rank = 1;
  return options;
}

std::vector<LaunchOptions> launches_in_file(Evaluator& ev, const eval::Function& kernel) {
  std::vector<LaunchOptions> launches;
  const auto visit = [&](const Expr& call) {
    if (call.kind != Expr::Kind::Call ||
        (call[0].text != "launch" && call[0].text != "launch_tiled"))
      return;
    const Expr* launched = argument(call, 1, "kernel");
    if (launched != nullptr && launched->kind == Expr::Kind::Name &&
        launched->text == kernel.definition->name)
      launches.push_back(options_of(ev, kernel.closure, call));
  };
  syntax::walk_nested_expressions(kernel.closure->module.tree.body, visit);
  return launches;
}

}  // namespace

LaunchOptions launch_options(eval::Program& program, const eval::Signature& signature) {
  Evaluator ev(program);
  const auto given = [&](const char* name, int most) -> std::optional<int> {
    const Object* value = find_named(signature.options, name);
    if (value == nullptr || value->as<eval::Unknown>() != nullptr) return std::nullopt;
    const ir::Int number = value->integer().value_or(-1);
    if (number < (most > 1 ? 1 : 0) || number > most) {
      throw CompileError(
          ErrorKind::Signature, signature.location,
          cat('`', name, "` must be ", most > 1 ? cat("from 1 to ", most) : "True or False"));
    }
    return static_cast<int>(number);
  };
  constexpr int kMostLanes = 1024;
  LaunchOptions options{{}, given("block_dim", kMostLanes), given("grid_rank", 3)};
  if (const auto tiled = given("tiled", 1)) options.tiled = *tiled == 1;
  if (options.grid_rank && !options.tiled) options.tiled = true;
  if (options.tiled && options.block_dim && (options.grid_rank || !*options.tiled)) return options;
  std::vector<LaunchOptions> launches = launches_in_file(ev, *signature.kernel->function);
  const auto fill = [&](auto field) {
    const auto agrees = [&](const LaunchOptions& launch) {
      return launch.*field == launches[0].*field;
    };
    if (!(options.*field) && !launches.empty() && std::ranges::all_of(launches, agrees))
      options.*field = launches[0].*field;
  };
  fill(&LaunchOptions::tiled);
  std::erase_if(launches,
                [&](const LaunchOptions& launch) { return launch.tiled != options.tiled; });
  const Object* surveyed = find_named(signature.options, "block_dim");
  if (surveyed == nullptr) fill(&LaunchOptions::block_dim);
  fill(&LaunchOptions::grid_rank);
  if (options.block_dim && (*options.block_dim < 1 || *options.block_dim > kMostLanes))
    options.block_dim.reset();
  if (!options.block_dim && !launches.empty()) options.doubt = launches[0].doubt;
  if (!options.block_dim && surveyed != nullptr && !options.doubt)
    options.doubt = signature.location;
  return options;
}

}  // namespace tilec::warp
