// ONNX models: protobuf text, textual syntax, binary, and test folders.
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "corpus/decimal_rounding.h"
#include "corpus/dialects.h"
#include "corpus/file.h"
#include "corpus/onnx/structured_values.h"
#include "corpus/onnx/syntax.h"
#include "corpus/onnx/weights.h"
#include "corpus/runner_tolerances.h"
#include "corpus/size_limits.h"
#include "corpus/wrong_kind.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "onnx/onnx_pb.h"
#include "ops/control/unroll.h"
#include "ops/schema.h"
#include "re2/re2.h"

namespace opdiff {
namespace {

namespace fs = std::filesystem;

class FirstError : public google::protobuf::io::ErrorCollector {
 public:
  void RecordError(int line, int /*column*/, std::string_view message) override {
    status.Update(Invalid("line ", line + 1,
                          ": neither JSON nor ONNX protobuf text: ", message.substr(0, 200)));
  }

  absl::Status status;
};

// Early schemas had an enum where today's has an integer: `data_type: FLOAT`.
std::string NumberTypeNames(std::string_view text) {
  // Strings and comments match too, so that nothing inside them is changed.
  static const LazyRE2 kToken = {
      R"re("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|#.*|\b(?:data|elem)_type\s*:\s*([A-Z]\w*))re",
      RE2::Latin1};
  std::string result;
  const char* copied = text.data();
  std::string_view rest = text;
  for (std::string_view name; RE2::FindAndConsume(&rest, *kToken, &name);) {
    onnx::TensorProto::DataType type{};
    if (name.empty() || !onnx::TensorProto::DataType_Parse(name, &type)) continue;
    result.append(copied, name.data());
    absl::StrAppend(&result, static_cast<int>(type));
    copied = name.data() + name.size();
  }
  return result.append(copied, text.data() + text.size());
}

absl::StatusOr<Draft> DraftWithoutData(const onnx::ModelProto& model, const TensorReader& weights) {
  Draft draft{.repair = true, .loads_open_dims = true};
  ABSL_ASSIGN_OR_RETURN(draft.value, ImportGraph(model, weights));
  ABSL_ASSIGN_OR_RETURN(draft.declared, DeclaredInputs(model));
  for (const auto* values : {&model.graph().output(), &model.graph().value_info()}) {
    for (const onnx::ValueInfoProto& value : *values) {
      const onnx::TypeProto::Tensor& type = value.type().tensor_type();
      Dims dims;
      for (const auto& dim : type.shape().dim()) {
        dims.push_back(dim.has_dim_value() ? dim.dim_value() : -1);
      }
      if (type.has_shape()) draft.suggested.emplace(value.name(), std::move(dims));
    }
  }
  return draft;
}

void AddModel(onnx::ModelProto& model, Reading& reading, std::vector<std::string> notes = {}) {
  const std::string name(model.graph().name());
  absl::StatusOr<Draft> draft = DraftWithoutData(model, TakeWeights(model, reading.path()));
  if (draft.ok()) draft->value.notes.insert(draft->value.notes.end(), notes.begin(), notes.end());
  reading.Add(name.empty() ? "graph" : name, std::move(draft));
}

absl::Status ReadOnnxSyntax(std::string_view text, Reading& reading) {
  onnx::ModelProto model;
  ABSL_RETURN_IF_ERROR(ParseOnnxSyntax(text, model));
  std::vector<std::string> notes;
  // A graph may stand alone, without a model's header.
  if (model.opset_import().empty()) {
    model.add_opset_import()->set_version(NewestOnnxOpset());
    notes.push_back(absl::StrCat("the file gives no opset; took ", NewestOnnxOpset()));
  }
  AddModel(model, reading, std::move(notes));
  return absl::OkStatus();
}

absl::Status ParseModel(std::string_view bytes, onnx::ModelProto& model) {
  ABSL_RETURN_IF_ERROR(CheckIsNoWrapper(bytes));
  ABSL_RETURN_IF_ERROR(CheckMessageParts(bytes, *onnx::ModelProto::descriptor()));
  if (model.ParseFromString(bytes) && model.has_graph()) return absl::OkStatus();
  if (!BeginsAsOnnxBinary(bytes)) return Invalid("not a binary ONNX model");
  return Invalid("a binary ONNX model that is cut off or damaged, at ", bytes.size(),
                 " bytes; copy or download it again");
}

absl::Status ParseModelFile(const std::string& path, onnx::ModelProto& model) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadMessageFile(path));
  return ParseModel(bytes, model);
}

// The entries of a folder that are named `prefix`, a number and `suffix`, by that number.
absl::StatusOr<std::map<int, fs::path>> Numbered(const fs::path& folder, std::string_view prefix,
                                                 std::string_view suffix) {
  const RE2 pattern(absl::StrCat(prefix, R"((\d+))", RE2::QuoteMeta(suffix)));
  std::map<int, fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    int number = 0;
    if (RE2::FullMatch(entry->path().filename().string(), pattern, &number)) {
      paths[number] = entry->path();
    }
  }
  if (error) return Invalid("cannot be listed: ", error.message());
  return paths;
}

// The files that have been read, by device and inode. Links could repeat one without end.
using SeenFiles = std::set<std::pair<dev_t, ino_t>>;

absl::StatusOr<std::string> ReadValueFile(const fs::path& path) {
  ABSL_ASSIGN_OR_RETURN(std::string bytes, ReadMessageFile(path));
  ABSL_RETURN_IF_ERROR(CheckIsNoWrapper(bytes));
  return bytes;
}

absl::Status ChargeIfSeen(const fs::path& path, int64_t elements, SeenFiles& seen,
                          Reading& reading) {
  struct stat file{};
  const bool first =
      stat(path.c_str(), &file) == 0 && seen.emplace(file.st_dev, file.st_ino).second;
  return first ? absl::OkStatus() : reading.Charge(elements);
}

absl::StatusOr<NamedTensor> ReadTensorFile(const fs::path& path, SeenFiles& seen,
                                           Reading& reading) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadValueFile(path));
  onnx::TensorProto proto;
  ABSL_RETURN_IF_ERROR(CheckMessageParts(bytes, *onnx::TensorProto::descriptor()));
  if (!proto.ParseFromString(bytes)) return Invalid("not a binary ONNX tensor");
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, ImportTensor(proto));
  ABSL_RETURN_IF_ERROR(ChargeIfSeen(path, tensor.size(), seen, reading));
  return NamedTensor{std::string(proto.name()), std::move(tensor)};
}

absl::StatusOr<std::vector<NamedTensor>> ReadTensorFiles(const fs::path& folder,
                                                         std::string_view prefix, SeenFiles& seen,
                                                         Reading& reading) {
  ABSL_ASSIGN_OR_RETURN(const auto paths, Numbered(folder, prefix, ".pb"));
  std::vector<NamedTensor> tensors;
  for (const auto& [number, path] : paths) {
    if (number != tensors.size()) return Invalid(prefix, tensors.size(), ".pb is missing");
    ABSL_ASSIGN_OR_RETURN(tensors.emplace_back(),
                          At(path.filename().string(), ReadTensorFile(path, seen, reading)));
  }
  return tensors;
}

// ONNX's runner goes by position, so names in the files count only if the graph has them all.
template <typename Declarations>
void DropForeignNames(const Declarations& declarations, std::vector<NamedTensor>& tensors) {
  const auto declared = [&](const NamedTensor& tensor) {
    return std::ranges::any_of(declarations,
                               [&](const auto& value) { return value.name() == tensor.name; });
  };
  if (std::ranges::all_of(tensors, declared)) return;
  for (NamedTensor& tensor : tensors) tensor.name.clear();
}

// The tensors in the file of one declared value.
absl::StatusOr<std::vector<NamedTensor>> ReadParts(const onnx::ValueInfoProto& declared,
                                                   const fs::path& path, SeenFiles& seen,
                                                   Reading& reading) {
  if (!IsStructured(declared)) {
    ABSL_ASSIGN_OR_RETURN(NamedTensor file, ReadTensorFile(path, seen, reading));
    return std::vector<NamedTensor>{{std::string(declared.name()), std::move(file.tensor)}};
  }
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadValueFile(path));
  ABSL_RETURN_IF_ERROR(ChargeIfSeen(path, std::ssize(bytes), seen, reading));
  return ReadStructured(declared, bytes);
}

// A data set of a model that takes or gives sequences or optional values. Its files go by position.
absl::StatusOr<Draft> ReadStructuredDataSet(const onnx::ModelProto& model,
                                            const TensorReader& weights, const fs::path& folder,
                                            SeenFiles& seen, Reading& reading) {
  Draft draft;
  Case& c = draft.value;
  ABSL_ASSIGN_OR_RETURN(c, ImportGraph(model, weights));
  std::vector<Node> assembly;
  int files = 0;
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    if (FindLeaf(c, input.name()) != nullptr) continue;
    const std::string file = absl::StrCat("input_", files++, ".pb");
    ABSL_ASSIGN_OR_RETURN(auto parts, At(file, ReadParts(input, folder / file, seen, reading)));
    if (IsStructured(input)) {
      ABSL_ASSIGN_OR_RETURN(parts, At(file, Assemble(input, std::move(parts), assembly)));
    }
    c.inputs.insert(c.inputs.end(), parts.begin(), parts.end());
  }
  c.nodes.insert(c.nodes.begin(), assembly.begin(), assembly.end());
  c = WithTensorOutputs(std::move(c));
  ABSL_ASSIGN_OR_RETURN(const auto paths, Numbered(folder, "output_", ".pb"));
  std::map<std::string, Tensor> recorded;
  for (const auto& [number, path] : paths) {
    if (number >= model.graph().output_size()) {
      return Invalid(path.filename().string(), " is past the model's ", model.graph().output_size(),
                     " outputs");
    }
    ABSL_ASSIGN_OR_RETURN(
        const auto parts,
        At(path.filename().string(), ReadParts(model.graph().output(number), path, seen, reading)));
    for (const auto& [name, tensor] : parts) recorded[name] = tensor;
    if (!IsStructured(model.graph().output(number))) continue;
    // The recorded length tells of the elements that the file lacks.
    const std::string prefix = absl::StrCat(model.graph().output(number).name(), "/");
    std::erase_if(c.outputs, [&](const Output& output) {
      return output.name.starts_with(prefix) && !recorded.contains(output.name);
    });
  }
  for (Output& output : c.outputs) {
    if (const auto found = recorded.find(output.name); found != recorded.end())
      output.recorded = found->second;
  }
  c.name.clear();
  c.recorded_tolerance = DecimalRounding(c.outputs, kOnnxRunner);
  return draft;
}

absl::StatusOr<Draft> ReadDataSet(const onnx::ModelProto& model, const TensorReader& weights,
                                  const fs::path& folder, SeenFiles& seen, Reading& reading) {
  if (std::ranges::any_of(model.graph().input(), IsStructured) ||
      std::ranges::any_of(model.graph().output(), IsStructured)) {
    return ReadStructuredDataSet(model, weights, folder, seen, reading);
  }
  // The model goes first: it says why files of other kinds are not tensors.
  ABSL_ASSIGN_OR_RETURN(Draft draft, DraftWithoutData(model, weights));
  ABSL_ASSIGN_OR_RETURN(auto inputs, ReadTensorFiles(folder, "input_", seen, reading));
  ABSL_ASSIGN_OR_RETURN(auto outputs, ReadTensorFiles(folder, "output_", seen, reading));
  DropForeignNames(model.graph().input(), inputs);
  DropForeignNames(model.graph().output(), outputs);
  ABSL_ASSIGN_OR_RETURN(draft.value, ImportOnnx(model, std::move(inputs), weights));
  Case& c = draft.value;
  if (c.inputs.size() != draft.declared.size()) draft.declared.clear();
  if (outputs.size() > c.outputs.size()) {
    return Invalid(outputs.size(), " output files; expected ", c.outputs.size());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string name = outputs[i].name.empty() ? c.outputs[i].name : outputs[i].name;
    for (Output& output : c.outputs) {
      if (output.name == name) output.recorded = outputs[i].tensor;
    }
  }
  c.name.clear();
  c.recorded_tolerance = DecimalRounding(c.outputs, kOnnxRunner);
  return draft;
}

}  // namespace

absl::Status ReadOnnxText(std::string_view text, Reading& reading) {
  if (IsOnnxSyntax(text)) return ReadOnnxSyntax(text, reading);
  FirstError errors;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&errors);
  parser.SetRecursionLimit(100);
  onnx::ModelProto model;
  if (!parser.ParseFromString(NumberTypeNames(text), &model)) {
    errors.status.Update(Invalid("neither JSON nor ONNX protobuf text"));
    return ExplainIfCutOff(errors.status, text);
  }
  if (!model.has_graph()) return Invalid("the ONNX text has no graph");
  AddModel(model, reading);
  return absl::OkStatus();
}

bool BeginsAsOnnxBinary(std::string_view bytes) {
  // Writers put the IR version first, and then another field of the model.
  static const LazyRE2 kStart = {R"(\x08[\x01-\x3f][\x12\x1a\x22\x28\x32\x3a\x42])", RE2::Latin1};
  return RE2::Consume(&bytes, *kStart);
}

absl::Status ReadOnnxBinary(std::string_view bytes, Reading& reading) {
  onnx::ModelProto model;
  ABSL_RETURN_IF_ERROR(ParseModel(bytes, model));
  AddModel(model, reading);
  return absl::OkStatus();
}

bool IsOnnxTensor(std::string_view bytes) {
  onnx::TensorProto proto;
  return CheckMessageParts(bytes, *onnx::TensorProto::descriptor()).ok() &&
         proto.ParseFromString(bytes) && proto.has_data_type() && proto.unknown_fields().empty();
}

bool IsOnnxTestFolder(const std::string& path) {
  std::error_code error;
  if (path.empty() || !fs::exists(fs::path(path) / "model.onnx", error)) return false;
  const auto sets = Numbered(path, "test_data_set_", "");
  return sets.ok() && !sets->empty();
}

absl::Status ReadOnnxTestFolder(const std::string& path, Reading& reading) {
  onnx::ModelProto model;
  ABSL_RETURN_IF_ERROR(At("model.onnx", ParseModelFile(reading.path(), model)));
  ABSL_ASSIGN_OR_RETURN(const auto sets, Numbered(path, "test_data_set_", ""));
  const TensorReader weights = TakeWeights(model, reading.path());
  SeenFiles seen;
  for (const auto& [number, folder] : sets) {
    const std::string name = folder.filename();
    reading.Add(name, ReadDataSet(model, weights, folder, seen, reading), name);
    ABSL_RETURN_IF_ERROR(reading.CheckCaseCount());
  }
  return absl::OkStatus();
}

}  // namespace opdiff
