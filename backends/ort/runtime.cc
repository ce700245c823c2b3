#include "backends/ort/runtime.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "backends/fills.h"
#include "backends/ort/allocator.h"
#include "backends/ort/rewrites.h"
#include "backends/ort/settings.h"
#include "backends/outcome.h"
#include "core/narrow.h"
#include "onnx/onnx_pb.h"
#include "onnxruntime_cxx_api.h"
#include "re2/re2.h"

namespace opdiff::ort {
namespace {

// The runtime numbers the types as ONNX does, except that its 2-bit integers come before E8M0.
ONNXTensorElementDataType ElementTypeOf(DType dtype) {
  if (dtype == DType::kUint2) return ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2;
  if (dtype == DType::kInt2) return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2;
  return static_cast<ONNXTensorElementDataType>(dtype == DType::kFloat8E8M0 ? DType::kInt2 : dtype);
}

std::optional<DType> DTypeOf(ONNXTensorElementDataType element) {
  for (const DTypeInfo& info : kDTypeTable) {
    if (ElementTypeOf(info.type) == element) return info.type;
  }
  return std::nullopt;
}

// Release 1.24 reports its own numbers but creates tensors from those of ONNX, so this tries one.
ONNXTensorElementDataType NumberToCreate(DType dtype) {
  const ONNXTensorElementDataType own = ElementTypeOf(dtype);
  const auto standard = static_cast<ONNXTensorElementDataType>(dtype);
  if (own == standard) return own;
  try {
    const Ort::Value trial =
        Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), nullptr, 0, own);
    return trial.GetTensorTypeAndShapeInfo().GetElementType() == own ? own : standard;
  } catch (const Ort::Exception&) {
    return standard;
  }
}

// The value's elements lie in a new last buffer of `buffers`. An empty tensor has one too: NumPy
// never gives a null pointer, and repro.py must see the same.
Ort::Value ToValue(const Tensor& tensor, std::vector<InputBuffer>& buffers) {
  const std::string packed = DTypeInfoOf(tensor.dtype()).bits < 8 ? Packed(tensor) : "";
  const std::string_view bytes = packed.empty() ? tensor.bytes() : packed;
  void* data = buffers.emplace_back(AllocateInput(bytes.size())).get();
  std::ranges::copy(bytes, static_cast<char*>(data));
  return Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions().GetInfo(), data, bytes.size(),
                                  tensor.dims().data(), tensor.dims().size(),
                                  NumberToCreate(tensor.dtype()));
}

absl::StatusOr<Tensor> FromValue(Ort::Value& value) {
  if (value == nullptr || !value.HasValue())
    return Invalid("the run succeeded, but gave this output no value");
  if (!value.IsTensor()) return Unsupported("it is not a tensor");
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  const std::optional<DType> dtype = DTypeOf(type.GetElementType());
  if (!dtype) return Unsupported("opdiff lacks its element type, ", type.GetElementType());
  const TensorType result{*dtype, type.GetShape()};
  ABSL_RETURN_IF_ERROR(CheckDims(result.dims));
  return FromPacked(result, {static_cast<const char*>(value.GetTensorMutableRawData()),
                             static_cast<size_t>(PackedSize(result))});
}

absl::Status Explain(const Ort::Exception& error) {
  static const LazyRE2 kSourceFolder = {R"(/[^\s:]*/([\w.-]+\.(?:cc|cpp|h|hpp):\d+))"};
  // The runtime admits most of its gaps under the code of any other failure.
  static const LazyRE2 kAdmission = {
      R"((?i)\bunsupported\b|\bunimplemented\b|)"
      R"((\bnot|n't) (\w+ ){0,2}(support|supports|supported|implemented)\b|)"
      R"(\bonly\b[^\n]{0,120}\b(support|supports|supported)\b|)"
      R"(\bsupport(s|ed|ing)?\b[^\n]{0,60}\bonly\b|have an implementation|)"
      // For want of a kernel it has expanded the operator's function body, which lacks the type.
      R"(Type Error: Type '[^']*' of input parameter .* is invalid|)"
      R"(is not a registered function/op|No Op registered for|not currently registered)"};
  std::string message = error.what();
  RE2::GlobalReplace(&message, *kSourceFolder, R"(\1)");
  absl::StripAsciiWhitespace(&message);
  const bool lacking =
      error.GetOrtErrorCode() == ORT_NOT_IMPLEMENTED || RE2::PartialMatch(message, *kAdmission);
  return lacking ? Unsupported(message) : Invalid(message);
}

absl::StatusOr<std::vector<Tensor>> RunFeed(Ort::Session& session, const Feed& inputs) try {
  std::vector<const char*> input_names;
  std::vector<InputBuffer> buffers;
  std::vector<Ort::Value> values;
  for (const auto& [name, tensor] : inputs) {
    input_names.push_back(name.c_str());
    values.push_back(ToValue(tensor, buffers));
  }
  const std::vector<std::string> names = session.GetOutputNames();
  std::vector<const char*> output_names;
  for (const std::string& name : names) output_names.push_back(name.c_str());
  std::vector<Ort::Value> results =
      session.Run(Ort::RunOptions(nullptr), input_names.data(), values.data(), values.size(),
                  output_names.data(), output_names.size());
  std::vector<Tensor> outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    absl::StatusOr<Tensor> output = FromValue(results[i]);
    if (!output.ok()) return At(absl::StrCat("output '", names[i], "'"), output.status());
    outputs.push_back(*std::move(output));
  }
  return outputs;
} catch (const Ort::Exception& error) {
  return Explain(error);
}

Outcome RunSession(std::string_view model, const Feed& inputs, const Session& session,
                   const RunOptions& options) try {
  Ort::SessionOptions settings = SettingsFor(session, options);
  std::optional<RewriteLog> rewrites;
  if (options.want_features && options.optimization != Optimization::kNone) {
    rewrites.emplace(settings);
  }
  Ort::Session loaded = Load(model, settings);
  std::vector<Outcome> earlier;
  for (const Feed& feed : session.earlier_feeds)
    earlier.push_back(ToOutcome(RunFeed(loaded, feed)));
  Outcome outcome = ToOutcome(RunFeed(loaded, inputs));
  outcome.earlier = std::move(earlier);
  if (rewrites) outcome.features = rewrites->Features(model, SettingsFor({}, options));
  return outcome;
} catch (const Ort::Exception& error) {
  Outcome outcome = ToOutcome(Explain(error));
  outcome.earlier = std::vector(session.earlier_feeds.size(), outcome);
  return outcome;
}

// Every library that can be loaded reads these.
constexpr int kPlainOpset = 13;
constexpr int kPlainIrVersion = 7;
// Ends the search in a build that checks neither.
constexpr int kHighestTried = 100;

bool Reads(int opset, int ir_version) try {
  onnx::ModelProto model;
  model.set_ir_version(ir_version);
  model.add_opset_import()->set_version(opset);
  onnx::ValueInfoProto& value = *model.mutable_graph()->add_input();
  value.set_name("x");
  value.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
  *model.mutable_graph()->add_output() = value;
  Load(model.SerializeAsString(), SettingsFor({}, {.optimization = Optimization::kNone}));
  return true;
} catch (const Ort::Exception&) {
  return false;
}

}  // namespace

int NewestOpset() {
  int opset = kPlainOpset;
  while (opset < kHighestTried && Reads(opset + 1, kPlainIrVersion)) ++opset;
  return opset;
}

int NewestIrVersion() {
  int version = kPlainIrVersion;
  while (version < kHighestTried && Reads(kPlainOpset, version + 1)) ++version;
  return version;
}

std::vector<std::string> Passes() {
  static constexpr char kList[] = {
#embed "backends/ort/passes.txt"
      , 0};
  return absl::StrSplit(kList, '\n',
                        [](std::string_view line) { return !line.empty() && line[0] != '#'; });
}

Outcome Run(std::string_view model, const Feed& inputs, const Session& session,
            const RunOptions& options) {
  SetFills(FillsOf(options));
  Outcome outcome = RunSession(model, inputs, session, options);
  // If the model runs as written, what is missing is something that the optimiser put in.
  if (outcome.kind == Outcome::Kind::kUnsupported && options.optimization != Optimization::kNone &&
      RunSession(model, inputs, {}, {.optimization = Optimization::kNone}).kind ==
          Outcome::Kind::kOutputs) {
    outcome.kind = Outcome::Kind::kRejected;
  }
  return outcome;
}

}  // namespace opdiff::ort
