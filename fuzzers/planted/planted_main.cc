// `opdiff-planted FAULT…` is a backend for `NAME=exec:…`: the Highway kernels with those faults.
// Without arguments it lists the faults.
#include <algorithm>
#include <iostream>

#include "backends/backend_service.h"
#include "backends/highway/kernel.h"
#include "backends/local.h"
#include "backends/worker.h"
#include "fuzzers/planted/fault.h"
#include "ops/evaluate.h"

int main(int argc, char** argv) {
  using opdiff::planted::Fault;
  const std::vector<Fault>& all = opdiff::planted::Faults();
  if (argc == 1) {
    for (const Fault& fault : all) std::cout << fault.name << " " << fault.op << "\n";
    return 0;
  }
  std::vector<Fault> faults;
  for (const std::string name : absl::MakeSpan(argv + 1, argc - 1)) {
    const auto fault = std::ranges::find(all, name, &Fault::name);
    if (fault == all.end()) {
      std::cerr << "no fault is called " << name << "\n";
      return 2;
    }
    faults.push_back(*fault);
  }
  const auto run_node = [&](const opdiff::Call& call, absl::Span<opdiff::Tensor> outputs) {
    const auto fault = std::ranges::find(faults, call.node().op, &Fault::op);
    return fault == faults.end() ? opdiff::RunKernel(call, outputs) : fault->run(call, outputs);
  };
  const auto backend = opdiff::MakeLocalBackend(
      {"planted", "planted", "1"}, [&](const opdiff::Case& c) { return Interpret(c, run_node); });
  opdiff::BackendService service({backend.get()});
  return opdiff::ServeWorker(service);
}
