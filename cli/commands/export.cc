// `opdiff findings export`: writes a bug report with a script that shows the failure.
#include <filesystem>
#include <iostream>
#include <set>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "cli/commands/commands.h"
#include "cli/output/output.h"
#include "corpus/file.h"
#include "opdiff/v1/triage.grpc.pb.h"
#include "wire/messages.h"
#include "worker/server_connection.h"

namespace opdiff::cli {
namespace {

namespace fs = std::filesystem;

constexpr char kDataSet[] = "test_data_set_0";

bool HoldsExport(const fs::path& folder) {
  return fs::exists(folder / "repro.py") && fs::exists(folder / "report.md") &&
         fs::exists(folder / "case.json");
}

// Removes an earlier export, whose tensors would mix with the new ones. Refuses to replace any
// other file.
absl::Status MakeRoom(const fs::path& folder, const v1::ExportFindingResponse& response) {
  std::set<fs::path> entries = {kDataSet};
  for (const v1::ExportFindingResponse::File& file : response.files()) {
    const fs::path path = fs::path(file.path()).lexically_normal();
    if (path.empty() || path.is_absolute() || path.native().starts_with(".")) {
      return Invalid("the server sent the path '", Printable(file.path()),
                     "'; expected one inside the folder");
    }
    entries.insert(*path.begin());
  }
  if (fs::exists(folder) && !fs::is_directory(folder)) {
    return Invalid("--out ", folder.native(), " is a file; expected a folder");
  }
  const bool replace = HoldsExport(folder);
  // Further data sets would be read as feeds of the new model.
  for (size_t set = 1; fs::exists(folder / absl::StrCat("test_data_set_", set)); ++set) {
    entries.insert(absl::StrCat("test_data_set_", set));
  }
  for (const fs::path& entry : entries) {
    if (replace) {
      fs::remove_all(folder / entry);
    } else if (fs::exists(folder / entry)) {
      return Invalid((folder / entry).native(),
                     " exists and is not part of an earlier export; choose another --out");
    }
  }
  return absl::OkStatus();
}

// The command that this user's own --backends gives for the backend, to be run from any folder.
// Empty if there is none. Nothing that is stored or that a server sends becomes part of it.
std::string OwnCommand(const CommonFlags& common, const std::string& backend) {
  for (std::string_view spec : common.backends) {
    if (!absl::ConsumePrefix(&spec, backend + "=exec:")) continue;
    const std::string folder = absl::StrReplaceAll(fs::current_path().native(), {{"'", R"('\'')"}});
    return absl::StrCat("cd '", folder, "' || exit; ", spec);
  }
  return "";
}

}  // namespace

absl::StatusOr<int> ExportFinding(const CommonFlags& common, const ExportFlags& flags) {
  if (flags.out.empty()) return Invalid("--out is empty; expected a folder");
  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection, ServerConnection::OpenExisting(common));
  v1::ExportFindingRequest request;
  request.set_id(ToUtf8(flags.id));
  if (!common.backends.empty()) {
    v1::GetFindingRequest get;
    get.set_id(request.id());
    get.set_recipes(true);
    ABSL_ASSIGN_OR_RETURN(const auto found, connection.Call(&v1::Triage::Stub::GetFinding, get));
    request.set_backend_command(ToUtf8(OwnCommand(common, found.finding().backend())));
  }
  ABSL_ASSIGN_OR_RETURN(const auto response,
                        connection.Call(&v1::Triage::Stub::ExportFinding, request));
  const fs::path folder = flags.out;
  ABSL_RETURN_IF_ERROR(MakeRoom(folder, response));
  // A test folder has it even if the model has no inputs and no right answer.
  fs::create_directories(folder / kDataSet);
  std::vector<std::string> paths;
  for (const v1::ExportFindingResponse::File& file : response.files()) {
    const fs::path path = folder / fs::path(file.path()).lexically_normal();
    ABSL_RETURN_IF_ERROR(WriteFile(path, file.content()));
    paths.push_back(file.path());
    if (!common.json) std::cout << Printable(path) << "\n";
  }
  if (common.json) PrintJson({{"out", flags.out}, {"files", paths}});
  return 0;
}

}  // namespace opdiff::cli
