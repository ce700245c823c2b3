#include "corpus/tensor_files.h"

#include "corpus/file.h"
#include "corpus/npy.h"
#include "corpus/size_limits.h"
#include "onnx/onnx_pb.h"
#include "ops/outline.h"
#include "ops/simulate/arithmetic.h"
#include "wire/onnx_import.h"

namespace opdiff {

absl::StatusOr<Tensor> ReadTensor(const std::string& path) {
  if (!path.ends_with(".pb")) return ReadNpy(path);
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  ABSL_RETURN_IF_ERROR(CheckMessageParts(bytes, *onnx::TensorProto::descriptor()));
  onnx::TensorProto proto;
  if (bytes.empty() || !proto.ParseFromString(bytes)) return Invalid("not a binary ONNX tensor");
  return ImportTensor(proto);
}

absl::Status Record(const std::vector<NamedTensor>& seen, Case& c) {
  if (seen.empty()) return absl::OkStatus();
  c.outputs.clear();
  c.recorded_tolerance = {};
  for (const auto& [name, tensor] : seen) c.outputs.push_back({name, tensor});
  ABSL_RETURN_IF_ERROR(CheckWiring(c));
  // NumPy lacks bfloat16 and the narrow types, so such values are saved in wider ones.
  const absl::StatusOr<Outline> outline = OutlineOf(c);
  for (Output& output : c.outputs) {
    if (!outline.ok() || !outline->types.contains(output.name)) continue;
    const DType dtype = outline->types.at(output.name).dtype;
    const bool rounds = dtype == DType::kBFloat16 && output.recorded->dtype() == DType::kFloat32;
    output.recorded =
        rounds ? Converted(*output.recorded, dtype) : FromNpyType(*output.recorded, dtype);
  }
  return absl::OkStatus();
}

}  // namespace opdiff
