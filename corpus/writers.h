// Cases as tests in other projects' formats. They expect the recorded outputs, or else the
// reference's. A case that a format cannot hold is unsupported, with the cause.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/case.h"
#include "wire/onnx_export.h"

namespace opdiff {

struct TestFile {
  // Within the test's folder. Empty for a test that is one file.
  std::string path;
  std::string content;
};

struct WrittenTest {
  std::vector<TestFile> files;
  // How the test differs from the case, or may fail a correct backend.
  std::vector<std::string> remarks;
};

// "test_data_set_0/input_2.pb", for the role "input".
inline std::string DataSetPath(std::string_view role, size_t index, size_t set = 0) {
  return absl::StrCat("test_data_set_", set, "/", role, "_", index, ".pb");
}

// The ONNX test folder of a case's model, with a data set for each earlier feed and then one for
// the inputs. `expected` is empty, or has a tensor for each output. An earlier feed with other data
// expects the reference's outputs, if it has any.
std::vector<TestFile> OnnxTestFiles(const Case& c, const onnx::ModelProto& model,
                                    const std::vector<Tensor>& expected);

// Operators of opdiff's own domains are lowered, and those of any other are kept.
absl::StatusOr<WrittenTest> WriteOnnxTest(const Case& c, ExportOptions options = {});

// An operator test of ONNX Runtime Web, which holds one node.
absl::StatusOr<WrittenTest> WriteOrtWebTest(const Case& c);

}  // namespace opdiff
