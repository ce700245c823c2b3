#include "backends/ort/library.h"

#include <dlfcn.h>

#include "onnxruntime_cxx_api.h"

namespace opdiff::ort {
namespace {

// Each release appends to the table of functions, so an older table is a prefix of the header's.
// runtime.cc calls nothing that came after this one, of release 1.12.
constexpr int kOldestApi = 12;

}  // namespace

absl::StatusOr<std::string> LoadLibrary(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return Invalid(dlerror(), "; expected a libonnxruntime.so");
  const auto entry = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"));
  if (entry == nullptr) return Invalid(path, " has no OrtGetApiBase; expected a libonnxruntime.so");
  const std::string version = entry()->GetVersionString();
  // Asking for a newer table than it has would print a complaint, and give nothing more.
  const OrtApi* api = entry()->GetApi(kOldestApi);
  if (api == nullptr) {
    return Invalid(path, " is ONNX Runtime ", version, "; expected 1.", kOldestApi, " or newer");
  }
  Ort::InitApi(api);
  return version;
}

}  // namespace opdiff::ort
