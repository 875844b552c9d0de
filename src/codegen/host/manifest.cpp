#include <nlohmann/json.hpp>

#include "codegen/host/bundles.hpp"
#include "codegen/host/entry.hpp"
#include "codegen/host/host.hpp"
#include "codegen/host/records.hpp"
#include "codegen/host/state.hpp"

namespace tilec::codegen {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

Json promises(const ir::Shape& numbers) {
  Json list = Json::array();
  for (const int64_t number : numbers)
    list.push_back(number == ir::kDynamic ? Json() : Json(number));
  return list;
}

Json describe(const ir::Parameter& parameter, bool written) {
  const ir::Type& type = parameter.type;
  Json json = {{"name", parameter.name},
               {"kind", type.is_tile() ? "scalar" : (type.is_array() ? "array" : "list")},
               {"dtype", to_string(type.dtype)}};
  if (type.is_tile()) return json;
  json.update({{"rank", type.rank()},
               {"shape", promises(parameter.extents)},
               {"strides", promises(parameter.strides)},
               {"written", written},
               {"nullable", parameter.nullable}});
  if (parameter.element) json["element"] = parameter.element->name;
  if (!parameter.gradient_of.empty()) json["gradient_of"] = parameter.gradient_of;
  return json;
}

Json describe(const ir::NamedConstant& constant) {
  if (const auto* truth = std::get_if<bool>(&constant.value)) return *truth;
  if (const auto* text = std::get_if<std::string>(&constant.value)) return *text;
  if (const auto* whole = std::get_if<ir::Int>(&constant.value)) {
    return *whole < 0 ? Json(static_cast<int64_t>(*whole)) : Json(static_cast<uint64_t>(*whole));
  }
  const double number = std::get<double>(constant.value);
  return std::isfinite(number) ? Json(number) : Json(float_text(number));
}

/// The parameter at `index`, or the whole record that starts there.
Json describe_argument(const ir::Kernel& kernel, const std::vector<bool>& written, size_t index) {
  const ir::Parameter& first = kernel.parameters[index];
  if (is_scalar_result(kernel, index))
    return describe({first.name, ir::Type::scalar(first.type.dtype)}, true);
  if (!first.record) return describe(first, written[index]);
  Json json = {{"name", first.record_name},
               {"kind", "record"},
               {"type", first.record->name},
               {"size", first.record->size}};
  for (size_t i = index; i == index || (i < written.size() && continues_record(kernel, i)); ++i) {
    json["parts"].push_back(describe(kernel.parameters[i], written[i]));
    json["parts"].back()["offset"] = kernel.parameters[i].offset;
  }
  return json;
}

Json describe_bundle(const ir::Kernel& function, const std::vector<bool>& written,
                     const ir::Bundle& bundle) {
  Json json = bundle.parameter >= 0
                  ? describe_argument(function, written, bundle.parameter)
                  : Json{{"name", ""}, {"kind", "struct"}, {"sequence", bundle.is_sequence}};
  json["name"] = bundle.name;
  for (const ir::Bundle& part : bundle.parts)
    json["fields"].push_back(describe_bundle(function, written, part));
  return json;
}

Json describe_state(const Library& library, const ir::Kernel& entry, const ir::State& state) {
  Json json = {{"size", state.size}, {"arrays", Json::array()}};
  for (const ir::StateArray& array : state.arrays) {
    json["arrays"].push_back({{"name", array.name},
                              {"dtype", to_string(array.dtype)},
                              {"offset", array.offset},
                              {"shape", array.extents},
                              {"strides", array.strides}});
  }
  for (const Target target : library.targets) {
    for (const char* action : kStateActions)
      json[to_string(target)][action] = state_symbol(library, entry, action, target);
  }
  return json;
}

Json describe(const Library& library, const ir::Kernel& kernel,
              const std::map<Target, KernelCode>& code) {
  const ir::LaunchForm& launch = kernel.launch;
  Json json = {{"name", kernel.name},
               {"kernel", kernel.python_name},
               {"source", short_position(kernel.location.span)}};
  if (!kernel.takes_grid()) {
    json["host"] = {{"reads_back", kernel.host->reads_back}};
    if (has_shapes_function(kernel))
      json["host"]["results_symbol"] = EntryPoint(library, kernel, Target::Cpu).shapes_symbol();
    if (const ir::State* state = state_of(kernel))
      json["host"]["state"] = describe_state(library, kernel, *state);
  } else {
    json["launch"] = {{"grid", launch.grid == ir::GridKind::Blocks ? "blocks" : "threads"},
                      {"least_rank", launch.least_rank},
                      {"most_rank", launch.most_rank},
                      {"block_dim", launch.block_dim}};
  }
  json["parameters"] = Json::array();
  if (!kernel.takes_grid()) json["results"] = Json::array();
  json["constants"] = Json::object();
  const std::vector<bool> written = written_by(kernel);
  for (size_t i = 0; i < kernel.passed_count(); ++i) {
    const ir::Bundle* bundle = bundle_of(kernel, i);
    if (bundle != nullptr && (i == 0 || bundle != bundle_of(kernel, i - 1)))
      json["parameters"].push_back(describe_bundle(kernel, written, *bundle));
    if (bundle == nullptr && !continues_record(kernel, i))
      json[i < argument_count(kernel) ? "parameters" : "results"].push_back(
          describe_argument(kernel, written, i));
  }
  for (const ir::NamedConstant& constant : kernel.constants)
    json["constants"][constant.name] = describe(constant);
  for (const auto& [target, made] : code) {
    Json& entry =
        json[to_string(target)] = {{"symbol", EntryPoint(library, kernel, target).symbol()}};
    for (const auto& [resource, amount] : made.resources) entry[resource] = amount;
  }
  return json;
}

}  // namespace

std::string manifest(const Library& library, const LibraryCode& code) {
  Json json = {{"version", kFormatVersion},
               {"generator", "Generated by tilec " TILEC_VERSION},
               {"name", library.name},
               {"targets", Json::array()},
               {"architectures", library.architectures},
               {"checked", library.checked},
               {"entries", Json::array()}};
  for (const Target target : library.targets) json["targets"].push_back(to_string(target));
  for (size_t i = 0; i < code.size(); ++i)
    json["entries"].push_back(describe(library, library.kernels[i], code[i]));
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace tilec::codegen
