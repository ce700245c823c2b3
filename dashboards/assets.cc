#include "dashboards/assets.h"

#include "absl/types/span.h"

namespace opdiff::dashboard {
namespace {

constexpr char kHtml[] = "text/html; charset=utf-8";
constexpr char kCss[] = "text/css; charset=utf-8";
constexpr char kScript[] = "text/javascript; charset=utf-8";
constexpr char kSvg[] = "image/svg+xml";

constexpr unsigned char kIndex[] = {
#embed "dashboards/web/index.html"
};
constexpr unsigned char kStyle[] = {
#embed "dashboards/web/style.css"
};
constexpr unsigned char kIcon[] = {
#embed "dashboards/web/icon.svg"
};
constexpr unsigned char kApi[] = {
#embed "dashboards/web/api.js"
};
constexpr unsigned char kApp[] = {
#embed "dashboards/web/app.js"
};
constexpr unsigned char kBulk[] = {
#embed "dashboards/web/bulk.js"
};
constexpr unsigned char kCampaign[] = {
#embed "dashboards/web/campaign.js"
};
constexpr unsigned char kCampaigns[] = {
#embed "dashboards/web/campaigns.js"
};
constexpr unsigned char kChart[] = {
#embed "dashboards/web/chart.js"
};
constexpr unsigned char kConnection[] = {
#embed "dashboards/web/connection.js"
};
constexpr unsigned char kDom[] = {
#embed "dashboards/web/dom.js"
};
constexpr unsigned char kDraft[] = {
#embed "dashboards/web/draft.js"
};
constexpr unsigned char kErrorPlot[] = {
#embed "dashboards/web/error_plot.js"
};
constexpr unsigned char kFiles[] = {
#embed "dashboards/web/files.js"
};
constexpr unsigned char kFinding[] = {
#embed "dashboards/web/finding.js"
};
constexpr unsigned char kGraph[] = {
#embed "dashboards/web/graph.js"
};
constexpr unsigned char kList[] = {
#embed "dashboards/web/list.js"
};
constexpr unsigned char kLive[] = {
#embed "dashboards/web/live.js"
};
constexpr unsigned char kMatrix[] = {
#embed "dashboards/web/matrix.js"
};
constexpr unsigned char kPatch[] = {
#embed "dashboards/web/patch.js"
};
constexpr unsigned char kSession[] = {
#embed "dashboards/web/session.js"
};
constexpr unsigned char kSubmit[] = {
#embed "dashboards/web/submit.js"
};
constexpr unsigned char kTensors[] = {
#embed "dashboards/web/tensors.js"
};
constexpr unsigned char kTriage[] = {
#embed "dashboards/web/triage.js"
};

struct Asset {
  std::string_view path;
  const char* type;
  absl::Span<const unsigned char> bytes;
};

constexpr Asset kAssets[] = {
    {"/index.html", kHtml, kIndex},
    {"/style.css", kCss, kStyle},
    {"/icon.svg", kSvg, kIcon},
    {"/api.js", kScript, kApi},
    {"/app.js", kScript, kApp},
    {"/bulk.js", kScript, kBulk},
    {"/campaign.js", kScript, kCampaign},
    {"/campaigns.js", kScript, kCampaigns},
    {"/chart.js", kScript, kChart},
    {"/connection.js", kScript, kConnection},
    {"/dom.js", kScript, kDom},
    {"/draft.js", kScript, kDraft},
    {"/error_plot.js", kScript, kErrorPlot},
    {"/files.js", kScript, kFiles},
    {"/finding.js", kScript, kFinding},
    {"/graph.js", kScript, kGraph},
    {"/list.js", kScript, kList},
    {"/live.js", kScript, kLive},
    {"/matrix.js", kScript, kMatrix},
    {"/patch.js", kScript, kPatch},
    {"/session.js", kScript, kSession},
    {"/submit.js", kScript, kSubmit},
    {"/tensors.js", kScript, kTensors},
    {"/triage.js", kScript, kTriage},
};

}  // namespace

bool IsPage(std::string_view path) {
  return path == "/" || path == "/matrix" || path == "/submit" || path == "/campaigns" ||
         path.starts_with("/finding/") || path.starts_with("/campaign/");
}

absl::StatusOr<Content> FindAsset(std::string_view path) {
  for (const Asset& asset : kAssets) {
    if (asset.path == (IsPage(path) ? "/index.html" : path)) {
      return Content{asset.type, {asset.bytes.begin(), asset.bytes.end()}};
    }
  }
  return absl::NotFoundError(absl::StrCat("there is no page ", path, "; the findings are at /"));
}

}  // namespace opdiff::dashboard
