// The state of a recording, as generated C++ headers build on it.
#ifndef TILEC_STATE_HPP
#define TILEC_STATE_HPP

#include <functional>
#include <memory>

#include "tilec.hpp"

namespace tilec {

/// A named array of a state. Its elements lie on the state's device.
template <class T, int Rank>
struct StateView : View<T, Rank> {
  StateView(const tilec_tensor& tensor) : View<T, Rank>(view<T, Rank>(tensor)) {}

  T* data() const { return View<T, Rank>::data; }
  /// The number of its scalars.
  size_t size() const {
    size_t count = 1;
    for (int axis = 0; axis < Rank; ++axis) count *= static_cast<size_t>(this->shape[axis]);
    return count;
  }
};

/// Owns the memory of a state, and is a view of its bytes. `Parts` is the state's C struct.
template <class Parts>
class State : public View<uint8_t, 1> {
 public:
  /// One target's C functions. Those of CUDA have their stream already.
  struct Functions {
    std::function<tilec_status(Parts*)> create;
    std::function<tilec_status(const tilec_tensor*, const char*)> load;
    std::function<tilec_status(const tilec_tensor*, const char*)> save;
    void (*destroy)(Parts*);
  };

  /// Puts every array back as it was when the recording began.
  void reset() { load(nullptr); }
  /// Takes every array from a state file. If that fails, none has changed.
  void load(const char* path) { throw_if_failed(functions_.load(&parts_->memory, path)); }
  void save(const char* path) const { throw_if_failed(functions_.save(&parts_->memory, path)); }

  const Parts& c_struct() const { return *parts_; }

 protected:
  State(Functions functions, const char* path)
      : functions_(std::move(functions)), parts_(new Parts{}, Destroy{functions_.destroy}) {
    throw_if_failed(functions_.create(parts_.get()));
    static_cast<View&>(*this) = view<uint8_t, 1>(parts_->memory);
    if (path != nullptr) load(path);
  }

 private:
  struct Destroy {
    void (*release)(Parts*);
    void operator()(Parts* parts) const {
      release(parts);
      delete parts;
    }
  };

  Functions functions_;
  std::unique_ptr<Parts, Destroy> parts_;
};

/// A CUDA function of a state, with its first argument given.
template <class... Rest>
auto on_stream(tilec_status (*function)(void*, Rest...), Cuda target) {
  return [=](Rest... rest) { return function(target.stream, rest...); };
}

}  // namespace tilec

#endif
