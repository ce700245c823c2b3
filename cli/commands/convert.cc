// `opdiff convert`: writes cases or findings as tests in another format.
#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>

#include "absl/strings/ascii.h"
#include "cli/case_flags.h"
#include "cli/output/file_names.h"
#include "cli/output/output.h"
#include "corpus/file.h"
#include "corpus/json/case_json.h"
#include "corpus/load.h"
#include "corpus/writers.h"
#include "opdiff/v1/triage.grpc.pb.h"
#include "ops/evaluate.h"
#include "wire/messages.h"
#include "wire/onnx_import.h"
#include "worker/server_connection.h"

namespace opdiff::cli {
namespace {

namespace fs = std::filesystem;

// A case, and how a model of it is to be written.
struct Subject {
  Case value;
  ExportOptions options;
};

absl::StatusOr<Subject> SmallestCase(const ServerConnection& connection, const std::string& id) {
  v1::GetFindingRequest request;
  request.set_id(id);
  request.set_recipes(true);
  ABSL_ASSIGN_OR_RETURN(const auto found, connection.Call(&v1::Triage::Stub::GetFinding, request));
  if (found.examples().empty()) return Invalid("the finding has no case");
  Subject subject;
  ABSL_ASSIGN_OR_RETURN(subject.value, FromProto(found.examples(0)));
  subject.value.name = found.finding().title();
  return subject;
}

// The finding's model as its backend reads it, with the right outputs and not the ones it gave.
absl::Status TakeExportedModel(const ServerConnection& connection, const std::string& id,
                               Subject& subject) {
  v1::ExportFindingRequest request;
  request.set_id(id);
  ABSL_ASSIGN_OR_RETURN(const auto response,
                        connection.Call(&v1::Triage::Stub::ExportFinding, request));
  std::map<std::string, std::string> files;
  for (const auto& file : response.files()) files[file.path()] = file.content();
  onnx::ModelProto model;
  if (!model.ParseFromString(files["model.onnx"])) return Invalid("the server sent no model");
  ABSL_ASSIGN_OR_RETURN(Case c, ImportOnnx(model, subject.value.inputs));
  c.name = subject.value.name;
  c.session = subject.value.session;
  ABSL_ASSIGN_OR_RETURN(const std::vector<DeclaredInput> declared, DeclaredInputs(model));
  c.session.symbols = SymbolsOf(declared);
  std::vector<Feed>& earlier = c.session.earlier_feeds;
  // A model that was lowered for its backend holds only for the last feed.
  if (!files.contains(DataSetPath("input", 0, earlier.size()))) {
    std::erase_if(earlier, [&](const Feed& feed) { return feed != c.inputs; });
  }
  const bool specified = Evaluate(c).ok();
  for (size_t i = 0; i < c.outputs.size() && !specified; ++i) {
    const auto file = files.find(DataSetPath("output", i, earlier.size()));
    if (onnx::TensorProto proto; file != files.end() && proto.ParseFromString(file->second)) {
      ABSL_ASSIGN_OR_RETURN(c.outputs[i].recorded, ImportTensor(proto));
    }
  }
  subject = {std::move(c),
             {.newest_ir_version = static_cast<int>(model.ir_version()),
              .typed_outputs = model.graph().output(0).has_type()}};
  return absl::OkStatus();
}

// "conv" for "tests/conv.ort.jsonc" and for "tests/conv/".
std::string Stem(const std::string& path) {
  const fs::path whole = fs::absolute(path).lexically_normal();
  const std::string name = (whole.has_filename() ? whole : whole.parent_path()).filename();
  return name.substr(0, name.find('.', 1));
}

class Converter {
 public:
  Converter(const CommonFlags& common, const ConvertFlags& flags)
      : common_(common), flags_(flags) {}

  void AddPath(const std::string& argument, const LoadOptions& options) {
    for (const std::string& path : ExpandPath(argument)) {
      const LoadedFile file = LoadPath(path, options);
      if (file.foreign && path != argument) continue;
      if (!file.status.ok()) Report(path, "", file.status);
      for (size_t i = 0; i < file.cases.size(); ++i) {
        const std::string& name = file.cases[i].name;
        if (name.find(flags_.only) == std::string::npos) continue;
        absl::StatusOr<Case> value = file.cases[i].value;
        // In a case file they would state a session, and `check` would then try no other.
        if (value.ok() && flags_.to == "onnx" && !file.states_session) {
          value->session.symbols = file.symbols;
        }
        const std::string stem =
            file.cases.size() == 1 ? Stem(path) : absl::StrCat(Stem(path), "-", i);
        Report(path, name, value.ok() ? Write({*value}, stem) : value.status());
      }
    }
  }

  void AddFinding(const std::string& id) {
    const absl::StatusOr<Subject> subject = Fetch(absl::AsciiStrToLower(id));
    if (absl::IsNotFound(subject.status())) {
      return Report(id, "", At("no such file or folder", subject.status()));
    }
    if (!subject.ok()) return Report(id, "", subject.status());
    Report(id, subject->value.name, Write(*subject, "opdiff-" + id));
  }

  int Finish() const {
    if (written_ + refused_ == 0) std::cerr << "there is no case to convert\n";
    return refused_ > 0 || written_ == 0 ? kExitUsage : 0;
  }

 private:
  struct Result {
    std::string out;
    std::vector<std::string> remarks;
  };

  absl::StatusOr<Subject> Fetch(const std::string& id) const {
    ABSL_ASSIGN_OR_RETURN(const ServerConnection connection,
                          ServerConnection::OpenExisting(common_));
    ABSL_ASSIGN_OR_RETURN(Subject subject, SmallestCase(connection, id));
    if (flags_.to != "json") ABSL_RETURN_IF_ERROR(TakeExportedModel(connection, id, subject));
    return subject;
  }

  absl::StatusOr<Result> Write(const Subject& subject, const std::string& stem) {
    WrittenTest test;
    std::string extension;
    if (flags_.to == "json") {
      test.files = {{.content = WriteCaseJson(subject.value)}};
      extension = ".case.json";
    } else if (flags_.to == "ort-web") {
      ABSL_ASSIGN_OR_RETURN(test, WriteOrtWebTest(subject.value));
      extension = ".jsonc";
    } else {
      ABSL_ASSIGN_OR_RETURN(test, WriteOnnxTest(subject.value, subject.options));
    }
    const fs::path out = fs::path(flags_.out) / (names_.Take(stem) + extension);
    if (fs::exists(fs::symlink_status(out))) {
      return Invalid(out.native(), " exists; remove it or choose another --out");
    }
    // A test folder has a data set even if the model has no inputs and no right answer.
    if (extension.empty()) fs::create_directories((out / DataSetPath("input", 0)).parent_path());
    for (const TestFile& file : test.files) {
      ABSL_RETURN_IF_ERROR(WriteFile(file.path.empty() ? out : out / file.path, file.content));
    }
    return Result{out, std::move(test.remarks)};
  }

  void Report(const std::string& source, const std::string& name,
              const absl::StatusOr<Result>& result) {
    ++(result.ok() ? written_ : refused_);
    if (common_.json) {
      return PrintJson({{"file", source},
                        {"case", name},
                        {"out", result.ok() ? Json(result->out) : Json()},
                        {"remarks", result.ok() ? result->remarks : std::vector<std::string>()},
                        {"detail", result.status().message()}});
    }
    const auto warn = [&](std::string_view message) {
      std::cerr << Printable(absl::StrCat(source, ": ", name, name.empty() ? "" : ": ", message))
                << "\n";
    };
    if (!result.ok()) return warn(result.status().message());
    std::cout << Printable(result->out) << "\n";
    for (const std::string& remark : result->remarks) warn(remark);
  }

  const CommonFlags& common_;
  const ConvertFlags& flags_;
  FileNames names_;
  int written_ = 0;
  int refused_ = 0;
};

}  // namespace

absl::StatusOr<int> Convert(const CommonFlags& common, const ConvertFlags& flags) {
  if (flags.out.empty()) return Invalid("--out is empty; expected a folder");
  if (fs::exists(flags.out) && !fs::is_directory(flags.out)) {
    return Invalid("--out ", flags.out, " is a file; expected a folder");
  }
  ABSL_ASSIGN_OR_RETURN(const LoadOptions options, LoadOptionsOf(flags.data));
  Converter converter(common, flags);
  for (const std::string& source : flags.sources) {
    if (source.empty() || !std::ranges::all_of(source, absl::ascii_isxdigit) ||
        fs::exists(source)) {
      converter.AddPath(source, options);
    } else if (options.inputs.empty()) {
      converter.AddFinding(source);
    } else {
      return Invalid("--input is for files, and there is no file '", source, "'");
    }
  }
  return converter.Finish();
}

}  // namespace opdiff::cli
