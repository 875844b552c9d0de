#pragma once

#include "codegen/common/body_printer.hpp"
#include "codegen/common/library.hpp"

namespace tilec::codegen {

/// The C function through which one target launches one kernel, up to the launch itself.
class EntryPoint {
 public:
  EntryPoint(const Library& library, const ir::Kernel& kernel, Target target);

  std::string symbol() const;
  std::string declaration() const;
  /// The C name of a parameter; a list's count has a second one, and a record's parts share one.
  const std::string& name(size_t parameter) const {
    return (records_[parameter].empty() ? names_ : records_)[parameter];
  }

  /// `<kernel>_arguments`: the grid, and each parameter as the kernel sees it.
  std::string arguments_type() const { return identifier(kernel_.name + "_arguments"); }
  void print_arguments_type(Writer& out) const;
  /// Defines a local for each parameter that the kernel uses, from the variable `arguments`.
  void unpack_arguments(BodyPrinter& printer, const ir::Region& body) const;

  /// Opens the function and checks everything. What follows has a valid `arguments`, and ends the
  /// function.
  void open(Writer& out) const;
  /// The members of `arguments` for which the launch must allocate zeros, as a list.
  std::string marks() const;

 private:
  std::string checked_value(size_t index) const;
  void print_promises(Writer& out) const;

  const Library& library_;
  const ir::Kernel& kernel_;
  Target target_;
  std::vector<std::string> names_;
  std::vector<std::string> counts_;   ///< empty but for lists
  std::vector<std::string> records_;  ///< empty but for the parts of records
};

/// The C type of a scalar parameter: narrow floats pass as `float`.
std::string scalar_parameter_type(ir::DType dtype);

/// The comment with which every generated file starts.
std::string banner(const Library& library, std::string_view what);

}  // namespace tilec::codegen
