#include "backends/ort/self_contained.h"

#include <vector>

#include "backends/weight_file.h"
#include "google/protobuf/message.h"
#include "onnx/onnx_pb.h"

namespace opdiff::ort {
namespace {

using google::protobuf::FieldDescriptor;

bool IsInWeightFile(const onnx::TensorProto& tensor) {
  int locations = 0;
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() != "location") continue;
    if (!FindWeightFile(std::string(entry.value())).ok()) return false;
    ++locations;
  }
  return locations == 1;
}

// By reflection, since tensors also lie in attributes, sparse tensors, subgraphs and functions.
bool NamesOtherFile(const google::protobuf::Message& message) {
  if (const auto* tensor = google::protobuf::DynamicCastMessage<onnx::TensorProto>(&message)) {
    return tensor->data_location() == onnx::TensorProto::EXTERNAL && !IsInWeightFile(*tensor);
  }
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) continue;
    if (!field->is_repeated()) {
      if (NamesOtherFile(reflection.GetMessage(message, field))) return true;
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      if (NamesOtherFile(reflection.GetRepeatedMessage(message, field, i))) return true;
    }
  }
  return false;
}

}  // namespace

absl::Status CheckSelfContained(std::string_view model) {
  // External data is named under this key, so most models need no parsing.
  if (model.find("location") == std::string_view::npos) return absl::OkStatus();
  onnx::ModelProto parsed;
  if (!parsed.ParseFromString(model)) return Invalid("the model is no onnx.ModelProto");
  if (!NamesOtherFile(parsed)) return absl::OkStatus();
  return Unsupported("external data is not read for a model that was sent");
}

}  // namespace opdiff::ort
