// Makes, loads and saves the state of a recording, for its generated functions.
#ifndef TILEC_RECORDING_HPP
#define TILEC_RECORDING_HPP

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <fstream>

#include "host_call.hpp"
#include "state_file.hpp"

namespace tilec {

/// An array in a state's memory. `measures` are its extents, and then its strides.
template <class T, int Rank>
tilec_tensor state_tensor(const tilec_tensor& memory, int64_t offset, const int64_t* measures) {
  auto* const numbers = const_cast<int64_t*>(measures);
  return {static_cast<char*>(memory.data) + offset,
          memory.device,
          Rank,
          kDType<T>,
          numbers,
          numbers + Rank,
          0};
}

template <class Device>
class Recording {
 public:
  /// `recorded` is the state file that the compiler read.
  Recording(const char* name, const int64_t& size, std::string_view recorded, Device device)
      : name_(name), size_(size), recorded_(recorded), device_(device) {}

  tilec_status create(tilec_tensor& memory) const {
    void* const data = Device::allocate_state(static_cast<size_t>(size_));
    if (data == nullptr) return Device::allocation_failure(name_);
    memory = {data, Device::current(), 1, kDType<uint8_t>, const_cast<int64_t*>(&size_), nullptr,
              0};
    const tilec_status status = load(&memory, nullptr);
    if (status != TILEC_OK) Device::release_state(data);
    if (status != TILEC_OK) memory = {};
    return status;
  }

  tilec_status load(const tilec_tensor* memory, const char* path) const {
    return with_memory(memory, [&](char* data) {
      std::string bytes;
      if (path != nullptr) {
        std::ifstream file(path, std::ios::binary);
        bytes = state_file::read(file);
        if (!file.is_open() || file.bad()) return cannot("read", path);
      }
      state_file::Contents contents;
      if (const char* fault = state_file::parse(path != nullptr ? bytes : recorded_, size_,
                                                state_file::number_at(recorded_, 32), contents))
        return fail(TILEC_BAD_FILE, "%s: %s %s", name_, path != nullptr ? path : "its state",
                    fault);
      const std::string image = state_file::expand(contents, reinterpret_cast<uint64_t>(data));
      return device_.read(data, image.data(), image.size());
    });
  }

  tilec_status save(const tilec_tensor* memory, const char* path) const {
    if (path == nullptr) return fail(TILEC_BAD_ARGUMENT, "%s: `path` is null", name_);
    return with_memory(memory, [&](const char* data) -> tilec_status {
      std::string image(static_cast<size_t>(size_), '\0');
      TILEC_TRY(device_.read(image.data(), data, image.size()));
      state_file::Contents contents;
      state_file::parse(recorded_, contents);
      for (state_file::Address& address : contents.addresses) {
        const uint64_t value = state_file::number_at(image, address.offset);
        address.target = value == 0 ? state_file::kNull : value - reinterpret_cast<uint64_t>(data);
        if (value != 0 && address.target > contents.size)
          return fail(TILEC_BAD_ARGUMENT, "%s: the state holds an address outside it", name_);
        image.replace(address.offset, sizeof value, sizeof value, '\0');
      }
      contents.fills = state_file::fills_of(image);
      return replace_file(path, state_file::format(contents));
    });
  }

 private:
  template <class Action>
  tilec_status with_memory(const tilec_tensor* memory, const Action& action) const {
    Checker check(name_, Device::kType);
    const auto bytes = check.array<uint8_t, 1>("memory", memory, kWide);
    check.extent("memory", memory, 1, 0, size_);
    check.stride("memory", memory, 1, 0, 1);
    TILEC_TRY(check.status());
    try {
      return action(reinterpret_cast<char*>(bytes.data));
    } catch (const std::bad_alloc&) {
      return fail(TILEC_OUT_OF_MEMORY, "%s: no room for a copy of the state", name_);
    }
  }

  tilec_status cannot(const char* verb, const char* path) const {
    return fail(TILEC_BAD_FILE, "%s: cannot %s %s: %s", name_, verb, path, std::strerror(errno));
  }

  /// A failure leaves the earlier file whole.
  tilec_status replace_file(const char* path, const std::string& bytes) const {
    struct stat earlier {};
    if (stat(path, &earlier) == 0 && !S_ISREG(earlier.st_mode))
      return fail(TILEC_BAD_FILE, "%s: %s is no ordinary file", name_, path);
    const std::string draft = path + (".tmp" + std::to_string(gettid()));
    std::ofstream file(draft, std::ios::binary);
    file << bytes;
    file.close();
    if (file && std::rename(draft.c_str(), path) == 0) return TILEC_OK;
    const tilec_status status = cannot("write", path);
    std::remove(draft.c_str());
    return status;
  }

  const char* name_;
  const int64_t& size_;
  std::string_view recorded_;
  Device device_;
};

}  // namespace tilec

#endif
