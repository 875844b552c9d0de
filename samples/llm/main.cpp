// Answers prompts with SmolLM2-135M-Instruct. The model is llm.py: this loads weights and loops.
#include <chrono>
#include <climits>
#include <cstring>
#include <iostream>
#include <locale>

#include "../common/sample.hpp"
#include "llm.hpp"
#include "safetensors.hpp"
#include "tokenizer.hpp"

namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using Clock = std::chrono::steady_clock;
using Tokens = std::vector<int32_t>;

constexpr int kLayers = std::extent_v<decltype(llm::Model::layers)>;
constexpr int kHead = 64;
constexpr int kLongestAnswer = 128;

/// A file of a model that is a folder, or a name for the model hub's client, which has a cache.
fs::path model_file(const std::string& model, const std::string& name) {
  if (fs::is_directory(model)) return fs::path(model) / name;
  if (!std::regex_match(model, std::regex(R"(\w[\w.-]*/[\w.-]+)")))
    throw std::runtime_error(model + " is neither a folder nor the name of a model");
  const std::string command = "hf download --quiet " + model + " " + name;
  std::array<char, PATH_MAX> line{};
  // NOLINTNEXTLINE(bugprone-command-processor): the name has no character that a shell heeds
  FILE* const client = popen(command.c_str(), "r");
  const bool answered = client != nullptr && std::fgets(line.data(), PATH_MAX, client) != nullptr;
  if (client == nullptr || pclose(client) != 0 || !answered)
    throw std::runtime_error("`" + command + "` failed; `pip install huggingface_hub` gives hf");
  return std::string(line.data(), std::strcspn(line.data(), "\n"));
}

json read_json(const fs::path& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  return json::parse(file);
}

struct Files {
  explicit Files(const std::string& model)
      : config(read_json(model_file(model, "config.json"))),
        tokenizer(read_json(model_file(model, "tokenizer.json"))),
        weights(model_file(model, "model.safetensors")) {
    const int heads = size("num_attention_heads");
    if (config.at("model_type") != "llama" || config.at("tie_word_embeddings") != true ||
        !config.value("rope_scaling", json()).is_null() || size("num_hidden_layers") != kLayers ||
        size("hidden_size") != heads * kHead || heads % size("num_key_value_heads") != 0) {
      throw std::runtime_error("this is built for Llama models with " + std::to_string(kLayers) +
                               " layers, heads of 64, tied embeddings and no rope scaling");
    }
  }

  int size(const std::string& name) const {
    const json& value = config.at(name);
    if (!value.is_number_unsigned() || value < 1 || value > 1 << 20)
      throw std::runtime_error("config.json has a bad " + name);
    return value;
  }

  json config;
  Tokenizer tokenizer;
  Safetensors weights;
};

/// Views of the weights, in a copy of the file's data.
llm::Model model_in(const tilec::bfloat16* copy, const Files& files) {
  const int width = files.size("hidden_size");
  const int hidden = files.size("intermediate_size");
  const int shared = files.size("num_key_value_heads") * kHead;
  const auto start = [&](const std::string& name, const std::vector<int>& shape) {
    return copy + files.weights.find("model." + name + ".weight", shape);
  };
  const auto vector = [&](const std::string& name) {
    return tilec::view(start(name, {width}), {width});
  };
  const auto matrix = [&](const std::string& name, int rows, int columns) {
    return tilec::view(start(name, {rows, columns}), {rows, columns});
  };
  llm::Model model{};
  model.embedding = matrix("embed_tokens", files.size("vocab_size"), width);
  for (int i = 0; i < kLayers; ++i) {
    const std::string layer = "layers." + std::to_string(i) + ".";
    model.layers[i] = {vector(layer + "input_layernorm"),
                       matrix(layer + "self_attn.q_proj", width, width),
                       matrix(layer + "self_attn.k_proj", shared, width),
                       matrix(layer + "self_attn.v_proj", shared, width),
                       matrix(layer + "self_attn.o_proj", width, width),
                       vector(layer + "post_attention_layernorm"),
                       matrix(layer + "mlp.gate_proj", hidden, width),
                       matrix(layer + "mlp.up_proj", hidden, width),
                       matrix(layer + "mlp.down_proj", width, hidden)};
  }
  model.norm = vector("norm");
  model.epsilon = files.config.at("rms_norm_eps");
  model.rope_theta = files.config.at("rope_theta");
  return model;
}

/// A question in the model's chat format, up to where the answer starts.
Tokens chat_prompt(const Files& files, const std::string& question) {
  const Tokenizer& tokenizer = files.tokenizer;
  const size_t longest = files.size("max_position_embeddings");
  if (question.size() > longest)
    throw std::runtime_error("a prompt may have " + std::to_string(longest) + " bytes");
  const std::string system = "You are a helpful AI assistant named SmolLM, trained by Hugging Face";
  Tokens tokens;
  for (const std::string& turn : {"system\n" + system, "user\n" + question}) {
    tokens.push_back(tokenizer.id("<|im_start|>"));
    tokenizer.encode(turn, tokens);
    tokens.push_back(tokenizer.id("<|im_end|>"));
    tokenizer.encode("\n", tokens);
  }
  tokens.push_back(tokenizer.id("<|im_start|>"));
  tokenizer.encode("assistant\n", tokens);
  for (const int32_t token : tokens) {
    if (token < 0 || token >= files.size("vocab_size"))
      throw std::runtime_error("the tokenizer has tokens that the model has not");
  }
  return tokens;
}

struct Answer {
  Tokens tokens;
  std::chrono::duration<double> prefill;
  std::chrono::duration<double> decode;
};

template <class Target>
Answer generate(Target target, const llm::Model& model, const Tokens& prompt, int32_t stop) {
  const int length = static_cast<int>(prompt.size());
  const int64_t positions = length + kLongestAnswer;
  const int64_t width = model.layers[0].key.shape[0];
  sample::Buffer keys(target, std::vector<float>(kLayers * positions * width));
  sample::Buffer values(target, std::vector<float>(kLayers * positions * width));
  const llm::Cache cache{tilec::view(keys.data(), {kLayers, positions, width}),
                         tilec::view(values.data(), {kLayers, positions, width})};
  sample::Buffer given(target, prompt);
  sample::Buffer newest(target, Tokens(1));
  const auto token = tilec::view(newest.data(), {1});

  const auto start = Clock::now();
  llm::prefill(target, model, cache, tilec::view(given.data(), {length}), token);
  Tokens tokens = newest.read();
  const auto first = Clock::now();
  for (int position = length; tokens.back() != stop && tokens.size() < kLongestAnswer; ++position) {
    llm::decode(target, model, cache, token, position, token);
    tokens.push_back(newest.read()[0]);
  }
  return {tokens, first - start, Clock::now() - first};
}

template <class Target>
void answer_all(const char* device, Target target, const Files& files,
                const std::vector<std::string>& questions, bool as_json) {
  sample::Buffer weights(target, files.weights.data);
  const llm::Model model = model_in(weights.data(), files);
  const int32_t stop = files.tokenizer.id("<|im_end|>");
  for (const std::string& question : questions) {
    const Tokens prompt = chat_prompt(files, question);
    const auto [tokens, prefill, decode] = generate(target, model, prompt, stop);
    std::string text;
    for (const int32_t token : tokens) text += token == stop ? "" : files.tokenizer.text(token);
    if (as_json) {
      const json line = {{"device", device},
                         {"prompt", prompt},
                         {"tokens", tokens},
                         {"text", text},
                         {"prefill_seconds", prefill.count()},
                         {"decode_seconds", decode.count()}};
      std::cout << line.dump(-1, ' ', false, json::error_handler_t::replace) << '\n';
    } else {
      std::cout << text << '\n';
      std::printf("[%s: read %zu tokens in %.3f s, and wrote %zu in %.3f s]\n", device,
                  prompt.size(), prefill.count(), tokens.size(), decode.count());
    }
  }
}

}  // namespace

int main(int count, char** words) try {
  const bool as_json = count > 1 && std::string(words[1]) == "--json";
  const int model = as_json ? 2 : 1;
  if (count < model + 2) {
    std::cerr << "usage: llm_demo [--json] FOLDER_OR_MODEL_NAME PROMPT...\n";
    return 2;
  }
  std::locale::global(std::locale("C.UTF-8"));
  const Files files(words[model]);
  const std::vector<std::string> questions(words + model + 1, words + count);
  answer_all("cpu", tilec::cpu, files, questions, as_json);
#ifdef TILEC_HAS_CUDA
  if (sample::has_gpu()) answer_all("cuda", tilec::cuda(), files, questions, as_json);
#endif
  return 0;
} catch (const std::exception& error) {
  std::cerr << "llm_demo: " << error.what() << '\n';
  return 1;
}
