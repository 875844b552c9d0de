#include "frontend/eval/format.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "frontend/eval/builtin.hpp"
#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/evaluator.hpp"

namespace tilec::eval {
namespace {

using Piece = FormattedString::Piece;

template <class Number>
std::string printed(const std::string& conversion, Number number) {
  std::string text(std::snprintf(nullptr, 0, conversion.c_str(), number), ' ');
  std::snprintf(text.data(), text.size() + 1, conversion.c_str(), number);
  return text;
}

/// Flattens objects into text and run-time values.
class Text {
 public:
  explicit Text(Evaluator& ev) : ev_(ev) {}

  void add_str(const Object& object, const std::string& format = "") {
    if (const auto* member = object.as<Instance>();
        member != nullptr && prints_value(*member->type))
      return add_str(ev_.attribute(object, "value"), format);
    if (!format.empty()) return add_number(object, format);
    if (const auto* string = object.as<String>()) return add(string->text);
    if (const auto* formatted = object.as<FormattedString>()) {
      for (const Piece& piece : formatted->pieces) add_str(piece.value, piece.format);
    } else if (const auto* instance = object.as<Instance>()) {
      if (add_by_method(object, "__str__")) return;
      instance->type->is_enum() ? add(instance->repr()) : add_repr(object);
    } else {
      add_repr(object);
    }
  }

  void add_repr(const Object& object) {
    if (const auto* formatted = object.as<FormattedString>()) return add_quoted(*formatted);
    if (object.as<Instance>() != nullptr) return add_instance(object);
    if (const auto* sequence = object.as<Sequence>();
        sequence != nullptr && type_name(object) != "set") {
      add(sequence->is_list ? "[" : "(");
      for (const Object& element : sequence->elements) {
        add(&element == sequence->elements.data() ? "" : ", ");
        add_repr(element);
      }
      add(sequence->is_list ? "]" : (sequence->elements.size() == 1 ? ",)" : ")"));
    } else if ((ev_.in_kernel() || ev_.host_run() != nullptr) && object.value() != nullptr &&
               object.value()->type.is_tile()) {
      pieces_.push_back({object});
    } else if (const ir::Scalar* typed = object.typed()) {
      add(typed->dtype() == ir::DType::Bool ? repr(typed->is(1)) : to_string(*typed));
    } else {
      add(repr(object));
    }
  }

  Object finish() const {
    if (pieces_.size() == 1 && pieces_[0].value.as<String>() != nullptr) return pieces_[0].value;
    return pieces_.empty() ? make_string("") : make<FormattedString>(pieces_);
  }

 private:
  /// As from Python 3.11 on. A kernel's `print` gives the name.
  bool prints_value(const Class& type) const {
    return type.flavour == Class::Flavour::IntEnum && !ev_.in_kernel() && !type.prints_name &&
           type.find("__str__") == nullptr;
  }

  void add(const std::string& text) {
    if (pieces_.empty() || pieces_.back().value.as<String>() == nullptr) {
      pieces_.push_back({make_string(text)});
    } else {
      pieces_.back().value = make_string(str(pieces_.back().value) + text);
    }
  }

  void add_number(const Object& object, const std::string& format) {
    const ir::Value* value = object.value();
    if (!object.is_data() || (value != nullptr && !value->type.is_tile()))
      ev_.fail(cat("the format `", format, "` does not apply to ", type_name(object)));
    if (value != nullptr) return pieces_.push_back({object, format});
    const auto whole = object.integer();
    if (whole && format.find_first_of("eEfFgG") == std::string::npos) {
      const auto dtype = *whole > INT64_MAX ? ir::DType::U64 : ir::DType::I64;
      return add(printed(printf_conversion(ev_, format, dtype), static_cast<long long>(*whole)));
    }
    add(printed(printf_conversion(ev_, format, ir::DType::F64), object.real().value_or(0)));
  }

  bool add_by_method(const Object& object, const std::string& name) {
    const auto method = object.entity()->attribute(ev_, name);
    if (!method) return false;
    const Object result = ev_.call(*method, {});
    if (result.as<String>() == nullptr && result.as<FormattedString>() == nullptr)
      ev_.fail(cat('`', name, "` must give a string, not ", type_name(result)));
    add_str(result);
    return true;
  }

  void add_instance(const Object& object) {
    const Instance& instance = *object.as<Instance>();
    const Class& type = *instance.type;
    if (add_by_method(object, "__repr__")) return;
    if (type.is_enum())
      return add(cat('<', instance.repr(), ": ", repr(ev_.attribute(object, "value")), '>'));
    if (!type.generates_repr) return add(cat('<', type.name, " object>"));
    add(type.name + '(');
    const char* separator = "";
    for (const auto& [name, value] : instance.attributes) {
      if (const Field* field = type.field_options(name); field != nullptr && !field->shown)
        continue;
      add(cat(std::exchange(separator, ", "), name, '='));
      add_repr(value);
    }
    add(")");
  }

  void add_quoted(const FormattedString& formatted) {
    std::string all;
    for (const Piece& piece : formatted.pieces)
      all += piece.value.is_data() ? "" : str(piece.value);
    const std::string quote(1, String(all).repr()[0]);
    add(quote);
    for (const Piece& piece : formatted.pieces) {
      piece.value.is_data() ? add_str(piece.value, piece.format)
                            : add(escaped(str(piece.value), quote[0]));
    }
    add(quote);
  }

  Evaluator& ev_;
  std::vector<Piece> pieces_;
};

}  // namespace

Object join_strings(Call& call) {
  std::vector<Piece> pieces;
  for (const Object& item : call.ev.items(call["items"])) {
    if (item.as<String>() == nullptr && item.as<FormattedString>() == nullptr)
      call.ev.fail(cat("`join` takes strings, not ", type_name(item)));
    if (!pieces.empty()) pieces.push_back({call["self"]});
    pieces.push_back({item});
  }
  return make_formatted(call.ev, pieces);
}

std::optional<Object> FormattedString::attribute(Evaluator& /*ev*/, const std::string& name) {
  static const Members kMethods = members({{"join", "self, items, /", join_strings}});
  return find_method(kMethods, name, shared_from_this());
}

std::optional<Object> FormattedString::binary(Evaluator& ev, Operator op, const Object& other,
                                              bool reflected) {
  if (op != Operator::Add ||
      (other.as<String>() == nullptr && other.as<FormattedString>() == nullptr))
    return std::nullopt;
  const Object self = shared_from_this();
  return make_formatted(ev, {{reflected ? other : self}, {reflected ? self : other}});
}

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

Object make_formatted(Evaluator& ev, const std::vector<Piece>& pieces) {
  Text text(ev);
  for (const Piece& piece : pieces) text.add_str(piece.value, piece.format);
  return text.finish();
}

Object make_repr(Evaluator& ev, const Object& object) {
  Text text(ev);
  text.add_repr(object);
  return text.finish();
}

std::string printf_conversion(Evaluator& ev, const std::string& format, ir::DType dtype) {
  std::string_view rest = format;
  const auto take = [&](std::string_view choices, size_t most) {
    const std::string_view taken = rest.substr(0, std::min(most, rest.find_first_not_of(choices)));
    rest.remove_prefix(taken.size());
    return taken;
  };
  constexpr size_t kMostDigits = 4;
  std::string conversion = take("<>", 1) == "<" ? "%-" : "%";
  const std::string_view sign = take("+- ", 1);
  conversion += sign == "-" ? "" : sign;
  conversion += take("#", 1);
  conversion += take("0123456789", kMostDigits);
  if (!take(".", 1).empty()) conversion += cat('.', take("0123456789", kMostDigits));
  const bool real = ir::is_float(dtype);
  std::string_view kind = take(real ? "eEfFgGaA" : "diouxX", 1);
  if (!rest.empty()) ev.fail(cat("cannot print ", dtype, " in the format `", format, '`'));
  if (real) return cat(conversion, kind.empty() ? "f" : kind);
  if (kind.empty() || kind == "d" || kind == "i") kind = ir::is_unsigned(dtype) ? "u" : "d";
  return cat(conversion, ir::bit_width(dtype) == 64 ? "ll" : "", kind);
}

}  // namespace tilec::eval
