// Tensors and cases as opdiff.v1 messages. Reading one checks it: it may come from anywhere.
#pragma once

#include <string>
#include <string_view>

#include "core/case.h"
#include "opdiff/v1/case.pb.h"

namespace opdiff {

v1::Tensor ToProto(const Tensor& tensor, std::string_view name = "");
absl::StatusOr<Tensor> FromProto(const v1::Tensor& message);

v1::Feed ToProto(const Feed& feed);
absl::StatusOr<Feed> FromProto(const v1::Feed& message);

// Inputs, constants and feeds that have a recipe are written as that.
v1::Case ToProto(const Case& c);
absl::StatusOr<Case> FromProto(const v1::Case& message);

// Text for a `string` field, which protobuf refuses unless it is UTF-8. Other bytes are escaped.
std::string ToUtf8(std::string_view text);

}  // namespace opdiff
