#include "options.hpp"

#include <CLI/CLI.hpp>
#include <cstdio>
#include <sstream>

#include "codegen/cuda/architectures.hpp"
#include "inspect.hpp"
#include "support/text.hpp"

namespace tilec::cli {
namespace {

/// Refuses the first argument that is no option of `app`.
void refuse_unknown(const CLI::App& app) {
  for (const std::string& argument : app.remaining()) {
    if (argument == "--") continue;
    std::vector<std::string> known;
    for (const CLI::Option* option : app.get_options()) known.push_back(option->get_name());
    const std::string flag = argument.substr(0, argument.find('='));
    throw CLI::ValidationError(cat("there is no option `", flag, '`', did_you_mean(flag, known)));
  }
}

/// Adds an option that takes a release, written as `1.20` or as a package's whole version.
void add_release_option(CLI::App& app, const std::string& flag,
                        std::optional<frontend::Release>& release, const std::string& help) {
  const auto read = [flag, &release](const std::string& text) {
    std::istringstream stream(text);
    frontend::Release& chosen = release.emplace();
    if (!(stream >> chosen.major) || stream.get() != '.' || !(stream >> chosen.minor))
      throw CLI::ValidationError(flag, cat("expected a release such as 1.20, not `", text, '`'));
  };
  app.add_option_function<std::string>(flag, read, help)->type_name("RELEASE");
}

/// Takes `--emit ir`, `--emit ir=PASS`, `--pass` and the kind of input, which must suit each other.
void choose_inspection(Options& options, const std::string& emit) {
  const auto checked = [known = pass_names(options)](const std::string& name) {
    if (std::ranges::count(known, name) > 0) return name;
    const std::string guess = did_you_mean(name, known);
    throw CLI::ValidationError(
        cat("there is no pass `", name, '`', guess.empty() ? "; --emit passes lists them" : guess));
  };
  options.emit_ir = emit == "ir";
  if (emit.starts_with("ir=")) {
    options.emit_after = checked(emit.substr(emit.find('=') + 1));
  } else if (!emit.empty() && !options.emit_ir) {
    throw CLI::ValidationError("--emit", cat("expected ir, ir=PASS or passes, not `", emit, '`'));
  }
  std::ranges::for_each(options.lone_passes, checked);
  const auto is_ir = [](const std::string& file) { return file.ends_with(".ir"); };
  options.reads_ir = std::ranges::any_of(options.request.files, is_ir);
  if (options.reads_ir && (options.list || !std::ranges::all_of(options.request.files, is_ir)))
    throw CLI::ValidationError(".ir files go with neither Python files nor --list");
  if (!options.lone_passes.empty() &&
      (!options.reads_ir || !options.output.empty() || !options.emit_after.empty()))
    throw CLI::ValidationError(
        "--pass takes .ir files, and goes with neither -o nor --emit ir=PASS");
}

}  // namespace

std::variant<Options, int> parse_options(int argc, char** argv) {
  Options options;
  std::vector<std::string> targets = {"cpu", "cuda"};
  std::vector<std::string> signatures;
  std::string emit;
  std::string diagnostics = "text";
  CLI::App app("Compiles cuTile and Warp kernels to CUDA and C++.", "tilec");
  const auto repeatable = [&](const char* flag, std::vector<std::string>& values,
                              const char* help) {
    return app.add_option(flag, values, help)->allow_extra_args(false);
  };
  app.allow_extras();
  app.failure_message([](const CLI::App* /*app*/, const CLI::Error& error) {
    return cat("tilec: error: ", error.what(), "\nRun tilec --help for the options.\n");
  });
  app.set_version_flag("--version", "tilec " TILEC_VERSION);
  app.add_option("files", options.request.files, "Python kernel files, or .ir files");
  app.add_option("-o", options.output, "The output folder")->type_name("DIR");
  app.add_option("--name", options.name,
                 "Prefix of files and symbols; default: the first file's stem");
  repeatable("--target", targets, "cpu, cuda or both")
      ->delimiter(',')
      ->check(CLI::IsMember({"cpu", "cuda"}));
  repeatable("--arch", options.architectures, "CUDA architectures; default: 75,80,90a")
      ->delimiter(',')
      ->check([](const std::string& name) {
        return codegen::cuda::is_architecture(name)
                   ? std::string()
                   : cat(name, " is no CUDA architecture from 75 up, such as 80, 90a or 120f");
      });
  repeatable("--bind", options.bindings, "Also emit operators for torch, tvm-ffi or both")
      ->delimiter(',')
      ->check(CLI::IsMember({"torch", "tvm-ffi"}));
  repeatable("--sig", signatures, "A signature: name = kernel(x=float32[:], ...)");
  repeatable("--signatures", options.signature_files, "A file of signatures")->type_name("FILE");
  repeatable("-D", options.request.defines, "The value of a Constant, global or captured name")
      ->type_name("NAME=EXPR");
  repeatable("-I", options.request.include_folders, "A folder to look for imports in")
      ->type_name("DIR");
  add_release_option(app, "--warp", options.request.versions.warp,
                     "The release of Warp whose meaning applies");
  add_release_option(app, "--cutile", options.request.versions.cutile,
                     "The release of cuTile whose meaning applies");
  app.add_flag("--backward", options.passes.backward, "Also emit gradient entry points");
  app.add_flag("--keep-output-grads", options.passes.keep_output_grads,
               "Backward leaves an output's gradient in place");
  app.add_flag("--deterministic", options.passes.deterministic,
               "Gradients have the same bits on every run");
  app.add_flag("--checked", options.passes.checked,
               "Check bounds and assertions when a kernel runs");
  app.add_flag("-g", options.line_directives, "Let debuggers and profilers show Python lines");
  app.add_flag("--strict", options.strict,
               "A kernel that cannot be built is an error, not skipped");
  app.add_flag("--list", options.list, "Print a signature line for each kernel");
  app.add_option("--emit", emit, "Print the IR, the IR after a pass, or the passes' names")
      ->type_name("ir|ir=PASS|passes");
  repeatable("--pass", options.lone_passes, "Run this pass alone on .ir files, and print the IR")
      ->type_name("PASS");
  app.add_flag("--remarks", options.remarks, "Say which fast paths each kernel takes");
  app.add_option("--diagnostics", diagnostics, "The form of messages")
      ->check(CLI::IsMember({"text", "json"}));
  app.add_option("--parts", options.parts, "Spread each target's code over so many files")
      ->check(CLI::Range(1, 1024));
  // For `python -m tilec`, which compiles the kernels of a large file one at a time.
  app.add_option("--tree-cache", options.request.tree_cache)->group("");
  app.add_flag("--shared-runtime", options.shares_runtime)->group("");
  app.add_option("--depfile", options.depfile, "Write the files that were read as a Make rule")
      ->type_name("FILE");
  try {
    app.parse(argc, argv);
    refuse_unknown(app);
    for (const codegen::Target target : {codegen::Target::Cpu, codegen::Target::Cuda}) {
      if (std::ranges::count(targets, to_string(target)) != 0) options.targets.push_back(target);
    }
    if (emit == "passes") {
      std::puts(join(pass_names(options), "\n").c_str());
      return 0;
    }
    if (options.request.files.empty()) throw CLI::RequiredError("files");
    choose_inspection(options, emit);
    if (options.output.empty() && !options.list && emit.empty() && options.lone_passes.empty())
      throw CLI::RequiredError("-o");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  std::vector<std::string>& architectures = options.architectures;
  for (std::string& name : architectures) name = codegen::cuda::built_name(name);
  std::ranges::sort(architectures, {},
                    [](const std::string& name) { return std::pair(std::stoi(name), name); });
  architectures.erase(std::ranges::unique(architectures).begin(), architectures.end());
  for (const std::string& text : signatures)
    options.request.signatures.push_back({"<--sig>", CLI::detail::trim_copy(text)});
  if (options.name.empty()) options.name = std::filesystem::path(options.request.files[0]).stem();
  options.json_diagnostics = diagnostics == "json";
  return options;
}

}  // namespace tilec::cli
