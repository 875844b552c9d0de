#include "ir/parse.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <ranges>
#include <utility>

#include "ir/builder.hpp"
#include "ir/fields.hpp"
#include "ir/scanner.hpp"
#include "ir/verify.hpp"

namespace tilec::ir {
namespace {

constexpr int kDeepest = 4000;  ///< of regions
constexpr int kMostAxes = 64;
constexpr int64_t kMostElements = int64_t{1} << 40;
constexpr Int kLargestInt = (Int{1} << 126) - 1 + (Int{1} << 126);

const std::vector<std::string>& operation_names() {
  static const std::vector<std::string> kNames = {
#define OP(kind, text, ...) text,
#include "ir/ops.def"
#undef OP
  };
  return kNames;
}

/// Reads the types and the named members of ir/fields.hpp.
class FieldParser {
 public:
  explicit FieldParser(Scanner& in) : in_(in) {}

  /// What follows `%` or `@`. The name is without the number that makes it unique.
  struct Label {
    size_t begin;
    std::string name;
    std::string whole;
  };

  Label label(char sigil) {
    const size_t begin = in_.position();
    in_.expect(sigil);
    const bool quoted = in_.sees('"');
    const std::string name = in_.name();
    const std::string whole =
        cat(sigil, name, in_.accept('.') ? cat('.', in_.word("a number")) : "");
    return {begin, !quoted && name[0] <= '9' ? "" : name, quoted ? cat('"', whole) : whole};
  }

  /// Calls `item` for each of a list that may run over lines.
  void list(char open, char close, const std::function<void()>& item) {
    in_.expect(open);
    for (in_.skip_lines(); !in_.accept(close); in_.skip_lines()) {
      item();
      in_.skip_lines();
      if (!in_.accept(',') && !in_.sees(close)) in_.fail_expecting(cat("`,` or `", close, '`'));
    }
  }

  /// Reads `[name=value, ...]` if it comes next.
  template <class T>
  void fields(T& object) {
    if (!in_.sees('[')) return;
    std::vector<std::string_view> given;
    list('[', ']', [&] {
      const size_t begin = in_.position();
      const std::string_view wanted = in_.word("a name");
      if (std::ranges::count(given, wanted) > 0)
        in_.fail(begin, cat('`', wanted, "` is given twice"));
      given.push_back(wanted);
      std::vector<std::string> known;
      for_each_field(object, object, [&](std::string_view name, auto& member, const auto&) {
        known.emplace_back(name);
        if (name == wanted) this->read_member(member);
      });
      if (std::ranges::count(known, wanted) == 0)
        in_.fail(begin, cat("there is no attribute `", wanted, '`', did_you_mean(wanted, known)));
    });
  }

  void record() {
    const Label name = label('@');
    Record made{name.name};
    fields(made);
    records_[name.whole] = std::make_shared<const Record>(std::move(made));
  }

  Type type() {
    using Kind = Type::Kind;
    constexpr std::array kKinds = {std::pair("array", Kind::Array), std::pair("list", Kind::List),
                                   std::pair("shared", Kind::Shared),
                                   std::pair("pipeline", Kind::Pipeline)};
    for (const auto& [word, kind] : kKinds) {
      if (!in_.accept_word(word)) continue;
      in_.expect('<');
      Type type = kind == Kind::Array || kind == Kind::List ? array_type() : tile_type();
      in_.expect('>');
      type.kind = kind;
      return type;
    }
    Type type = tile_type();
    if (in_.sees('<')) list('<', '>', [&] { read(type.layout.emplace_back()); });
    return type;
  }

  Scalar scalar(size_t begin, std::string_view literal, DType dtype) const {
    if (is_float(dtype)) return Scalar::of_float(dtype, in_.to_float(begin, literal));
    if (dtype == DType::Bool) return Scalar::of_bool(truth(begin, literal));
    return Scalar::of_int(dtype, in_.to_integer(begin, literal, Scalar::lowest(dtype).as_int(),
                                                Scalar::highest(dtype).as_int()));
  }

  /// The place of `word` among `names`.
  size_t choice(size_t begin, std::string_view word, const std::vector<std::string>& names,
                std::string_view what) const {
    const auto found = std::ranges::find(names, word);
    if (found == names.end())
      in_.fail(begin, cat('`', word, "` is not ", what, did_you_mean(word, names)));
    return found - names.begin();
  }

 private:
  Type array_type() {
    Type type = Type::array(DType::Bool, static_cast<int>(in_.integer(0, kMostAxes)));
    in_.expect(',');
    read(type.dtype);
    return type;
  }

  Type tile_type() {
    const size_t begin = in_.position();
    std::string_view word = in_.word("a type");
    Shape shape;
    for (int64_t room = kMostElements; word.find('x') != word.npos && word[0] <= '9';) {
      const std::string_view extent = word.substr(0, word.find('x'));
      shape.push_back(static_cast<int64_t>(in_.to_integer(begin, extent, 1, room)));
      room /= shape.back();
      word.remove_prefix(extent.size() + 1);
    }
    return Type::tile(dtype(begin, word), shape);
  }

  bool truth(size_t begin, std::string_view word) const {
    return choice(begin, word, {"false", "true"}, "`true` or `false`") == 1;
  }

  DType dtype(size_t begin, std::string_view word) const {
    for (int i = 0; i < kDTypeCount; ++i) {
      if (short_name(static_cast<DType>(i)) == word) return static_cast<DType>(i);
    }
    in_.fail(begin, cat('`', word, "` is not a dtype"));
  }

  /// A flag that is true needs no value.
  template <class T>
  void read_member(T& member) {
    if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::optional<bool>> ||
                  kIsA<T, std::variant>) {
      member = true;
      if (!in_.sees('=')) return;
    }
    in_.expect('=');
    read(member);
  }

  void read(Type& value) { value = type(); }

  void read(std::shared_ptr<const Record>& record) {
    if (in_.accept_word("none")) return record.reset();
    const Label name = label('@');
    if (!records_.contains(name.whole)) in_.fail(name.begin, "this record is not defined here");
    record = records_.at(name.whole);
  }

  void read(decltype(NamedConstant::value)& value) {
    if (in_.sees('"')) return read(value.emplace<std::string>());
    const size_t begin = in_.position();
    const std::string_view literal = in_.literal();
    if (literal == "true" || literal == "false") {
      value = truth(begin, literal);
    } else if (literal.find_first_not_of("-0123456789") == literal.npos) {
      value = in_.to_integer(begin, literal, -kLargestInt, kLargestInt);
    } else {
      value = in_.to_float(begin, literal);
    }
  }

  template <class T>
  void read(T& value) {
    const size_t begin = in_.position();
    if constexpr (std::is_same_v<T, bool>) {
      value = truth(begin, in_.word("`true` or `false`"));
    } else if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      value = static_cast<T>(in_.integer(Limits::min(), Limits::max()));
    } else if constexpr (std::is_same_v<T, double>) {
      value = in_.to_float(begin, in_.literal());
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = in_.string();
    } else if constexpr (std::is_same_v<T, DType>) {
      value = dtype(begin, in_.word("a dtype"));
    } else if constexpr (std::is_same_v<T, Scalar>) {
      const DType of = dtype(begin, in_.word("a dtype"));
      in_.expect('(');
      value = scalar(begin, in_.literal(), of);
      in_.expect(')');
    } else if constexpr (NamedEnum<T>) {
      const std::string what = cat("one of ", enumerators(T()));
      value = static_cast<T>(choice(begin, in_.word(what), enumerator_names<T>(), what));
    } else if constexpr (kIsA<T, std::optional>) {
      in_.accept_word("none") ? value.reset() : read(value.emplace());
    } else if constexpr (kIsA<T, std::pair>) {
      in_.expect('(');
      read(value.first);
      in_.expect(',');
      read(value.second);
      in_.expect(')');
    } else if constexpr (std::ranges::range<T>) {
      read_items(value);
    } else {
      if (!in_.sees('[')) in_.fail_expecting("`[`");
      value = T{};
      fields(value);
    }
  }

  template <class T>
  void read_items(T& items) {
    const size_t begin = in_.position();
    const auto all_of = [&]<class Item>(const Item& blank) {
      std::vector<Item> all;
      list('(', ')', [&] {
        Item item = blank;
        read(item);
        all.push_back(std::move(item));
      });
      return all;
    };
    if constexpr (requires { typename T::mapped_type; }) {
      const auto all = all_of(std::pair<typename T::key_type, typename T::mapped_type>());
      items = T(all.begin(), all.end());
    } else if constexpr (requires { items.clear(); }) {
      const auto all = all_of(typename T::value_type{});
      items = T(all.begin(), all.end());
    } else {
      const auto all = all_of(typename T::value_type{});
      if (all.size() != items.size()) in_.fail(begin, cat("expected ", items.size(), " items"));
      std::ranges::copy(all, items.begin());
    }
  }

  Scanner& in_;
  std::unordered_map<std::string, std::shared_ptr<const Record>> records_;
};

class Parser {
 public:
  explicit Parser(const SourceFile& file) : in_(file), fields_(in_) {}

  Module module() {
    Module kernels;
    for (in_.skip_lines(); !in_.at_end() || kernels.empty() || !functions_.empty(); end_line()) {
      const size_t begin = in_.position();
      if (in_.accept_word("record")) {
        fields_.record();
      } else if (in_.accept_word("function")) {
        Function& function = functions_.emplace_back(Function{in_.name()});
        fields_.fields(function);
        region(*function.body, {}, 1);
      } else if (in_.accept_word("kernel")) {
        kernels.push_back(kernel(begin));
      } else {
        in_.fail_expecting("`kernel`");
      }
    }
    return kernels;
  }

 private:
  using Label = FieldParser::Label;

  void end_line() {
    if (!in_.at_end() && !in_.sees('\n')) in_.fail_expecting("the end of the line");
    in_.skip_lines();
  }

  Kernel kernel(size_t begin) {
    Kernel kernel;
    kernel.name = kernel.python_name = in_.name();
    kernel.location = in_.since(begin);
    kernel.functions = std::exchange(functions_, {});
    std::vector<Label> labels;
    fields_.list('(', ')', [&] {
      labels.push_back(argument(*kernel.body));
      const Value& value = *kernel.body->arguments.back();
      kernel.requirements->add_argument(value.type, value.name);
      fields_.fields(kernel.parameters.emplace_back(plain_parameter(value)));
    });
    fields_.fields(kernel);
    if (in_.accept_word("requires")) region(*kernel.requirements, labels, 0);
    region(*kernel.body, labels, 0);
    if (const std::optional<Diagnostic> fault = find_fault(kernel)) throw CompileError(*fault);
    return kernel;
  }

  Label argument(Region& region) {
    Label label = fields_.label('%');
    in_.expect(':');
    region.add_argument(fields_.type(), label.name);
    return label;
  }

  void define(const Label& label, Value* value) {
    if (!visible_.emplace(label.whole, value).second)
      in_.fail(label.begin, "a value of this name is already defined");
    defined_.push_back(label.whole);
  }

  Values uses() {
    Values values;
    do {
      const Label label = fields_.label('%');
      const auto found = visible_.find(label.whole);
      if (found == visible_.end()) in_.fail(label.begin, "this value is not defined here");
      values.push_back(found->second);
    } while (in_.accept(','));
    return values;
  }

  /// A kernel's regions come with their arguments, and any other declares its own.
  void region(Region& region, std::vector<Label> arguments, int depth) {
    if (depth > kDeepest)
      in_.fail(in_.position(), cat("regions nest more than ", kDeepest, " deep"));
    in_.expect('{');
    if (depth > 0 && in_.sees('('))
      fields_.list('(', ')', [&] { arguments.push_back(argument(region)); });
    const size_t outer = defined_.size();
    for (size_t i = 0; i < arguments.size(); ++i) define(arguments[i], region.argument(i));
    for (in_.skip_lines(); !in_.sees('}') && region.yields.empty(); in_.skip_lines()) {
      if (in_.accept_word("yield")) {
        region.yields = uses();
      } else {
        operation(region, depth);
        if (!in_.sees('}')) end_line();
      }
    }
    in_.expect('}');
    for (; defined_.size() > outer; defined_.pop_back()) visible_.erase(defined_.back());
  }

  void operation(Region& parent, int depth) {
    const size_t begin = in_.position();
    std::vector<Label> results;
    if (in_.sees('%')) {
      do results.push_back(fields_.label('%'));
      while (in_.accept(','));
      in_.expect('=');
    }
    const size_t name_begin = in_.position();
    const auto kind = static_cast<OpKind>(fields_.choice(
        name_begin, in_.word("an operation or `}`"), operation_names(), "an operation"));
    Op& op = Builder(parent).create(kind, in_.sees('%') ? uses() : Values());
    std::string_view literal;  // of a Constant, whose dtype comes later
    if (kind == OpKind::Constant) {
      in_.expect('[');
      literal = in_.literal();
      in_.expect(']');
    }
    fields_.fields(op.attributes);
    for (const Label& label : results) {
      in_.expect(op.results.empty() ? ':' : ',');
      op.add_result(fields_.type())->name = label.name;
    }
    if (kind == OpKind::Constant && !results.empty())
      op.attributes.value = fields_.scalar(name_begin, literal, op.result()->dtype());
    op.location = in_.since(begin);
    while (in_.sees('{')) region(op.add_region(), {}, depth + 1);
    for (size_t i = 0; i < results.size(); ++i) define(results[i], op.result(i));
  }

  Scanner in_;
  FieldParser fields_;
  std::vector<Function> functions_;  ///< of the kernel that comes next
  std::unordered_map<std::string, Value*> visible_;
  std::vector<std::string> defined_;  ///< the keys of `visible_`, innermost last
};

}  // namespace

Module parse(const SourceFile& file) { return Parser(file).module(); }

}  // namespace tilec::ir
