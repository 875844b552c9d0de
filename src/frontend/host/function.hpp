#pragma once

#include "frontend/host/callees.hpp"
#include "frontend/host/parameters.hpp"

namespace tilec::host {

/// A function that launches kernels, as a signature names it. Calling it makes a Signature.
class HostFunction : public eval::KernelObject {
 public:
  /// `called` is `body` itself, or what stands for it with its first `given` parameters bound: a
  /// method of an object, or the `apply` of a class whose `forward` it is.
  HostFunction(eval::Function& body, eval::Object called, size_t given = 0)
      : KernelObject(body), callable(std::move(called)), bound(given) {}
  std::string type_name() const override { return "host function"; }

  ir::Kernel compile(eval::Program& /*program*/, const eval::Signature& /*signature*/,
                     std::vector<Diagnostic>& /*notes*/) override {
    internal_error("a host function is compiled together with its kernels");
  }
  std::string suggest_arguments(eval::Program& program) override;

  const eval::Object callable;
  const size_t bound;
};

/// The entry point of a host function, and then its backward entry if it is to have one.
ir::Module compile(eval::Program& program, Callees& callees, const DialectParameter& of_dialect,
                   const eval::Signature& signature);

}  // namespace tilec::host
