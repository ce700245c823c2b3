// What the pages ask for, as POST /api/METHOD. Each method is one of the Triage service, with its
// messages in protobuf's JSON form, but for these:
//
//   GetFinding     answers with the view of views.h
//   ExportFinding  answers with a ZIP archive
//   Submit         takes the bytes of a test file
//   GetLimits      answers with kMaxUploadBytes
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "core/status.h"
#include "dashboards/content.h"

namespace grpc {
class Channel;
}

namespace opdiff::dashboard {

inline constexpr size_t kMaxUploadBytes = size_t{32} << 20;

absl::StatusOr<Content> Call(const std::shared_ptr<grpc::Channel>& triage, std::string_view method,
                             std::string_view body);

}  // namespace opdiff::dashboard
