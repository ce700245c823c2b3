#include "corpus/load.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <new>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "corpus/dialects.h"
#include "corpus/file.h"
#include "corpus/foreign.h"
#include "corpus/json/flatbuffer.h"
#include "corpus/size_limits.h"
#include "corpus/tosa/description.h"
#include "corpus/wrong_kind.h"

namespace opdiff {
namespace {

namespace fs = std::filesystem;

struct JsonDialect {
  std::string_view name;
  // A file has one of these keys at its top level, or in an element of a top-level list.
  std::string_view keys[2];
  absl::Status (*read)(const Json&, Reading&);
  bool is_list = false;
  bool repeats_keys = false;
};

constexpr JsonDialect kJsonDialects[] = {
    {"opdiff", {"opdiff_case", "opdiff_case"}, ReadOpdiff},
    {.name = "cann", .keys = {"op_type", "op_list"}, .read = ReadCann, .repeats_keys = true},
    {"tflite", {"subgraphs", "operator_codes"}, ReadTflite},
    {"tosa", {"blocks", "regions"}, ReadTosa},
    {"tosa", {"tosa_file", "tosa_file"}, ReadTosaDescription},
    {.name = "ort-web", .keys = {"operator", "cases"}, .read = ReadOrtWeb, .is_list = true},
};

bool Recognises(const JsonDialect& dialect, const Json& root) {
  const auto has_key = [&](const Json& object) {
    return object.Has(dialect.keys[0]) || object.Has(dialect.keys[1]);
  };
  if (!dialect.is_list) return has_key(root);
  for (size_t i = 0; i < root.size(); ++i) {
    if (has_key(root.Element(i))) return true;
  }
  return has_key(root);
}

absl::Status ReadJson(std::string_view text, Reading& reading, std::string& dialect_name) {
  const absl::StatusOr<JsonDocument> document = JsonDocument::Parse(text);
  if (!document.ok()) return ExplainIfCutOff(document.status(), text);
  const Json root = document->root();
  for (const JsonDialect& dialect : kJsonDialects) {
    if (!Recognises(dialect, root)) continue;
    dialect_name = dialect.name;
    if (!dialect.repeats_keys) ABSL_RETURN_IF_ERROR(document->unique_keys());
    return dialect.read(root, reading);
  }
  // The code tells LoadContent that the JSON is well formed.
  if (root["data"].is_list() && (root.Has("type") || root.Has("dtype"))) {
    return absl::NotFoundError(LoneTensor("JSON").message());
  }
  return absl::NotFoundError(
      "JSON in no known dialect; expected the key 'opdiff_case', 'op_type' (CANN), 'subgraphs' "
      "(TFLite), 'blocks' or 'regions' (TOSA), or a list of tests with 'operator' (ONNX Runtime "
      "Web)");
}

// `not_text` is the error for content that is nothing known.
absl::Status ReadBinary(std::string_view path, std::string_view content,
                        const absl::Status& not_text, Reading& reading, std::string& dialect) {
  if (IsFlatBuffer(content, "TFL3")) {
    dialect = "tflite";
    return ReadTfliteBinary(content, reading);
  }
  if (IsFlatBuffer(content, "TOSA")) {
    dialect = "tosa";
    return ReadTosaBinary(content, reading);
  }
  ABSL_RETURN_IF_ERROR(CheckIsNoCircle(path, content));
  if (content.starts_with("\x93NUMPY")) return LoneTensor("NumPy");
  const absl::Status status = ReadOnnxBinary(content, reading);
  if (status.ok()) dialect = "onnx";
  if (status.ok() || absl::IsResourceExhausted(status) || BeginsAsOnnxBinary(content))
    return status;
  return IsOnnxTensor(content) ? LoneTensor("ONNX") : not_text;
}

absl::Status ReadContent(std::string_view path, std::string_view content, Reading& reading,
                         std::string& dialect) {
  if (content.size() > INT_MAX || !BeginsAsOnnxBinary(content)) {
    ABSL_RETURN_IF_ERROR(CheckFileSize(content.size()));
  }
  ABSL_RETURN_IF_ERROR(CheckIsNoWrapper(content));
  if (const absl::Status is_text = CheckIsText(content); !is_text.ok()) {
    return ReadBinary(path, content, is_text, reading, dialect);
  }
  const std::string text = PlainText(content);
  const std::string_view body = absl::StripLeadingAsciiWhitespace(text);
  if (body.empty()) return Invalid("the file is empty, or has only a title");
  if (body[0] == '{' || body[0] == '[' || body[0] == '/') return ReadJson(text, reading, dialect);
  ABSL_RETURN_IF_ERROR(CheckOnnxTextParts(text));
  ABSL_RETURN_IF_ERROR(ReadOnnxText(text, reading));
  dialect = "onnx-text";
  return absl::OkStatus();
}

LoadedFile Finish(LoadedFile file, Reading& reading) {
  if (!file.status.ok()) return file;
  file.cases = reading.TakeCases();
  file.signature = reading.signature();
  file.symbols = reading.symbols();
  file.states_session = reading.states_session();
  if (file.cases.empty()) file.status = Invalid("the file has no cases");
  return file;
}

LoadedFile LoadContent(std::string_view path, std::string_view content, Reading& reading) {
  LoadedFile file{.path = std::string(path)};
  file.status = ReadContent(path, content, reading, file.dialect);
  file = Finish(std::move(file), reading);
  const bool well_formed_json = absl::IsNotFound(file.status) || !file.dialect.empty();
  file.foreign = !file.dialect.starts_with("onnx") &&
                 std::ranges::none_of(file.cases, [](const auto& c) { return c.value.ok(); }) &&
                 !ResemblesTest(path, content, well_formed_json);
  return file;
}

// `ancestors` guards against links that lead back up.
void Expand(const fs::path& path, std::vector<fs::path> ancestors, std::vector<std::string>& out,
            std::vector<std::string>* passed_over) {
  std::error_code error;
  if (!fs::is_directory(path, error) || IsOnnxTestFolder(path)) return out.push_back(path);
  const fs::path real = fs::canonical(path, error);
  if (absl::c_linear_search(ancestors, real)) return;
  ancestors.push_back(real);
  std::vector<fs::path> children;
  for (fs::directory_iterator child(path, error), end; !error && child != end;
       child.increment(error)) {
    children.push_back(child->path());
  }
  // Loading reports a folder that cannot be listed.
  if (error) return out.push_back(path);
  std::ranges::sort(children);
  const std::vector<fs::path> sidecars = tosa::DataFiles(path);
  for (const fs::path& child : children) {
    if (child.filename().string().starts_with(".") || absl::c_linear_search(sidecars, child)) {
      continue;
    }
    if (fs::is_directory(child, error) || !IsPlainlyNoTest(child.native())) {
      Expand(child, ancestors, out, passed_over);
    } else if (passed_over != nullptr && child.filename() != "desc.json") {
      passed_over->push_back(child);
    }
  }
}

// A file that cannot be opened may be a test, and is reported.
LoadedFile NotRead(const std::string& path, const absl::Status& status) {
  std::error_code error;
  const bool told = absl::IsResourceExhausted(status) || fs::is_other(path, error);
  return {.path = path,
          .status = status,
          .foreign = told && !ResemblesTest(path, ReadBeginning(path), /*well_formed_json=*/false)};
}

}  // namespace

std::vector<std::string> ExpandPath(const std::string& path,
                                    std::vector<std::string>* passed_over) {
  std::vector<std::string> paths;
  Expand(path, {}, paths, passed_over);
  return paths;
}

LoadedFile LoadPath(const std::string& path, const LoadOptions& options) try {
  if (IsOnnxTestFolder(path)) {
    Reading reading(options, fs::path(path) / "model.onnx");
    return Finish({path, "onnx-test", ReadOnnxTestFolder(path, reading)}, reading);
  }
  const absl::StatusOr<std::string> content =
      BeginsAsOnnxBinary(ReadBeginning(path)) ? ReadMessageFile(path) : ReadFile(path);
  if (!content.ok()) return NotRead(path, content.status());
  Reading reading(options, path);
  return LoadContent(path, *content, reading);
} catch (const std::bad_alloc&) {
  return {.path = path, .status = TooLarge("reading it needs more memory than this process has")};
}

LoadedFile LoadBytes(std::string_view path, std::string_view content, const LoadOptions& options) {
  Reading reading(options);
  return LoadContent(path, content, reading);
}

}  // namespace opdiff
