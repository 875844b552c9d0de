#include "driver.hpp"

#include <cstdio>
#include <filesystem>

#include "codegen/bindings/bindings.hpp"
#include "codegen/cpu/cpu.hpp"
#include "codegen/cuda/cuda.hpp"
#include "codegen/host/host.hpp"
#include "inspect.hpp"
#include "library_builder.hpp"
#include "output.hpp"
#include "report.hpp"
#include "support/embedded.hpp"
#include "support/files.hpp"

namespace tilec::cli {
namespace {

namespace fs = std::filesystem;
using codegen::Target;

class Driver {
 public:
  Driver(const Options& options, frontend::Frontend& frontend, IrInput& ir_input)
      : options_(options),
        frontend_(frontend),
        ir_input_(ir_input),
        library_{codegen::library_name(options.name),
                 {},
                 options.targets,
                 options.architectures,
                 options.passes.checked} {
    library_.bindings = options.bindings;
    library_.runner = runner_for(options);
    for (const std::string& file : options.request.files)
      library_.sources.push_back(fs::path(file).filename());
  }

  int run() {
    if (ir_input_.rewrite(options_)) return 0;
    if (options_.list) {
      for (const std::string& line : frontend_.list()) std::puts(line.c_str());
      return 0;
    }
    bool failed = false;
    for (frontend::Entry& entry :
         options_.reads_ir ? ir_input_.entries(options_) : frontend_.compile()) {
      any_entry_ = true;
      const bool built = !entry.module.empty() && build(entry);
      const bool required = entry.need == frontend::Need::Required ||
                            (entry.need == frontend::Need::Usual && options_.strict);
      failed = failed || (!built && required);
      if (!built && !required)
        skipped_.push_back(std::move(entry));
      else
        for (const Diagnostic& diagnostic : entry.diagnostics) say(diagnostic);
    }
    report_skipped();
    if (failed || library_.kernels.empty()) return kInputError;
    codegen::check_names(library_);
    if (!options_.output.empty()) write_output();
    return 0;
  }

 private:
  void say(const Diagnostic& diagnostic) const {
    if (diagnostic.severity != Severity::Remark || options_.remarks)
      report(diagnostic, options_.json_diagnostics);
  }

  /// Adds an entry's kernels to the library, or leaves it with the reason why not.
  bool build(frontend::Entry& entry) {
    const Location location = entry.module.front().location;
    try {
      builder_.add(passes::prepare(std::move(entry.module), options_.passes, library_.runner),
                   entry.diagnostics);
      return true;
    } catch (const CompileError& error) {
      entry.diagnostics = {error.diagnostic};
    } catch (const std::bad_alloc&) {
      entry.diagnostics = {out_of_memory(location).diagnostic};
    }
    return false;
  }

  /// The errors of kernels that have no signature are only warnings, if anything else builds.
  void report_skipped() {
    for (frontend::Entry& entry : skipped_) {
      Diagnostic& diagnostic = entry.diagnostics[0];
      if (!library_.kernels.empty()) {
        diagnostic.severity = Severity::Warning;
        diagnostic.notes.push_back(
            cat('`', entry.name, "` is skipped",
                entry.need == frontend::Need::Usual ? "; --strict makes this an error" : ""));
      }
      say(diagnostic);
    }
    if (!any_entry_) {
      say({Severity::Error,
           ErrorKind::Signature,
           {},
           cat("found no kernel in ", join(options_.request.files)),
           {"a kernel that is nested or made by a factory needs a signature, unless the file "
            "launches it; --list shows them"}});
    }
  }

  std::string in_output(const std::string& name) const {
    return (fs::path(options_.output) / name).string();
  }

  OutputFile source_file(Target target, int part) const {
    const bool is_cpu = target == Target::Cpu;
    const std::string path = in_output(
        cat(library_.name, '_', target, part > 0 ? cat('.', part) : "", is_cpu ? ".cpp" : ".cu"));
    const std::string text = (is_cpu ? codegen::cpu::source_file : codegen::cuda::source_file)(
        library_, builder_.texts(target, part));
    if (!options_.line_directives) return {path, text};
    return {path,
            codegen::with_line_directives(text, fs::absolute(path), frontend_.dependencies())};
  }

  std::vector<OutputFile> library_files() const {
    const std::string stem = in_output(library_.name);
    std::vector<OutputFile> files = {
        {stem + ".h", codegen::c_header(library_)},
        {stem + ".hpp", codegen::cpp_header(library_)},
        {stem + ".cmake", codegen::build_rules(library_, options_.parts)}};
    for (const Target target : library_.targets) {
      for (int part = 0; part < options_.parts; ++part) files.push_back(source_file(target, part));
    }
    for (auto& file : codegen::bindings::files(library_, options_.passes.keep_output_grads))
      files.push_back({stem + file.suffix, std::move(file.text)});
    files.push_back({stem + ".json", codegen::manifest(library_, builder_.code())});
    return files;
  }

  void write_output() const {
    if (library_.name != options_.name) {
      say({Severity::Note,
           ErrorKind::File,
           {},
           cat("C and C++ cannot use the name `", options_.name, "`, so the library is `",
               library_.name, '`')});
    }
    std::vector<OutputFile> files;
    if (!options_.shares_runtime) files = runtime_files();
    const std::string lists = in_output("CMakeLists.txt");
    if (!may_overwrite(lists) || (!fs::exists(lists) && fs::exists(in_output("CMakeCache.txt")))) {
      say({Severity::Note,
           ErrorKind::File,
           {},
           cat(options_.output,
               " belongs to another CMake project, so it gets no CMakeLists.txt; include ",
               library_.name, ".cmake instead")});
    } else {
      files.push_back({lists, codegen::cmake_lists()});
    }
    std::ranges::move(library_files(), std::back_inserter(files));
    for (const OutputFile& file : files) {
      if (!may_overwrite(file.path))
        throw CompileError(ErrorKind::File, {},
                           cat("will not overwrite ", file.path, ", which tilec did not write"));
    }
    if (!options_.depfile.empty()) {
      std::vector<std::string> sources = frontend_.dependencies();
      for (const std::string& path : options_.signature_files)
        sources.push_back(fs::absolute(path));
      files.insert(files.begin(), {options_.depfile, dependency_rule(files.back().path, sources)});
    }
    std::vector<std::string> stale;
    if (!options_.shares_runtime) stale = stale_files(options_.output, library_.name, files);
    write_files(files, stale, !options_.depfile.empty());
  }

  std::vector<OutputFile> runtime_files() const {
    std::vector<OutputFile> files;
    for (const EmbeddedFile& file : embedded_files()) {
      if (!file.path.starts_with("runtime/")) continue;
      const bool is_cmake = file.path.ends_with(".cmake");
      files.push_back({in_output(cat("tilec_", file.path)),
                       cat(is_cmake ? "# " : "/* ", "Generated by tilec: do not edit.",
                           is_cmake ? "\n" : " */\n", file.text)});
    }
    for (const EmbeddedFile& file : spatial_builders())
      files.push_back({in_output(cat("tilec_runtime/spatial/", file.path)), cat(file.text)});
    return files;
  }

  const Options& options_;
  frontend::Frontend& frontend_;
  IrInput& ir_input_;
  codegen::Library library_;
  LibraryBuilder builder_{options_, library_};
  std::vector<frontend::Entry> skipped_;
  bool any_entry_ = false;
};

}  // namespace

int run(Options options) {
  std::optional<frontend::Frontend> frontend;  // errors point into its files
  IrInput ir_input;
  try {
    for (const std::string& path : options.signature_files)
      options.request.signatures.push_back({path, read_file(path)});
    options.request.host = host_settings(options);
    return Driver(options, frontend.emplace(options.request), ir_input).run();
  } catch (const CompileError& error) {
    report(error.diagnostic, options.json_diagnostics);
  } catch (const fs::filesystem_error& error) {
    report({Severity::Error, ErrorKind::File, {}, error.what()}, options.json_diagnostics);
  } catch (const std::bad_alloc&) {
    frontend.reset();
    report(out_of_memory({}).diagnostic, options.json_diagnostics);
  }
  return kInputError;
}

}  // namespace tilec::cli
