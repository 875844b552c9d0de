#pragma once

#include <memory>

#include "ir/type.hpp"

namespace tilec::ir {

/// A vector, a matrix or a struct, as the host sees it. Inside a kernel there are only its parts.
/// Its layout is that of a C struct with these fields.
struct Record {
  struct Field {
    std::string name;
    DType dtype = DType::U8;                    ///< unless it is a record or an array
    Shape extents = {};                         ///< of a C array
    std::shared_ptr<const Record> record = {};  ///< if it is one
    bool is_array = false;                      ///< it describes memory elsewhere
  };

  std::string name;
  int64_t size = 0;
  std::vector<Field> fields = {};
  /// The last axes of an array of such records.
  Shape extents = {};
  std::string alias = {};  ///< a second name, such as "vec3" for "vec3f"
};

}  // namespace tilec::ir
