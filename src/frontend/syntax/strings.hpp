#pragma once

#include <string>
#include <string_view>

namespace tilec::syntax {

/// The value of the text between a string literal's quotes.
std::string decode_string(std::string_view text, bool raw, bool formatted);

}  // namespace tilec::syntax
