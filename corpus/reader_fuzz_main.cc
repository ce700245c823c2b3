// The libFuzzer harness of the readers. $OPDIFF_READER chooses one: a dialect of corpus/load.h,
// "tflite-binary", "tosa-binary", "npy", or "folder" for tests that are several files.
// benchmarks/fuzz_readers.py drives it.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "corpus/file.h"
#include "corpus/json/case_json.h"
#include "corpus/json/flatbuffer.h"
#include "corpus/load.h"
#include "corpus/npy.h"
#include "re2/re2.h"

namespace opdiff {
namespace {

namespace fs = std::filesystem;

// In an input for "folder", this goes before each file's path and a newline.
constexpr std::string_view kNextFile = "\n=====";

// Larger cases are read, but writing them back would slow the fuzzer.
constexpr int64_t kRoundTripElements = 1 << 12;

// A short file may ask for millions of elements, which would leave time for few inputs.
LoadOptions Small() { return {.max_elements = 1 << 14}; }

void CheckSound(const LoadedFile& file) {
  CHECK_EQ(file.status.ok(), !file.cases.empty());
  for (const auto& [name, c, drawn] : file.cases) {
    CHECK(c.ok() ? CheckWiring(*c).ok() : !c.status().message().empty()) << name;
  }
  if (file.cases.empty() || !file.cases[0].value.ok()) return;
  const Case& first = *file.cases[0].value;
  int64_t elements = 0;
  for (const NamedTensor& input : first.inputs) elements += input.tensor.size();
  for (const NamedTensor& constant : first.constants) elements += constant.tensor.size();
  if (elements > kRoundTripElements) return;
  const absl::StatusOr<Case> again = ReadCaseJson(WriteCaseJson(first));
  CHECK(again.ok()) << again.status().message();
  CHECK(WriteCaseJson(*again) == WriteCaseJson(first)) << ToString(first);
}

void FuzzNpy(std::string_view input) {
  const absl::StatusOr<Tensor> tensor = ParseNpy(input);
  CHECK(!tensor.ok() || ParseNpy(WriteNpy(*tensor)).value() == *tensor);
}

void FuzzFolder(std::string_view input) {
  static const LazyRE2 kPath = {R"(((?:\w{1,40}/)?\w[\w.-]{0,80})\n)", RE2::Latin1};
  const fs::path folder = fs::temp_directory_path() / absl::StrCat("opdiff-reader-", getpid());
  for (std::string_view piece : absl::StrSplit(input, kNextFile)) {
    // A path may clash with an earlier one.
    if (std::string path; RE2::Consume(&piece, *kPath, &path)) {
      WriteFile(folder / path, piece).IgnoreError();
    }
  }
  for (const std::string& path : ExpandPath(folder)) CheckSound(LoadPath(path, Small()));
  fs::remove_all(folder);
}

// Whether the input is worth keeping for this reader.
bool Fuzz(std::string_view reader, std::string_view input) {
  if (reader == "npy") {
    FuzzNpy(input);
  } else if (reader == "folder") {
    FuzzFolder(input);
  } else if (reader.ends_with("-binary")) {
    if (!IsFlatBuffer(input, reader == "tosa-binary" ? "TOSA" : "TFL3")) return false;
    CheckSound(LoadBytes("input", input, Small()));
  } else {
    const LoadedFile file = LoadBytes("input", input, Small());
    CheckSound(file);
    return reader.empty() || file.dialect.empty() || file.dialect == reader;
  }
  return true;
}

}  // namespace
}  // namespace opdiff

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const reader = std::getenv("OPDIFF_READER");
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  return opdiff::Fuzz(reader == nullptr ? "" : reader, input) ? 0 : -1;
}
