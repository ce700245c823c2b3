#include "corpus/load.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "core/limits.h"
#include "core/rng.h"
#include "corpus/file.h"
#include "google/protobuf/text_format.h"
#include "onnx/onnx_pb.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<Case> Cases(std::string_view content) {
  const LoadedFile file = LoadBytes("", content);
  EXPECT_TRUE(file.status.ok()) << file.status;
  std::vector<Case> cases;
  for (const LoadedCase& c : file.cases) cases.push_back(c.value.value());
  return cases;
}

std::string Unreadable(std::string_view content) {
  return std::string(LoadBytes("", content).status.message());
}

TEST(LoadBytes, ReadsFilesAsPeopleSaveThem) {
  for (const std::string& path : ExpandPath("corpus/seeds")) {
    SCOPED_TRACE(path);
    const std::string clean = ReadFile(path).value();
    const std::string pasted = "tests/some file.json\n\n\n1\n2\n3\n\n" + clean;
    for (const std::string& saved :
         {"\xEF\xBB\xBF" + clean, std::string(absl::StripAsciiWhitespace(clean)), pasted,
          "source: C:\\tests\\case.txt\n" + clean, absl::StrReplaceAll(pasted, {{"\n", "\r\n"}}),
          absl::StrReplaceAll(pasted, {{"\n", "\r"}})}) {
      EXPECT_EQ(Cases(saved), Cases(clean));
    }
  }
}

TEST(LoadBytes, SaysWhyAFileIsUnreadable) {
  EXPECT_THAT(Unreadable(" \n"), HasSubstr("empty"));
  EXPECT_THAT(Unreadable({"\xFF\xFE{\0}\0", 6}), HasSubstr("UTF-16"));
  EXPECT_THAT(Unreadable("{\"a\": 1}"), HasSubstr("no known dialect"));
  EXPECT_THAT(Unreadable("title\n\n{\n  a: [1 2]\n}"), HasSubstr("line 4: malformed JSON"));
  EXPECT_THAT(Unreadable("title\n\ngraph {\n  nodes {} }"), HasSubstr("line 4: neither"));
  EXPECT_THAT(Unreadable("{blocks: []} {blocks: []}"), HasSubstr("more text follows"));
  EXPECT_THAT(Unreadable("{a: [9223372036854775807,9223372036854775808]}"),
              HasSubstr("9223372036854775808 is past int64"));
  EXPECT_THAT(Unreadable("{a: [92233720368547758080.5]}"), HasSubstr("no known dialect"));
  EXPECT_THAT(Unreadable(std::string(1 << 20, '[')), HasSubstr("nested"));
  EXPECT_THAT(Unreadable("{a:" + std::string(1 << 20, '[')), HasSubstr("depth"));
  std::string graphs = "graph {";
  for (int i = 0; i < 50000; ++i) graphs += "node { attribute { g {";
  EXPECT_THAT(Unreadable(graphs), HasSubstr("too deep"));
}

TEST(LoadBytes, DamagedFilesGiveSoundCasesOrAReason) {
  constexpr std::string_view kJunk[] = {"",  "-1",   "0", "7",  "99999999999", "1e999", "null",
                                        "[", "\"\"", "}", "[]", "{}",          "\xff",  "255"};
  Rng rng(1);
  for (const std::string& path : ExpandPath("corpus/seeds")) {
    const std::string clean = ReadFile(path).value();
    for (int i = 0; i < CaseCount(200); ++i) {
      std::string text = clean;
      const size_t anywhere = rng.Below(text.size());
      const size_t digit = std::min(text.find_first_of("0123456789", anywhere), text.size());
      text.replace(rng.Chance(0.7) ? digit : anywhere, rng.Chance(0.05) ? text.size() : 1,
                   rng.Pick(kJunk));
      const LoadedFile file = LoadBytes(path, text);
      ASSERT_EQ(file.status.ok(), !file.cases.empty()) << text;
      for (const auto& [name, c, drawn] : file.cases) {
        ASSERT_TRUE(c.ok() ? CheckWiring(*c).ok() : !c.status().message().empty()) << text;
      }
    }
  }
}

class Folder : public testing::Test {
 protected:
  ~Folder() override { fs::remove_all(root_); }

  std::string Write(const std::string& name, std::string_view content = "") {
    fs::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name, std::ios::binary) << content;
    return root_ / name;
  }

  template <typename Proto>
  std::string WriteProto(const std::string& name, const std::string& text) {
    Proto proto;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &proto));
    return Write(name, proto.SerializeAsString());
  }

  std::string WriteModel(const std::string& name) {
    return WriteProto<onnx::ModelProto>(name, R"(opset_import { version: 13 } graph {
        input { name: "x" type { tensor_type { elem_type: 1 } } }
        node { op_type: "Floor" input: "x" output: "y" } output { name: "y" } })");
  }

  const fs::path root_ = fs::path(testing::TempDir()) / absl::StrCat("opdiff_load_", getpid());
};

TEST_F(Folder, ExpandsToTestsOnly) {
  for (const char* name :
       {"README.md", "LICENSE", ".hidden", ".git/config", "a/x.cc", "a/in.json", "onnx/model.onnx",
        "onnx/test_data_set_0/input_0.pb", "b.txt", "a/test.json"}) {
    Write(name);
  }
  Write("a/desc.json", R"({"ifm_file": ["in.json"]})");
  fs::create_directory_symlink(root_, root_ / "a/loop");
  EXPECT_THAT(ExpandPath(root_),
              ElementsAre(root_ / "a/test.json", root_ / "b.txt", root_ / "onnx"));
  EXPECT_THAT(ExpandPath(root_ / "README.md"), ElementsAre(root_ / "README.md"));
  EXPECT_THAT(ExpandPath(root_ / "missing"), ElementsAre(root_ / "missing"));
}

TEST_F(Folder, RefusesWhatIsNoReadableFile) {
  fs::resize_file(Write("huge"), kMaxFileBytes + 1);
  ASSERT_EQ(mkfifo((root_ / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(LoadPath(root_ / "huge").status.message(), HasSubstr("256 MiB"));
  EXPECT_THAT(LoadPath(root_ / "pipe").status.message(), HasSubstr("pipe"));
  EXPECT_THAT(LoadPath(root_ / "missing").status.message(), HasSubstr("No such file"));
}

TEST_F(Folder, ReadsABinaryModel) {
  const LoadedFile file = LoadPath(WriteModel("floor.bin"));
  EXPECT_EQ(file.dialect, "onnx");
  EXPECT_EQ(Refusal(file.cases.at(0).value.value()), "");
}

TEST_F(Folder, ReadsACaseForEachDataSet) {
  WriteModel("model.onnx");
  WriteProto<onnx::TensorProto>("test_data_set_2/input_0.pb", "data_type: 1 float_data: -3");
  WriteProto<onnx::TensorProto>("test_data_set_2/output_0.pb",
                                "name: 'other' data_type: 1 float_data: 3");
  WriteProto<onnx::TensorProto>("test_data_set_10/input_0.pb", "data_type: 1 dims: 2");
  const LoadedFile file = LoadPath(root_);
  ASSERT_EQ(file.cases.size(), 2);
  EXPECT_EQ(file.cases[0].value.value().inputs.at(0).tensor, F32({}, {-3}));
  EXPECT_EQ(file.cases[0].value->outputs.at(0).recorded, F32({}, {3}));
  EXPECT_THAT(file.cases[1].value.status().message(),
              HasSubstr("test_data_set_10: input_0.pb: 0 values"));
}

}  // namespace
}  // namespace opdiff
