// `opdiff-planted FAULT…` is a backend for `NAME=exec:…`: the Highway kernels with those faults.
// Without arguments it lists each fault's name, kind and operator, or fused pair of operators.
// `--production` lists those that need a size or a session instead.
#include <algorithm>
#include <iostream>
#include <string_view>

#include "backends/serving/backend_service.h"
#include "backends/serving/worker.h"
#include "testing/planted/backend.h"
#include "testing/planted/fault.h"

int main(int argc, char** argv) {
  using opdiff::planted::Fault;
  const std::vector<Fault>& all = opdiff::planted::Faults();
  const bool production = argc == 2 && std::string_view(argv[1]) == "--production";
  if (argc == 1 || production) {
    for (const Fault& fault : all) {
      if (IsProductionFault(fault) != production) continue;
      std::cout << fault.name << " " << fault.kind << " ";
      if (!fault.producer.empty()) std::cout << fault.producer << " ";
      std::cout << fault.op << "\n";
    }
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
  const auto backend = opdiff::planted::MakeBackend(std::move(faults));
  opdiff::BackendService service({backend.get()});
  return opdiff::ServeWorker(service);
}
