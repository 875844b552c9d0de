// A libFuzzer target over the IR's parser, verifier and printer; scripts/fuzz runs it.
#include "ir_text.hpp"
#include "mutate.hpp"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tilec::fuzz::check_ir_text(std::string(data, data + size));
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string text(data, data + size);
  tilec::fuzz::replace_piece(text, tilec::fuzz::kAwkwardIr, random);
  return text.copy(reinterpret_cast<char*>(data), most);
}
