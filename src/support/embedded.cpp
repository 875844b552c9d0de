#include "support/embedded.hpp"

#include <algorithm>

#include "support/diagnostic.hpp"

namespace tilec {

std::string_view embedded_text(std::string_view path) {
  const auto all = embedded_files();
  const auto file = std::ranges::find(all, path, &EmbeddedFile::path);
  ensure(file != all.end(), "no such embedded file");
  return file->text;
}

}  // namespace tilec
