// What the pages ask for, as POST /api/METHOD. Each method is one of the services Triage and
// Campaigns, with its messages in protobuf's JSON form, but for these:
//
//   GetFinding     answers with the view of views.h
//   ExportFinding  answers with a ZIP archive
//   Submit         takes the files of a multipart form, or one as the body; see upload.h
//   GetLimits      answers with the limits of an upload
//   GetSession     answers with the caller's team and role, why each denied method is denied, and
//                  the server's gRPC address
//   SignIn         takes `Authorization: Bearer TOKEN`, and sets a cookie that stands for it
//   SignOut        ends that cookie's session
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "core/status.h"
#include "dashboards/content.h"
#include "service/auth/roles.h"

namespace grpc {
class Channel;
}

namespace opdiff::dashboard {

// Of any request but an upload.
inline constexpr size_t kMaxRequestBytes = size_t{32} << 20;

// The gRPC name of a method of either service.
std::string RpcName(std::string_view method);

Content LimitsContent();
Content SessionContent(const Caller& caller, const std::string& address);

// A method of either service, other than Submit.
absl::StatusOr<Content> Call(const std::shared_ptr<grpc::Channel>& channel, std::string_view method,
                             std::string_view body);

}  // namespace opdiff::dashboard
