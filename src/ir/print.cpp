#include "ir/print.hpp"

#include <algorithm>
#include <ranges>

#include "ir/fields.hpp"

namespace tilec::ir {
namespace {

std::string quoted_text(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out = "\"";
  for (const char c : text) {
    if (c == '\n' || c == '"' || c == '\\') {
      out += {'\\', c == '\n' ? 'n' : c};
    } else if (c >= '\0' && c < ' ') {
      out += {'\\', 'x', kDigits[c / 16], kDigits[c % 16]};
    } else {
      out += c;
    }
  }
  return out + '"';
}

std::string name_text(const std::string& name) {
  const bool plain = !name.empty() && std::ranges::all_of(name, is_name_character) && name[0] > '9';
  return plain ? name : quoted_text(name);
}

/// Gives each thing its name, then `name.1` and so on. Those with no name are numbered.
class Labels {
 public:
  bool has(const void* thing) const { return labels_.contains(thing); }
  void share(const void* thing, const void* with) { labels_[thing] = labels_[with]; }

  const std::string& of(const void* thing, const std::string& name) {
    std::string& label = labels_[thing];
    if (label.empty()) {
      const int earlier = counts_[name]++;
      label =
          name.empty() ? cat(earlier) : name_text(name) + (earlier == 0 ? "" : cat('.', earlier));
    }
    return label;
  }

 private:
  std::unordered_map<const void*, std::string> labels_;
  std::unordered_map<std::string, int> counts_;
};

class Printer {
 public:
  std::string kernel(const Kernel& kernel) {
    for (const Function& function : kernel.functions) {
      out_ += cat("function ", name_text(function.name),
                  bracketed(fields(function, Function{function.name})));
      region(*function.body, 0);
      out_ += '\n';
    }
    out_ += cat("kernel ", name_text(kernel.name), '(');
    for (size_t i = 0; i < kernel.parameters.size(); ++i) {
      const Value* value = kernel.body->argument(i);
      out_ += cat(i == 0 ? "\n  " : ",\n  ", declaration(value),
                  bracketed(fields(kernel.parameters[i], plain_parameter(*value))));
      values_.share(kernel.requirements->argument(i), value);
    }
    out_ += kernel.parameters.empty() ? ")" : "\n)";
    out_ += bracketed(fields(kernel, Kernel{kernel.name, kernel.name}));
    if (!kernel.requirements->ops.empty() || !kernel.requirements->yields.empty()) {
      out_ += " requires";
      region(*kernel.requirements, 0);
    }
    region(*kernel.body, 0);
    return cat(records_text_, out_, '\n');
  }

 private:
  static std::string bracketed(const std::string& list) {
    return list.empty() ? "" : cat(" [", list, ']');
  }

  /// A record is written once, in front of the kernel.
  std::string text(const std::shared_ptr<const Record>& record) {
    if (record == nullptr) return "none";
    if (!records_.has(record.get())) {
      const std::string members = fields(*record, Record{record->name});
      records_text_ +=
          cat("record @", records_.of(record.get(), record->name), " [", members, "]\n");
    }
    return "@" + records_.of(record.get(), record->name);
  }

  template <class T>
  std::string text(const T& value) {
    const auto part = [&](const auto& inner) { return this->text(inner); };
    if constexpr (std::is_same_v<T, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_same_v<T, Int> || std::is_integral_v<T>) {
      return int_text(value);
    } else if constexpr (std::is_same_v<T, double>) {
      return float_text(value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return quoted_text(value);
    } else if constexpr (std::is_same_v<T, DType>) {
      return std::string(short_name(value));
    } else if constexpr (std::is_same_v<T, Scalar>) {
      return cat(short_name(value.dtype()), '(', value, ')');
    } else if constexpr (std::is_same_v<T, Type>) {
      return to_string(value);
    } else if constexpr (NamedEnum<T>) {
      return enumerator_names<T>()[static_cast<size_t>(value)];
    } else if constexpr (kIsA<T, std::optional>) {
      return value ? part(*value) : "none";
    } else if constexpr (kIsA<T, std::variant>) {
      return std::visit(part, value);
    } else if constexpr (kIsA<T, std::pair>) {
      return cat('(', part(value.first), ", ", part(value.second), ')');
    } else if constexpr (std::ranges::range<T>) {
      return cat('(', join(value, ", ", part), ')');
    } else {
      return cat('[', fields(value, T{}), ']');
    }
  }

  /// The members that differ from those of `usual`, and the one named `always`.
  template <class T>
  std::string fields(const T& object, const T& usual, std::string_view always = "") {
    std::string list;
    for_each_field(
        object, usual, [&](std::string_view name, const auto& member, const auto& other) {
          const std::string value = this->text(member);
          if (name != always && value == this->text(other)) return;
          list += cat(list.empty() ? "" : ", ", name, value == "true" ? "" : "=" + value);
        });
    return list;
  }

  std::string attributes(const Op& op) {
    static const Attributes kUsual;
    const bool has_axis = takes_attribute(op.kind, Attribute::axis);
    if (op.kind == OpKind::Constant) {
      const Attributes plain = {.value = op.attributes.value};
      return to_string(plain.value) +
             (op.attributes == plain ? "" : "] [" + fields(op.attributes, plain, ""));
    }
    return op.attributes == kUsual && !has_axis
               ? ""
               : fields(op.attributes, kUsual, has_axis ? "axis" : "");
  }

  void region(const Region& region, size_t indent) {
    out_ += " {";
    if (!region.arguments.empty() && !values_.has(region.argument(0))) {
      const auto declare = [&](const auto& argument) { return declaration(argument.get()); };
      out_ += cat(" (", join(region.arguments, ", ", declare), ')');
    }
    out_ += '\n';
    for (const auto& op : region.ops) operation(*op, indent + 2);
    if (!region.yields.empty())
      out_.append(indent + 2, ' ') += cat("yield ", names(region.yields), '\n');
    out_.append(indent, ' ') += '}';
  }

  void operation(const Op& op, size_t indent) {
    out_.append(indent, ' ');
    if (!op.results.empty()) out_ += names(op.result_values()) + " = ";
    out_ += to_string(op.kind);
    if (!op.operands.empty()) out_ += " " + names(op.operands);
    out_ += bracketed(attributes(op));
    if (!op.results.empty())
      out_ +=
          " : " + join(op.results, ", ", [&](const auto& result) { return text(result->type); });
    for (const auto& inner : op.regions) region(*inner, indent);
    out_ += '\n';
  }

  std::string name(const Value* value) { return "%" + values_.of(value, value->name); }
  std::string names(const Values& values) {
    return join(values, ", ", [&](const Value* value) { return name(value); });
  }
  std::string declaration(const Value* value) { return cat(name(value), ": ", text(value->type)); }

  std::string out_;
  std::string records_text_;
  Labels values_;
  Labels records_;
};

}  // namespace

std::string to_string(const Kernel& kernel) { return Printer().kernel(kernel); }

}  // namespace tilec::ir
