#include "codegen/host/state.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "codegen/common/names.hpp"
#include "codegen/common/spelling.hpp"
#include "runtime/state_file.hpp"

namespace tilec::codegen {
namespace {

std::string state_struct(const Library& library, const ir::Kernel& entry) {
  return identifier(cat(library.name, '_', entry.name, "_state"));
}

/// The fields of the named arrays, which give way to `memory`.
std::vector<std::string> field_names(const ir::State& state) {
  Names names;
  names.fresh("memory");
  std::vector<std::string> fields;
  for (const ir::StateArray& array : state.arrays) fields.push_back(names.fresh(array.name));
  return fields;
}

std::string declaration(const Library& library, const ir::Kernel& entry, std::string_view action,
                        Target target) {
  const bool takes_struct = action == "create" || action == "destroy";
  return cat(action == "destroy" ? "void " : "tilec_status ",
             state_symbol(library, entry, action, target), '(',
             target == Target::Cuda && action != "destroy" ? "void* stream, " : "",
             takes_struct ? state_struct(library, entry) + "* state"
                          : "const tilec_tensor* memory, const char* path",
             ')');
}

std::string read_state(const ir::Kernel& entry, const ir::State& state) {
  const auto refuse = [&](const std::string& message) {
    throw CompileError(ErrorKind::File, entry.location, message);
  };
  if (!std::filesystem::is_regular_file(state.file))
    refuse(cat("cannot find the state file ", state.file));
  std::ifstream file(state.file, std::ios::binary);
  std::string bytes = state_file::read(file);
  if (!file.is_open() || file.bad())
    refuse(cat("cannot read ", state.file, ": ", std::strerror(errno)));
  state_file::Contents contents;
  if (const char* fault = state_file::parse(bytes, state.size, state.layout, contents))
    refuse(cat(state.file, ' ', fault));
  return bytes;
}

/// As string literals, which compile far sooner than a list of numbers.
void print_bytes(Writer& out, std::string_view bytes) {
  constexpr size_t kWidth = 92;
  std::string line;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = static_cast<uint8_t>(bytes[i]);
    line += '\\';
    for (const unsigned shift : {6, 3, 0}) {
      if (byte >> shift != 0 || shift == 0) line += static_cast<char>('0' + (byte >> shift & 7U));
    }
    if (line.size() < kWidth && i + 1 < bytes.size()) continue;
    out.line("  \"", line, '"', i + 1 == bytes.size() ? ";" : "");
    line.clear();
  }
}

}  // namespace

const ir::State* state_of(const ir::Kernel& entry) {
  return entry.host && entry.host->state ? &*entry.host->state : nullptr;
}

bool has_states(const Library& library) { return std::ranges::any_of(library.kernels, state_of); }

std::string state_class(const ir::Kernel& entry) { return identifier(entry.name + "_state"); }

std::string state_symbol(const Library& library, const ir::Kernel& entry, std::string_view action,
                         Target target) {
  return identifier(cat(library.name, '_', entry.name, "_state_", action, '_', target));
}

void print_c_state(Writer& out, const Library& library, const ir::Kernel& entry) {
  const ir::State* state = state_of(entry);
  if (state == nullptr) return;
  out.line("/* Its state: the `memory` that it takes, and views of the named arrays there. */");
  out.open("typedef struct");
  out.line("tilec_tensor memory;");
  const std::vector<std::string> fields = field_names(*state);
  for (size_t i = 0; i < fields.size(); ++i) {
    out.line("tilec_tensor ", fields[i], "; /* ", state->arrays[i].dtype, '[',
             join(state->arrays[i].extents), "] */");
  }
  out.close(cat(' ', state_struct(library, entry), ';'));
  out.line("/* Loading a null path restores the state with which the recording began. */");
  for (const Target target : library.targets) {
    for (const char* action : kStateActions)
      out.line(declaration(library, entry, action, target), ';');
  }
}

void print_cpp_state(Writer& out, const Library& library, const ir::Kernel& entry) {
  const ir::State* state = state_of(entry);
  if (state == nullptr) return;
  const std::string base = cat("tilec::State<::", state_struct(library, entry), '>');
  out.open("struct ", state_class(entry), " : ", base);
  for (const Target target : library.targets) {
    const auto function = [&](std::string_view action) {
      const std::string symbol = "::" + state_symbol(library, entry, action, target);
      return target == Target::Cpu || action == "destroy"
                 ? symbol
                 : cat("tilec::on_stream(", symbol, ", target)");
    };
    out.line("explicit ", state_class(entry), '(',
             target == Target::Cpu ? "tilec::Cpu" : "tilec::Cuda target",
             ", const char* path = nullptr)");
    out.line("    : ", base, "({", join(kStateActions, ", ", function), "}, path) {}");
  }
  const std::vector<std::string> fields = field_names(*state);
  for (size_t i = 0; i < fields.size(); ++i) {
    const ir::StateArray& array = state->arrays[i];
    out.line("const tilec::StateView<", type_text(array.dtype), ", ", array.extents.size(), "> ",
             fields[i], " = State::c_struct().", fields[i], ";  // ", join(array.extents, " x "));
  }
  out.close(";");
}

void print_state_functions(Writer& out, const Library& library, const ir::Kernel& entry,
                           Target target) {
  const ir::State* state = state_of(entry);
  if (state == nullptr) return;
  const std::string device = target == Target::Cpu ? "tilec::cpu::Device" : "tilec::gpu::Device";
  const std::string file = identifier(entry.name + "_state_file");
  const std::string maker = identifier(entry.name + "_recording");
  const std::string recording = cat(maker, target == Target::Cpu ? "({})" : "({stream})");
  const auto open = [&](const char* action) {
    out.line();
    out.open(declaration(library, entry, action, target));
  };
  out.lines("\n#include \"tilec_runtime/recording.hpp\"\n\n");
  out.line("// ", comment_text(std::filesystem::path(state->file).filename().string()));
  out.line("static const char ", file, "[] =");
  print_bytes(out, read_state(entry, *state));
  out.line();
  out.open("static tilec::Recording<", device, "> ", maker, '(', device, " device)");
  out.line("static const int64_t size = ", state->size, ';');
  out.line("return {", quoted(entry.name), ", size, {", file, ", sizeof ", file, " - 1}, device};");
  out.close();

  open("create");
  out.line("if (state == nullptr) return tilec::fail(TILEC_BAD_ARGUMENT, \"%s: `state` is null\", ",
           quoted(entry.name), ");");
  out.line("*state = {};");
  out.line("TILEC_TRY(", recording, ".create(state->memory));");
  const std::vector<std::string> fields = field_names(*state);
  for (size_t i = 0; i < fields.size(); ++i) {
    const ir::StateArray& array = state->arrays[i];
    std::vector<int64_t> measures = array.extents;
    measures.insert(measures.end(), array.strides.begin(), array.strides.end());
    out.line("static const int64_t measures_", i, "[] = {", measures.empty() ? "0" : join(measures),
             "};");
    out.line("state->", fields[i], " = tilec::state_tensor<", type_text(array.dtype), ", ",
             array.extents.size(), ">(state->memory, ", array.offset, ", measures_", i, ");");
  }
  out.line("return TILEC_OK;");
  out.close();
  for (const char* action : {"load", "save"}) {
    open(action);
    out.line("return ", recording, '.', action, "(memory, path);");
    out.close();
  }
  open("destroy");
  out.line("if (state == nullptr) return;");
  out.line(device, "::release_state(state->memory.data);");
  out.line("*state = {};");
  out.close();
}

}  // namespace tilec::codegen
