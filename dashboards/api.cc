#include "dashboards/api.h"

#include <algorithm>
#include "checker/shipped_runs.h"
#include "corpus/load.h"
#include "dashboards/views.h"
#include "dashboards/zip.h"
#include "google/protobuf/json/json.h"
#include "opdiff/v1/campaigns.grpc.pb.h"
#include "opdiff/v1/triage.grpc.pb.h"
#include "service/rpc/file_cases.h"
#include "wire/rpc.h"

namespace opdiff::dashboard {
namespace {

using Channel = std::shared_ptr<grpc::Channel>;
using Stub = v1::Triage::Stub;
using Campaigns = v1::Campaigns::Stub;

constexpr std::string_view kCampaignMethods[] = {"ListCampaigns", "GetCampaign", "CreateCampaign",
                                                 "UpdateCampaign"};

template <typename Service, typename Request, typename Response>
absl::StatusOr<Response> Forward(const Channel& channel,
                                 grpc::Status (Service::*method)(grpc::ClientContext*,
                                                                 const Request&, Response*),
                                 std::string_view json) {
  Request request;
  ABSL_RETURN_IF_ERROR(google::protobuf::json::JsonStringToMessage(json, &request));
  return Rpc(channel, method, request);
}

Content JsonContent(std::string text) { return {"application/json", std::move(text)}; }

Content JsonContent(const View& view) {
  return JsonContent(view.dump(-1, ' ', false, View::error_handler_t::replace));
}

template <typename Response>
absl::StatusOr<Content> AsItIs(const absl::StatusOr<Response>& response) {
  ABSL_RETURN_IF_ERROR(response.status());
  return JsonContent(MessageJson(*response));
}

absl::StatusOr<Content> GetFinding(const Channel& channel, std::string_view json) {
  v1::GetFindingRequest request;
  ABSL_RETURN_IF_ERROR(google::protobuf::json::JsonStringToMessage(json, &request));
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

// The cases are the feeds of one model.
absl::StatusOr<v1::SubmitResponse> SubmitCases(const Channel& channel,
                                               absl::Span<const LoadedCase> cases,
                                               v1::SessionUse sessions) {
  v1::SubmitRequest request;
  request.set_sessions(sessions);
  for (const LoadedCase& loaded : cases) {
    ABSL_RETURN_IF_ERROR(loaded.value.status());
    *request.add_cases() = ToProto(*loaded.value);
  }
  return Rpc(channel, &Stub::Submit, request);
}

size_t CountFeeds(absl::Span<const LoadedCase> cases) {
  size_t count = 1;
  while (count < std::min(cases.size(), kMaxEarlierFeeds) && cases[0].value.ok() &&
         cases[count].value.ok() && SameModel(*cases[0].value, *cases[count].value)) {
    ++count;
  }
  return count;
}

// For each case of the file its name, with its notes and answers or else an error.
absl::StatusOr<Content> Submit(const Channel& channel, std::string_view bytes) {
  LoadedFile file = LoadBytes("upload", bytes);
  if (!file.status.ok()) return Invalid(file.status.message());
  const v1::SessionUse sessions = PrepareSessions(file);
  View cases = View::array();
  for (absl::Span<const LoadedCase> rest = file.cases; !rest.empty();) {
    const absl::Span<const LoadedCase> feeds = rest.first(CountFeeds(rest));
    rest.remove_prefix(feeds.size());
    const absl::StatusOr<v1::SubmitResponse> response = SubmitCases(channel, feeds, sessions);
    for (int i = 0; i < std::ssize(feeds); ++i) {
      View& view = cases.emplace_back();
      if (response.ok()) {
        view = MessageView(response->reports(i));
        view["notes"] = feeds[i].value->notes;
      } else {
        view["error"] = response.status().message();
        view["unsupported"] = absl::IsUnimplemented(response.status());
      }
      view["name"] = feeds[i].name;
    }
  }
  return JsonContent(View{{"dialect", file.dialect}, {"cases", cases}});
}

}  // namespace

std::string RpcName(std::string_view method) {
  const bool campaigns = std::ranges::count(kCampaignMethods, method) > 0;
  return absl::StrCat("/opdiff.v1.", campaigns ? "Campaigns/" : "Triage/", method);
}

Content LimitsContent() { return JsonContent(View{{"maxUploadBytes", kMaxUploadBytes}}); }

Content SessionContent(const Caller& caller) {
  const auto& triage = *v1::SubmitRequest::descriptor()->file()->FindServiceByName("Triage");
  std::vector<std::string> methods(std::begin(kCampaignMethods), std::end(kCampaignMethods));
  for (int i = 0; i < triage.method_count(); ++i) methods.emplace_back(triage.method(i)->name());
  View denied = View::object();
  for (const std::string& method : methods) {
    const absl::Status permitted = Permit(caller, RpcName(method));
    if (!permitted.ok()) denied[method] = permitted.message();
  }
  return JsonContent(
      View{{"team", caller.team}, {"role", RoleName(caller.role)}, {"denied", denied}});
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
  if (method == "Submit") return Submit(channel, body);
  return absl::NotFoundError(absl::StrCat("there is no method '", method, "'"));
}

}  // namespace opdiff::dashboard
