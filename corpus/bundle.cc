#include "corpus/bundle.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "corpus/dialects.h"
#include "corpus/file.h"
#include "corpus/tensor_files.h"
#include "corpus/tosa/description.h"
#include "re2/re2.h"

namespace opdiff {
namespace {

namespace fs = std::filesystem;

constexpr size_t kNamesShown = 12;

bool IsTensorFile(const fs::path& path) {
  return path.extension() == ".npy" ||
         (path.extension() == ".pb" && !BeginsAsOnnxBinary(ReadBeginning(path)));
}

bool HasTestName(const fs::path& tensor) {
  static const LazyRE2 kName = {R"((in|out)put_\d+\.pb)"};
  return RE2::FullMatch(tensor.filename().native(), *kName);
}

// Those that no ONNX or TOSA test folder claims.
void FindLooseTensors(const fs::path& folder, std::vector<fs::path>& tensors) {
  const bool is_test = IsOnnxTestFolder(folder);
  const std::vector<fs::path> claimed = tosa::DataFiles(folder);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(".") || (is_test && name.starts_with("test_data_set_"))) continue;
    if (entry.is_directory()) {
      FindLooseTensors(entry.path(), tensors);
    } else if (IsTensorFile(entry.path()) && std::ranges::count(claimed, entry.path()) == 0) {
      tensors.push_back(entry.path());
    }
  }
}

// Makes an ONNX test folder of the model's folder, for tensors that are named as in one.
LoadedFile LoadAsTestFolder(const fs::path& model, const std::vector<fs::path>& tensors) {
  const fs::path folder = model.parent_path();
  if (!fs::exists(folder / "model.onnx")) fs::create_hard_link(model, folder / "model.onnx");
  std::map<fs::path, fs::path> sets;
  for (const fs::path& tensor : tensors) {
    const fs::path from = tensor.parent_path();
    if (from.parent_path() == folder && from.filename().native().starts_with("test_data_set_")) {
      continue;
    }
    fs::path& set = sets[from];
    for (int number = 0; set.empty(); ++number) {
      const fs::path next = folder / absl::StrCat("test_data_set_", number);
      if (fs::create_directory(next)) set = next;
    }
    fs::rename(tensor, set / tensor.filename());
  }
  return LoadPath(folder);
}

// As a file's name would spell it.
std::string Spelling(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name;
}

// The input or computed value that a file with this stem holds.
absl::StatusOr<std::string> ValueNamed(const std::string& stem, const Case& c) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const NamedTensor& input : c.inputs) inputs.push_back(input.name);
  for (const Output& output : c.outputs) outputs.push_back(output.name);
  std::vector<std::string> all = inputs;
  for (const Node& node : c.nodes) all.insert(all.end(), node.outputs.begin(), node.outputs.end());
  if (std::ranges::count(all, stem) > 0) return stem;
  std::erase_if(all, [&](const std::string& name) { return Spelling(name) != Spelling(stem); });
  if (all.size() == 1) return all[0];

  static const LazyRE2 kPositional = {R"((?i)(in|out)put_?(\d*))"};
  std::string side;
  std::string digits;
  if (all.empty() && RE2::FullMatch(stem, *kPositional, &side, &digits)) {
    const std::vector<std::string>& names = side.size() == 2 ? inputs : outputs;
    size_t place = 0;
    if (digits.empty() ? names.size() == 1 : absl::SimpleAtoi(digits, &place)) {
      if (place < names.size()) return names[place];
    }
  }
  const auto listed = [](absl::Span<const std::string> names) {
    return absl::StrJoin(names.subspan(0, kNamesShown), ", ");
  };
  return Invalid("its name fits ", all.empty() ? "no value" : "several values",
                 " of the model; name each file after an input (", listed(inputs),
                 ") or an output (", listed(outputs), "), or input_0, output_0 and so on");
}

absl::StatusOr<LoadedFile> LoadWithTensors(const LoadedFile& model,
                                           const std::vector<fs::path>& tensors) {
  if (model.cases.size() != 1) {
    return Invalid("it has ", model.cases.size(), " cases; expected one for the tensor files");
  }
  ABSL_RETURN_IF_ERROR(model.cases[0].value.status());
  const Case& bare = *model.cases[0].value;
  LoadOptions options;
  std::vector<NamedTensor> seen;
  std::map<std::string, std::string> files;
  for (const fs::path& path : tensors) {
    const std::string file = path.filename();
    ABSL_ASSIGN_OR_RETURN(const std::string name, At(file, ValueNamed(path.stem(), bare)));
    if (const auto [other, fresh] = files.emplace(name, file); !fresh) {
      return Invalid(other->second, " and ", file, " both hold '", name, "'");
    }
    ABSL_ASSIGN_OR_RETURN(Tensor tensor, At(file, ReadTensor(path)));
    const bool is_input = std::ranges::count(bare.inputs, name, &NamedTensor::name) > 0;
    (is_input ? options.inputs : seen).push_back({name, std::move(tensor)});
  }
  LoadedFile file = LoadPath(model.path, options);
  for (LoadedCase& loaded : file.cases) {
    if (!loaded.value.ok()) continue;
    if (!seen.empty() && !loaded.drawn.empty()) {
      return Invalid("found outputs, but not the inputs that gave them: ",
                     absl::StrJoin(loaded.drawn, ", "));
    }
    ABSL_RETURN_IF_ERROR(Record(seen, *loaded.value));
  }
  return file;
}

void GiveTensors(const std::vector<fs::path>& tensors, std::vector<LoadedFile>& files) {
  if (files.size() != 1) {
    const absl::Status why =
        Invalid("a tensor is no test by itself, and came with ", files.size(),
                " models; submit it together with the one model that it belongs to");
    files = {{.path = tensors[0], .status = why}};
    return;
  }
  LoadedFile& model = files[0];
  if (!model.status.ok()) return;
  const std::string path = model.path;
  if (model.dialect == "onnx" && std::ranges::all_of(tensors, HasTestName)) {
    model = LoadAsTestFolder(path, tensors);
  } else if (absl::StatusOr<LoadedFile> whole = LoadWithTensors(model, tensors); whole.ok()) {
    model = *std::move(whole);
  } else {
    model = {.status = whole.status()};
  }
  model.path = path;
}

}  // namespace

std::vector<LoadedFile> LoadBundle(const fs::path& folder) {
  std::vector<fs::path> tensors;
  FindLooseTensors(folder, tensors);
  std::ranges::sort(tensors);
  std::vector<std::string> passed_over;
  std::vector<LoadedFile> files;
  for (const std::string& path : ExpandPath(folder, &passed_over)) {
    if (std::ranges::count(tensors, fs::path(path)) == 0) files.push_back(LoadPath(path));
  }
  // Such files are weights and notes beside a test. Without one, each gets its reason.
  if (std::ranges::any_of(files, [&](const LoadedFile& file) {
        return file.status.ok() || (!tensors.empty() && !file.foreign);
      })) {
    std::erase_if(files, [](const LoadedFile& file) { return file.foreign; });
  } else if (files.empty() && tensors.empty()) {
    for (const std::string& path : passed_over) files.push_back(LoadPath(path));
  }
  if (!tensors.empty()) GiveTensors(tensors, files);
  for (LoadedFile& file : files) file.path = fs::path(file.path).lexically_relative(folder);
  return files;
}

}  // namespace opdiff
