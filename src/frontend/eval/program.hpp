#pragma once

#include <deque>
#include <functional>

#include "frontend/eval/changes.hpp"
#include "frontend/eval/lazy_scope.hpp"
#include "frontend/eval/versions.hpp"

namespace tilec::eval {

class Program;

/// A Python file, or a folder that is a package without one.
class SourceModule : public Entity {
 public:
  /// `tree_cache` is a folder for `parse_cached`, or empty.
  SourceModule(std::string module_name, const SourceFile& source, const std::string& tree_cache);
  std::string type_name() const override { return "module"; }
  std::string repr() const override { return cat("module `", name, '`'); }
  std::optional<Object> attribute(Evaluator& ev, const std::string& member) override;
  std::vector<std::string> attribute_names() const override { return scope->names(); }

  const std::string name;
  const SourceFile& file;
  const syntax::Module tree;
  const std::shared_ptr<LazyScope> scope;
  std::string package_folder;  ///< where its submodules lie, if it is a package
  bool is_prelude = false;     ///< part of the compiler: errors inside it are shown at the call
};

/// The values that -D and the signature in hand put in place of globals and captured names.
class Overrides {
 public:
  const Object* find(const std::string& name);
  /// Sets the values of -D, once.
  void define(Variables variables);
  /// Replaces the signature's part.
  void bind(Variables variables);
  int generation() const { return generation_; }
  bool touch_any(const syntax::Names& names) const;
  /// Whether what was computed under this generation, from these names, still holds.
  bool still_hold(int generation, const syntax::Names& names, bool touched) const;
  std::vector<std::string> unused_defines() const;

  syntax::Names* reads = nullptr;  ///< if set, collects every name that `find` is asked for

 private:
  Variables defines_;
  Variables bound_;
  syntax::Names used_;
  int generation_ = 0;
};

/// The name of the module that holds what only host code sees of a modelled one.
inline std::string host_side_of(const std::string& module) { return "host side of " + module; }

/// Every module that one run of the compiler reads.
class Program {
 public:
  using ModuleMaker = std::function<Object(Program&)>;

  explicit Program(std::vector<std::string> include_folders);
  Program(const Program&) = delete;
  ~Program();

  /// Makes `import name` give a modelled module, in preference to any file.
  void add_native_module(const std::string& name, ModuleMaker maker);
  std::optional<Object> native_module(const std::string& name);

  /// Reads a file, once.
  SourceModule& load(const std::string& path);
  /// A module for text that has no file of its own, such as a signature.
  SourceModule& load_text(const std::string& label, std::string_view text,
                          SourceFile::Margins margins = {});
  /// One of the Python files that are embedded in the compiler, by its path under src/.
  Object load_prelude(std::string_view path);

  /// What `import` or `from ... import` in `importer` binds.
  Object import_name(Evaluator& ev, const SourceModule& importer,
                     const syntax::ImportedName& imported);
  /// The module or package of that name in a folder.
  std::optional<Object> find_in_folder(const std::string& folder, const std::string& name);

  /// The folders of -I, and then those that `tilec.search_path(...)` names in the files read so
  /// far.
  std::vector<std::string> search_folders() const;
  /// The paths of the files read so far.
  std::vector<std::string> files() const;

  /// Adds a warning to the entry point being built, once for each place and message.
  void warn(Diagnostic warning) { remember(std::move(warning), Severity::Warning); }
  void note(Diagnostic note) { remember(std::move(note), Severity::Note); }

  frontend::DialectVersions versions;
  std::string tree_cache;             ///< a folder that keeps syntax trees, or empty
  std::vector<Diagnostic> warnings;   ///< since the last entry point was finished
  std::set<std::string> other_files;  ///< that the output depends on, and that are not Python
  Overrides overrides;
  Changes changes;
  std::vector<std::weak_ptr<Scope>> closures;  ///< of every function and class that was made

 private:
  void remember(Diagnostic warning, Severity severity);
  Object import_module(Evaluator& ev, const SourceModule& importer, int dots,
                       const std::string& dotted);
  std::optional<Object> find_top_level(const SourceModule& importer, const std::string& name);

  std::deque<SourceFile> sources_;  ///< kept even if they do not parse: their errors point there
  std::vector<std::string> include_folders_;
  std::vector<std::string> named_folders_;
  std::vector<std::string> first_folders_;  ///< of the files loaded directly, and their packages
  std::map<std::string, ModuleMaker> makers_;
  std::map<std::string, Object> native_;
  std::map<std::string, std::shared_ptr<SourceModule>> by_path_;
  std::deque<std::shared_ptr<SourceModule>> others_;
};

}  // namespace tilec::eval
