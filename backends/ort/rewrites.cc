#include "backends/ort/rewrites.h"

#include <sys/mman.h>
#include <unistd.h>

#include <functional>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/synchronization/mutex.h"
#include "backends/ort/settings.h"
#include "onnx/onnx_pb.h"

namespace opdiff::ort {
namespace {

// A larger model costs too much to load again.
constexpr size_t kLargestModelBytes = 1 << 16;
constexpr size_t kMostRemembered = 1 << 15;

thread_local std::vector<std::string>* noted_passes = nullptr;

uint64_t Feature(std::string_view text) { return std::hash<std::string_view>()(text); }

// With its domain, since the runtime has fused operators of its own under standard names.
std::set<std::string> OperatorsOf(const onnx::ModelProto& model) {
  std::set<std::string> operators;
  for (const onnx::NodeProto& node : model.graph().node()) {
    operators.insert(absl::StrCat(node.domain(), ".", node.op_type()));
  }
  return operators;
}

// The runtime gives its optimised graph only as a file.
std::set<std::string> OptimizedOperators(std::string_view model, Ort::SessionOptions settings) try {
  const int file = memfd_create("optimized", MFD_CLOEXEC);
  const absl::Cleanup close_file = [file] { close(file); };
  settings.SetOptimizedModelFilePath(absl::StrCat("/proc/self/fd/", file).c_str());
  Load(model, settings);
  onnx::ModelProto optimized;
  return optimized.ParseFromFileDescriptor(file) ? OperatorsOf(optimized) : std::set<std::string>();
} catch (const Ort::Exception&) {
  return {};
}

}  // namespace

RewriteLog::RewriteLog(Ort::SessionOptions& settings) {
  settings.SetLogSeverityLevel(ORT_LOGGING_LEVEL_INFO);
  noted_passes = &passes_;
}

RewriteLog::~RewriteLog() { noted_passes = nullptr; }

void RewriteLog::Read(void*, OrtLoggingLevel, const char*, const char*, const char*,
                      const char* message) {
  std::string_view line = message;
  if (noted_passes == nullptr || !absl::ConsumePrefix(&line, "GraphTransformer ")) return;
  if (const size_t end = line.find(" modified: 1"); end != std::string_view::npos) {
    noted_passes->emplace_back(line.substr(0, end));
  }
}

std::vector<uint64_t> RewriteLog::Features(std::string_view model,
                                           Ort::SessionOptions settings) const {
  // A copy, since loading again may add to the log.
  const std::set<std::string> passes(passes_.begin(), passes_.end());
  onnx::ModelProto parsed;
  if (passes.empty() || model.size() > kLargestModelBytes || !parsed.ParseFromString(model)) {
    return {};
  }
  const std::set<std::string> before = OperatorsOf(parsed);

  // The same passes on the same operators seldom give others.
  static absl::Mutex mutex(absl::kConstInit);
  static auto& remembered = *new absl::flat_hash_map<uint64_t, std::vector<uint64_t>>;
  const absl::MutexLock lock(mutex);
  if (remembered.size() > kMostRemembered) remembered.clear();
  const auto [entry, fresh] =
      remembered.try_emplace(Feature(absl::StrJoin(passes, " ") + absl::StrJoin(before, " ")));
  std::vector<uint64_t>& features = entry->second;
  if (!fresh) return features;

  const std::set<std::string> after = OptimizedOperators(model, std::move(settings));
  std::vector<std::string> changed;
  std::ranges::set_symmetric_difference(before, after, std::back_inserter(changed));
  for (const std::string& pass : passes) {
    features.push_back(Feature(pass));
    // Among several passes, none can be told as the one that changed an operator.
    for (size_t i = 0; i < changed.size() && passes.size() == 1; ++i) {
      features.push_back(Feature(pass + changed[i]));
    }
    for (const std::string& other : passes) {
      if (pass < other) features.push_back(Feature(pass + other));
    }
  }
  for (const std::string& op : changed) {
    features.push_back(Feature((after.contains(op) ? "+" : "-") + op));
  }
  return features;
}

}  // namespace opdiff::ort
