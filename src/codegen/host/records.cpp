#include "codegen/host/records.hpp"

#include <algorithm>

#include "codegen/common/names.hpp"
#include "codegen/common/spelling.hpp"

namespace tilec::codegen {
namespace {

using Records = std::vector<const ir::Record*>;

std::string declaration(const Library& library, const ir::Record::Field& field) {
  std::string type = field.is_array ? "tilec_array_field" : type_text(field.dtype);
  if (field.record) type = record_type(library, *field.record);
  const bool is_half = ir::is_narrow_float(field.dtype);
  return cat(is_half ? "uint16_t" : type, ' ', identifier(field.name),
             join(field.extents, "", [](int64_t extent) { return cat('[', extent, ']'); }), ';',
             is_half ? cat(" /* ", field.dtype, " */") : "");
}

/// Adds a record after those inside it.
void add_record(const ir::Record* record, Records& records) {
  if (record == nullptr || std::ranges::count(records, record->name, &ir::Record::name) != 0)
    return;
  for (const auto& field : record->fields) add_record(field.record.get(), records);
  records.push_back(record);
}

Records records_of(const Library& library) {
  Records records;
  for (const ir::Kernel& kernel : library.kernels) {
    for (const ir::Parameter& parameter : kernel.parameters) {
      add_record(parameter.record.get(), records);
      add_record(parameter.element.get(), records);
    }
  }
  return records;
}

}  // namespace

bool continues_record(const ir::Kernel& kernel, size_t index) {
  const auto& parameters = kernel.parameters;
  return index > 0 && parameters[index].record &&
         parameters[index].record_name == parameters[index - 1].record_name;
}

std::string record_type(const Library& library, const ir::Record& record) {
  return identifier(cat(library.name, '_', record.name));
}

std::string record_view_type(const Library& library, const ir::Parameter& array, bool is_written) {
  const char* qualifier = is_written ? "" : "const ";
  const ir::Shape& extents = array.element->extents;
  return cat("tilec::RecordView<", qualifier, record_type(library, *array.element), ", ",
             array.type.rank() - std::ssize(extents), ", ", qualifier, type_text(array.type.dtype),
             ", ", join(extents), '>');
}

bool has_records(const Library& library) { return !records_of(library).empty(); }

void print_records(Writer& out, const Library& library) {
  for (const ir::Record* record : records_of(library)) {
    out.line();
    out.open("typedef struct ", record_type(library, *record));
    for (const auto& field : record->fields) out.line(declaration(library, field));
    if (record->fields.empty()) out.line("uint8_t unused;");
    out.close(cat(' ', record_type(library, *record), ';'));
  }
}

void print_record_aliases(Writer& out, const Library& library) {
  const Records records = records_of(library);
  if (!records.empty()) out.line();
  for (const ir::Record* record : records) {
    for (const std::string& name : {record->name, record->alias}) {
      if (!name.empty())
        out.line("using ", identifier(name), " = ::", record_type(library, *record), ';');
    }
  }
}

void print_record_part(Writer& out, const ir::Parameter& part, const std::string& name,
                       const std::string& record, Target target) {
  const std::string type = part.type.is_array() ? "tilec_array_field" : type_text(part.type.dtype);
  const std::string value = cat("tilec::field_at<", type, ">(", record, ", ", part.offset, ')');
  if (part.type.is_tile()) return out.line("const auto ", name, " = ", value, ';');
  const ir::Shape inner = part.element ? part.element->extents : ir::Shape();
  out.line("const tilec::FieldTensor ", name, '(', value, ", ",
           target == Target::Cpu ? "TILEC_CPU" : "TILEC_CUDA", ", tilec::kDType<",
           type_text(part.type.dtype), ">, ", part.type.rank() - std::ssize(inner),
           inner.empty() ? "" : ", ", join(inner), ");");
}

}  // namespace tilec::codegen
