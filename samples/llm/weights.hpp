// Makes an llm::Model from the tensors of a file.
#pragma once

#include <algorithm>
#include <list>

#include "../common/sample.hpp"
#include "llm.hpp"
#include "safetensors.hpp"

// As in llm.py.
constexpr int kHead = 64;
constexpr int kColumns = 64;
constexpr int kGroup = 32;

struct Sizes {
  int layers;
  int width;
  int shared_heads;
  int hidden;
  int vocabulary;
};

/// Owns arrays that kernels on `Target` can reach.
template <class Target>
class Memory {
 public:
  explicit Memory(Target target) : target_(target) {}

  /// It starts at a cache line.
  template <class T, int Rank>
  auto zeros(const tilec::Extent (&shape)[Rank]) {
    constexpr size_t kLine = 64;
    size_t bytes = sizeof(T);
    for (const tilec::Extent extent : shape) bytes *= extent.value;
    char* start = buffers_.emplace_back(target_, std::vector<char>(bytes + kLine)).data();
    return tilec::view(reinterpret_cast<T*>(start + -reinterpret_cast<uintptr_t>(start) % kLine),
                       shape);
  }

 private:
  Target target_;
  std::list<sample::Buffer<Target, char>> buffers_;
};

template <class Target>
class Weights {
 public:
  Weights(Target target, const Safetensors& file, const Sizes& sizes, int bits)
      : target_(target), file_(file), bits_(bits), memory_(target), gains_(target, gains(sizes)) {
    const auto [layers, width, shared_heads, hidden, vocabulary] = sizes;
    const int shared = shared_heads * kHead;
    model.attention_in = pack(
        layers, width,
        {{"self_attn.q_proj", width}, {"self_attn.k_proj", shared}, {"self_attn.v_proj", shared}});
    model.attention_out = pack(layers, width, {{"self_attn.o_proj", width}});
    model.mlp_in = pack(layers, width, {{"mlp.gate_proj", hidden}, {"mlp.up_proj", hidden}});
    model.mlp_out = pack(layers, hidden, {{"mlp.down_proj", width}});
    model.embedding = pack(1, width, {{"embed_tokens", vocabulary}});
    model.gains = tilec::view(gains_.data(), {2 * layers + 1, width});
    model.vocabulary = vocabulary;
    model.hidden = hidden;
  }

  llm::Model model{};

 private:
  using Values = std::vector<tilec::bfloat16>;

  struct Part {
    std::string name;
    int outputs;
  };

  void append(Values& values, const std::string& name, int layer,
              const std::vector<int>& shape) const {
    const bool is_shared = name == "embed_tokens" || name == "norm";
    const std::string owner = is_shared ? "model." : "model.layers." + std::to_string(layer) + ".";
    const tilec::bfloat16* first = file_.data.data() + file_.find(owner + name + ".weight", shape);
    values.insert(values.end(), first,
                  first + int64_t{shape[0]} * (shape.size() > 1 ? shape[1] : 1));
  }

  Values gains(const Sizes& sizes) const {
    Values values;
    for (int layer = 0; layer < sizes.layers; ++layer) {
      append(values, "input_layernorm", layer, {sizes.width});
      append(values, "post_attention_layernorm", layer, {sizes.width});
    }
    append(values, "norm", 0, {sizes.width});
    return values;
  }

  /// Parts that take the same inputs become one matrix.
  llm::Matrices pack(int layers, int inputs, const std::vector<Part>& parts) {
    llm::Matrices matrices{};
    for (int layer = 0; layer < layers; ++layer) {
      Values values;
      for (const Part& part : parts) append(values, part.name, layer, {part.outputs, inputs});
      const int outputs = static_cast<int>(values.size() / inputs);
      const int columns = sample::cdiv(outputs, kColumns);
      const int steps = sample::cdiv(inputs, kGroup);
      if (layer == 0) {
        matrices = {
            memory_.template zeros<uint8_t>({layers, columns, steps, kColumns, kGroup * bits_ / 8}),
            memory_.template zeros<tilec::half>(
                {layers, columns, bits_ < 16 ? steps : 0, kColumns})};
      }
      sample::Buffer given(target_, std::move(values));
      llm::pack(target_, tilec::view(given.data(), {outputs, inputs}), matrices, layer);
    }
    return matrices;
  }

  Target target_;
  const Safetensors& file_;
  int bits_;
  Memory<Target> memory_;
  sample::Buffer<Target, tilec::bfloat16> gains_;
};
