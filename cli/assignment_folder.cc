#include "cli/assignment_folder.h"

#include <algorithm>
#include <map>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "checker/oracle.h"
#include "cli/output/output.h"
#include "corpus/file.h"
#include "corpus/json/case_json.h"
#include "corpus/npy.h"
#include "corpus/size_limits.h"
#include "corpus/tensor_files.h"
#include "corpus/writers.h"
#include "google/protobuf/json/json.h"
#include "re2/re2.h"
#include "service/storage/state.h"
#include "wire/messages.h"
#include "wire/onnx_import.h"

namespace opdiff::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kManifestVersion = 1;
constexpr char kCaseFile[] = "case.json";
constexpr char kDataSet[] = "test_data_set_0";

constexpr std::pair<std::string_view, v1::CaseResult::Kind> kReports[] = {
    {"error.txt", v1::CaseResult::KIND_REJECTED},
    {"crash.txt", v1::CaseResult::KIND_CRASH},
    {"timeout.txt", v1::CaseResult::KIND_TIMEOUT},
    {"unsupported.txt", v1::CaseResult::KIND_UNSUPPORTED},
};

// What a device has left in a test folder, or in its data set.
struct Leavings {
  std::map<int, fs::path> outputs;
  fs::path report;
  v1::CaseResult::Kind kind = v1::CaseResult::KIND_OUTPUTS;
};

absl::StatusOr<Leavings> FindLeavings(const fs::path& test) {
  static const LazyRE2 kOutput = {R"(output_(\d{1,6})\.(?:pb|npy))"};
  const auto both = [&](const fs::path& first, const fs::path& second) {
    return Invalid("it has both ", first.lexically_relative(test).string(), " and ",
                   second.lexically_relative(test).string(), "; keep one");
  };
  Leavings found;
  for (const fs::path& folder : {test, test / kDataSet}) {
    if (!fs::is_directory(folder)) continue;
    for (const fs::path& path : fs::directory_iterator(folder)) {
      const std::string name = absl::AsciiStrToLower(path.filename().string());
      const auto* report =
          std::ranges::find_if(kReports, [&](const auto& one) { return one.first == name; });
      if (int number = 0; RE2::FullMatch(name, *kOutput, &number)) {
        if (!found.outputs.emplace(number, path).second) return both(found.outputs[number], path);
      } else if (report != std::end(kReports)) {
        if (!found.report.empty()) return both(found.report, path);
        found.report = path;
        found.kind = report->second;
      } else if (name.starts_with("output") && (name.ends_with(".pb") || name.ends_with(".npy"))) {
        return Invalid("it has ", path.filename().string(),
                       "; expected a name such as output_0.pb or output_0.npy");
      }
    }
  }
  if (!found.report.empty() && !found.outputs.empty()) {
    return both(found.report, found.outputs.begin()->second);
  }
  return found;
}

absl::StatusOr<std::string> ReadReport(const fs::path& path) {
  ABSL_ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  if (!text.empty()) ABSL_RETURN_IF_ERROR(CheckIsText(text));
  std::erase(text, '\r');
  return ToUtf8(absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF")));
}

// An output of a type that NumPy lacks comes in a wider one that holds it exactly.
Tensor InMeantType(Tensor tensor, const Case& c, size_t index) {
  const auto holds = [&](DType dtype) {
    return FromNpyType(tensor, dtype).dtype() != tensor.dtype();
  };
  if (std::ranges::none_of(kEveryType.List(), holds)) return tensor;
  const Oracle oracle(c);
  if (!oracle.status().ok() || index >= oracle.expected().size()) return tensor;
  return FromNpyType(tensor, oracle.expected()[index].dtype());
}

absl::StatusOr<Tensor> ReadOutput(const fs::path& path, const Case& c, size_t index) {
  if (absl::AsciiStrToLower(path.extension().string()) == ".npy") {
    ABSL_ASSIGN_OR_RETURN(Tensor tensor, ReadNpy(path));
    return InMeantType(std::move(tensor), c, index);
  }
  return ReadTensor(path);
}

}  // namespace

absl::Status CheckUnused(const fs::path& folder) {
  if (folder.empty()) return Invalid("the name of the folder to write is empty");
  if (!fs::exists(folder) || (fs::is_directory(folder) && fs::is_empty(folder))) {
    return absl::OkStatus();
  }
  return Invalid(folder.string(), " is in use; expected a new or empty folder");
}

absl::Status WriteManifest(const fs::path& folder, const v1::DescribeResponse& device) {
  const Json manifest = {{"version", kManifestVersion}, {"device", Json::parse(ToColumn(device))}};
  return WriteFile(folder / kManifestFile, manifest.dump(2) + "\n");
}

absl::StatusOr<v1::DescribeResponse> ReadManifest(const fs::path& folder) {
  const std::string path = folder / kManifestFile;
  if (!fs::exists(path)) {
    return Invalid(path, " is missing; expected a folder that `opdiff generate` or ",
                   "`opdiff submit --follow-ups` wrote");
  }
  ABSL_ASSIGN_OR_RETURN(const std::string text, At(path, ReadFile(path)));
  ABSL_RETURN_IF_ERROR(At(path, CheckJsonParts(text)));
  const auto shallow = [](int depth, Json::parse_event_t, const Json&) { return depth < 16; };
  const Json manifest = Json::parse(text, shallow, /*allow_exceptions=*/false);
  if (!manifest.is_object() || !manifest.contains("version") || !manifest.contains("device")) {
    return Invalid(path, ": expected a JSON object with a version and a device");
  }
  if (manifest["version"] != kManifestVersion) {
    return Invalid(path, ": version ", Dump(manifest["version"]), "; expected ", kManifestVersion);
  }
  v1::DescribeResponse device;
  ABSL_RETURN_IF_ERROR(
      At(path, google::protobuf::json::JsonStringToMessage(Dump(manifest["device"]), &device)));
  return device;
}

absl::Status WriteAssignment(const fs::path& folder, int64_t number,
                             const v1::Assignment& assignment) {
  ABSL_ASSIGN_OR_RETURN(const Case c, FromProto(assignment.case_()));
  onnx::ModelProto model;
  if (!model.ParseFromString(assignment.model().model())) {
    return Invalid("an assignment's model is not a binary ONNX model");
  }
  std::vector<TestFile> files = OnnxTestFiles(c, model, {});
  files.push_back({kCaseFile, WriteCaseJson(c)});
  const fs::path test = folder / absl::StrFormat("case_%06d", number);
  // A case without inputs needs a place for its outputs too.
  fs::create_directories(test / kDataSet);
  for (const TestFile& file : files) {
    ABSL_RETURN_IF_ERROR(WriteFile(test / file.path, file.content));
  }
  return absl::OkStatus();
}

std::vector<fs::path> ListAssignments(const fs::path& folder) {
  std::vector<fs::path> tests;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory() && entry.path().filename().string().starts_with("case_")) {
      tests.push_back(entry.path());
    }
  }
  std::ranges::sort(tests);
  return tests;
}

absl::StatusOr<std::optional<v1::SubmitResultsRequest::Result>> ReadResult(const fs::path& test) {
  ABSL_ASSIGN_OR_RETURN(const Leavings found, FindLeavings(test));
  if (found.report.empty() && found.outputs.empty()) return std::nullopt;
  ABSL_ASSIGN_OR_RETURN(const std::string text, At(kCaseFile, ReadFile(test / kCaseFile)));
  ABSL_ASSIGN_OR_RETURN(const Case c, At(kCaseFile, ReadCaseJson(text)));
  v1::SubmitResultsRequest::Result read;
  *read.mutable_case_() = ToProto(c);
  v1::CaseResult& result = *read.mutable_result();
  result.set_kind(found.kind);
  if (!found.report.empty()) {
    ABSL_ASSIGN_OR_RETURN(*result.mutable_message(),
                          At(found.report.filename().string(), ReadReport(found.report)));
  }
  for (const auto& [number, path] : found.outputs) {
    const std::string name = path.filename();
    if (number != result.outputs_size()) {
      return Invalid("it has ", name, " but no output_", result.outputs_size());
    }
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor, At(name, ReadOutput(path, c, number)));
    *result.add_outputs() = ToProto(tensor);
  }
  return read;
}

}  // namespace opdiff::cli
