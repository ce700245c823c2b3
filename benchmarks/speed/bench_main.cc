// `./dev bench [MODEL_FOLDER…]`: times the kernels beside ONNX Runtime and PyTorch.
// docs/performance.md has the method.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "benchmarks/speed/contenders.h"
#include "benchmarks/speed/measure.h"
#include "checker/oracle.h"
#include "nlohmann/json.hpp"

ABSL_FLAG(bool, json, false, "Print JSON Lines");
ABSL_FLAG(std::string, only, "", "Only the workloads whose names hold this text");
ABSL_FLAG(int, threads, 2, "Use one thread, and so on up to this many");
ABSL_FLAG(bool, busy, true, "Also use all those threads beside a busy process");
ABSL_FLAG(bool, check, true, "Judge every result with the oracle, which takes most of the time");
ABSL_FLAG(absl::Duration, time, absl::Milliseconds(100), "For each measurement");

namespace opdiff::bench {
namespace {

constexpr int64_t kFixedScratch = 1 << 20;

// How long OpenMP's threads go on spinning, and a little more.
constexpr absl::Duration kSpinTime = absl::Milliseconds(250);

struct Setting {
  int threads;
  bool busy;

  auto operator<=>(const Setting&) const = default;
};

struct Row {
  double highway = 0;
  // Infinite for a peer that lacks the workload.
  double ort = INFINITY;
  double torch = INFINITY;
  // Copying half the bytes of its inputs and outputs, or its multiply-adds at the peak rate.
  double limit = 0;
  int64_t scratch_bytes = 0;
  int64_t allowed_bytes = 0;
  // The checker's time on our outputs, and that of copying them.
  double judge = 0;
  double copy = 0;

  double speedup() const { return std::min(ort, torch) / highway; }
};

int64_t Bytes(absl::Span<const Tensor> tensors) {
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += std::ssize(tensor.bytes());
  return bytes;
}

absl::StatusOr<double> Time(const absl::StatusOr<Contender>& contender, const Oracle* oracle,
                            bool busy) {
  ABSL_RETURN_IF_ERROR(contender.status());
  if (busy) {
    const BusyNeighbour neighbour;
    // The scheduler's turns take milliseconds, and the mean needs many.
    return MeanMicroseconds(contender->run, 3 * absl::GetFlag(FLAGS_time));
  }
  if (oracle != nullptr) {
    const Judgement judgement = oracle->Judge({.outputs = contender->outputs});
    if (judgement.verdict != Verdict::kPass)
      return Invalid(Name(judgement.verdict), ": ", judgement.detail);
  }
  return Microseconds(contender->run, absl::GetFlag(FLAGS_time));
}

absl::StatusOr<Row> Measure(const Workload& workload, const Case& c, const Oracle* oracle,
                            Setting setting) {
  const auto [threads, busy] = setting;
  static const double kPeakRate = MultiplyAddsPerMicrosecond();
  const absl::Duration brief = absl::GetFlag(FLAGS_time) / 5;
  Row row;
  Outcome ours;
  ABSL_ASSIGN_OR_RETURN(row.highway, At("highway", Time(Highway(c, threads), oracle, busy)));
  {
    // Reused memory would not be counted.
    const absl::StatusOr<Contender> highway = Highway(c, threads, /*reuse_memory=*/false);
    ABSL_RETURN_IF_ERROR(highway.status());
    ours.outputs = highway->outputs;
    row.scratch_bytes = std::max<int64_t>(PeakBytes(highway->run) - Bytes(ours.outputs), 0);
  }
  int64_t bytes = Bytes(ours.outputs);
  for (const auto* leaves : {&c.inputs, &c.constants}) {
    for (const NamedTensor& leaf : *leaves) bytes += Bytes({leaf.tensor});
  }
  row.allowed_bytes = bytes + kFixedScratch;
  row.limit = std::max(CopyMicroseconds(bytes / 2, threads, brief),
                       static_cast<double>(workload.multiply_adds) / kPeakRate / threads);
  row.copy = CopyMicroseconds(Bytes(ours.outputs), 1, brief);
  if (oracle != nullptr && oracle->status().ok()) {
    row.judge = Microseconds([&] { oracle->JudgeByBounds({}, ours); }, brief);
  }
  if (workload.ort_runs_it) {
    ABSL_ASSIGN_OR_RETURN(row.ort,
                          At("ort", Time(OnnxRuntime(workload, c, threads), oracle, busy)));
  }
  if (workload.torch) {
    ABSL_ASSIGN_OR_RETURN(row.torch, At("torch", Time(Torch(workload, c, threads), oracle, busy)));
    if (threads > 1) absl::SleepFor(kSpinTime);
  }
  return row;
}

std::string ToString(Setting setting) {
  return absl::StrCat(setting.threads, setting.busy ? " busy" : "");
}

void Print(const std::string& name, Setting setting, const Row& row) {
  if (!absl::GetFlag(FLAGS_json)) {
    std::cout << absl::StrFormat("%-58s %7s %8.0f %8.0f %8.0f %7.2f %8.0f%s", name,
                                 ToString(setting), row.highway, row.ort, row.torch, row.speedup(),
                                 row.limit,
                                 row.scratch_bytes > row.allowed_bytes ? "  too much scratch" : "")
              << std::endl;
    return;
  }
  std::cout << nlohmann::ordered_json{{"workload", name},
                                      {"threads", setting.threads},
                                      {"busy", setting.busy},
                                      {"highway_us", row.highway},
                                      {"ort_us", row.ort},
                                      {"torch_us", row.torch},
                                      {"limit_us", row.limit},
                                      {"scratch_bytes", row.scratch_bytes},
                                      {"allowed_scratch_bytes", row.allowed_bytes},
                                      {"judge_us", row.judge},
                                      {"output_copy_us", row.copy}}
            << std::endl;
}

void Summarize(Setting setting, std::vector<double> speedups) {
  std::ranges::sort(speedups);
  const size_t count = speedups.size();
  double logarithms = 0;
  for (const double speedup : speedups) logarithms += std::log(speedup);
  std::cerr << absl::StrFormat(
      "threads %s: %.2f times the faster peer as a geometric mean of %d; median %.2f, least %.2f\n",
      ToString(setting), std::exp(logarithms / static_cast<double>(count)), count,
      (speedups[(count - 1) / 2] + speedups[count / 2]) / 2, speedups[0]);
}

int Main(absl::Span<char* const> models) {
  std::vector<Workload> workloads = Workloads();
  for (const char* folder : models) {
    absl::StatusOr<Workload> model = ModelWorkload(folder);
    if (!model.ok()) {
      std::cerr << model.status().message() << "\n";
      return 2;
    }
    workloads.push_back(*std::move(model));
  }
  const int most = absl::GetFlag(FLAGS_threads);
  KeepToCores(std::max(most, 1));
  std::vector<Setting> settings;
  for (int threads = 1; threads <= most; ++threads) settings.push_back({threads, false});
  if (absl::GetFlag(FLAGS_busy) && most > 0) settings.push_back({most, true});
  if (!absl::GetFlag(FLAGS_json)) {
    std::cout << absl::StrFormat("%-58s %7s %8s %8s %8s %7s %8s\n", "microseconds", "threads",
                                 "highway", "ort", "torch", "speedup", "limit");
  }
  std::map<Setting, std::vector<double>> speedups;
  bool failed = false;
  for (const Workload& workload : workloads) {
    if (!absl::StrContains(workload.name, absl::GetFlag(FLAGS_only))) continue;
    const Case c = workload.make();
    const auto oracle = absl::GetFlag(FLAGS_check) ? std::make_unique<Oracle>(c) : nullptr;
    for (const Setting setting : settings) {
      const absl::StatusOr<Row> row = Measure(workload, c, oracle.get(), setting);
      if (row.ok()) {
        Print(workload.name, setting, *row);
        speedups[setting].push_back(row->speedup());
      } else {
        std::cerr << workload.name << ": " << row.status().message() << "\n";
        failed = true;
      }
    }
  }
  for (const auto& [setting, all] : speedups) Summarize(setting, all);
  if (speedups.empty() && !failed) std::cerr << "no workload has such a name\n";
  return failed || speedups.empty() ? 1 : 0;
}

}  // namespace
}  // namespace opdiff::bench

int main(int argc, char** argv) {
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  return opdiff::bench::Main(absl::MakeSpan(arguments).subspan(1));
}
