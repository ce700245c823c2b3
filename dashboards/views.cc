#include "dashboards/views.h"

#include <algorithm>

#include "absl/log/check.h"
#include "google/protobuf/json/json.h"
#include "ops/operator.h"
#include "ops/outline.h"
#include "service/findings/case_listing.h"
#include "service/findings/expected.h"
#include "service/findings/explanation_text.h"
#include "service/findings/versions.h"
#include "wire/messages.h"

namespace opdiff::dashboard {
namespace {

// As many as ExpectedOutput has legal values for.
constexpr int64_t kShownElements = 4096;

View TensorView(const std::string& name, const Tensor& tensor) {
  std::vector<std::string> values;
  for (int64_t i = 0; i < std::min(tensor.size(), kShownElements); ++i) {
    values.push_back(ElementToString(tensor, i));
  }
  return {{"name", name},
          {"type", ToString(tensor.type())},
          {"dims", tensor.dims()},
          {"size", tensor.size()},
          {"values", values}};
}

absl::StatusOr<View> TensorView(const v1::Tensor& message) {
  ABSL_ASSIGN_OR_RETURN(const Tensor tensor, FromProto(message));
  return TensorView(message.name(), tensor);
}

// The type of an output is empty where the reference cannot compute it.
View NodeView(const Node& node, const Outliner& values) {
  View attributes = View::array();
  for (const auto& [name, value] : node.attributes) {
    attributes.push_back({{"name", name}, {"value", ToString(value)}});
  }
  View outputs = View::array();
  for (const std::string& name : node.outputs) {
    if (name.empty()) continue;
    const Bounded* value = values.Find(name);
    outputs.push_back({{"name", name}, {"type", value ? ToString(value->nominal().type()) : ""}});
  }
  return {{"op", QualifiedName(node.domain, node.op)},
          {"attributes", attributes},
          {"inputs", node.inputs},
          {"outputs", outputs}};
}

absl::StatusOr<View> CaseView(const v1::Case& message, bool computable) {
  ABSL_ASSIGN_OR_RETURN(const Case c, FromProto(message));
  ABSL_RETURN_IF_ERROR(CheckWiring(c));
  View view = {{"leaves", View::array()},
               {"nodes", View::array()},
               {"opsets", c.opsets},
               {"session", ToString(c.session)},
               {"listing", CaseListing(c)}};
  // Bounds would take seconds and gigabytes for the examples of a large finding.
  Outliner values;
  for (const auto* leaves : {&c.inputs, &c.constants}) {
    for (const auto& [name, tensor] : *leaves) {
      values.Define(name, tensor);
      view["leaves"].emplace_back(TensorView(name, tensor))["constant"] = leaves == &c.constants;
    }
  }
  for (const Node& node : c.nodes) {
    computable = computable && values.Run(node, c.opsets.at(node.domain)).ok();
    view["nodes"].push_back(NodeView(node, values));
  }
  for (const Output& output : c.outputs) view["outputs"].push_back(output.name);
  return view;
}

absl::StatusOr<View> OpinionView(const v1::Judgement& opinion) {
  v1::Judgement bare = opinion;
  bare.clear_outputs();
  View view = MessageView(bare);
  for (const v1::Tensor& output : opinion.outputs()) {
    ABSL_ASSIGN_OR_RETURN(view["outputs"].emplace_back(), TensorView(output));
  }
  return view;
}

}  // namespace

std::string MessageJson(const google::protobuf::Message& message) {
  google::protobuf::json::PrintOptions options;
  options.always_print_fields_with_no_presence = true;
  options.unquote_int64_if_possible = true;
  std::string text;
  CHECK_OK(google::protobuf::json::MessageToJsonString(message, &text, options));
  return text;
}

Content JsonContent(const View& view) {
  return {"application/json", view.dump(-1, ' ', false, View::error_handler_t::replace)};
}

View MessageView(const google::protobuf::Message& message) {
  return View::parse(MessageJson(message));
}

absl::StatusOr<View> FindingView(const v1::GetFindingResponse& response) {
  v1::GetFindingResponse bare = response;
  bare.clear_examples();
  bare.mutable_finding()->clear_explanation();
  for (v1::ExpectedOutput& expected : *bare.mutable_expected()) expected.clear_nominal();
  View view = MessageView(bare);
  const bool computable = !BreaksTheOracle(response.finding());
  for (const v1::Case& example : response.examples()) {
    ABSL_ASSIGN_OR_RETURN(view["examples"].emplace_back(), CaseView(example, computable));
  }
  for (int i = 0; i < response.expected_size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(view["expected"][i]["nominal"],
                          TensorView(response.expected(i).nominal()));
  }
  const v1::Explanation& why = response.finding().explanation();
  view["explanation"] = ExplanationText(response.finding());
  view["versionSummary"] = SummarizeVersions(response).text;
  view["opinions"] = View::array();
  for (const v1::Judgement& opinion : why.opinions()) {
    ABSL_ASSIGN_OR_RETURN(view["opinions"].emplace_back(), OpinionView(opinion));
  }
  if (why.has_passing_case()) {
    ABSL_ASSIGN_OR_RETURN(view["passing"], CaseView(why.passing_case(), computable));
    view["passing"]["change"] = why.passing_change();
  }
  if (why.has_rewritten_case()) {
    ABSL_ASSIGN_OR_RETURN(view["rewritten"], CaseView(why.rewritten_case(), computable));
  }
  return view;
}

}  // namespace opdiff::dashboard
