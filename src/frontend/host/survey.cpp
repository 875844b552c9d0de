#include "frontend/host/survey.hpp"

#include <algorithm>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/host/launchers.hpp"
#include "frontend/host/parameters.hpp"
#include "frontend/host/surveyor.hpp"

namespace tilec::host {
namespace {

using syntax::Definition;
using syntax::Expr;
using syntax::Stmt;

constexpr size_t kMostCases = 64;  ///< of one parametrised test

bool is_overload(const Expr& decorator) { return decorator.text == "overload"; }

/// The arguments that `triton.testing.perf_report` gives a benchmark.
std::vector<eval::Variables> reported_cases(Evaluator& ev, const Object& benchmarks) {
  std::vector<eval::Variables> cases;
  for (const Object& benchmark : eval::tuple_or_single(benchmarks)) {
    for (const Object& row : ev.items(call_method(ev, benchmark, "cases"))) {
      const eval::NamedObjects named = row.as<eval::Dict>()->named();
      cases.emplace_back(named.begin(), named.end());
    }
  }
  cases.resize(std::min(cases.size(), kMostCases));
  return cases;
}

/// The arguments that `pytest.mark.parametrize` gives a test: one set for each combination.
std::vector<eval::Variables> cases_of(Evaluator& ev, const Definition& test) {
  std::vector<eval::Variables> cases(1);
  for (const Expr& mark : test.decorators) {
    if (mark.kind == Expr::Kind::Call && mark[0].text == "perf_report" &&
        mark.children.size() == 2) {
      const Object benchmarks = ev.evaluate(mark[1]);
      const auto is_known = [](const Object& each) { return is_library_object(each, "Benchmark"); };
      if (std::ranges::all_of(eval::tuple_or_single(benchmarks), is_known))
        return reported_cases(ev, benchmarks);
    }
    if (mark.kind != Expr::Kind::Call || mark[0].text != "parametrize" || mark.children.size() < 3)
      continue;
    const Object written = ev.evaluate(mark[1]);
    const Object rows = ev.evaluate(mark[2].kind == Expr::Kind::Keyword ? mark[2][0] : mark[2]);
    if (holds_unknown(written) || rows.as<eval::Unknown>() != nullptr) continue;
    std::vector<std::string> names(1);
    for (const char c : join(eval::tuple_or_single(written), ",", eval::str)) {
      if (c == ',') names.emplace_back();
      if (c != ',' && c != ' ') names.back() += c;
    }
    std::erase(names, "");
    for (const eval::Variables& earlier : std::exchange(cases, {})) {
      for (const Object& row : ev.items(rows)) {
        const Objects values = names.size() == 1 ? Objects{row} : eval::tuple_or_single(row);
        eval::Variables& both = cases.emplace_back(earlier);
        for (size_t i = 0; values.size() == names.size() && i < names.size(); ++i)
          both[names[i]] = values[i];
      }
    }
    cases.resize(std::min(cases.size(), kMostCases));
  }
  return cases;
}

/// A function of the file, or a method with its class.
struct Root {
  std::shared_ptr<const Definition> definition;
  const Definition* owner;
  int order;  ///< tests and `main` first, and what other functions call last
};

class Survey {
 public:
  Survey(eval::Program& program, const Settings& settings, eval::SourceModule& module,
         Sightings& found)
      : program_(program),
        module_(module),
        constants_(*found.scratch),
        surveyor_(settings, constants_, found, module) {}

  void run() {
    for (const Stmt& stmt : module_.tree.body) run_statement(stmt);
    for (const Root& root : roots()) {
      if (surveyor_.has_entered(*root.definition)) continue;
      std::vector<eval::Variables> cases;
      Object function;
      surveyor_.explore(program_, [&](Evaluator& ev) {
        function = eval::make<eval::Function>(ev, root.definition, module_.scope);
        if (is_worth_surveying(ev, *function.as<eval::Function>()))
          cases = cases_of(ev, *root.definition);
      });
      for (const eval::Variables& given : cases)
        surveyor_.explore(program_, [&](Evaluator& ev) { call(ev, root, function, given); });
    }
  }

 private:
  /// Definitions, imports and kernels are the module's own, so that a launch finds the same objects
  /// as a signature would.
  void run_statement(const Stmt& stmt) {
    syntax::Names names;
    syntax::add_bound_names(stmt, names);
    surveyor_.explore(program_, [&](Evaluator& ev) {
      bool is_shared = stmt.kind == Stmt::Kind::Import || stmt.definition;
      if (stmt.kind == Stmt::Kind::Assign && names.size() == 1) {
        const auto made = module_.scope->find(ev, *names.begin());
        is_shared = made && made->as<eval::KernelObject>() != nullptr;
      }
      if (!is_shared ||
          (stmt.definition && std::ranges::any_of(stmt.definition->decorators, is_overload)))
        ev.execute(stmt);
      for (const std::string& name : is_shared ? names : syntax::Names())
        ev.variables().erase(name);
    });
  }

  std::vector<Root> roots() const {
    std::vector<Root> all;
    syntax::Names called;
    const auto add = [&](const Stmt& stmt, const Definition* owner) {
      if (stmt.kind != Stmt::Kind::Function || is_kernel_definition(*stmt.definition)) return;
      all.push_back({stmt.definition, owner, 0});
      syntax::walk_nested_expressions(stmt.definition->body, [&](const Expr& expr) {
        if (expr.kind == Expr::Kind::Call) called.insert(expr[0].text);
      });
    };
    for (const Stmt& outer : module_.tree.body) {
      syntax::walk(outer, [&](const Stmt& stmt) {
        add(stmt, nullptr);
        if (stmt.kind != Stmt::Kind::Class) return;
        for (const Stmt& method : stmt.definition->body) add(method, stmt.definition.get());
      });
    }
    for (Root& root : all) {
      const std::string& name = root.definition->name;
      const bool is_first = name == "main" || name.starts_with("test");
      root.order =
          is_first ? 0 : (called.contains(name) || name == "forward" || name == "backward" ? 2 : 1);
    }
    std::ranges::stable_sort(all, {}, &Root::order);
    return all;
  }

  Object stand_in(Evaluator& ev, const syntax::Parameter& parameter) {
    const std::string& annotation = parameter.annotation.text;
    if (annotation == "int") return surveyor_.opaque(ev, DType::I64);
    if (annotation == "float") return surveyor_.opaque(ev, DType::F64);
    if (annotation == "bool") return surveyor_.opaque(ev, DType::Bool);
    return eval::make<eval::Unknown>(
        Diagnostic{.location = {parameter.span}, .message = "no call in the file gives it"}, true);
  }

  eval::Arguments arguments_for(Evaluator& ev, std::span<const syntax::Parameter> parameters,
                                const eval::Variables& given) {
    using Kind = syntax::Parameter::Kind;
    eval::Arguments arguments;
    for (const syntax::Parameter& parameter : parameters) {
      const bool is_given = given.contains(parameter.name);
      if (parameter.kind == Kind::Rest || parameter.kind == Kind::KeywordRest ||
          (!is_given && parameter.default_value.present()))
        continue;
      const Object value = is_given ? given.at(parameter.name) : stand_in(ev, parameter);
      if (parameter.kind == Kind::PositionalOnly) {
        arguments.positional.push_back(value);
      } else {
        arguments.keywords.emplace_back(parameter.name, value);
      }
    }
    return arguments;
  }

  /// An object of a class, made once, as far as its `__init__` can be followed.
  Object instance_of(Evaluator& ev, const Definition& owner) {
    Object& self = instances_[&owner];
    if (!self.is_none()) return self;
    const Object type = ev.evaluate({Expr::Kind::Name, owner.span, owner.name});
    auto* known = type.as<eval::Class>();
    if (known == nullptr) return self = type;
    self = eval::make<eval::Instance>(
        std::static_pointer_cast<eval::Class>(known->shared_from_this()), eval::NamedObjects());
    const Object* init = known->find("__init__");
    if (const auto* function = init != nullptr ? init->as<eval::Function>() : nullptr) {
      eval::Arguments arguments =
          arguments_for(ev, std::span(function->definition->parameters).subspan(1), {});
      arguments.positional.insert(arguments.positional.begin(), self);
      ev.call(*init, arguments);
    }
    return self;
  }

  void call(Evaluator& ev, const Root& root, const Object& function, eval::Variables given) {
    const auto& parameters = root.definition->parameters;
    if (root.owner != nullptr && !parameters.empty() && parameters[0].name == "self")
      given["self"] = instance_of(ev, *root.owner);
    ev.call(function, arguments_for(ev, parameters, given));
  }

  eval::Program& program_;
  eval::SourceModule& module_;
  Constants constants_;
  Surveyor surveyor_;
  std::map<const Definition*, Object> instances_;
};

}  // namespace

Sightings survey(eval::Program& program, const Settings& settings, eval::SourceModule& module) {
  Sightings found;
  if (mentions_launch(module.tree.body)) Survey(program, settings, module, found).run();
  return found;
}

}  // namespace tilec::host
