#include "corpus/writers.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <utility>

#include "corpus/json/json.h"
#include "corpus/json/layout.h"
#include "corpus/json/tensor.h"
#include "corpus/runner_tolerances.h"
#include "ops/evaluate.h"
#include "ops/lowering.h"
#include "ops/outline.h"
#include "utf8_validity.h"

namespace opdiff {
namespace {

using Items = std::vector<std::string>;

// Of ONNX Runtime Web's tests.
constexpr DTypeSet kWebTypes =
    (kOrdinaryTypes - DTypeSet{DType::kBFloat16}) | DTypeSet{DType::kInt4, DType::kUint4};

// Whether no runtime knows the node's domain.
bool IsOwn(const Node& node) {
  return node.domain == kCannDomain || node.domain == kTfliteDomain || node.domain == kTosaDomain;
}

// Elements for which a correct backend may return what the runner refuses.
int64_t CountLoose(const Bounded& legal, Tolerance runner) {
  int64_t count = 0;
  for (int64_t i = 0; i < legal.size(); ++i) {
    if (legal.Determined(i)) continue;
    if (IsFloat(legal.dtype())) {
      const Real real = legal.StoredReal(i);
      const double room = std::max(runner.absolute, runner.relative * std::fabs(real.value));
      if (!real.nan && real.hi - real.value <= room && real.value - real.lo <= room) continue;
    }
    ++count;
  }
  return count;
}

// A tensor for each output.
absl::StatusOr<std::vector<Tensor>> ExpectedOutputs(const Case& c, Tolerance runner,
                                                    Items& remarks) {
  std::optional<Evaluator> values;
  std::vector<Tensor> expected;
  int64_t loose = 0;
  for (const Output& output : c.outputs) {
    if (output.recorded) {
      expected.push_back(*output.recorded);
      continue;
    }
    if (!values) {
      ABSL_ASSIGN_OR_RETURN(
          values, At("an output is not recorded, and the reference gives none", Evaluate(c)));
    }
    expected.push_back(values->Find(output.name)->nominal());
    loose += CountLoose(*values->Find(output.name), runner);
  }
  if (loose > 0) {
    remarks.push_back(absl::StrCat("for ", loose, " of the expected elements, a correct backend ",
                                   "may differ by more than the format's runner accepts"));
  }
  return expected;
}

// Empty if the reference cannot run the case.
std::vector<Tensor> ReferenceOutputs(const Case& c) {
  if (!OutlineOf(c).ok()) return {};
  return Interpret(c, RunReference).value_or(std::vector<Tensor>());
}

void NoteLostSession(const Session& lost, Items& remarks) {
  if (lost == Session()) return;
  remarks.push_back(
      absl::StrCat("the format cannot hold the case's session with ", ToString(lost)));
}

std::string Member(std::string_view key, std::string_view value) {
  return absl::StrCat(QuoteJson(key), ": ", value);
}

// Whether a JavaScript number holds it.
bool IsSafeInteger(Int128 value) { return value > -(Int128{1} << 53) && value < (Int128{1} << 53); }

absl::StatusOr<std::string> AttributeValue(int64_t value) {
  if (IsSafeInteger(value)) return absl::StrCat(value);
  return Unsupported("JavaScript's numbers cannot hold ", value);
}

absl::StatusOr<std::string> AttributeValue(float value) {
  if (!std::isfinite(value)) return Unsupported("the format has no number for ", value);
  return ElementJson(Tensor::FromFloats(DType::kFloat32, {}, {value}), 0, /*nan_bits=*/false);
}

absl::StatusOr<std::string> AttributeValue(const std::string& text) {
  if (utf8_range::IsStructurallyValid(text)) return QuoteJson(text);
  return Unsupported("the format holds only UTF-8 text");
}

// A tensor, a graph or a type.
template <typename T>
absl::StatusOr<std::string> AttributeValue(const T& value) {
  return Unsupported("the format has no ", Name(KindOf(value)), " attributes");
}

template <typename T>
absl::StatusOr<std::string> AttributeValue(const std::vector<T>& list) {
  Items items;
  for (const T& value : list) {
    ABSL_ASSIGN_OR_RETURN(items.emplace_back(), AttributeValue(value));
  }
  return Enclose("[]", items, /*fill=*/true);
}

absl::StatusOr<std::string> AttributesJson(const Node& node) {
  Items items;
  for (const auto& [name, attribute] : node.attributes) {
    ABSL_ASSIGN_OR_RETURN(
        const std::string data,
        At(absl::StrCat("attribute '", name, "'"),
           std::visit([](const auto& value) { return AttributeValue(value); }, attribute)));
    items.push_back(Enclose("{}", {Member("name", QuoteJson(name)), Member("data", data),
                                   Member("type", QuoteJson(Name(KindOf(attribute))))}));
  }
  return Enclose("[]", items);
}

// Null for an omitted input or output.
absl::StatusOr<std::string> TensorJson(const Tensor* tensor) {
  if (tensor == nullptr) return R"({"data": null, "type": "float32"})";
  if (!kWebTypes.contains(tensor->dtype())) {
    return Unsupported("the format has no ", Name(tensor->dtype()));
  }
  Items data;
  for (int64_t i = 0; i < tensor->size(); ++i) {
    data.push_back(ElementJson(*tensor, i, /*nan_bits=*/false));
    // The runner hands 64-bit integers to BigInt, which reads a string exactly.
    if (!IsFloat(tensor->dtype()) && !IsSafeInteger(tensor->Int(i))) {
      data.back() = QuoteJson(data.back());
    }
  }
  ABSL_ASSIGN_OR_RETURN(const std::string dims, AttributeValue(tensor->dims()));
  return Enclose("{}", {Member("data", Enclose("[]", data, /*fill=*/true)), Member("dims", dims),
                        Member("type", QuoteJson(Name(tensor->dtype())))});
}

// The case as one node that a runtime knows, with all of that node's outputs as its own.
absl::StatusOr<Case> AsOneNode(const Case& c, Items& remarks) {
  ABSL_RETURN_IF_ERROR(CheckWiring(c));
  if (c.nodes.size() != 1) {
    return Unsupported("the case has ", c.nodes.size(), " nodes, and the format holds one");
  }
  ABSL_ASSIGN_OR_RETURN(Case one, Lower(c, [](const Node& node, DType) { return !IsOwn(node); }));
  if (IsOwn(c.nodes[0])) {
    const std::string name = QualifiedName(c.nodes[0].domain, c.nodes[0].op);
    if (one.nodes.size() != 1 || IsOwn(one.nodes[0])) {
      return Unsupported("ONNX Runtime lacks ", name, ", and no one standard node means the same");
    }
    remarks.push_back(absl::StrCat(name, " is written as ", one.nodes[0].op));
  }
  for (const Output& output : c.outputs) {
    if (FindLeaf(c, output.name) == nullptr) continue;
    return Unsupported("output '", output.name, "' is an input, and the format holds only results");
  }
  one.outputs.clear();
  for (const std::string& name : one.nodes[0].outputs) {
    const auto given = std::ranges::find(c.outputs, name, &Output::name);
    if (!name.empty()) one.outputs.push_back(given == c.outputs.end() ? Output{name} : *given);
  }
  if (!one.constants.empty()) {
    remarks.emplace_back("constants are written as inputs, whose values no optimiser sees");
  }
  return one;
}

}  // namespace

std::vector<TestFile> OnnxTestFiles(const Case& c, const onnx::ModelProto& model,
                                    const std::vector<Tensor>& expected) {
  std::vector<TestFile> files = {{"model.onnx", model.SerializeAsString()}};
  const std::vector<Feed>& earlier = c.session.earlier_feeds;
  Case fed = c;
  fed.session = {};
  for (size_t set = 0; set <= earlier.size(); ++set) {
    fed.inputs = set < earlier.size() ? earlier[set] : c.inputs;
    const auto add = [&](std::string_view role, size_t i, const Tensor& x,
                         const std::string& name) {
      files.push_back({DataSetPath(role, i, set), ExportTensor(x, name).SerializeAsString()});
    };
    for (size_t i = 0; i < fed.inputs.size(); ++i) {
      add("input", i, fed.inputs[i].tensor, fed.inputs[i].name);
    }
    const std::vector<Tensor> outputs = fed.inputs == c.inputs ? expected : ReferenceOutputs(fed);
    for (size_t i = 0; i < outputs.size(); ++i) add("output", i, outputs[i], c.outputs[i].name);
  }
  return files;
}

absl::StatusOr<WrittenTest> WriteOnnxTest(const Case& c, ExportOptions options) {
  ABSL_RETURN_IF_ERROR(CheckWiring(c));
  for (const Node& node : c.nodes) {
    if (!IsOwn(node)) options.native[{node.domain, node.op}] = kEveryType;
  }
  options.sessions = kEverySessionAbility;
  Case written = c;
  ABSL_ASSIGN_OR_RETURN(const onnx::ModelProto model, ExportOnnx(c, options, &written.session));
  if (model.ByteSizeLong() > INT_MAX) return Unsupported("the model is past protobuf's 2 GiB");
  for (const onnx::NodeProto& node : model.graph().node()) {
    if (!IsOwn({.domain = std::string(node.domain())})) continue;
    return Unsupported("standard ONNX has no equivalent of ",
                       QualifiedName(node.domain(), node.op_type()));
  }
  WrittenTest test;
  if (const auto own = std::ranges::find_if(c.nodes, IsOwn); own != c.nodes.end()) {
    test.remarks.push_back(
        absl::StrCat("operators of the domain ", own->domain, " are written as standard ONNX"));
  }
  const auto expected = ExpectedOutputs(c, kOnnxRunner, test.remarks);
  if (!expected.ok()) {
    test.remarks.push_back(absl::StrCat("the test expects nothing: ", expected.status().message()));
  }
  const Tolerance& recorded = c.recorded_tolerance;
  if (std::ranges::any_of(c.outputs, [](const Output& one) { return one.recorded.has_value(); }) &&
      (recorded.absolute > kOnnxRunner.absolute || recorded.relative > kOnnxRunner.relative)) {
    test.remarks.emplace_back("the recorded outputs may be less precise than ONNX's runner asks");
  }
  Session lost = c.session;
  if (!written.session.symbols.empty()) lost.symbols.clear();
  if (written.session.earlier_feeds.size() == lost.earlier_feeds.size()) lost.earlier_feeds.clear();
  NoteLostSession(lost, test.remarks);
  test.files = OnnxTestFiles(written, model, expected.value_or(std::vector<Tensor>()));
  return test;
}

absl::StatusOr<WrittenTest> WriteOrtWebTest(const Case& c) {
  WrittenTest test;
  ABSL_ASSIGN_OR_RETURN(const Case one, AsOneNode(c, test.remarks));
  NoteLostSession(c.session, test.remarks);
  const Node& node = one.nodes[0];
  ABSL_ASSIGN_OR_RETURN(const std::string attributes, AttributesJson(node));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> expected,
                        ExpectedOutputs(one, kOrtWebRunner, test.remarks));
  Items inputs;
  for (const std::string& name : node.inputs) {
    ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(), TensorJson(FindLeaf(one, name)));
  }
  Items outputs;
  const Tensor* next = expected.data();
  for (const std::string& name : node.outputs) {
    ABSL_ASSIGN_OR_RETURN(outputs.emplace_back(), TensorJson(name.empty() ? nullptr : next++));
  }
  const std::string opset =
      Enclose("{}", {Member("domain", QuoteJson(node.domain)),
                     Member("version", absl::StrCat(one.opsets.at(node.domain)))});
  const std::string only_case =
      Enclose("{}", {Member("name", R"("T[0]")"), Member("inputs", Enclose("[]", inputs)),
                     Member("outputs", Enclose("[]", outputs))});
  const std::string object = Enclose(
      "{}", {Member("name", QuoteJson(c.name.empty() ? node.op : c.name)),
             Member("operator", QuoteJson(node.op)), Member("opset", opset),
             Member("attributes", attributes), Member("cases", Enclose("[]", {only_case}))});
  test.files = {{.content = Enclose("[]", {object}) + "\n"}};
  return test;
}

}  // namespace opdiff
