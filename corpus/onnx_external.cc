#include "corpus/onnx_external.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "corpus/file.h"
#include "onnx/onnx_pb.h"

namespace opdiff {
namespace {

namespace fs = std::filesystem;

struct Extent {
  std::string location;
  uint64_t offset = 0;
  std::optional<uint64_t> length;
};

absl::StatusOr<Extent> ExtentOf(const onnx::TensorProto& tensor) {
  Extent extent;
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") extent.location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    uint64_t& number = entry.key() == "offset" ? extent.offset : extent.length.emplace();
    if (!absl::SimpleAtoi(entry.value(), &number)) {
      return Invalid("the external data's ", entry.key(), " is '", entry.value().substr(0, 40),
                     "'; expected a number of bytes");
    }
  }
  if (extent.location.empty()) return Invalid("the external data has no location");
  return extent;
}

absl::StatusOr<fs::path> FileWithin(const fs::path& folder, const std::string& location) {
  const fs::path relative(location);
  if (relative.has_root_path() || std::ranges::find(relative, "..") != relative.end()) {
    return Invalid("expected a relative path, without '..', within the model's folder");
  }
  const absl::StatusOr<std::string> path = PathWithin(folder, location);
  if (!path.ok()) return Invalid(path.status().message());
  if (std::error_code error; !fs::is_regular_file(*path, error)) {
    return Invalid("expected a regular file");
  }
  return *path;
}

absl::StatusOr<std::string> ReadExtent(const fs::path& folder, const Extent& extent,
                                       const TensorType& type) {
  ABSL_ASSIGN_OR_RETURN(const fs::path path, FileWithin(folder, extent.location));
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  if (error) return Invalid("cannot be read: ", error.message());
  const uint64_t needed = ElementCount(type.dims) * SizeOf(type.dtype);
  const uint64_t rest = size - std::min(size, extent.offset);
  // A length of 0 is how some writers leave it out.
  const uint64_t length =
      extent.length.value_or(0) == 0 && needed > 0 ? rest : extent.length.value_or(0);
  if (std::min(length, rest) != needed || length > rest) {
    return Invalid(length, " bytes from offset ", extent.offset, " of ", size, " for ",
                   ToString(type), "; expected ", needed, " within the file");
  }
  std::string bytes(needed, '\0');
  std::ifstream file(path, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(size - rest));
  if (!file.read(bytes.data(), std::ssize(bytes))) return Invalid("cannot be read");
  return bytes;
}

absl::Status Embed(onnx::TensorProto& tensor, Reading& reading) {
  const std::optional<DType> dtype = DTypeFromOnnx(tensor.data_type());
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return absl::OkStatus();
  tensor.clear_data_location();
  // Importing the tensor names the type that it lacks.
  if (!dtype) return absl::OkStatus();
  const TensorType type{*dtype, {tensor.dims().begin(), tensor.dims().end()}};
  ABSL_RETURN_IF_ERROR(CheckDims(type.dims));
  ABSL_RETURN_IF_ERROR(reading.Charge(ElementCount(type.dims)));
  ABSL_ASSIGN_OR_RETURN(const Extent extent, ExtentOf(tensor));
  const fs::path folder = fs::path(reading.path()).parent_path();
  const std::string place = absl::StrCat(
      "external data '", absl::Utf8SafeCHexEscape(extent.location.substr(0, 200)), "'");
  ABSL_ASSIGN_OR_RETURN(*tensor.mutable_raw_data(), At(place, ReadExtent(folder, extent, type)));
  return absl::OkStatus();
}

absl::Status EmbedInNodes(google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes,
                          Reading& reading) {
  for (onnx::NodeProto& node : nodes) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (!attribute.has_t()) continue;
      ABSL_RETURN_IF_ERROR(
          At(absl::StrCat("attribute '", attribute.name(), "' of ", node.op_type()),
             Embed(*attribute.mutable_t(), reading)));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status EmbedExternalData(onnx::ModelProto& model, Reading& reading) {
  // Importing the model then refuses any such tensor.
  if (reading.path().empty()) return absl::OkStatus();
  for (onnx::TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) {
    ABSL_RETURN_IF_ERROR(
        At(absl::StrCat("initializer '", tensor.name(), "'"), Embed(tensor, reading)));
  }
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    ABSL_RETURN_IF_ERROR(EmbedInNodes(*function.mutable_node(), reading));
  }
  return EmbedInNodes(*model.mutable_graph()->mutable_node(), reading);
}

}  // namespace opdiff
