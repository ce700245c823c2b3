// `opdiff-bare-ort FILE` only loads and runs the cases of a serialized RunRequest in ONNX Runtime,
// each in its session, and prints the seconds that took. It is the baseline of
// benchmarks/campaign_rate.py.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>

#include "onnxruntime_cxx_api.h"
#include "opdiff/v1/backend.pb.h"

namespace {

constexpr unsigned kLongestSeconds = 5;

void Feed(Ort::Session& session, google::protobuf::RepeatedPtrField<opdiff::v1::Tensor>& feed) {
  std::vector<const char*> input_names;
  std::vector<Ort::Value> inputs;
  for (opdiff::v1::Tensor& input : feed) {
    input_names.push_back(input.name().c_str());
    inputs.push_back(Ort::Value::CreateTensor(
        Ort::AllocatorWithDefaultOptions().GetInfo(), input.mutable_data()->data(),
        input.data().size(), input.dims().data(), input.dims().size(),
        static_cast<ONNXTensorElementDataType>(input.dtype())));
  }
  const std::vector<std::string> names = session.GetOutputNames();
  std::vector<const char*> output_names;
  for (const std::string& name : names) output_names.push_back(name.c_str());
  session.Run(Ort::RunOptions(nullptr), input_names.data(), inputs.data(), inputs.size(),
              output_names.data(), output_names.size());
}

// Returns false if the runtime refuses the case.
bool Run(const Ort::Env& env, opdiff::v1::ModelCase& c) try {
  Ort::SessionOptions settings;
  settings.SetIntraOpNumThreads(std::max(c.threads(), 1)).SetInterOpNumThreads(1);
  settings.AddConfigEntry("session.intra_op.allow_spinning", "0");
  if (!c.reuse_memory()) settings.DisableCpuMemArena().DisableMemPattern();
  settings.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  Ort::Session session(env, c.model().data(), c.model().size(), settings);
  for (opdiff::v1::Feed& feed : *c.mutable_earlier_feeds()) Feed(session, *feed.mutable_inputs());
  Feed(session, *c.mutable_inputs());
  return true;
} catch (const Ort::Exception&) {
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  opdiff::v1::RunRequest request;
  if (std::ifstream file(argc == 2 ? argv[1] : ""); !file || !request.ParseFromIstream(&file))
    return 2;
  const Ort::Env env(ORT_LOGGING_LEVEL_FATAL, "bare");
  // Some cases corrupt the runtime's heap, so a child runs them, and another goes on if it dies.
  struct Progress {
    int next;
    int ran;
    double seconds;
  };
  auto& progress = *static_cast<Progress*>(
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  while (progress.next < request.cases_size()) {
    if (fork() != 0) {
      wait(nullptr);
      continue;
    }
    while (progress.next < request.cases_size()) {
      alarm(kLongestSeconds);
      const auto start = std::chrono::steady_clock::now();
      progress.ran += Run(env, *request.mutable_cases(progress.next++)) ? 1 : 0;
      progress.seconds +=
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    _exit(0);
  }
  std::cout << progress.seconds << "\n";
  return progress.ran > 0 ? 0 : 1;
}
