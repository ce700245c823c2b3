#include "service/findings/case_data.h"

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "wire/messages.h"

namespace opdiff {
namespace {

constexpr int64_t kMaxExpandedBytes = 256 << 20;
constexpr int64_t kSmallCaseElements = 1 << 16;

// Those with bad dims or types are left for FromProto to refuse.
std::vector<TensorType> RecipeTypes(const v1::Case& message) {
  std::vector<TensorType> types;
  const auto add = [&](const google::protobuf::RepeatedPtrField<v1::Tensor>& tensors) {
    for (const v1::Tensor& tensor : tensors) {
      if (!tensor.has_recipe()) continue;
      Dims dims(tensor.dims().begin(), tensor.dims().end());
      const std::optional<DType> dtype = DTypeFromOnnx(tensor.dtype());
      if (dtype && CheckDims(dims).ok()) types.push_back({*dtype, std::move(dims)});
    }
  };
  add(message.inputs());
  add(message.constants());
  for (const v1::Feed& feed : message.session().earlier_feeds()) add(feed.inputs());
  return types;
}

absl::Status Expand(std::vector<v1::Case*> messages, v1::Finding& finding) {
  if (finding.explanation().has_passing_case()) {
    messages.push_back(finding.mutable_explanation()->mutable_passing_case());
  }
  int64_t bytes = 0;
  for (const v1::Case* message : messages) {
    for (const TensorType& type : RecipeTypes(*message)) {
      bytes += ElementCount(type.dims) * SizeOf(type.dtype);
    }
  }
  if (bytes > kMaxExpandedBytes) {
    return TooLarge("the cases of finding ", finding.id(), " have ", bytes,
                    " bytes of data, past the limit of ", kMaxExpandedBytes,
                    "; set `recipes` in the request");
  }
  for (v1::Case* message : messages) {
    if (RecipeTypes(*message).empty()) continue;
    ABSL_ASSIGN_OR_RETURN(Case c, FromProto(*message));
    *message = ToProto(WithoutRecipes(std::move(c)));
  }
  return absl::OkStatus();
}

}  // namespace

Case WithoutRecipes(Case c) {
  const auto forget = [](std::vector<NamedTensor>& leaves) {
    for (NamedTensor& leaf : leaves) {
      // A tensor that may have been written to has no recipe.
      if (leaf.tensor.recipe() != nullptr) leaf.tensor.MutableElements<char>();
    }
  };
  forget(c.inputs);
  forget(c.constants);
  for (Feed& feed : c.session.earlier_feeds) forget(feed);
  return c;
}

int64_t RecipeElements(const v1::Case& message) {
  int64_t elements = 0;
  for (const TensorType& type : RecipeTypes(message)) elements += ElementCount(type.dims);
  return elements;
}

absl::Status ExpandRecipes(v1::GetFindingResponse& found) {
  std::vector<v1::Case*> messages;
  for (v1::Case& example : *found.mutable_examples()) messages.push_back(&example);
  return Expand(std::move(messages), *found.mutable_finding());
}

absl::Status ExpandRecipes(v1::StoredFinding& stored) {
  std::vector<v1::Case*> messages;
  for (auto& example : *stored.mutable_examples()) messages.push_back(example.mutable_case_());
  return Expand(std::move(messages), *stored.mutable_finding());
}

void ExpandSmallRecipes(v1::Finding& finding) {
  if (RecipeElements(finding.explanation().passing_case()) > kSmallCaseElements ||
      !Expand({}, finding).ok()) {
    finding.mutable_explanation()->clear_passing_case();
  }
}

}  // namespace opdiff
