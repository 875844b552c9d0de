// Reads the bfloat16 tensors of a .safetensors file: a length, a JSON header, then the data.
#pragma once

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tilec_runtime/tilec.hpp"

class Safetensors {
 public:
  explicit Safetensors(const std::filesystem::path& path) {
    const uint64_t size = std::filesystem::file_size(path);
    std::ifstream file(path, std::ios::binary);
    uint64_t length = 0;
    file.read(reinterpret_cast<char*>(&length), sizeof length);
    if (!file || length > size - sizeof length)
      throw std::runtime_error(path.string() + " is not a safetensors file");
    std::string header(length, ' ');
    data.resize((size - sizeof length - length) / kElementBytes);
    file.exceptions(std::ios::failbit);
    file.read(header.data(), static_cast<std::streamsize>(length));
    file.read(reinterpret_cast<char*>(data.data()),
              static_cast<std::streamsize>(data.size() * kElementBytes));
    header_ = nlohmann::json::parse(header);
  }

  /// Where in `data` a tensor starts. It must have this shape.
  size_t find(const std::string& name, const std::vector<int>& shape) const {
    const nlohmann::json& tensor = header_.at(name);
    if (tensor.at("dtype") != "BF16" || tensor.at("shape") != nlohmann::json(shape))
      throw std::runtime_error(name + " is not bfloat16 of shape " + nlohmann::json(shape).dump());
    double count = 1;
    for (const int extent : shape) count *= extent;
    const double start = tensor.at("data_offsets").at(0).get<double>() / kElementBytes;
    if (start < 0 || start + count > static_cast<double>(data.size()))
      throw std::runtime_error(name + " lies outside the file");
    return static_cast<size_t>(start);
  }

  std::vector<tilec::bfloat16> data;

 private:
  static constexpr size_t kElementBytes = sizeof(tilec::bfloat16);
  nlohmann::json header_;
};
