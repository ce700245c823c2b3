#include "backends/client/description.h"

#include <algorithm>

#include "backends/client/constant_inputs.h"
#include "backends/client/narrow_types.h"
#include "backends/names.h"
#include "backends/serving/worker.h"
#include "backends/weight_file.h"
#include "ops/draw/case_builder.h"
#include "ops/lowering.h"
#include "ops/outline.h"
#include "wire/messages.h"
#include "wire/onnx_import.h"
#include "wire/precision.h"

namespace opdiff {
namespace {

// Cases of an operator whose lowerings are tried on a list of operators.
constexpr int kLowerings = 32;

// The room that a message leaves for nodes and names.
constexpr int64_t kGraphBytes = 32 << 20;

// `unlisted` for an empty list. A type that opdiff lacks is in no case, and so does no harm.
DTypeSet TypesOf(const google::protobuf::RepeatedField<int>& numbers,
                 DTypeSet unlisted = kOrdinaryTypes) {
  DTypeSet types = numbers.empty() ? unlisted : DTypeSet{};
  for (const int number : numbers) {
    if (const std::optional<DType> dtype = DTypeFromOnnx(number)) types = types | DTypeSet{*dtype};
  }
  return types;
}

absl::Status CheckLimits(const v1::DescribeResponse& message) {
  if (std::min({message.oldest_opset(), message.newest_opset(), message.newest_ir_version()}) < 0) {
    return Invalid("an opset or IR version is negative; expected 0 for no limit");
  }
  if (message.newest_opset() > 0 && message.oldest_opset() > message.newest_opset()) {
    return Invalid("oldest_opset is ", message.oldest_opset(), "; expected at most newest_opset, ",
                   message.newest_opset());
  }
  if (message.only_listed_operators() && message.operators().empty()) {
    return Invalid("only_listed_operators is set, and no operator is listed");
  }
  for (const v1::DescribeResponse::Operator& op : message.operators()) {
    for (const int position : op.constant_inputs()) {
      if (position < 0) {
        return Invalid(op.name(), " has the constant input ", position, "; expected 0 or more");
      }
    }
  }
  if (TypesOf(message.dtypes()).empty()) return Invalid("dtypes lists no type that opdiff has");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Description> Description::Read(const std::string& name,
                                              const v1::DescribeResponse& message) {
  const std::string place = absl::StrCat("the description of backend ", name);
  ABSL_RETURN_IF_ERROR(At(place, CheckLimits(message)));
  ABSL_ASSIGN_OR_RETURN(const Precision precision, At(place, FromProto(message.precision())));
  Description read;
  read.message_ = message;
  read.info_ = {.name = name,
                .family = std::string(FamilyOf(name)),
                .version = message.version(),
                .passes = {message.passes().begin(), message.passes().end()},
                .precision = precision};
  const v1::DescribeResponse::Sessions& sessions = message.sessions();
  read.info_.sessions = {sessions.symbolic_dims(), sessions.feeds(), sessions.threads(),
                         sessions.reuse_memory()};
  read.info_.fills_memory = message.fills_memory();
  read.info_.newest_opset = message.newest_opset();
  ExportOptions& options = read.export_options_;
  options.sessions = read.info_.sessions;
  options.typed_outputs = !message.accepts_untyped_outputs();
  if (message.newest_opset() > 0) options.newest_opset = message.newest_opset();
  if (message.newest_ir_version() > 0) options.newest_ir_version = message.newest_ir_version();
  read.dtypes_ = TypesOf(message.dtypes());
  read.limits_types_ = !(kOrdinaryTypes - read.dtypes_).empty();
  for (const v1::DescribeResponse::Operator& op : message.operators()) {
    DTypeSet& types = options.native[{CanonicalDomain(op.domain()), op.name()}];
    types = types | TypesOf(op.dtypes(), kEveryType);
    read.limits_types_ |= message.only_listed_operators() && !(read.dtypes_ - types).empty();
  }
  return read;
}

absl::StatusOr<v1::ModelCase> Description::Export(const Case& c) const {
  ABSL_RETURN_IF_ERROR(Admit(c));
  if (!HasConstantInputs(message_)) return ToModelCase(c, export_options_);
  ABSL_ASSIGN_OR_RETURN(const Case sent, WithConstantInputs(c, message_, export_options_));
  return ToModelCase(sent, export_options_);
}

absl::Status Description::Admit(const Case& c) const {
  ABSL_RETURN_IF_ERROR(CheckNarrowTypes(c, dtypes_, export_options_));
  if (HasConstantInputs(message_)) {
    ABSL_RETURN_IF_ERROR(WithConstantInputs(c, message_, export_options_).status());
  }
  if (!message_.only_listed_operators() && !limits_types_ && message_.oldest_opset() == 0) {
    return absl::OkStatus();
  }
  const auto& listed = export_options_.native;
  const Case lowered = Lower(c, [&](const Node& node, DType dtype) {
                         const auto entry = listed.find({node.domain, node.op});
                         return entry != listed.end() && entry->second.contains(dtype);
                       }).value_or(c);
  const auto opset = lowered.opsets.find(kOnnxDomain);
  for (const Node* nested : WithNestedNodes(lowered.nodes)) {
    const Node& node = *nested;
    if (message_.only_listed_operators() && !listed.contains({node.domain, node.op})) {
      return Unsupported("it does not list ", QualifiedName(node.domain, node.op));
    }
    if (node.domain.empty() && opset != lowered.opsets.end() &&
        opset->second < message_.oldest_opset()) {
      return Unsupported("opset ", opset->second, " is before its oldest, ",
                         message_.oldest_opset());
    }
  }
  return limits_types_ ? AdmitTypes(lowered) : absl::OkStatus();
}

absl::Status Description::AdmitTypes(const Case& lowered) const {
  const auto declared = [this](DType dtype) {
    return dtypes_.contains(dtype) ? absl::OkStatus()
                                   : Unsupported("it does not list the type ", Name(dtype));
  };
  Outliner values;
  for (const auto* leaves : {&lowered.inputs, &lowered.constants}) {
    for (const NamedTensor& leaf : *leaves) {
      ABSL_RETURN_IF_ERROR(declared(leaf.tensor.dtype()));
      values.Define(leaf.name, leaf.tensor);
    }
  }
  for (const Node& node : lowered.nodes) {
    const Bounded* first = node.inputs.empty() ? nullptr : values.Find(node.inputs[0]);
    if (first != nullptr && message_.only_listed_operators() &&
        !export_options_.native.at({node.domain, node.op}).contains(first->nominal().dtype())) {
      return Unsupported("it does not list ", QualifiedName(node.domain, node.op), " for ",
                         Name(first->nominal().dtype()));
    }
    const auto opset = lowered.opsets.find(node.domain);
    if (opset == lowered.opsets.end() || !values.Run(node, opset->second).ok()) continue;
    for (const std::string& name : node.outputs) {
      if (const Bounded* output = values.Find(name)) {
        ABSL_RETURN_IF_ERROR(declared(output->nominal().dtype()));
      }
    }
  }
  return absl::OkStatus();
}

bool Description::Lists(const Operator& op) const {
  if (!message_.only_listed_operators() || export_options_.native.contains({op.domain, op.name})) {
    return true;
  }
  Rng rng(1);
  for (int i = 0; op.lower && i < kLowerings; ++i) {
    const absl::StatusOr<Case> c = GenerateSingle(op, rng);
    if (c.ok() && Admit(*c).ok()) return true;
  }
  return false;
}

absl::StatusOr<v1::ModelCase> ToModelCase(const Case& c, const ExportOptions& options) {
  int64_t bytes = options.store_externally ? 0 : WeightBytes(c);
  for (const NamedTensor& input : c.inputs) bytes += std::ssize(input.tensor.bytes());
  for (const Feed& feed : c.session.earlier_feeds) {
    for (const NamedTensor& input : feed) bytes += std::ssize(input.tensor.bytes());
  }
  if (bytes > kMaxMessageBytes - kGraphBytes) {
    return TooLarge("its ", bytes, " bytes of ", options.store_externally ? "" : "weights and ",
                    "inputs are past the 2 GiB that a message to this backend holds");
  }
  Session session;
  ABSL_ASSIGN_OR_RETURN(const onnx::ModelProto model, ExportOnnx(c, options, &session));
  v1::ModelCase message;
  if (!model.SerializeToString(message.mutable_model())) return TooLarge("the model is past 2 GB");
  for (const auto& [name, tensor] : c.inputs) *message.add_inputs() = ToProto(tensor, name);
  for (const Feed& feed : session.earlier_feeds) *message.add_earlier_feeds() = ToProto(feed);
  if (session.threads > 1) message.set_threads(session.threads);
  message.set_reuse_memory(session.reuse_memory);
  return message;
}

}  // namespace opdiff
