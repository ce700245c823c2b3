// Messages as JSON that a page can draw without knowing how tensors are stored.
#pragma once

#include <string>

#include "core/status.h"
#include "dashboards/content.h"
#include "nlohmann/json.hpp"
#include "opdiff/v1/triage.pb.h"

namespace opdiff::dashboard {

using View = nlohmann::json;

// Protobuf's JSON form, with every field present and 64-bit integers as numbers.
std::string MessageJson(const google::protobuf::Message& message);
View MessageView(const google::protobuf::Message& message);

// The response, with each tensor as {name, type, dims, size, values} where the values are text,
// each case with the types of its intermediate values, and the explanation in words.
absl::StatusOr<View> FindingView(const v1::GetFindingResponse& response);

Content JsonContent(const View& view);

}  // namespace opdiff::dashboard
