#include "frontend/eval/program.hpp"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "frontend/eval/containers.hpp"
#include "frontend/eval/evaluator.hpp"
#include "frontend/eval/library.hpp"
#include "frontend/syntax/parse.hpp"
#include "frontend/syntax/tree_cache.hpp"
#include "support/embedded.hpp"
#include "support/files.hpp"

namespace tilec::eval {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& path) { return (path / "..").lexically_normal(); }

/// A file's own folder, then the one that holds its outermost package. A folder above that may be a
/// package too, since those need no `__init__.py`; `find_top_level` tries it by its name.
std::vector<std::string> import_roots(const std::string& path) {
  const fs::path own = folder_of(path);
  fs::path root = own;
  while (fs::exists(root / "__init__.py") && !fs::equivalent(root, folder_of(root)))
    root = folder_of(root);
  return {own, root};
}

/// The arguments of a file's outermost calls of a function. A recording has some that must be known
/// before anything is evaluated.
std::vector<const syntax::Expr*> arguments_of(const SourceModule& module, std::string_view callee) {
  std::vector<const syntax::Expr*> arguments;
  for (const syntax::Stmt& stmt : module.tree.body) {
    if (stmt.kind != syntax::Stmt::Kind::Expression) continue;
    const syntax::Expr& call = stmt.exprs[0];
    if (call.kind != syntax::Expr::Kind::Call || call[0].span.text() != callee) continue;
    for (size_t i = 1; i < call.children.size(); ++i) arguments.push_back(&call[i]);
  }
  return arguments;
}

void add_search_path(const SourceModule& module, std::vector<std::string>& folders) {
  for (const syntax::Expr* folder : arguments_of(module, "tilec.search_path")) {
    if (folder->kind != syntax::Expr::Kind::String)
      throw CompileError(ErrorKind::Syntax, {folder->span}, "a folder is written as a string");
    folders.push_back(fs::weakly_canonical(folder_of(module.file.path()) / folder->text));
  }
}

void choose_releases(const SourceModule& module, frontend::DialectVersions& versions) {
  for (const syntax::Expr* given : arguments_of(module, "tilec.release")) {
    frontend::Release release;
    char dot = 0;
    if (given->kind != syntax::Expr::Kind::Keyword ||
        (given->text != "warp" && given->text != "cutile") ||
        !(std::istringstream((*given)[0].text) >> release.major >> dot >> release.minor)) {
      throw CompileError(ErrorKind::Syntax, {given->span},
                         "a release is written as warp=\"1.20\" or cutile=\"1.9\"");
    }
    auto& chosen = given->text == "warp" ? versions.warp : versions.cutile;
    if (chosen && chosen != release) {
      throw CompileError(ErrorKind::Value, {given->span},
                         cat("an option or another file has chosen the release ", chosen->major,
                             '.', chosen->minor, "; one library can follow only one"));
    }
    chosen = release;
  }
}

}  // namespace

SourceModule::SourceModule(std::string module_name, const SourceFile& source,
                           const std::string& tree_cache)
    : name(std::move(module_name)),
      file(source),
      tree(tree_cache.empty() ? syntax::parse(file) : syntax::parse_cached(file, tree_cache)),
      scope(std::make_shared<LazyScope>(nullptr, *this, tree.body)) {
  scope->given["__name__"] = make_string(name);
}

std::optional<Object> SourceModule::attribute(Evaluator& ev, const std::string& member) {
  if (auto found = ev.find_in(*scope, member)) return ev.known(member, *found);
  return package_folder.empty() ? std::nullopt
                                : ev.program().find_in_folder(package_folder, member);
}

const Object* Overrides::find(const std::string& name) {
  if (reads != nullptr) reads->insert(name);
  for (const Variables* variables : {&bound_, &defines_}) {
    const auto found = variables->find(name);
    if (found == variables->end()) continue;
    used_.insert(name);
    return &found->second;
  }
  return nullptr;
}

void Overrides::define(Variables variables) {
  defines_ = std::move(variables);
  ++generation_;
}

std::vector<std::string> Overrides::unused_defines() const {
  std::vector<std::string> names;
  for (const auto& entry : defines_) {
    if (!used_.contains(entry.first)) names.push_back(entry.first);
  }
  return names;
}

bool Overrides::still_hold(int generation, const syntax::Names& names, bool touched) const {
  if (generation == generation_) return true;
  const auto is_read = [&](const auto& entry) { return names.contains(entry.first); };
  const bool predates_defines = generation == 0 && std::ranges::any_of(defines_, is_read);
  return !predates_defines && !touched && !touch_any(names);
}

void Overrides::bind(Variables variables) {
  if (!bound_.empty() || !variables.empty()) ++generation_;
  bound_ = std::move(variables);
}

bool Overrides::touch_any(const syntax::Names& names) const {
  return std::ranges::any_of(bound_,
                             [&](const auto& entry) { return names.contains(entry.first); });
}

Program::Program(std::vector<std::string> include_folders)
    : include_folders_(std::move(include_folders)) {
  add_standard_library(*this);
}

Program::~Program() {
  for (const auto& closure : closures) {
    for (auto scope = closure.lock(); scope != nullptr; scope = scope->parent) scope->clear();
  }
}

void Program::add_native_module(const std::string& name, ModuleMaker maker) {
  makers_[name] = std::move(maker);
}

std::optional<Object> Program::native_module(const std::string& name) {
  const auto maker = makers_.find(name);
  if (maker == makers_.end()) return std::nullopt;
  if (!native_.contains(name)) native_[name] = maker->second(*this);
  return native_[name];
}

SourceModule& Program::load(const std::string& path) {
  const fs::path key = fs::weakly_canonical(path);
  if (!by_path_.contains(key)) {
    const bool is_package = key.filename() == "__init__.py";
    const auto module =
        std::make_shared<SourceModule>((is_package ? key.parent_path() : key).stem(),
                                       sources_.emplace_back(path, read_file(path)), tree_cache);
    if (is_package) module->package_folder = folder_of(path);
    if (by_path_.empty()) first_folders_ = import_roots(path);
    by_path_[key] = module;
    add_search_path(*module, named_folders_);
    choose_releases(*module, versions);
  }
  return *by_path_[key];
}

SourceModule& Program::load_text(const std::string& label, std::string_view text,
                                 SourceFile::Margins margins) {
  return *others_.emplace_back(
      std::make_shared<SourceModule>(label, sources_.emplace_back(label, text, std::move(margins)),
                                     label.ends_with(".py") ? tree_cache : ""));
}

Object Program::load_prelude(std::string_view path) {
  SourceModule& module = load_text(std::string(path), embedded_text(path));
  module.is_prelude = true;
  return module.shared_from_this();
}

std::optional<Object> Program::find_in_folder(const std::string& folder, const std::string& name) {
  const fs::path stem = (fs::path(folder) / name).lexically_normal();
  for (const fs::path& path : {stem / "__init__.py", fs::path(stem.string() + ".py")}) {
    if (fs::is_regular_file(path)) return load(path).shared_from_this();
  }
  if (!fs::is_directory(stem)) return std::nullopt;
  SourceModule& package = load_text(name, "");
  package.package_folder = stem;
  return package.shared_from_this();
}

std::optional<Object> Program::find_top_level(const SourceModule& importer,
                                              const std::string& name) {
  if (auto native = native_module(name)) return native;
  std::optional<Object> bare_folder;  // as in Python, any real module wins over it
  for (const auto& folders :
       {import_roots(importer.file.path()), first_folders_, search_folders()}) {
    for (const std::string& folder : folders) {
      auto found = find_in_folder(folder, name);
      if (found && found->as<SourceModule>()->file.path().ends_with(".py")) return found;
      if (!bare_folder) bare_folder = found;
    }
  }
  if (bare_folder) return bare_folder;
  const fs::path importer_path = fs::absolute(importer.file.path()).lexically_normal();
  for (fs::path folder = importer_path.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (folder.filename() == name) return find_in_folder(folder.parent_path(), name);
  }
  return std::nullopt;
}

Object Program::import_module(Evaluator& ev, const SourceModule& importer, int dots,
                              const std::string& dotted) {
  std::optional<Object> module;
  if (dots > 0) {
    fs::path folder = importer.file.path();
    for (int i = 0; i < dots; ++i) folder = folder_of(folder);
    module = find_in_folder(folder, ".");
  }
  for (size_t begin = 0; begin < dotted.size();) {
    const size_t end = std::min(dotted.find('.', begin), dotted.size());
    const std::string part = dotted.substr(begin, end - begin);
    if (!module) {
      module = find_top_level(importer, part);
    } else if (const auto* package = module->as<SourceModule>()) {
      module = package->package_folder.empty() ? std::nullopt
                                               : find_in_folder(package->package_folder, part);
    } else if (auto native = native_module(dotted.substr(0, end))) {
      module = native;
    } else {
      module = ev.attribute(*module, part);  // as `torch.nn` is, on the host side of `torch`
    }
    if (!module) break;
    begin = end + 1;
  }
  if (!module)
    ev.fail(cat("cannot find module `", dotted, "`; -I adds a folder to search"), ErrorKind::File);
  return *module;
}

Object Program::import_name(Evaluator& ev, const SourceModule& importer,
                            const syntax::ImportedName& imported) {
  const bool binds_top = imported.name.empty() && imported.alias.empty();
  Object module = import_module(ev, importer, imported.dots,
                                binds_top ? imported.bound_name() : imported.module);
  return imported.name.empty() || imported.name == "*" ? module
                                                       : ev.attribute(module, imported.name);
}

void Program::remember(Diagnostic warning, Severity severity) {
  warning.severity = severity;
  const auto repeats = [&](const Diagnostic& earlier) {
    const Span& place = earlier.location.span;
    return place.file == warning.location.span.file && place.begin == warning.location.span.begin &&
           earlier.message == warning.message;
  };
  if (std::ranges::none_of(warnings, repeats)) warnings.push_back(std::move(warning));
}

std::vector<std::string> Program::search_folders() const {
  std::vector<std::string> folders = include_folders_;
  folders.insert(folders.end(), named_folders_.begin(), named_folders_.end());
  return folders;
}

std::vector<std::string> Program::files() const {
  std::vector<std::string> paths;
  for (const auto& entry : by_path_) paths.push_back(entry.first);
  return paths;
}

}  // namespace tilec::eval
