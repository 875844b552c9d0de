#pragma once

#include <tuple>
#include <type_traits>

#include "ir/kernel.hpp"
#include "ir/record.hpp"

// The members that IR text gives by name, as `[name=value, ...]`. The printer and the parser both
// read these lists, and leave out a member that has its default. A member may be a bool, a number,
// a string, a DType, a Scalar, a Type, a TILEC_NAMED_ENUM, a struct that is listed here, or an
// optional, pair, array, vector, set or map of those.

/// Lists every member of a struct, in order; one that is forgotten fails to compile.
#define TILEC_FIELDS(Struct, ...)                                                       \
  constexpr std::string_view field_list(const Struct* /*tag*/) { return #__VA_ARGS__; } \
  template <class Self>                                                                 \
  requires std::is_same_v<std::remove_const_t<Self>, Struct>                            \
  auto tie_fields(Self& self) {                                                         \
    auto& [__VA_ARGS__] = self;                                                         \
    return std::tie(__VA_ARGS__);                                                       \
  }

namespace tilec::ir {

TILEC_FIELDS(Record, name, size, fields, extents, alias)
TILEC_FIELDS(Record::Field, name, dtype, extents, record, is_array)
TILEC_FIELDS(Marks, gradient, always)
TILEC_FIELDS(Parameter, name, type, extents, strides, wide_indices, nullable, float_fields,
             gradient_of, element, record, record_name, offset, marks)
TILEC_FIELDS(NamedConstant, name, value)
TILEC_FIELDS(LaunchForm, grid, least_rank, most_rank, block_dim, occupancy)
TILEC_FIELDS(GpuVariant, tier, architecture, checked, threads, blocks_per_processor,
             needs_launch_fact, lanes_are_independent, is_persistent, packs_warps, narrow_strides)
TILEC_FIELDS(Bundle, name, type, parameter, is_sequence, parts)
TILEC_FIELDS(StateArray, name, dtype, offset, extents, strides)
TILEC_FIELDS(State, file, size, layout, arrays)
TILEC_FIELDS(Host, bundles, results, scalar_results, written, lifetimes, reads_back, state,
             takes_grid)
TILEC_FIELDS(Function, name, vectors, body)
TILEC_FIELDS(Kernel, name, python_name, location, parameters, constants, launch, arrays_may_alias,
             wants_backward, forbids_backward, wrt, keep_grads, fresh_grads, sums, gpu, stage,
             gradient_error, host, is_internal, body, requirements, functions)

/// Whether members of this type have a syntax of their own, or none.
template <class T>
constexpr bool kIsStructural =
    std::is_same_v<T, Location> || std::is_same_v<T, std::optional<Diagnostic>> ||
    std::is_same_v<T, std::vector<Function>> || std::is_same_v<T, std::vector<Parameter>> ||
    std::is_same_v<T, std::unique_ptr<Region>>;

/// Calls `visit(name, member, usual)` for each member of `self`, with the same one of `usual`.
template <class Self, class Visit>
requires requires(Self& self) { tie_fields(self); }
void for_each_field(Self& self, const std::remove_const_t<Self>& usual, const Visit& visit) {
  static const std::vector<std::string> kNames = split_names(field_list(&self));
  const auto members = tie_fields(self);
  const auto usuals = tie_fields(usual);
  const auto visit_one = [&](const std::string& name, auto& member, const auto& other) {
    if constexpr (!kIsStructural<std::remove_cvref_t<decltype(member)>>) visit(name, member, other);
  };
  [&]<size_t... I>(std::index_sequence<I...>) {
    (visit_one(kNames[I], std::get<I>(members), std::get<I>(usuals)), ...);
  }
  (std::make_index_sequence<std::tuple_size_v<decltype(members)>>());
}

template <class Self, class Visit>
requires std::is_same_v<std::remove_const_t<Self>, Attributes>
void for_each_field(Self& self, const Attributes& usual, const Visit& visit) {
#define ATTRIBUTE(type, name, initial) visit(#name, self.name, usual.name);
#include "ir/attributes.def"
#undef ATTRIBUTE
}

template <class T, template <class...> class Template>
constexpr bool kIsA = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

/// Whether IR text can have this character in a name that is not quoted.
constexpr bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

/// What a parameter's list of members starts from.
inline Parameter plain_parameter(const Value& argument) {
  const Shape unknown(argument.type.shape.size(), kDynamic);
  return {argument.name, argument.type, unknown, unknown};
}

}  // namespace tilec::ir
