#include "dashboards/upload.h"

#include <algorithm>
#include <mutex>

#include "checker/shipped_runs.h"
#include "corpus/bundle.h"
#include "dashboards/views.h"
#include "ops/evaluation_quota.h"
#include "service/rpc/file_cases.h"

namespace opdiff::dashboard {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxDepth = 32;

absl::Status NotStored() {
  return absl::ErrnoToStatus(errno, "the server cannot store the upload in its $TMPDIR");
}

// How many cases from the first on are the feeds of one model.
size_t CountFeeds(absl::Span<const LoadedCase> cases) {
  size_t count = 1;
  while (count < std::min(cases.size(), kMaxEarlierFeeds) && cases[0].value.ok() &&
         cases[count].value.ok() && SameModel(*cases[0].value, *cases[count].value)) {
    ++count;
  }
  return count;
}

absl::StatusOr<v1::SubmitResponse> SubmitFeeds(Server& server, absl::Span<const LoadedCase> feeds,
                                               v1::SessionUse sessions) {
  v1::SubmitRequest request;
  request.set_sessions(sessions);
  std::vector<Case> cases;
  for (const LoadedCase& loaded : feeds) {
    ABSL_ASSIGN_OR_RETURN(cases.emplace_back(), loaded.value);
  }
  return server.Submit(request, cases);
}

void SubmitCases(Server& server, LoadedFile& file, View& cases) {
  const v1::SessionUse sessions = PrepareSessions(file);
  for (absl::Span<const LoadedCase> rest = file.cases;
       !rest.empty() && !EvaluationQuota::Cancelled();) {
    const absl::Span<const LoadedCase> feeds = rest.first(CountFeeds(rest));
    rest.remove_prefix(feeds.size());
    const absl::StatusOr<v1::SubmitResponse> response = SubmitFeeds(server, feeds, sessions);
    for (int i = 0; i < std::ssize(feeds); ++i) {
      View& view = cases.emplace_back();
      if (response.ok()) {
        view = MessageView(response->reports(i));
        view["notes"] = feeds[i].value->notes;
      } else {
        view["error"] = response.status().message();
        view["unsupported"] = absl::IsUnimplemented(response.status());
      }
      view["path"] = file.path;
      view["name"] = feeds[i].name;
      view["drawn"] = feeds[i].drawn;
    }
  }
}

}  // namespace

absl::Status Upload::Begin(std::string_view path) {
  ABSL_RETURN_IF_ERROR(Close());
  if (++files_ > kMaxUploadFiles)
    return TooLarge("an upload has at most ", kMaxUploadFiles, " files");
  const fs::path relative(path);
  if (!relative.has_filename() || relative.has_root_path() ||
      std::ranges::count(relative, "..") > 0 || absl::StrContains(path, '\0') ||
      std::ranges::distance(relative) > kMaxDepth) {
    return Invalid("a file is named '", path, "'; expected a relative path without '..'");
  }
  const fs::path whole = folder_.path() / relative;
  std::error_code error;
  if (fs::exists(whole, error)) return Invalid("two files are named '", path, "'");
  fs::create_directories(whole.parent_path(), error);
  file_.open(whole, std::ios::binary);
  return file_ ? absl::OkStatus() : Invalid("the server cannot store a file named '", path, "'");
}

absl::Status Upload::Append(std::string_view bytes) {
  bytes_ += std::ssize(bytes);
  if (bytes_ > kMaxUploadBytes)
    return TooLarge("an upload has at most ", kMaxUploadBytes, " bytes");
  return file_.write(bytes.data(), std::ssize(bytes)) ? absl::OkStatus() : NotStored();
}

absl::Status Upload::Close() {
  if (file_.is_open()) file_.close();
  return file_ ? absl::OkStatus() : NotStored();
}

absl::StatusOr<Content> Upload::Submit(Server& server, const std::function<bool()>& cancelled) try {
  ABSL_RETURN_IF_ERROR(Close());
  // A real model costs more than the server lets a call cost, so uploads take turns instead.
  static std::mutex turn;
  const std::scoped_lock lock(turn);
  const EvaluationQuota quota(0, cancelled);
  std::vector<LoadedFile> files = LoadBundle(folder_.path());
  if (files.empty()) return Invalid("found no model or test among the files");
  if (files.size() == 1 && !files[0].status.ok()) return Invalid(files[0].status.message());
  View answer = {{"cases", View::array()}, {"unread", View::array()}};
  for (LoadedFile& file : files) {
    if (file.status.ok()) {
      SubmitCases(server, file, answer["cases"]);
    } else {
      answer["unread"].push_back({{"path", file.path}, {"error", file.status.message()}});
    }
  }
  return JsonContent(answer);
} catch (const fs::filesystem_error& error) {
  return Invalid("the files cannot be arranged as a test: ", error.code().message());
}

}  // namespace opdiff::dashboard
