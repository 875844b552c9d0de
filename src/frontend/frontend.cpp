#include "frontend/frontend.hpp"

#include <algorithm>

#include "frontend/collector.hpp"
#include "frontend/cutile/cutile.hpp"
#include "frontend/host/modules.hpp"
#include "frontend/listing.hpp"
#include "frontend/places.hpp"
#include "frontend/warp/warp.hpp"

namespace tilec::frontend {
namespace {

using eval::Evaluator;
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

}  // namespace

Frontend::Frontend(Request request)
    : request_(std::move(request)), program_(std::make_unique<Program>(request_.include_folders)) {
  program_->versions = request_.versions;
  program_->tree_cache = request_.tree_cache;
  cutile::add_modules(*program_);
  warp::add_modules(*program_);
  host::add_modules(*program_);
  program_->add_native_module("tilec", make_tilec_module);
}

Frontend::~Frontend() = default;

std::vector<Entry> Frontend::compile() {
  const Modules modules = load_files(*program_, request_);
  Collector collector(*program_, request_.host, modules);
  for (const SignatureText& source : request_.signatures)
    collector.add_signatures(modules, program_->load_text(source.label, source.text));
  for (eval::SourceModule* module : request_.signatures.empty() ? modules : Modules()) {
    collector.add_signatures({module}, comment_signatures(*program_, *module));
    collector.add_remaining(*module);
  }
  const bool all_built = std::ranges::all_of(collector.entries, [](const Entry& entry) {
    return !entry.module.empty() || entry.need == Need::Optional;
  });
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
  return list_signatures(*program_, request_.host, load_files(*program_, request_));
}

std::vector<std::string> Frontend::dependencies() const {
  std::vector<std::string> files = program_->files();
  std::ranges::copy(program_->other_files, std::back_inserter(files));
  return files;
}

}  // namespace tilec::frontend
