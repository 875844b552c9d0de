#pragma once

#include <algorithm>
#include <cctype>
#include <cstring>
#include <random>
#include <span>
#include <string>
#include <vector>

// Changes to a text that leave it likely to parse still: random bytes rarely get past a parser.

namespace tilec::fuzz {

enum class Piece { Line, Name, Number, Operator };

/// The longest runs of characters that belong to such a piece.
inline std::vector<std::string_view> pieces(std::string_view text, Piece piece) {
  const auto belongs = [&](unsigned char c) {
    if (piece == Piece::Line) return c != '\n';
    if (piece == Piece::Operator) return std::strchr("+-*/%<>&|^@", c) != nullptr;
    return std::isalnum(c) != 0 || c == '_';
  };
  std::vector<std::string_view> found;
  for (auto at = text.begin(); (at = std::find_if(at, text.end(), belongs)) != text.end();) {
    const std::string_view run(at, std::find_if_not(at, text.end(), belongs));
    const bool is_number = run[0] >= '0' && run[0] <= '9';
    if (piece == Piece::Line || is_number == (piece == Piece::Number)) found.push_back(run);
    at = run.end();
  }
  return found;
}

/// Replaces one piece by another of its kind, or by one of the `awkward` words.
inline void replace_piece(std::string& text, std::span<const std::string_view> awkward,
                          std::minstd_rand& random) {
  const auto pick = [&](const auto& items) { return items[random() % items.size()]; };
  const auto piece = static_cast<Piece>(random() % 4);
  const std::vector<std::string_view> found = pieces(text, piece);
  if (found.empty()) return;
  const std::string_view old = pick(found);
  const bool odd = piece == Piece::Number || (piece == Piece::Name && random() % 4 == 0);
  text.replace(old.data() - text.data(), old.size(),
               std::string(odd ? pick(awkward) : pick(found)));
}

}  // namespace tilec::fuzz
