// Makes one call of an entry point for emulated.py, whose arguments lie in a mapped file.
#pragma once

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <utility>

extern "C" const char* tilec_last_error();

namespace remote {

constexpr uintptr_t kAddress = uintptr_t{1} << 37;
constexpr size_t kSlotBytes = 64;

template <class T>
T argument(const char* image, size_t slot) {
  T value;
  memcpy(&value, image + slot * kSlotBytes, sizeof value);
  return value;
}

template <class... Parameters, size_t... Slots>
int32_t apply(int32_t (*entry)(Parameters...), const char* image,
              std::index_sequence<Slots...> /*slots*/) {
  return entry(argument<Parameters>(image, Slots)...);
}

/// Gives the entry's status, and writes its error to stderr.
template <class... Parameters>
int call(int32_t (*entry)(Parameters...), const char* path) {
  const int file = open(path, O_RDWR);
  const void* image =
      mmap(reinterpret_cast<void*>(kAddress),  // NOLINT(performance-no-int-to-ptr)
           lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0);
  const int32_t status =
      apply(entry, static_cast<const char*>(image), std::index_sequence_for<Parameters...>());
  fputs(tilec_last_error(), stderr);
  return status;
}

}  // namespace remote
