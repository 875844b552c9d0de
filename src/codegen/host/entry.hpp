#pragma once

#include "codegen/common/body_printer.hpp"
#include "codegen/common/library.hpp"

namespace tilec::codegen {

/// The C function through which one target launches one kernel or runs one host function, up to the
/// launch itself. That of an internal kernel is static, and takes arrays that are checked already.
class EntryPoint {
 public:
  EntryPoint(const Library& library, const ir::Kernel& kernel, Target target);

  std::string symbol() const;
  std::string declaration() const;
  /// `<library>_<entry>_results`, which tells the shapes of a host function's results.
  std::string shapes_symbol() const;
  std::string shapes_declaration() const;
  /// The C name of a bundle.
  const std::string& name(const ir::Bundle& bundle) const { return bundles_.at(&bundle); }
  /// The C name of a parameter; a list's count has a second one, and a record's parts share one.
  const std::string& name(size_t parameter) const {
    return (records_[parameter].empty() ? names_ : records_)[parameter];
  }
  /// Its name among the checked arguments, where each part of a record has its own.
  const std::string& member(size_t parameter) const { return names_[parameter]; }

  /// `<kernel>_arguments`: the grid, and each parameter as the kernel sees it.
  std::string arguments_type() const { return identifier(kernel_.name + "_arguments"); }
  void print_arguments_type(Writer& out) const;
  /// Defines a local for each parameter that the kernel uses, from the variable `arguments`.
  void unpack_arguments(BodyPrinter& printer, const ir::Region& body) const;

  /// Opens the function and checks everything. What follows has a valid `arguments`, and ends the
  /// function.
  void open(Writer& out) const;
  /// The same for the function of `shapes_symbol`. It also defines `shapes`, where they go.
  void open_shapes_function(Writer& out) const;
  /// The members of `arguments` for which the launch must allocate zeros, as a list.
  std::string marks() const;

 private:
  /// The C parameters for the first `count` of the kernel's.
  std::vector<std::string> c_parameters(size_t count) const;
  /// Defines `arguments`, in which the parameters from `count` on are left empty.
  void check_arguments(Writer& out, std::string_view device, size_t count) const;
  std::string checked_value(size_t index) const;
  void print_promises(Writer& out, size_t count) const;

  const Library& library_;
  const ir::Kernel& kernel_;
  Target target_;
  std::vector<std::string> names_;
  std::vector<std::string> counts_;   ///< empty but for lists
  std::vector<std::string> records_;  ///< empty but for the parts of records
  std::map<const ir::Bundle*, std::string> bundles_;
};

std::string entry_symbol(const Library& library, const std::string& kernel, Target target);
/// For each parameter of an entry point, whether a call may write through it.
std::vector<bool> written_by(const ir::Kernel& entry);
/// How many of the parameters that a caller passes are not results.
size_t argument_count(const ir::Kernel& entry);
bool is_scalar_result(const ir::Kernel& entry, size_t parameter);
/// Whether it is a host function with an array among its results.
bool has_shapes_function(const ir::Kernel& entry);
/// The C++ type that an array is passed as.
std::string view_type(const Library& library, const ir::Parameter& array, bool is_written);

/// The C type of a scalar parameter: narrow floats pass as `float`.
std::string scalar_parameter_type(ir::DType dtype);

/// The comment with which every generated file starts.
std::string banner(const Library& library, std::string_view what);

}  // namespace tilec::codegen
