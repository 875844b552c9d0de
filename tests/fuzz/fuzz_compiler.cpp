// A libFuzzer target over parsing, evaluation, the passes and both back ends; scripts/fuzz runs it.
// Any outcome but code or a CompileError is a crash.
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <random>

#include "codegen/cpu/cpu.hpp"
#include "codegen/cuda/cuda.hpp"
#include "codegen/host/function.hpp"
#include "codegen/host/host.hpp"
#include "frontend/frontend.hpp"
#include "frontend/syntax/tree_cache.hpp"
#include "mutate.hpp"
#include "passes/pipeline.hpp"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace tilec {
namespace {

void emit(ir::Module module, const passes::Options& options) {
  using codegen::Target;
  codegen::Library library{
      "fuzz", {"fuzz.py"}, {Target::Cpu, Target::Cuda}, {"80", "90a"}, options.checked};
  library.kernels = passes::prepare(std::move(module), options);
  codegen::cpp_header(library);
  for (const ir::Kernel& entry : library.kernels) {
    if (entry.host) {
      codegen::compile_host_function(library, entry, Target::Cpu);
      continue;
    }
    codegen::cpu::compile(library, entry);
    codegen::cuda::compile(library, entry);
  }
}

/// Fills a cache of syntax trees, and cuts its file off if `length` is not 0.
void keep_tree(const SourceFile& file, const std::string& folder, size_t length) {
  std::filesystem::create_directory(folder);
  syntax::parse_cached(file, folder);
  for (const auto& kept : std::filesystem::directory_iterator(folder)) {
    if (length > 0) std::filesystem::resize_file(kept, length);
  }
}

/// The front end takes its tree from the cache, so that reading one back is fuzzed too.
void compile(const std::string& text, const std::string& path, const passes::Options& options) {
  frontend::Frontend frontend({.files = {path}, .tree_cache = path + ".trees"});
  const SourceFile file("fuzz.py", text);  // a diagnostic points into it
  try {
    keep_tree(file, path + ".trees", text.size() % 7 == 0 ? 2 * text.size() : 0);
    for (frontend::Entry& entry : frontend.compile()) {
      for (const Diagnostic& diagnostic : entry.diagnostics) render(diagnostic);
      if (!entry.module.empty()) emit(std::move(entry.module), options);
    }
  } catch (const CompileError& error) {
    render(error.diagnostic);
  }
}

constexpr auto kAwkwardPython = std::to_array<std::string_view>(
    {"0", "1", "-1", "3", "64", "2147483648", "(1 << 63)", "0.5", "1e400", "True", "()", "'a'",
     "None", "...", "[]", "(0,)", "(1, 2)", "(4, 4, 4)", "{}"});

}  // namespace
}  // namespace tilec

// Python's objects refer to each other in cycles, which the evaluator leaves to the end of the
// process. Any other leak fails the run.
// NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the sanitizer's name
extern "C" const char* __lsan_default_suppressions() { return "leak:tilec::eval::"; }

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::string path =
      std::filesystem::temp_directory_path() / tilec::cat("tilec_fuzz_", getpid(), ".py");
  const std::string text(data, data + size);
  std::ofstream(path, std::ios::binary) << text;
  tilec::compile(text, path, {.backward = size % 4 == 0, .checked = size % 3 == 0});
  std::filesystem::remove(path);
  std::filesystem::remove_all(path + ".trees");
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 8 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string text(data, data + size);
  tilec::fuzz::replace_piece(text, tilec::kAwkwardPython, random);
  return text.copy(reinterpret_cast<char*>(data), most);
}
