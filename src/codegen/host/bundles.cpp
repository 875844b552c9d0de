#include "codegen/host/bundles.hpp"

#include <algorithm>
#include <set>

#include "codegen/common/names.hpp"
#include "codegen/host/entry.hpp"
#include "codegen/host/records.hpp"

namespace tilec::codegen {
namespace {

using ir::Bundle;
using Member = std::function<std::string(size_t, const std::string&)>;

/// A text that two bundles share if one struct serves both.
std::string form_of(const ir::Kernel& function, const Bundle& bundle) {
  if (bundle.parameter < 0) {
    const auto part_form = [&](const Bundle& part) {
      return cat(part.name, ':', form_of(function, part));
    };
    return cat('{', join(bundle.parts, ",", part_form), '}');
  }
  const ir::Parameter& parameter = function.parameters[bundle.parameter];
  if (parameter.record) return parameter.record->name;
  return cat(parameter.type, parameter.element ? parameter.element->name : "");
}

bool is_array(const ir::Kernel& function, const Bundle& bundle) {
  const auto fits = [&](const Bundle& part) {
    return part.name == cat("item", &part - bundle.parts.data()) &&
           form_of(function, part) == form_of(function, bundle.parts[0]);
  };
  return bundle.is_sequence && std::ranges::all_of(bundle.parts, fits);
}

/// Visits each bundle that needs a struct, after those inside it. An argument always does.
template <class Function, class Visit>
void for_each_struct(Function& function, auto& bundle, const Visit& visit,
                     bool is_argument = true) {
  for (auto& part : bundle.parts) for_each_struct(function, part, visit, false);
  if (bundle.parameter < 0 && (is_argument || !is_array(function, bundle))) visit(bundle);
}

void for_each_struct(const Library& library,
                     const std::function<void(const ir::Kernel&, const Bundle&)>& visit) {
  for (const ir::Kernel& function : library.kernels) {
    if (!function.host) continue;
    for (const Bundle& bundle : function.host->bundles)
      for_each_struct(function, bundle, [&](const Bundle& each) { visit(function, each); });
  }
}

bool is_written(const ir::Kernel& function, const Bundle& part) {
  if (part.parameter >= 0)
    return std::ranges::count(function.host.value().written, part.parameter) != 0;
  return std::ranges::any_of(part.parts,
                             [&](const Bundle& inner) { return is_written(function, inner); });
}

/// The fields of a bundle's struct. That of a list of like items has the one field `items`.
std::vector<Bundle> fields_of(const ir::Kernel& function, const Bundle& bundle) {
  if (!is_array(function, bundle)) return bundle.parts;
  std::vector<Bundle> one = {bundle};
  one[0].name = "items";
  return one;
}

void print_structs(Writer& out, const Library& library, bool is_cpp) {
  std::set<std::pair<std::string, std::string>> written;  // by any function that takes the type
  for_each_struct(library, [&](const ir::Kernel& function, const Bundle& bundle) {
    for (const Bundle& field : fields_of(function, bundle)) {
      if (is_written(function, field)) written.emplace(bundle.type, field.name);
    }
  });
  std::set<std::string> printed;
  for_each_struct(library, [&](const ir::Kernel& function, const Bundle& bundle) {
    if (!printed.insert(bundle.type).second) return;
    out.line();
    out.open(is_cpp ? "struct " + identifier(bundle.type) : "typedef struct");
    for (const Bundle& field : fields_of(function, bundle)) {
      const Bundle* item = &field;
      std::string extents;
      for (; item->parameter < 0 && is_array(function, *item); item = item->parts.data())
        extents += cat('[', item->parts.size(), ']');
      std::string type =
          is_cpp ? cat("struct ", identifier(item->type)) : bundle_type(library, *item);
      if (item->parameter >= 0) {
        const ir::Parameter& parameter = function.parameters[item->parameter];
        type = parameter.type.is_tile() ? scalar_parameter_type(parameter.type.dtype)
                                        : "const tilec_tensor*";
        if (is_cpp && parameter.type.is_array())
          type = view_type(library, parameter, written.contains({bundle.type, field.name}));
        if (parameter.record) type = record_type(library, *parameter.record);
      }
      out.line(type, ' ', identifier(field.name), extents, ';');
    }
    out.close(is_cpp ? ";" : cat(' ', bundle_type(library, bundle), ';'));
  });
}

std::string initialiser(const ir::Kernel& function, const Bundle& part, const std::string& member,
                        const Member& value) {
  if (part.parameter >= 0) return value(part.parameter, member);
  const bool is_indexed = is_array(function, part);
  return cat('{',
             join(part.parts, ", ",
                  [&](const Bundle& inner) {
                    const std::string step = is_indexed ? cat('[', &inner - part.parts.data(), ']')
                                                        : '.' + identifier(inner.name);
                    return initialiser(function, inner, member + step, value);
                  }),
             '}');
}

}  // namespace

void name_bundles(const Library& library, ir::Kernel& function) {
  std::map<std::string, std::string> forms;
  for_each_struct(library, [&](const ir::Kernel& earlier, const Bundle& bundle) {
    forms[bundle.type] = form_of(earlier, bundle);
  });
  const auto name = [&](Bundle& bundle) {
    const std::string stem = bundle.type;
    const std::string form = form_of(function, bundle);
    for (int number = 2; forms.try_emplace(bundle.type, form).first->second != form; ++number)
      bundle.type = cat(stem, '_', number);
  };
  for (Bundle& bundle : function.host.value().bundles) for_each_struct(function, bundle, name);
}

const Bundle* bundle_of(const ir::Kernel& function, size_t parameter) {
  if (!function.host) return nullptr;
  while (continues_record(function, parameter)) --parameter;
  const std::function<bool(const Bundle&)> holds = [&](const Bundle& bundle) {
    return bundle.parameter == static_cast<int>(parameter) ||
           std::ranges::any_of(bundle.parts, holds);
  };
  const auto found = std::ranges::find_if(function.host->bundles, holds);
  return found == function.host->bundles.end() ? nullptr : &*found;
}

std::string bundle_type(const Library& library, const Bundle& bundle) {
  return identifier(cat(library.name, '_', bundle.type));
}

void print_c_bundles(Writer& out, const Library& library) { print_structs(out, library, false); }
void print_cpp_bundles(Writer& out, const Library& library) { print_structs(out, library, true); }

void for_each_member(const ir::Kernel& function, const Bundle& bundle,
                     const std::function<void(size_t, const std::string&)>& visit) {
  bundle_initialiser(function, bundle, [&](size_t parameter, const std::string& member) {
    visit(parameter, member);
    return std::string();
  });
}

std::string bundle_initialiser(const ir::Kernel& function, const Bundle& bundle,
                               const Member& value) {
  return cat('{',
             join(fields_of(function, bundle), ", ",
                  [&](const Bundle& field) {
                    return initialiser(function, field, identifier(field.name), value);
                  }),
             '}');
}

}  // namespace tilec::codegen
