// A kept tree is a hash of the rest, the source's text, and then the fields of each node in order.

#include "frontend/syntax/tree_cache.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <tuple>
#include <utility>

#include "frontend/syntax/parse.hpp"
#include "support/diagnostic.hpp"

namespace tilec::syntax {
namespace {

/// The bindings stop compiling if a node gains a field.
template <class Node>
auto fields_of(Node& node) {
  using Plain = std::remove_const_t<Node>;
  if constexpr (std::is_same_v<Plain, Module>) {
    auto& [a, b] = node;
    return std::tie(a, b);
  } else if constexpr (std::is_same_v<Plain, ImportedName>) {
    auto& [a, b, c, d] = node;
    return std::tie(a, b, c, d);
  } else if constexpr (std::is_same_v<Plain, Parameter>) {
    auto& [a, b, c, d, e] = node;
    return std::tie(a, b, c, d, e);
  } else if constexpr (std::is_same_v<Plain, Expr>) {
    auto& [a, b, c, d, e, f] = node;
    return std::tie(a, b, c, d, e, f);
  } else {
    auto& [a, b, c, d, e, f, g] = node;  // of a Stmt or a Definition
    return std::tie(a, b, c, d, e, f, g);
  }
}

class TreeWriter {
 public:
  template <class T>
  void add(const T& value) {
    if constexpr (std::is_scalar_v<T>)
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    else
      std::apply([&](const auto&... fields) { (add(fields), ...); }, fields_of(value));
  }
  template <class T>
  void add(const std::vector<T>& items) {
    add(static_cast<uint32_t>(items.size()));
    for (const T& item : items) add(item);
  }
  void add(const std::string& text) {
    add(static_cast<uint32_t>(text.size()));
    bytes += text;
  }
  void add(const Span& span) {
    add(span.file != nullptr);
    add(span.begin);
    add(span.end);
  }
  void add(const std::shared_ptr<const Definition>& definition) {
    add(definition != nullptr);
    if (definition) add(*definition);
  }

  std::string bytes;
};

class TreeReader {
 public:
  TreeReader(const SourceFile& file, std::string_view bytes) : file_(file), rest_(bytes) {}

  template <class T>
  T next() {
    T value{};
    fill(value);
    return value;
  }

 private:
  template <class T>
  void fill(T& value) {
    if constexpr (std::is_scalar_v<T>)
      take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    else
      std::apply([&](auto&... fields) { (fill(fields), ...); }, fields_of(value));
  }
  template <class T>
  void fill(std::vector<T>& items) {
    items.resize(next<uint32_t>());
    for (T& item : items) fill(item);
  }
  void fill(std::string& text) { text = take(next<uint32_t>()); }
  void fill(Span& span) {
    span = {next<bool>() ? &file_ : nullptr, next<uint32_t>(), next<uint32_t>()};
  }
  void fill(std::shared_ptr<const Definition>& definition) {
    if (next<bool>()) definition = std::make_shared<Definition>(next<Definition>());
  }

  std::string_view take(size_t count) {
    ensure(count <= rest_.size(), "a kept syntax tree ends too soon");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  const SourceFile& file_;
  std::string_view rest_;
};

std::string hash_of(std::string_view bytes) { return cat(std::hash<std::string_view>()(bytes)); }

}  // namespace

Module parse_cached(const SourceFile& file, const std::string& folder) {
  const std::string path = cat(folder, '/', hash_of(file.text()));
  std::ifstream kept(path, std::ios::binary);
  std::string hash;
  std::ostringstream rest;
  if (std::getline(kept, hash) && rest << kept.rdbuf() && hash == hash_of(rest.view())) {
    TreeReader reader(file, rest.view());
    if (reader.next<std::string>() == file.text()) return reader.next<Module>();
  }
  Module module = parse(file);
  TreeWriter writer;
  writer.add(file.text());
  writer.add(module);
  const std::string draft = cat(path, '.', getpid());
  std::ofstream(draft, std::ios::binary) << hash_of(writer.bytes) << '\n' << writer.bytes;
  std::error_code ignored;
  std::filesystem::rename(draft, path, ignored);
  return module;
}

}  // namespace tilec::syntax
