// Keeps what kernels make of a model's constants, such as packed weights, from one run to the next.
#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "core/tensor.h"

namespace opdiff::kernels {

// For one SIMD target and one Schedule. A tensor is known by the address of its elements, which
// cannot change while this shares them.
class Constants {
 public:
  explicit Constants(size_t most_derived_bytes = size_t{512} << 20) : room_(most_derived_bytes) {}

  void Add(const Tensor& tensor) { known_.try_emplace(tensor.bytes().data(), tensor); }
  bool Holds(const Tensor& tensor) const { return known_.contains(tensor.bytes().data()); }

  // The result of the first call with this key, which is a constant too. A result that would take
  // them all past the limit is made anew each time.
  Tensor Derived(const std::string& key, absl::FunctionRef<Tensor()> make);

 private:
  size_t room_;
  absl::flat_hash_map<const char*, Tensor> known_;
  absl::flat_hash_map<std::string, Tensor> derived_;
};

// While it exists, the kernels that this thread calls use these constants. Null is for none.
class ScopedConstants {
 public:
  explicit ScopedConstants(Constants* constants);
  ~ScopedConstants();
  ScopedConstants(const ScopedConstants&) = delete;

 private:
  Constants* previous_;
};

bool IsConstant(const Tensor& tensor);

// The result of `make`, which is kept if every source is constant or empty. `what` names the
// computation, with any parameter that is not among the sources.
Tensor Prepared(std::string what, absl::Span<const Tensor> sources,
                absl::FunctionRef<Tensor()> make);

}  // namespace opdiff::kernels
