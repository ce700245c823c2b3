#include "backends/torch/aten.h"

#include <algorithm>

#include "ATen/Parallel.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "ATen/ops/empty.h"
#include "backends/torch/errors.h"
#include "c10/core/InferenceMode.h"
#include "torch/headeronly/version.h"

namespace opdiff::aten {

struct Handle {
  at::Tensor tensor;
};

namespace {

Value ValueOf(const at::Tensor& tensor) { return Value(std::make_shared<const Handle>(tensor)); }

constexpr std::pair<DType, at::ScalarType> kTypes[] = {
    {DType::kFloat32, at::kFloat}, {DType::kFloat64, at::kDouble},
    {DType::kFloat16, at::kHalf},  {DType::kBFloat16, at::kBFloat16},
    {DType::kInt8, at::kChar},     {DType::kInt16, at::kShort},
    {DType::kInt32, at::kInt},     {DType::kInt64, at::kLong},
    {DType::kUint8, at::kByte},    {DType::kUint16, at::kUInt16},
    {DType::kUint32, at::kUInt32}, {DType::kUint64, at::kUInt64},
    {DType::kBool, at::kBool}};

at::ScalarType ScalarTypeOf(DType dtype) {
  return std::ranges::find(kTypes, dtype, &std::pair<DType, at::ScalarType>::first)->second;
}

template <typename... Parts>
absl::Status Miscalled(const Parts&... parts) {
  return Unsupported("opdiff calls ATen wrongly: ", parts...);
}

struct Boxer {
  using Boxed = absl::StatusOr<c10::IValue>;

  Boxed operator()(const auto& plain) const { return c10::IValue(plain); }
  Boxed operator()(std::monostate) const { return c10::IValue(); }
  Boxed operator()(DType dtype) const { return c10::IValue(ScalarTypeOf(dtype)); }
  Boxed operator()(const Value& value) const {
    ABSL_RETURN_IF_ERROR(value.status());
    return c10::IValue(value.handle().tensor);
  }
  Boxed operator()(const Values& values) const {
    c10::List<at::Tensor> list;
    for (const Value& value : values) {
      ABSL_RETURN_IF_ERROR(value.status());
      list.push_back(value.handle().tensor);
    }
    return c10::IValue(list);
  }
  Boxed operator()(const OptionalValues& values) const {
    c10::List<std::optional<at::Tensor>> list;
    for (const std::optional<Value>& value : values) {
      if (value) ABSL_RETURN_IF_ERROR(value->status());
      list.push_back(value ? std::optional(value->handle().tensor) : std::nullopt);
    }
    return c10::IValue(list);
  }
};

absl::StatusOr<torch::jit::Stack> Bind(const c10::FunctionSchema& schema,
                                       const std::vector<Argument>& arguments) {
  if (arguments.size() > schema.arguments().size()) {
    return Miscalled("too many arguments for ", schema.name());
  }
  torch::jit::Stack stack;
  for (const c10::Argument& formal : schema.arguments()) {
    if (stack.size() >= arguments.size()) {
      if (!formal.default_value()) return Miscalled("no ", formal.name(), " for ", schema.name());
      stack.push_back(*formal.default_value());
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(c10::IValue value, std::visit(Boxer(), arguments[stack.size()]));
    if (value.isTensor() && formal.type()->kind() == c10::TypeKind::NumberType) {
      value = value.toTensor().item();
    } else if (!value.type()->isSubtypeOf(*formal.type())) {
      return Miscalled(formal.name(), " of ", schema.name(), " is ", value.type()->str(),
                       "; expected ", formal.type()->str());
    }
    stack.push_back(std::move(value));
  }
  return stack;
}

// OpenMP and MKL keep their setting for each thread.
thread_local bool threads_are_set = false;

absl::StatusOr<Values> Dispatch(std::string_view name, const std::vector<Argument>& arguments) try {
  if (!threads_are_set) SetThreads(1);
  const c10::InferenceMode no_gradients;
  const size_t dot = std::min(name.find('.'), name.size());
  const std::optional<c10::OperatorHandle> op = c10::Dispatcher::singleton().findSchema(
      {absl::StrCat("aten::", name.substr(0, dot)),
       std::string(name.substr(std::min(dot + 1, name.size())))});
  if (!op) return Miscalled("there is no operator ", name);
  ABSL_ASSIGN_OR_RETURN(torch::jit::Stack stack, Bind(op->schema(), arguments));
  op->callBoxed(stack);
  Values results;
  for (const c10::IValue& result : stack) {
    if (result.isTensor()) {
      results.push_back(ValueOf(result.toTensor()));
    } else {
      for (const at::Tensor& tensor : result.toTensorVector()) results.push_back(ValueOf(tensor));
    }
  }
  return results;
} catch (const c10::NotImplementedError& error) {
  return Unsupported("aten::", name, ": ", error.what_without_backtrace());
} catch (const c10::Error& error) {
  return Explain(name, error.what_without_backtrace());
} catch (const std::exception& error) {
  return Explain(name, error.what());
}

}  // namespace

void SetThreads(int count) {
  at::set_num_threads(count);
  threads_are_set = true;
}

Value::Value(const Tensor& tensor)
    : Value(ValueOf(at::empty(tensor.dims(), at::TensorOptions(ScalarTypeOf(tensor.dtype()))))) {
  std::ranges::copy(tensor.bytes(), static_cast<char*>(handle_->tensor.mutable_data_ptr()));
}

Dims Value::dims() const { return status_.ok() ? handle_->tensor.sizes().vec() : Dims(); }

absl::StatusOr<Tensor> Value::Read() const {
  if (const absl::Status shape = CheckDims(dims()); absl::IsInvalidArgument(shape)) {
    return absl::InternalError(absl::StrCat("ATen's result is malformed: ", shape.message()));
  }
  const Value dense = Op("contiguous", {*this});
  ABSL_RETURN_IF_ERROR(dense.status());
  const at::Tensor& tensor = dense.handle().tensor;
  for (const auto& [dtype, scalar_type] : kTypes) {
    if (scalar_type != tensor.scalar_type()) continue;
    return Tensor::FromBytes(dtype, dims(),
                             {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()});
  }
  return Unsupported("opdiff lacks the element type ", c10::toString(tensor.scalar_type()));
}

Values OpAll(std::string_view name, const std::vector<Argument>& arguments) {
  absl::StatusOr<Values> results = Dispatch(name, arguments);
  return results.ok() ? *std::move(results) : Values{results.status()};
}

std::string Version() { return TORCH_VERSION; }

}  // namespace opdiff::aten
