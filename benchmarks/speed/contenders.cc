#include "benchmarks/speed/contenders.h"

#include <algorithm>
#include <memory>

#include "backends/highway/session.h"
#include "corpus/file.h"
#include "kernels/threads.h"
#include "onnxruntime_cxx_api.h"
#include "ops/operator.h"
#include "wire/onnx_export.h"

namespace opdiff::bench {
namespace {

struct OrtCall {
  OrtCall(const Case& c, const std::string& model, int threads) {
    static const auto* const env = new Ort::Env(ORT_LOGGING_LEVEL_ERROR, "bench");
    Ort::SessionOptions settings;
    settings.SetIntraOpNumThreads(threads).SetInterOpNumThreads(1);
    session = Ort::Session(*env, model.data(), model.size(), settings);
    for (const auto& [name, tensor] : c.inputs) {
      input_names.push_back(name.c_str());
      inputs.push_back(Ort::Value::CreateTensor(
          Ort::AllocatorWithDefaultOptions(), tensor.dims().data(), tensor.dims().size(),
          static_cast<ONNXTensorElementDataType>(tensor.dtype())));
      std::ranges::copy(tensor.bytes(),
                        static_cast<char*>(inputs.back().GetTensorMutableRawData()));
    }
    for (const Output& output : c.outputs) output_names.push_back(output.name.c_str());
  }

  std::vector<Ort::Value> Run() {
    return session.Run(Ort::RunOptions(nullptr), input_names.data(), inputs.data(), inputs.size(),
                       output_names.data(), output_names.size());
  }

  Ort::Session session{nullptr};
  std::vector<const char*> input_names;
  std::vector<Ort::Value> inputs;
  std::vector<const char*> output_names;
};

// A published model goes as its file is, since the optimiser's fusions look for that form.
absl::StatusOr<std::string> ModelBytes(const Workload& workload, const Case& c) {
  if (!workload.file.empty()) return ReadFile(workload.file);
  ABSL_ASSIGN_OR_RETURN(
      const onnx::ModelProto model,
      ExportOnnx(c, {.native = {{{kMicrosoftDomain, "FusedConv"}, kOrdinaryTypes},
                                {{kMicrosoftDomain, "MatMulNBits"}, kOrdinaryTypes}},
                     .typed_outputs = false}));
  return model.SerializeAsString();
}

}  // namespace

absl::StatusOr<Contender> Highway(const Case& c, int threads, bool reuse_memory) {
  Case model = c;
  model.session.reuse_memory = reuse_memory;
  const auto pool = std::make_shared<kernels::Threads>(threads);
  const auto session =
      std::make_shared<HighwaySession>(HighwaySettings{.schedule = {pool.get()}}, model);
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, session->Run(c));
  return Contender{[pool, session, &c] { session->Run(c).IgnoreError(); }, std::move(outputs)};
}

absl::StatusOr<Contender> OnnxRuntime(const Workload& workload, const Case& c, int threads) try {
  ABSL_ASSIGN_OR_RETURN(const std::string model, ModelBytes(workload, c));
  const auto call = std::make_shared<OrtCall>(c, model, threads);
  Contender contender{[call] { call->Run(); }};
  for (Ort::Value& value : call->Run()) {
    const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
    const auto dtype = static_cast<DType>(type.GetElementType());
    ABSL_ASSIGN_OR_RETURN(
        contender.outputs.emplace_back(),
        Tensor::FromBytes(dtype, type.GetShape(),
                          {static_cast<const char*>(value.GetTensorMutableRawData()),
                           type.GetElementCount() * SizeOf(dtype)}));
  }
  return contender;
} catch (const Ort::Exception& error) {
  return absl::InternalError(error.what());
}

absl::StatusOr<Contender> Torch(const Workload& workload, const Case& c, int threads) {
  aten::SetThreads(threads);
  aten::Values operands;
  for (const std::string& name : c.nodes[0].inputs) {
    for (const auto* leaves : {&c.inputs, &c.constants}) {
      const auto leaf = std::ranges::find(*leaves, name, &NamedTensor::name);
      if (leaf != leaves->end()) operands.emplace_back(leaf->tensor);
    }
  }
  Contender contender{[call = workload.torch, operands] { call(operands); }};
  for (const aten::Value& value : workload.torch(operands)) {
    ABSL_ASSIGN_OR_RETURN(contender.outputs.emplace_back(), value.Read());
  }
  return contender;
}

}  // namespace opdiff::bench
