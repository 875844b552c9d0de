// What an entry point checks before it touches any memory.
#ifndef TILEC_CHECK_HPP
#define TILEC_CHECK_HPP

#include "array.hpp"
#include "dtypes.hpp"
#include "overlap.hpp"

namespace tilec {

/// Sets this thread's last error from a printf format, and gives `status` back.
__attribute__((format(printf, 2, 3))) tilec_status fail(tilec_status status, const char* format,
                                                        ...);

/// Keeps a variant's name for tilec_last_variant, and prints it under TILEC_LOG=1.
void note_variant(const char* kernel, const char* variant);

/// What tilec_set_allocator was last given; all null for the built-in one.
const tilec_allocator& current_allocator();

enum Allow : unsigned {
  kPlain = 0,
  kWide = 1,  ///< extents and strides beyond int32
  kNull = 2,
};

/// Keeps the first failure; after one, the results of its functions mean nothing.
class Checker {
 public:
  /// A `device_type` of zero accepts arrays on any device, whose data may be null.
  Checker(const char* kernel, int32_t device_type) : kernel_(kernel), device_type_(device_type) {}

  tilec_status status() const { return status_; }

  /// The grid with its missing extents set to 1.
  tilec_grid grid(tilec_grid grid, int least_rank, int most_rank);

  /// Inlined, this would be an eighth of the time that a simulator's kernels take to compile.
  template <class T, int Rank>
  __attribute__((noinline, visibility("hidden"))) Array<T, Rank> array(const char* name,
                                                                       const tilec_tensor* tensor,
                                                                       unsigned allow = kPlain) {
    Array<T, Rank> array{};
    array.data =
        static_cast<T*>(unpack(name, tensor, kDType<T>, Rank, allow, array.shape, array.stride));
    return array;
  }

  template <class T, int Rank>
  List<T, Rank> list(const char* name, const tilec_tensor* items, int64_t count,
                     unsigned allow = kPlain) {
    require(count >= 0 && count <= INT32_MAX && (items != nullptr || count == 0), name,
            "is not a list");
    for (int64_t i = 0; i < count && status_ == TILEC_OK; ++i)
      accepts(name, items + i, kDType<T>, Rank, allow);
    return {items, static_cast<int32_t>(count)};
  }

  /// Checks a promise of the signature on `count` tensors that were accepted.
  void extent(const char* name, const tilec_tensor* tensors, int64_t count, int axis,
              int64_t promised);
  void stride(const char* name, const tilec_tensor* tensors, int64_t count, int axis,
              int64_t promised);
  /// Fails with "`subject` predicate" unless `holds`.
  void require(bool holds, const char* subject, const char* predicate);

 private:
  bool accepts(const char* name, const tilec_tensor* tensor, tilec_dtype dtype, int rank,
               unsigned allow);
  /// Gives the data of a tensor that it accepts, and writes its extents and strides.
  void* unpack(const char* name, const tilec_tensor* tensor, tilec_dtype dtype, int rank,
               unsigned allow, int64_t* shape, int64_t* strides);
  __attribute__((format(printf, 3, 4))) bool refuse(const char* name, const char* format, ...);

  const char* kernel_;
  int32_t device_type_;
  tilec_status status_ = TILEC_OK;
};

}  // namespace tilec

#endif
