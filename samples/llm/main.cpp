// Answers prompts with SmolLM2-135M-Instruct. The model is llm.py: this loads weights and loops.
#include <chrono>
#include <climits>
#include <cstring>
#include <ctime>
#include <iostream>
#include <locale>

#include "../common/sample.hpp"
#include "llm.hpp"
#include "safetensors.hpp"
#include "tokenizer.hpp"
#include "weights.hpp"

namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using Tokens = std::vector<int32_t>;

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
        !config.value("rope_scaling", json()).is_null() || size("hidden_size") != heads * kHead ||
        heads % size("num_key_value_heads") != 0) {
      throw std::runtime_error(
          "this is built for Llama models with heads of 64, tied embeddings and no rope scaling");
    }
  }

  int size(const std::string& name) const {
    const json& value = config.at(name);
    if (!value.is_number_unsigned() || value < 1 || value > 1 << 20)
      throw std::runtime_error("config.json has a bad " + name);
    return value;
  }

  Sizes sizes() const {
    return {size("num_hidden_layers"), size("hidden_size"), size("num_key_value_heads"),
            size("intermediate_size"), size("vocab_size")};
  }

  json config;
  Tokenizer tokenizer;
  Safetensors weights;
};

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

/// Seconds by the wall clock, and of the processors' time.
class Stopwatch {
 public:
  std::array<double, 2> lap() {
    const Stopwatch start = std::exchange(*this, {});
    return {std::chrono::duration<double>(wall_ - start.wall_).count(),
            static_cast<double>(processor_ - start.processor_) / CLOCKS_PER_SEC};
  }

 private:
  std::chrono::steady_clock::time_point wall_ = std::chrono::steady_clock::now();
  std::clock_t processor_ = std::clock();
};

struct Answer {
  Tokens tokens;
  std::array<double, 2> prefill;
  std::array<double, 2> decode;
};

template <class Target>
Answer generate(Target target, const llm::Model& model, const Sizes& sizes, const Tokens& prompt,
                int32_t stop) {
  const int length = static_cast<int>(prompt.size());
  const int64_t positions = length + kLongestAnswer;
  Memory memory(target);
  const auto heads = [&] {
    return memory.template zeros<tilec::bfloat16>(
        {sizes.layers, sizes.shared_heads, positions, kHead});
  };
  const llm::Cache cache{heads(), heads()};
  sample::Buffer given(target, prompt);
  sample::Buffer newest(target, Tokens(1));
  const auto token = tilec::view(newest.data(), {1});

  Stopwatch watch;
  llm::prefill(target, model, cache, tilec::view(given.data(), {length}), token);
  Tokens tokens = newest.read();
  const auto prefill = watch.lap();
  for (int position = length; tokens.back() != stop && tokens.size() < kLongestAnswer; ++position) {
    llm::decode(target, model, cache, token, position, token);
    tokens.push_back(newest.read()[0]);
  }
  return {tokens, prefill, watch.lap()};
}

struct Options {
  bool as_json = false;
  int bits = 16;
  std::vector<std::string> questions;
};

template <class Target>
void answer_all(const char* device, Target target, const Files& files, const Options& options) {
  std::vector<Tokens> prompts;
  for (const std::string& question : options.questions)
    prompts.push_back(chat_prompt(files, question));
  const Sizes sizes = files.sizes();
  Weights weights(target, files.weights, sizes, options.bits);
  weights.model.epsilon = files.config.at("rms_norm_eps");
  weights.model.rope_theta = files.config.at("rope_theta");
  const int32_t stop = files.tokenizer.id("<|im_end|>");
  for (const Tokens& prompt : prompts) {
    const auto [tokens, prefill, decode] = generate(target, weights.model, sizes, prompt, stop);
    std::string text;
    for (const int32_t token : tokens) text += token == stop ? "" : files.tokenizer.text(token);
    if (options.as_json) {
      const json line = {{"device", device},
                         {"prompt", prompt},
                         {"tokens", tokens},
                         {"text", text},
                         {"prefill_seconds", prefill[0]},
                         {"decode_seconds", decode[0]},
                         {"prefill_processor_seconds", prefill[1]},
                         {"decode_processor_seconds", decode[1]}};
      std::cout << line.dump(-1, ' ', false, json::error_handler_t::replace) << '\n';
    } else {
      std::cout << text << '\n';
      std::printf("[%s: read %zu tokens in %.3f s, and wrote %zu in %.3f s]\n", device,
                  prompt.size(), prefill[0], tokens.size(), decode[0]);
    }
  }
}

}  // namespace

int main(int count, char** words) try {
  Options options;
  int model = 1;
  for (; model < count; ++model) {
    const std::string word = words[model];
    if (word == "--json")
      options.as_json = true;
    else if (word == "--bits=16" || word == "--bits=8" || word == "--bits=4")
      options.bits = std::stoi(word.substr(word.find('=') + 1));
    else
      break;
  }
  if (count < model + 2 || words[model][0] == '-') {
    std::cerr << "usage: llm_demo [--json] [--bits=16|8|4] FOLDER_OR_MODEL_NAME PROMPT...\n";
    return 2;
  }
  std::locale::global(std::locale("C.UTF-8"));
  const Files files(words[model]);
  options.questions.assign(words + model + 1, words + count);
  answer_all("cpu", tilec::cpu, files, options);
#ifdef TILEC_HAS_CUDA
  if (sample::has_gpu()) answer_all("cuda", tilec::cuda(), files, options);
#endif
  return 0;
} catch (const std::exception& error) {
  std::cerr << "llm_demo: " << error.what() << '\n';
  return 1;
}
