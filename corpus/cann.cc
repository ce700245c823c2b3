// CANN operator signatures: the type combinations of one operator, as templates for the generator.
#include <utility>

#include "absl/strings/str_join.h"
#include "corpus/dialects.h"
#include "ops/case_builder.h"

namespace opdiff {
namespace {

constexpr int kCasesPerCombination = 4;

// An op type, and the operator whose inputs and outputs come in the same order.
struct CannOperator {
  std::string_view name;
  std::string_view domain;
  std::string_view op;
  // The layout that the operator works in. "ND" stands for it too.
  std::string_view format;
};

constexpr CannOperator kOperators[] = {
    {"UpsampleNearest3d", kCannDomain, "UpsampleNearest3d", "NCDHW"},
};

struct Port {
  // Any shape is left open, unless the signature fixes one.
  DeclaredInput declared;
  std::optional<Dims> fixed;
};

absl::StatusOr<Port> ReadPort(const Json& json, const CannOperator& row, const Formal& formal) {
  if (json.is_list()) return Unsupported("tensor lists are not supported");
  if (!json.is_object()) return json.Expected("an object");
  Port port;
  ABSL_ASSIGN_OR_RETURN(port.declared.name, json["name"].String(formal.name));
  ABSL_ASSIGN_OR_RETURN(const std::string type, json["dtype"].String());
  const std::optional<DType> dtype = ParseDType(type == "float"    ? "float32"
                                                : type == "double" ? "float64"
                                                                   : type);
  if (!dtype || !formal.types.contains(*dtype)) {
    return Unsupported("element type ", type, " is not supported; opdiff specifies ",
                       ToString(formal.types));
  }
  port.declared.dtype = *dtype;
  ABSL_ASSIGN_OR_RETURN(const std::string format, json["format"].String("ND"));
  if (format != "ND" && format != row.format) {
    return Unsupported("format ", format, " is not supported; opdiff reads ND, ", row.format);
  }
  ABSL_ASSIGN_OR_RETURN(const Dims shape, json["shape"].Ints());
  if (shape.empty() || shape == Dims{-2}) return port;
  port.declared.dims.emplace();
  port.fixed.emplace();
  for (const int64_t length : shape) {
    port.declared.dims->push_back(length == -1 ? DeclaredDim{} : DeclaredDim{.length = length});
    port.fixed->push_back(length == -1 ? 3 : length);
  }
  ABSL_RETURN_IF_ERROR(CheckDims(*port.fixed));
  return port;
}

absl::StatusOr<std::vector<Port>> ReadPorts(const Json& list, std::string_view side,
                                            const CannOperator& row,
                                            const std::vector<Formal>& formals) {
  if (list.present() && !list.is_list()) return list.Expected("a list");
  if (list.size() != formals.size()) {
    return Invalid(list.size(), " ", side, "s; expected ", formals.size());
  }
  std::vector<Port> ports;
  for (size_t i = 0; i < formals.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(ports.emplace_back(), At(absl::StrCat(side, " ", i),
                                                   ReadPort(list.Element(i), row, formals[i])));
  }
  return ports;
}

struct Combination {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

absl::StatusOr<Combination> ReadCombination(const Json& json, const CannOperator& row,
                                            const Operator& op) {
  if (!json.is_object()) return json.Expected("an object");
  ABSL_ASSIGN_OR_RETURN(const Schema* schema, op.SchemaAt(op.LastOpset()));
  Combination combination;
  ABSL_ASSIGN_OR_RETURN(combination.inputs,
                        ReadPorts(json["inputs"], "input", row, schema->inputs));
  ABSL_ASSIGN_OR_RETURN(combination.outputs,
                        ReadPorts(json["outputs"], "output", row, schema->outputs));
  return combination;
}

absl::StatusOr<Draft> Instantiate(const Operator& op, const Combination& combination, Rng& rng,
                                  Reading& reading) {
  Draft draft;
  Hints hints;
  for (const Port& port : combination.inputs) {
    InputHint hint{.link = port.declared.name,
                   .dtype = port.declared.dtype,
                   .dims = port.fixed,
                   .constant = false};
    for (const auto& [name, tensor] : reading.options().inputs) {
      if (name == hint.link && tensor.size() <= kGenerationBudget.elements) {
        hint.dims = tensor.dims();
      }
    }
    if (hint.dims && ElementCount(*hint.dims) > kGenerationBudget.elements) {
      return Unsupported("shape ", ToString(*hint.dims), " is past the ",
                         kGenerationBudget.elements, " elements that are generated");
    }
    hints.inputs.emplace_back(std::move(hint));
    draft.declared.push_back(port.declared);
  }
  for (const Port& port : combination.outputs) hints.outputs.push_back(port.declared.name);
  ABSL_ASSIGN_OR_RETURN(draft.value, GenerateSingle(op, rng, hints));

  // A draw ignores a hint that is not valid, and the case must not pass for the signature's then.
  ABSL_RETURN_IF_ERROR(At("the operator does not take this signature",
                          CheckInputs(draft.declared, draft.value.inputs)));
  ABSL_ASSIGN_OR_RETURN(const Evaluator values, Evaluate(draft.value));
  for (size_t i = 0; i < std::min(combination.outputs.size(), draft.value.outputs.size()); ++i) {
    const DType listed = combination.outputs[i].declared.dtype;
    const DType computed = values.Find(draft.value.outputs[i].name)->dtype();
    if (listed != computed) {
      return Unsupported("output ", i, " is ", Name(listed), "; opdiff specifies ", Name(computed));
    }
  }
  for (const NamedTensor& input : draft.value.inputs) {
    ABSL_RETURN_IF_ERROR(reading.Charge(input.tensor.size()));
  }
  return draft;
}

}  // namespace

absl::Status ReadCann(const Json& root, Reading& reading) {
  ABSL_ASSIGN_OR_RETURN(const std::string type, root["op_type"].String());
  const Json list = root["op_list"];
  if (!list.is_list()) return list.Expected("a list");
  const absl::StatusOr<const CannOperator*> row = FindRow(kOperators, "CANN operator", type);
  const Operator* op = row.ok() ? FindOperator((*row)->domain, (*row)->op) : nullptr;
  if (op == nullptr) {
    reading.Add(type, row.ok() ? Unsupported("opdiff does not specify ", type) : row.status());
    return absl::OkStatus();
  }
  if (list.size() == 0) return Invalid("'op_list' is empty; expected type combinations");
  if (list.size() > kMaxFileCases / kCasesPerCombination) {
    return TooLarge(list.size(), " type combinations are past the limit of ", kMaxFileCases,
                    " cases");
  }
  Rng rng(reading.options().seed);
  for (size_t i = 0; i < list.size(); ++i) {
    const std::string place = absl::StrCat("combination ", i);
    const absl::StatusOr<Combination> combination = ReadCombination(list.Element(i), **row, *op);
    if (!combination.ok()) {
      reading.Add(absl::StrCat(type, " ", place), combination.status(), place);
      continue;
    }
    const std::string types = absl::StrJoin(
        combination->inputs, ",",
        [](std::string* out, const Port& port) { *out += Name(port.declared.dtype); });
    for (int draw = 0; draw < kCasesPerCombination; ++draw) {
      reading.Add(absl::StrCat(type, " ", types, " #", i * kCasesPerCombination + draw),
                  Instantiate(*op, *combination, rng, reading), place);
    }
  }
  return absl::OkStatus();
}

}  // namespace opdiff
