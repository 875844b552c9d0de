// A libFuzzer target over parsing, evaluation, the passes and both back ends; scripts/fuzz runs it.
// Any outcome but code or a CompileError is a crash.
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>

#include "codegen/cpu/cpu.hpp"
#include "codegen/cuda/cuda.hpp"
#include "codegen/host/host.hpp"
#include "frontend/frontend.hpp"
#include "passes/pipeline.hpp"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace tilec {
namespace {

void emit(ir::Kernel kernel, const passes::Options& options) {
  using codegen::Target;
  codegen::Library library{
      "fuzz", {"fuzz.py"}, {Target::Cpu, Target::Cuda}, {"80", "90a"}, options.checked};
  library.kernels = passes::prepare(std::move(kernel), options);
  codegen::cpp_header(library);
  for (const ir::Kernel& entry : library.kernels) {
    codegen::cpu::compile(library, entry);
    codegen::cuda::compile(library, entry);
  }
}

void compile(const std::string& path, const passes::Options& options) {
  frontend::Frontend frontend({{path}});
  try {
    for (frontend::Entry& entry : frontend.compile()) {
      for (const Diagnostic& diagnostic : entry.diagnostics) render(diagnostic);
      if (entry.kernel) emit(std::move(*entry.kernel), options);
    }
  } catch (const CompileError& error) {
    render(error.diagnostic);
  }
}

enum class Piece { Line, Name, Number, Operator };

/// The longest runs of characters that belong to such a piece.
std::vector<std::string_view> pieces(std::string_view text, Piece piece) {
  const auto belongs = [&](unsigned char c) {
    if (piece == Piece::Line) return c != '\n';
    if (piece == Piece::Operator) return std::strchr("+-*/%<>&|^@", c) != nullptr;
    return std::isalnum(c) != 0 || c == '_';
  };
  std::vector<std::string_view> found;
  for (auto at = text.begin(); (at = std::find_if(at, text.end(), belongs)) != text.end();) {
    const std::string_view run(at, std::find_if_not(at, text.end(), belongs));
    const bool is_number = run[0] >= '0' && run[0] <= '9';
    if (piece == Piece::Line || is_number == (piece == Piece::Number)) found.push_back(run);
    at = run.end();
  }
  return found;
}

/// Changes `text` so that it is likely to parse still: random bytes rarely reach the evaluator.
void replace_piece(std::string& text, std::minstd_rand& random) {
  static const std::vector<std::string_view> kAwkward = {
      "0",  "1",   "-1",   "3",   "64", "2147483648", "(1 << 63)", "0.5",       "1e400", "True",
      "()", "'a'", "None", "...", "[]", "(0,)",       "(1, 2)",    "(4, 4, 4)", "{}"};
  const auto pick = [&](const auto& items) { return items[random() % items.size()]; };
  const auto piece = static_cast<Piece>(random() % 4);
  const std::vector<std::string_view> found = pieces(text, piece);
  if (found.empty()) return;
  const std::string_view old = pick(found);
  const bool awkward = piece == Piece::Number || (piece == Piece::Name && random() % 4 == 0);
  text.replace(old.data() - text.data(), old.size(), std::string(pick(awkward ? kAwkward : found)));
}

}  // namespace
}  // namespace tilec

// Python's objects refer to each other in cycles, which the evaluator leaves to the end of the
// process. Any other leak fails the run.
// NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the sanitizer's name
extern "C" const char* __lsan_default_suppressions() { return "leak:tilec::eval::"; }

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::string path =
      std::filesystem::temp_directory_path() / tilec::cat("tilec_fuzz_", getpid(), ".py");
  std::ofstream(path, std::ios::binary) << std::string(data, data + size);
  tilec::compile(path, {.backward = size % 4 == 0, .checked = size % 3 == 0});
  std::filesystem::remove(path);
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 8 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string text(data, data + size);
  tilec::replace_piece(text, random);
  return text.copy(reinterpret_cast<char*>(data), most);
}
