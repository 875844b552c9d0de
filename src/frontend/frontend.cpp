#include "frontend/frontend.hpp"

#include <algorithm>
#include <set>

#include "frontend/cutile/cutile.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/selection.hpp"
#include "frontend/warp/warp.hpp"

namespace tilec::frontend {
namespace {

using eval::Evaluator;
using eval::Object;
using eval::Program;
using syntax::Stmt;

/// The `# tilec:` comments of a file, each at its own line and column so that errors point there.
const eval::SourceModule& comment_signatures(Program& program, const eval::SourceModule& module) {
  std::string text;
  SourceFile::Margins margins;
  int line = 1;
  for (const Span& comment : module.tree.comments) {
    std::string_view rest = comment.text().substr(1);
    const auto skip_spaces = [&] {
      rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
    };
    skip_spaces();
    if (!rest.starts_with("tilec:")) continue;
    rest.remove_prefix(std::string_view("tilec:").size());
    skip_spaces();
    text.append(comment.line() - line, '\n').append(rest);
    line = comment.line();
    margins.resize(line);
    margins.back() = module.file.column_of(comment.end - rest.size()) - 1;
  }
  return program.load_text(module.file.path(), text, std::move(margins));
}

const Stmt& as_assignment(const Stmt& stmt, std::string_view form) {
  const bool plain = stmt.kind == Stmt::Kind::Assign && stmt.exprs.size() == 2 &&
                     stmt.exprs[1].kind == syntax::Expr::Kind::Name;
  if (!plain) throw CompileError(ErrorKind::Signature, {stmt.span}, cat("expected ", form));
  return stmt;
}

Modules load_files(Program& program, const Request& request) {
  Modules modules;
  for (const std::string& path : request.files) {
    eval::SourceModule& module = program.load(path);
    module.scope->overridable = true;
    if (std::ranges::count(modules, &module) == 0) modules.push_back(&module);
  }
  eval::Variables defines;
  for (const std::string& text : request.defines) {
    for (const Stmt& stmt : program.load_text("<-D>", text).tree.body) {
      const std::string& name = as_assignment(stmt, "NAME=VALUE").exprs[1].text;
      defines[name] =
          Evaluator(program).evaluate_in(signature_scope(modules), stmt.exprs[0], eval::Mode::Host);
    }
  }
  program.overrides.define(std::move(defines));
  return modules;
}

class Collector {
 public:
  explicit Collector(Program& program) : program_(program) {}

  void add_signatures(const Modules& modules, const eval::SourceModule& parsed) {
    const auto scope = signature_scope(modules);
    for (const Stmt& stmt : parsed.tree.body) {
      const std::string& name =
          as_assignment(stmt, "a signature such as `name = kernel(x=float32[:])`").exprs[1].text;
      add(name, true, [&](Evaluator& ev) { return evaluate_signature(ev, scope, stmt.exprs[0]); });
    }
  }

  /// The kernels of a module that no signature has named.
  void add_remaining(eval::SourceModule& module) {
    Evaluator host(program_);
    for (const auto& named : module_kernels(host, module)) {
      const auto* kernel = named.second.as<eval::KernelObject>();
      if (kernel != nullptr && covered_.contains(kernel->function.get())) continue;
      add(named.first, false, [&](Evaluator& ev) {
        if (kernel == nullptr) throw CompileError(named.second.as<eval::Unknown>()->reason);
        const Object signature =
            ev.at(kernel->function->definition->span, [&] { return ev.call(named.second, {}); });
        return *signature.as<eval::Signature>();
      });
    }
  }

  std::vector<Entry> entries;

 private:
  void add(const std::string& name, bool has_signature,
           const std::function<eval::Signature(Evaluator&)>& find) {
    Entry& entry = entries.emplace_back(Entry{name, has_signature});
    try {
      Evaluator ev(program_);
      const eval::Signature signature = find(ev);
      if (has_signature) covered_.insert(signature.kernel->function.get());
      entry.kernel = compile(signature, entry.diagnostics);
      entry.kernel->name = name;
      std::ranges::move(program_.warnings, std::back_inserter(entry.diagnostics));
    } catch (const CompileError& error) {
      entry.diagnostics = {error.diagnostic};
    }
    program_.warnings.clear();
    program_.overrides.bind({});
  }

  ir::Kernel compile(const eval::Signature& signature, std::vector<Diagnostic>& notes) {
    check_captured(signature);
    program_.overrides.bind(signature.captured);
    ir::Kernel kernel = signature.kernel->compile(program_, signature, notes);
    const Object* backward = find_named(signature.options, "backward");
    kernel.wants_backward = backward != nullptr && backward->integer() == 1;
    if (backward != nullptr && !kernel.wants_backward) kernel.forbids_backward = true;
    if (const Object* wrt = find_named(signature.options, "wrt")) kernel.wrt = names_in(*wrt);
    if (const Object* kept = find_named(signature.options, "keep_grads"))
      kernel.keep_grads = names_in(*kept);
    return kernel;
  }

  static std::vector<std::string> names_in(const Object& option) {
    const auto* several = option.as<eval::Sequence>();
    std::vector<std::string> names;
    for (const Object& name : several != nullptr ? several->elements : eval::Objects{option})
      names.push_back(str(name));
    return names;
  }

  /// A keyword that is neither a parameter nor a name in the kernel's scopes is a misspelling.
  static void check_captured(const eval::Signature& signature) {
    const eval::Function& function = *signature.kernel->function;
    std::vector<std::string> names;
    for (const syntax::Parameter& parameter : function.definition->parameters)
      names.push_back(parameter.name);
    for (const auto& [name, value] : signature.captured) {
      bool mentioned = false;
      syntax::walk_nested(function.closure->module.tree.body, [&, &name = name](const Stmt& stmt) {
        const auto visit = [&](const syntax::Expr& expr) {
          mentioned = mentioned || (expr.kind == syntax::Expr::Kind::Name && expr.text == name);
        };
        for (const syntax::Expr& expr : stmt.exprs) syntax::walk(expr, visit);
        for (const auto& parameter :
             stmt.definition ? stmt.definition->parameters : std::vector<syntax::Parameter>()) {
          syntax::walk(parameter.annotation, visit);
        }
      });
      if (mentioned) continue;
      throw CompileError(
          ErrorKind::Signature, signature.location,
          cat('`', function.definition->name, "` has no parameter or captured name `", name, '`',
              did_you_mean(name, names)));
    }
  }

  Program& program_;
  std::set<const eval::Function*> covered_;
};

}  // namespace

Frontend::Frontend(Request request)
    : request_(std::move(request)), program_(std::make_unique<Program>(request_.include_folders)) {
  program_->versions = request_.versions;
  cutile::add_modules(*program_);
  warp::add_modules(*program_);
}

Frontend::~Frontend() = default;

std::vector<Entry> Frontend::compile() {
  const Modules modules = load_files(*program_, request_);
  Collector collector(*program_);
  for (const SignatureText& source : request_.signatures)
    collector.add_signatures(modules, program_->load_text(source.label, source.text));
  for (eval::SourceModule* module : request_.signatures.empty() ? modules : Modules()) {
    collector.add_signatures({module}, comment_signatures(*program_, *module));
    collector.add_remaining(*module);
  }
  const bool all_built = std::ranges::all_of(
      collector.entries, [](const Entry& entry) { return entry.kernel.has_value(); });
  for (const std::string& name :
       all_built ? program_->overrides.unused_defines() : std::vector<std::string>()) {
    throw CompileError(
        ErrorKind::Signature, {},
        cat("-D ", name,
            " is unused: no kernel reaches a Constant, global or captured name so called"));
  }
  return std::move(collector.entries);
}

std::vector<std::string> Frontend::list() {
  const Modules modules = load_files(*program_, request_);
  std::vector<std::string> lines;
  Evaluator ev(*program_);
  for (eval::SourceModule* module : modules) {
    for (const auto& [name, object] : module_kernels(ev, *module)) {
      auto* kernel = object.as<eval::KernelObject>();
      lines.push_back(cat(name, " = ", modules.size() > 1 ? module->name + "." : "", name, '(',
                          kernel != nullptr ? kernel->suggest_arguments(*program_) : "...", ')'));
    }
  }
  return lines;
}

std::vector<std::string> Frontend::dependencies() const { return program_->files(); }

}  // namespace tilec::frontend
