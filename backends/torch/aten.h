// Calls ATen's operators by name. aten.cc implements this with libtorch, whose slow headers only it
// includes, and python_aten.cc with a Python process.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/tensor.h"

namespace opdiff::aten {

// What an implementation keeps of a tensor.
struct Handle;

// A tensor in ATen, or the reason why there is none. An operator passes on the failure of an
// argument, so calls nest without checks.
class Value {
 public:
  Value(const Tensor& tensor);
  Value(absl::Status failure) : status_(std::move(failure)) {}
  explicit Value(std::shared_ptr<const Handle> handle) : handle_(std::move(handle)) {}

  const absl::Status& status() const { return status_; }
  // Empty after a failure.
  Dims dims() const;
  const Handle& handle() const { return *handle_; }

  // The elements, with the type and dimensions that ATen gave them.
  absl::StatusOr<Tensor> Read() const;

 private:
  absl::Status status_;
  std::shared_ptr<const Handle> handle_;
};

using Values = std::vector<Value>;

// For `Tensor?[]`.
using OptionalValues = std::vector<std::optional<Value>>;

inline constexpr std::monostate kNone;

// A Value of one element also serves as a `Scalar`.
using Argument = std::variant<std::monostate, bool, int64_t, double, std::string, Dims, DType,
                              Value, Values, OptionalValues>;

// Calls an operator of native_functions.yaml, such as "add.Tensor". Arguments go by position,
// keyword-only ones too, and those left off the end take their defaults.
//
// A failure is unsupported if ATen lacks a kernel or states a restriction, and also if the call
// does not fit the operator's schema. Any other error of ATen's is an internal status.
// It is then one Value, in place of those of the operator's tuple or list.
Values OpAll(std::string_view name, const std::vector<Argument>& arguments);

// Likewise, for an operator that returns one tensor.
inline Value Op(std::string_view name, const std::vector<Argument>& arguments) {
  return OpAll(name, arguments).front();
}

// Sets how many threads ATen uses for calls from this thread. The default is one.
void SetThreads(int count);

std::string Version();

}  // namespace opdiff::aten
