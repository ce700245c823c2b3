#include "backends/ort/settings.h"

#include "absl/strings/str_join.h"
#include "backends/ort/allocator.h"
#include "backends/ort/rewrites.h"
#include "backends/weight_file.h"
#include "onnxruntime_session_options_config_keys.h"

namespace opdiff::ort {
namespace {

GraphOptimizationLevel LevelOf(Optimization optimization) {
  switch (optimization) {
    case Optimization::kNone:
      return ORT_DISABLE_ALL;
    case Optimization::kBasic:
      return ORT_ENABLE_BASIC;
    case Optimization::kExtended:
      return ORT_ENABLE_EXTENDED;
    default:
      return ORT_ENABLE_ALL;
  }
}

}  // namespace

Ort::SessionOptions SettingsFor(const Session& session, const RunOptions& options) {
  Ort::SessionOptions settings;
  settings.SetIntraOpNumThreads(session.threads).SetInterOpNumThreads(1);
  // Idle threads would take the cores from the others, and from the fuzzer.
  if (session.threads > 1)
    settings.AddConfigEntry(kOrtSessionOptionsConfigAllowIntraOpSpinning, "0");
  // A session that reuses memory keeps the runtime's own arena, which is what it tests.
  if (!session.reuse_memory) {
    settings.DisableCpuMemArena().DisableMemPattern();
    settings.AddConfigEntry(kOrtSessionOptionsConfigUseEnvAllocators, "1");
  }
  settings.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  settings.SetGraphOptimizationLevel(LevelOf(options.optimization));
  // Otherwise the bytes could also be a model in the runtime's own format, which nothing checks.
  settings.AddConfigEntry(kOrtSessionOptionsConfigLoadModelFormat, "ONNX");
  if (!options.disabled_passes.empty()) {
    // The key's documentation says commas, but the runtime splits at semicolons.
    settings.AddConfigEntry(kOrtSessionOptionsDisableSpecifiedOptimizers,
                            absl::StrJoin(options.disabled_passes, ";").c_str());
  }
  // Without this, an optimiser pass that reads an external weight fails for want of a model path.
  if (const std::string folder = WeightFolder(); !folder.empty()) {
    settings.AddConfigEntry(kOrtSessionOptionsModelExternalInitializersFileFolderPath,
                            folder.c_str());
  }
  return settings;
}

Ort::Session Load(std::string_view model, const Ort::SessionOptions& settings) {
  static const auto* const env = [] {
    auto* made = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "opdiff", RewriteLog::Read, nullptr);
    Ort::ThrowOnError(Ort::GetApi().RegisterAllocator(*made, FilledAllocator()));
    return made;
  }();
  return {*env, model.data(), model.size(), settings};
}

}  // namespace opdiff::ort
