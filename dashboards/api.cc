#include "dashboards/api.h"

#include <algorithm>

#include "dashboards/upload.h"
#include "dashboards/views.h"
#include "dashboards/zip.h"
#include "google/protobuf/json/json.h"
#include "opdiff/v1/campaigns.grpc.pb.h"
#include "opdiff/v1/triage.grpc.pb.h"
#include "wire/rpc.h"

namespace opdiff::dashboard {
namespace {

using Channel = std::shared_ptr<grpc::Channel>;
using Stub = v1::Triage::Stub;
using Campaigns = v1::Campaigns::Stub;

constexpr std::string_view kCampaignMethods[] = {"ListCampaigns", "GetCampaign", "CreateCampaign",
                                                 "UpdateCampaign"};

// The parser's own words are about its syntax, and would mean nothing on a page.
absl::Status Parse(std::string_view json, google::protobuf::Message& request) {
  if (google::protobuf::json::JsonStringToMessage(json, &request).ok()) return absl::OkStatus();
  return Invalid("a value is malformed or out of range for ", request.GetDescriptor()->name());
}

template <typename Service, typename Request, typename Response>
absl::StatusOr<Response> Forward(const Channel& channel,
                                 grpc::Status (Service::*method)(grpc::ClientContext*,
                                                                 const Request&, Response*),
                                 std::string_view json) {
  Request request;
  ABSL_RETURN_IF_ERROR(Parse(json, request));
  return Rpc(channel, method, request);
}

template <typename Response>
absl::StatusOr<Content> AsItIs(const absl::StatusOr<Response>& response) {
  ABSL_RETURN_IF_ERROR(response.status());
  return Content{"application/json", MessageJson(*response)};
}

absl::StatusOr<Content> GetFinding(const Channel& channel, std::string_view json) {
  v1::GetFindingRequest request;
  ABSL_RETURN_IF_ERROR(Parse(json, request));
  request.set_recipes(true);
  ABSL_ASSIGN_OR_RETURN(const auto found, Rpc(channel, &Stub::GetFinding, request));
  ABSL_ASSIGN_OR_RETURN(const View view, FindingView(found));
  return JsonContent(view);
}

absl::StatusOr<Content> ExportFinding(const Channel& channel, std::string_view json) {
  ABSL_ASSIGN_OR_RETURN(const auto exported, Forward(channel, &Stub::ExportFinding, json));
  ZipWriter zip;
  for (const auto& file : exported.files()) zip.Add(file.path(), file.content());
  return Content{"application/zip", std::move(zip).Finish()};
}

}  // namespace

std::string RpcName(std::string_view method) {
  const bool campaigns = std::ranges::count(kCampaignMethods, method) > 0;
  return absl::StrCat("/opdiff.v1.", campaigns ? "Campaigns/" : "Triage/", method);
}

Content LimitsContent() {
  return JsonContent(
      View{{"maxUploadBytes", kMaxUploadBytes}, {"maxUploadFiles", kMaxUploadFiles}});
}

Content SessionContent(const Caller& caller, const std::string& address) {
  const auto& triage = *v1::SubmitRequest::descriptor()->file()->FindServiceByName("Triage");
  std::vector<std::string> methods(std::begin(kCampaignMethods), std::end(kCampaignMethods));
  for (int i = 0; i < triage.method_count(); ++i) methods.emplace_back(triage.method(i)->name());
  View denied = View::object();
  for (const std::string& method : methods) {
    const absl::Status permitted = Permit(caller, RpcName(method));
    if (!permitted.ok()) denied[method] = permitted.message();
  }
  return JsonContent(View{{"team", caller.team},
                          {"role", RoleName(caller.role)},
                          {"denied", denied},
                          {"address", address}});
}

absl::StatusOr<Content> Call(const Channel& channel, std::string_view method,
                             std::string_view body) {
  if (method == "ListFindings") return AsItIs(Forward(channel, &Stub::ListFindings, body));
  if (method == "UpdateFinding") return AsItIs(Forward(channel, &Stub::UpdateFinding, body));
  if (method == "UpdateFindings") return AsItIs(Forward(channel, &Stub::UpdateFindings, body));
  if (method == "Recheck") return AsItIs(Forward(channel, &Stub::Recheck, body));
  if (method == "GetMatrix") return AsItIs(Forward(channel, &Stub::GetMatrix, body));
  if (method == "ListCampaigns") return AsItIs(Forward(channel, &Campaigns::ListCampaigns, body));
  if (method == "GetCampaign") return AsItIs(Forward(channel, &Campaigns::GetCampaign, body));
  if (method == "CreateCampaign") return AsItIs(Forward(channel, &Campaigns::CreateCampaign, body));
  if (method == "UpdateCampaign") return AsItIs(Forward(channel, &Campaigns::UpdateCampaign, body));
  if (method == "CountFindings") return AsItIs(Forward(channel, &Stub::CountFindings, body));
  if (method == "DumpFindings") return AsItIs(Forward(channel, &Stub::DumpFindings, body));
  if (method == "GetFinding") return GetFinding(channel, body);
  if (method == "ExportFinding") return ExportFinding(channel, body);
  return absl::NotFoundError(absl::StrCat("there is no method '", method, "'"));
}

}  // namespace opdiff::dashboard
