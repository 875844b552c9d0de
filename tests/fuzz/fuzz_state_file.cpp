// A libFuzzer target over the reader of recordings' state files; scripts/fuzz runs it.
#include <cstdlib>
#include <sstream>

#include "runtime/state_file.hpp"

namespace {

using namespace tilec::state_file;

/// What is accepted must expand within its memory, and be the same once it is saved again.
void check(const std::string& given) {
  std::istringstream stream(given);
  const std::string bytes = read(stream);
  Contents contents;
  if (parse(bytes, contents) != nullptr || contents.size > 1U << 16U) return;
  const std::string memory = expand(contents, 4096);
  contents.fills = fills_of(memory);
  const std::string saved = format(contents);
  if (parse(saved, contents) != nullptr || expand(contents, 4096) != memory) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string input(data, data + size);
  check(input);
  // Again as the records of a sound file, since no mutation would get past the checksum.
  std::string checked;
  for (const uint64_t number : {kHeaderBytes + size, size_t{1000}, size_t{7}})
    append_number(checked, number);
  checked += input;
  std::string file(kMagic);
  append_number(file, kVersion, 4);
  append_number(file, checksum(checked), 4);
  check(file + checked);
  return 0;
}
