#include "frontend/eval/format.hpp"

#include <algorithm>

#include "frontend/eval/containers.hpp"
#include "frontend/eval/evaluator.hpp"

namespace tilec::eval {

Objects FormattedString::parts() const {
  Objects values;
  for (const Piece& piece : pieces) values.push_back(piece.value);
  return values;
}

bool FormattedString::same_form(const Entity& other) const {
  const auto* string = dynamic_cast<const FormattedString*>(&other);
  return string != nullptr &&
         std::ranges::equal(pieces, string->pieces, {}, &Piece::format, &Piece::format);
}

Object FormattedString::with_parts(Objects parts) {
  std::vector<Piece> changed = pieces;
  for (size_t i = 0; i < parts.size(); ++i) changed[i].value = parts[i];
  return make<FormattedString>(changed);
}

Object make_formatted(Evaluator& ev, std::vector<FormattedString::Piece> pieces) {
  std::string text;
  for (const auto& piece : pieces) {
    const bool plain =
        piece.format.empty() && (!ev.in_kernel() || piece.value.as<String>() != nullptr);
    if (!plain) return make<FormattedString>(std::move(pieces));
    text += str(piece.value);
  }
  return make_string(text);
}

}  // namespace tilec::eval
