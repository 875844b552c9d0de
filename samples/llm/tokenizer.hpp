// SmolLM2's tokenizer: byte-level BPE, from the tables in tokenizer.json.
#pragma once

#include <climits>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>
#include <regex>
#include <string>
#include <vector>

/// The global locale must be one of UTF-8.
class Tokenizer {
 public:
  explicit Tokenizer(const nlohmann::json& file) {
    for (const auto& [spelling, id] : file.at("model").at("vocab").items()) {
      ids_[bytes_of(spelling)] = id;
      texts_[id] = bytes_of(spelling);
    }
    for (const std::string merge : file.at("model").at("merges")) {
      const size_t space = merge.find(' ');
      ranks_.try_emplace({bytes_of(merge.substr(0, space)), bytes_of(merge.substr(space + 1))},
                         ranks_.size());
    }
  }

  int32_t id(const std::string& token) const { return ids_.at(token); }
  const std::string& text(int32_t id) const { return texts_.at(id); }

  /// Appends the tokens of plain text, in which nothing names a special token.
  void encode(const std::string& text, std::vector<int32_t>& tokens) const {
    static const std::wregex word(
        LR"('(s|t|re|ve|m|ll|d)| ?[[:alpha:]]+|\d| ?[^\s[:alpha:]\d]+|\s+(?![^\s\d])|\s+)");
    const std::wstring wide = widened(text);
    for (std::wsregex_iterator match(wide.begin(), wide.end(), word), end; match != end; ++match) {
      for (const std::string& piece : merged(narrowed(match->str()))) {
        if (ids_.count(piece) != 0) tokens.push_back(id(piece));  // a few bytes have no token
      }
    }
  }

 private:
  static std::wstring widened(const std::string& text) {
    std::wstring wide(text.size(), 0);
    const size_t length = std::mbstowcs(wide.data(), text.c_str(), wide.size());
    if (length > wide.size()) throw std::runtime_error("the text is not UTF-8");
    return wide.substr(0, length);
  }

  static std::string narrowed(const std::wstring& wide) {
    std::string text(MB_LEN_MAX * wide.size(), 0);
    return text.substr(0, std::wcstombs(text.data(), wide.c_str(), text.size()));
  }

  /// The tables spell a visible byte as itself, and the others as the characters from U+0100 on.
  static std::string bytes_of(const std::string& spelling) {
    static const std::string invisible = [] {
      std::string bytes;
      for (int byte = 0; byte < 256; ++byte) {
        if (byte <= ' ' || (byte >= 0x7F && byte <= 0xA0) || byte == 0xAD)
          bytes += static_cast<char>(byte);
      }
      return bytes;
    }();
    std::string bytes;
    for (const wchar_t letter : widened(spelling))
      bytes += letter < 0x100 ? static_cast<char>(letter) : invisible.at(letter - 0x100);
    return bytes;
  }

  /// Starts from single bytes, and joins the neighbours of the lowest rank while any have one.
  std::vector<std::string> merged(const std::string& word) const {
    std::vector<std::string> pieces;
    for (const char byte : word) pieces.emplace_back(1, byte);
    while (true) {
      auto best = pieces.end();
      size_t lowest = ranks_.size();
      for (auto left = pieces.begin(); left + 1 < pieces.end(); ++left) {
        const auto rank = ranks_.find({left[0], left[1]});
        if (rank == ranks_.end() || rank->second >= lowest) continue;
        best = left;
        lowest = rank->second;
      }
      if (best == pieces.end()) return pieces;
      best[0] += best[1];
      pieces.erase(best + 1);
    }
  }

  std::map<std::string, int32_t> ids_;
  std::map<int32_t, std::string> texts_;
  std::map<std::pair<std::string, std::string>, size_t> ranks_;
};
