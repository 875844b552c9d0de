#pragma once

#include "frontend/warp/values.hpp"

namespace tilec::warp {

/// The address of a variable, or of a part of one. Variables are not in memory, so the snippet that
/// takes it is given a copy in Warp's layout, which is read back after the call.
class VariableAddress : public eval::Entity {
 public:
  static constexpr const char* kOnlyUse =
      "the address of a variable can only be written as an argument of a native snippet";

  VariableAddress(const syntax::Expr& name, Value* bytes) : variable(name), offset(bytes) {}
  std::string type_name() const override { return "the address of a variable"; }

  const syntax::Expr& variable;
  Value* const offset;
};

/// `wp.address_of`.
const Object& address_of();

}  // namespace tilec::warp
