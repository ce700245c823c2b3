#include <filesystem>

#include "benchmarks/speed/workloads.h"
#include "corpus/load.h"
#include "corpus/tensor_files.h"

namespace opdiff::bench {

absl::StatusOr<Workload> ModelWorkload(const std::string& folder) {
  const std::filesystem::path file = std::filesystem::path(folder) / "model.onnx";
  LoadOptions options;
  std::error_code missing;
  for (const auto& entry :
       std::filesystem::directory_iterator(file.parent_path() / "inputs", missing)) {
    ABSL_ASSIGN_OR_RETURN(Tensor tensor, At(entry.path().string(), ReadTensor(entry.path())));
    options.inputs.push_back({entry.path().stem(), std::move(tensor)});
  }
  const LoadedFile loaded = LoadPath(file, options);
  ABSL_RETURN_IF_ERROR(At(file.string(), loaded.status));
  ABSL_ASSIGN_OR_RETURN(const Case model, At(file.string(), loaded.cases[0].value));
  return Workload{
      .name = absl::StrCat("Model ", file.lexically_normal().parent_path().filename().string()),
      .make = [model] { return model; },
      .file = file};
}

}  // namespace opdiff::bench
