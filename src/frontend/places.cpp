#include "frontend/places.hpp"

#include <algorithm>
#include <filesystem>

#include "frontend/eval/builtin.hpp"
#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/form.hpp"
#include "frontend/eval/function.hpp"
#include "frontend/host/run.hpp"

namespace tilec::frontend {
namespace {

namespace fs = std::filesystem;
using eval::Call;
using eval::Evaluator;
using eval::NamedObjects;
using eval::Object;
using syntax::Expr;
using syntax::Stmt;

/// Before a keyword of `definition` that sets an attribute of a class.
constexpr std::string_view kMember = "_member_";

/// A `def`, a class or a lambda, inside the functions that enclose it.
struct Place {
  std::shared_ptr<const syntax::Definition> definition;
  Span extent;
  const Stmt* stmt;  ///< null for a lambda
  std::vector<const syntax::Definition*> functions;
  bool in_class;

  bool is_class() const { return stmt != nullptr && stmt->kind == Stmt::Kind::Class; }
  bool covers(std::optional<Object> line, std::optional<Object> column) const {
    const auto position = [&](uint32_t offset) {
      const Span at{extent.file, offset, offset};
      return std::pair<ir::Int, ir::Int>(at.line(), column ? extent.file->column_of(offset) : 0);
    };
    const std::pair wanted(line.value_or(0).integer().value_or(0),
                           column.value_or(0).integer().value_or(0));
    return !line || (position(extent.begin) <= wanted && wanted <= position(extent.end));
  }
};

/// Collects the definitions that have one dotted name.
class Search {
 public:
  explicit Search(std::string name) : wanted_(std::move(name)) {}

  void in_block(const syntax::Block& block, const std::string& prefix, bool in_class) {
    for (const Stmt& outer : block) {
      syntax::walk(outer, [&](const Stmt& stmt) {
        for (const Expr& expr : stmt.exprs) in_expression(expr, prefix);
        if (!stmt.definition) return;
        Span extent = stmt.span;
        for (const Expr& decorator : stmt.definition->decorators) {
          extent.begin = std::min(extent.begin, decorator.span.begin);
          in_expression(decorator, prefix);
        }
        enter({stmt.definition, extent, &stmt, functions_, in_class}, prefix,
              stmt.definition->name);
      });
    }
  }

  std::vector<Place> found;

 private:
  void in_expression(const Expr& root, const std::string& prefix) {
    syntax::walk(root, [&](const Expr& expr) {
      if (expr.kind == Expr::Kind::Lambda)
        enter({expr.definition, expr.span, nullptr, functions_, false}, prefix, "<lambda>");
    });
  }

  void enter(const Place& place, const std::string& prefix, const std::string& name) {
    for (const syntax::Parameter& parameter : place.definition->parameters)
      in_expression(parameter.default_value, prefix);
    if (prefix + name == wanted_) found.push_back(place);
    if (!wanted_.starts_with(cat(prefix, name, '.'))) return;
    if (!place.is_class()) functions_.push_back(place.definition.get());
    in_block(place.definition->body, cat(prefix, name, '.'), place.is_class());
    if (!place.is_class()) functions_.pop_back();
  }

  const std::string wanted_;
  std::vector<const syntax::Definition*> functions_;
};

bool interchangeable(const NamedObjects& a, const NamedObjects& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    const bool unknown = x.second.template as<eval::Unknown>() != nullptr;
    return x.first == y.first && repr(x.second) == repr(y.second) &&
           (unknown || x.second.is(y.second) || equal(x.second, y.second));
  });
}

fs::path calling_folder(Evaluator& ev) {
  return fs::path(ev.here().span.file->path()).parent_path();
}

class Places {
 public:
  explicit Places(std::vector<eval::SourceModule*> files) : files_(std::move(files)) {}

  Object module(Call& call) const {
    const std::string& name = call.string("name");
    if (const auto native = call.ev.program().native_module(name)) return *native;
    eval::SourceModule& source = load(call.ev, name);
    const NamedObjects attributes = call.get<eval::Dict>("attributes").named();
    const auto overlay = std::make_shared<eval::NativeModule>(
        source.name, eval::Members(attributes.begin(), attributes.end()));
    overlay->prelude = source.shared_from_this();
    return overlay;
  }

  Object definition(Call& call) {
    eval::SourceModule& source = load(call.ev, call.string("file"));
    Search search(call.string("name"));
    search.in_block(source.tree.body, "", false);
    std::vector<Place>& places = search.found;
    const bool unique = places.size() == 1;
    const auto given = [&](const char* name) {
      return call.has(name) ? std::optional(call[name]) : std::nullopt;
    };
    if (!unique) {
      std::erase_if(places, [&](const Place& place) {
        return !place.covers(given("line"), given("column"));
      });
    }
    if (places.size() != 1) {
      call.ev.fail(cat(source.file.path(), " has ", places.size(), " definitions of `",
                       call.string("name"), '`', call.has("line") ? " at that line" : ""),
                   ErrorKind::Signature);
    }
    const Place& place = places[0];
    const NamedObjects captured = call.get<eval::Dict>("captured").named();
    const auto scope = enclosing_scope(source, place);
    if (place.is_class() && unique && !place.in_class && captured.empty())
      return call.ev.known(place.definition->name,
                           scope->find(call.ev, place.definition->name).value_or(Object()));
    // Naming one definition twice must give one object: enums and dataclasses rely on it.
    for (const auto& [names, object] : made_[place.definition.get()]) {
      if (interchangeable(names, captured)) return object;
    }
    Object object = make(call.ev, place, scope, captured);
    made_[place.definition.get()].emplace_back(captured, object);
    return object;
  }

 private:
  eval::SourceModule& load(Evaluator& ev, const std::string& path) const {
    if (files_.empty()) return search(ev, path);
    std::vector<fs::path> found;
    for (const eval::SourceModule* file : files_) {
      const fs::path candidate =
          (fs::path(file->file.path()).parent_path() / path).lexically_normal();
      if (fs::is_regular_file(candidate) && (found.empty() || !fs::equivalent(found[0], candidate)))
        found.push_back(candidate);
    }
    if (found.empty())
      ev.fail(cat("cannot find `", path, "` from the folders of the kernel files"),
              ErrorKind::File);
    if (found.size() > 1)
      ev.fail(cat('`', path, "` could be ", found[0].string(), " or ", found[1].string(),
                  "; build them apart"),
              ErrorKind::File);
    return ev.program().load(found[0]);
  }

  static eval::SourceModule& search(Evaluator& ev, const std::string& path) {
    std::vector<std::string> folders = ev.program().search_folders();
    folders.insert(folders.begin(), calling_folder(ev));
    for (const fs::path folder : folders) {
      if (fs::is_regular_file(folder / path)) return ev.program().load(folder / path);
    }
    ev.fail(cat("cannot find `", path, "`; -I adds a folder to search"), ErrorKind::File);
  }

  std::shared_ptr<eval::Scope> enclosing_scope(eval::SourceModule& source, const Place& place) {
    std::shared_ptr<eval::Scope> scope = source.scope;
    for (const syntax::Definition* function : place.functions) {
      auto& inner = scopes_[function];
      if (!inner) {
        inner = std::make_shared<eval::LazyScope>(scope, source, function->body);
        for (const syntax::Parameter& parameter : function->parameters) {
          const Diagnostic reason{.location = {parameter.span},
                                  .message = cat("it is a parameter of `", function->name, '`')};
          inner->given[parameter.name] = eval::make<eval::Unknown>(reason, true);
        }
      }
      scope = inner;
    }
    return scope;
  }

  static Object make(Evaluator& ev, const Place& place, const std::shared_ptr<eval::Scope>& scope,
                     const NamedObjects& captured) {
    const syntax::Definition& definition = *place.definition;
    const auto locals = std::make_shared<eval::Locals>(scope);
    locals->variables.insert(captured.begin(), captured.end());
    if (place.is_class()) {
      ev.run_on_host(locals, *place.stmt);
      Object type = ev.known(definition.name, locals->variables[definition.name]);
      for (const auto& [name, value] : captured) {
        if (name.starts_with(kMember) && type.as<eval::Class>() != nullptr)
          type.as<eval::Class>()->members[name.substr(kMember.size())] = value;
      }
      return type;
    }
    // As a lambda, which leaves out the decorators and evaluates the defaults in `locals`.
    Object object = ev.evaluate_in(
        locals, {.kind = Expr::Kind::Lambda, .span = place.extent, .definition = place.definition},
        eval::Mode::Host);
    for (size_t i = 0; i < definition.parameters.size(); ++i) {
      if (const Object* value = find_named(captured, definition.parameters[i].name))
        object.as<eval::Function>()->defaults[i] = *value;
    }
    if (definition.decorators.empty() && !place.in_class)
      locals->variables.emplace(definition.name, object);
    return object;
  }

  std::vector<eval::SourceModule*> files_;
  std::map<const syntax::Definition*, std::shared_ptr<eval::LazyScope>> scopes_;
  std::map<const syntax::Definition*, std::vector<std::pair<NamedObjects, Object>>> made_;
};

Object instance(Call& call) {
  const auto type = call.get<eval::Class>("type").shared_from_this();
  return eval::make<eval::Instance>(std::static_pointer_cast<eval::Class>(type),
                                    call.get<eval::Dict>("attributes").named());
}

Object state(Call& call) {
  const fs::path file = calling_folder(call.ev) / call.string("file");
  return call.ev.call(host::library(call.ev, "recordings", "State"),
                      {{eval::make_string(file), call["size"], call["layout"], call["arrays"]}});
}

}  // namespace

Object make_places(const std::vector<eval::SourceModule*>& files) {
  const auto places = std::make_shared<Places>(files);
  eval::Members functions = eval::members({
      {"definition", "file, name, line?, column?, /, **captured",
       [places](Call& call) { return places->definition(call); }},
      {"module", "name, /, **attributes", [places](Call& call) { return places->module(call); }},
      {"instance", "type, /, **attributes", instance},
  });
  // A captured value that tilec cannot model matters only if the kernel reaches it.
  for (auto& [name, function] : functions) function = eval::make<eval::Tolerant>(function);
  return eval::make<eval::NativeModule>("tilec", functions);
}

Object make_tilec_module(eval::Program& program) {
  Object made = make_places({});
  auto& module = *made.as<eval::NativeModule>();
  module.contents.merge(eval::members({{"State", "file, size, layout, arrays", state}}));
  module.prelude = program.native_module("_tilec.recordings").value_or(Object());
  module.may_be_missing = true;
  return made;
}

}  // namespace tilec::frontend
