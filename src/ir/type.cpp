#include "ir/type.hpp"

#include "support/text.hpp"

namespace tilec::ir {

std::optional<int> matching_axis(const Shape& from, int axis, const Shape& to) {
  const int64_t before = element_count({from.begin(), from.begin() + axis});
  for (int other = 0; other < std::ssize(to); ++other) {
    if (to[other] == from[axis] && element_count({to.begin(), to.begin() + other}) == before)
      return other;
  }
  return std::nullopt;
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

std::string shape_text(const Shape& shape) {
  return cat('(', join(shape), shape.size() == 1 ? ",)" : ")");
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

std::string to_string(const Type& type) {
  const std::string_view element = short_name(type.dtype);
  if (type.is_array() || type.is_list())
    return cat(type.is_array() ? "array<" : "list<", type.rank(), ", ", element, '>');
  std::string tile = cat(join(type.shape, "x"), type.is_scalar() ? "" : "x", element);
  if (!type.is_tile()) return cat(type.is_shared() ? "shared<" : "pipeline<", tile, '>');
  return type.layout.empty() ? tile : cat(tile, '<', join(type.layout), '>');
}

}  // namespace tilec::ir
