#include "backends/client/conformance.h"

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "backends/messages.h"
#include "ops/draw/case_builder.h"
#include "ops/evaluate.h"

namespace opdiff {
namespace {

using Grade = ProtocolResult::Grade;
using Kind = Outcome::Kind;

constexpr size_t kSamples = 8;
constexpr int kDrawsPerOperator = 8;
constexpr absl::Duration kSlowCase = absl::Milliseconds(100);

// Operators that are exact on small integers, and so show only how tensors are carried.
constexpr std::pair<const char*, size_t> kVehicles[] = {
    {"Identity", 1}, {"Relu", 1}, {"Abs", 1}, {"Neg", 1},   {"Not", 1},
    {"Add", 2},      {"Mul", 2},  {"Max", 2}, {"MatMul", 2}};

// A test gives a status: OK for a pass, and one of these or any other for a failure.
absl::Status Skip(std::string_view why) { return absl::NotFoundError(why); }
absl::Status Warn(std::string_view what) { return absl::OutOfRangeError(what); }

std::string Summary(const Outcome& outcome) {
  constexpr const char* kKinds[] = {"outputs", "unsupported", "rejected",
                                    "crash",   "timeout",     "unavailable"};
  const auto brief = [](std::string* out, const Tensor& tensor) { *out += ToString(tensor, 6); };
  if (outcome.kind != Kind::kOutputs) {
    return absl::StrCat(kKinds[static_cast<int>(outcome.kind)], " (", outcome.detail, ")");
  }
  return outcome.outputs.empty() ? "no output" : absl::StrJoin(outcome.outputs, " and ", brief);
}

bool Same(const Outcome& a, const Outcome& b) { return a.kind == b.kind && a.outputs == b.outputs; }

class Tester {
 public:
  explicit Tester(ExternalBackend& backend)
      : backend_(backend),
        description_(backend.description()),
        opset_(std::min(std::max(kVehicleOpset, description_.message().oldest_opset()),
                        description_.export_options().newest_opset)) {}

  absl::Status Describe() {
    const v1::DescribeResponse& message = description_.message();
    if (message.name().empty()) return Invalid("the name is empty");
    if (message.version().empty()) return Invalid("the version is empty");
    std::vector<std::string> unknown;
    for (const auto& [op, types] : description_.export_options().native) {
      if (!FindOperator(op.first, op.second)) unknown.push_back(QualifiedName(op.first, op.second));
    }
    if (message.only_listed_operators() &&
        unknown.size() == description_.export_options().native.size()) {
      return Invalid("opdiff specifies none of its operators, such as ", unknown[0]);
    }
    if (!unknown.empty()) {
      note_ = absl::StrCat("opdiff does not generate ", unknown.size(),
                           " listed operators, such as ", unknown[0]);
    }
    return absl::OkStatus();
  }

  // Gathers the cases that later tests use.
  absl::Status OneCase() {
    for (const DType dtype : kOrdinaryTypes.List()) {
      for (int salt = 0; salt < kSamples && samples_.size() < kSamples; ++salt) {
        ABSL_ASSIGN_OR_RETURN(const std::optional<Run> run, Carry(dtype, {2, 2}, salt));
        if (!run) break;
        if (samples_.empty()) {
          ABSL_RETURN_IF_ERROR(CheckEcho(*run));
          dtype_ = dtype;
        }
        samples_.push_back(*run);
      }
    }
    Rng rng(1);
    for (const Operator& op : Operators()) {
      for (int i = 0; i < kDrawsPerOperator && samples_.size() < kSamples; ++i) {
        const absl::StatusOr<Case> c = GenerateSingle(op, rng);
        if (!c.ok()) continue;
        ABSL_ASSIGN_OR_RETURN(const std::optional<Run> run, Try(*c));
        if (run && run->outcome.kind == Kind::kOutputs) samples_.push_back(*run);
      }
    }
    return samples_.empty() ? Invalid("it ran no case of any operator") : absl::OkStatus();
  }

  absl::Status Batch() { return Call(SampleModels()).status(); }

  absl::Status Order() {
    std::vector<v1::ModelCase> models = SampleModels();
    std::ranges::reverse(models);
    absl::StatusOr<std::vector<Outcome>> outcomes = Call(models);
    if (!outcomes.ok()) return Skip("batches fail");
    std::ranges::reverse(*outcomes);
    return CheckAsAlone(*outcomes, "in a batch");
  }

  absl::Status EmptyBatch() { return Call({}).status(); }

  absl::Status Types() {
    const auto& declared = description_.message().dtypes();
    std::vector<std::string_view> carried;
    std::vector<std::string_view> refused;
    for (const DType dtype : kOrdinaryTypes.List()) {
      ABSL_ASSIGN_OR_RETURN(const std::optional<Run> run, At(Name(dtype), Carry(dtype, {2, 2})));
      if (run) {
        ABSL_RETURN_IF_ERROR(CheckEcho(*run));
        carried.push_back(Name(dtype));
      } else if (std::ranges::count(declared, static_cast<int>(dtype)) > 0) {
        refused.push_back(Name(dtype));
      }
    }
    if (carried.empty()) return Skip(kNoVehicle);
    note_ = absl::StrJoin(carried, ", ");
    if (refused.empty()) return absl::OkStatus();
    return Warn(
        absl::StrCat("no simple operator runs on the declared ", absl::StrJoin(refused, ", ")));
  }

  absl::Status Scalar() { return Shape({}, 1); }
  absl::Status EmptyTensor() { return Shape({2, 0}, 1); }
  absl::Status SeveralOutputs() { return Shape({2, 2}, 3); }

  absl::Status UnknownOperator() {
    Case c = samples_[0].subject;
    c.nodes[0].op = "NoSuchOperator";
    ExportOptions options = description_.export_options();
    options.native[{c.nodes[0].domain, c.nodes[0].op}] = kEveryType;
    // Recorded outputs give the model's outputs their types.
    for (size_t i = 0; i < std::min(c.outputs.size(), samples_[0].outcome.outputs.size()); ++i) {
      c.outputs[i].recorded = samples_[0].outcome.outputs[i];
    }
    ABSL_ASSIGN_OR_RETURN(const v1::ModelCase model, ToModelCase(c, options));
    return Refuses(model);
  }

  absl::Status MalformedModel() { return Refuses(Garbage()); }

  absl::Status BadAmidGood() {
    std::vector<v1::ModelCase> models = SampleModels();
    const int middle = static_cast<int>(models.size()) / 2;
    models.insert(models.begin() + middle, Garbage());
    ABSL_ASSIGN_OR_RETURN(std::vector<Outcome> outcomes, Call(models));
    outcomes.erase(outcomes.begin() + middle);
    return CheckAsAlone(outcomes, "beside a malformed model");
  }

  absl::Status Determinism() {
    std::vector<Outcome> outcomes;
    for (const Run& sample : samples_) {
      ABSL_ASSIGN_OR_RETURN(const std::vector<Outcome> again, Call({&sample.model, 1}));
      outcomes.push_back(again[0]);
    }
    return CheckAsAlone(outcomes, "the second time");
  }

  absl::Status SymbolicDims() { return InSession({{2, 2}}, {.symbols = {{"x0", {"n", "n"}}}}); }

  absl::Status Feeds() {
    if (!backend_.info().sessions.symbolic_dims) return InSession({{2, 2}, {2, 2}, {2, 2}}, {});
    note_ = "growing and shrinking";
    return InSession({{2, 2}, {4, 4}, {1, 1}, {2, 2}}, {});
  }

  absl::Status Threads() { return InSession({{2, 2}}, {.threads = kSeveralThreads}); }
  absl::Status MemoryReuse() { return InSession({{2, 2}}, {.reuse_memory = true}); }

  absl::Status Features() {
    std::vector<Outcome> outcomes;
    std::set<uint64_t> features;
    for (const Run& sample : samples_) {
      outcomes.push_back(backend_.Run({sample.subject}, {.want_features = true})[0]);
      features.insert(outcomes.back().features.begin(), outcomes.back().features.end());
    }
    note_ = absl::StrCat(features.size(), " from ", samples_.size(), " small cases");
    return CheckAsAlone(outcomes, "when features were asked for");
  }

  absl::Status Speed() {
    const absl::Time start = absl::Now();
    if (!Call(SampleModels()).ok()) return Skip("batches fail");
    const absl::Duration each = (absl::Now() - start) / std::ssize(samples_);
    note_ = absl::StrFormat("%.2f ms for each small case", absl::ToDoubleMilliseconds(each));
    return each < kSlowCase ? absl::OkStatus() : Warn(note_);
  }

  bool has_samples() const { return !samples_.empty(); }

  // What the last test has to say if it passed.
  std::string TakeNote() { return std::exchange(note_, ""); }

 private:
  // The first with integer Relu.
  static constexpr int kVehicleOpset = 14;
  static constexpr char kNoVehicle[] = "it runs no simple operator on such tensors";

  struct Run {
    Case subject;
    v1::ModelCase model;
    Outcome outcome;
  };

  absl::StatusOr<std::vector<Outcome>> Call(Models models) {
    const absl::StatusOr<v1::RunResponse> response = backend_.Send(models);
    if (!response.ok()) return Invalid("the call failed: ", response.status().message());
    if (response->results_size() != models.size()) {
      return Invalid(response->results_size(), " results; expected ", models.size());
    }
    std::vector<Outcome> outcomes;
    for (const v1::CaseResult& result : response->results()) {
      ABSL_ASSIGN_OR_RETURN(outcomes.emplace_back(), FromProto(result));
      for (const v1::CaseResult& earlier : result.earlier_results()) {
        ABSL_ASSIGN_OR_RETURN(outcomes.back().earlier.emplace_back(), FromProto(earlier));
      }
    }
    return outcomes;
  }

  // Empty if the backend does not support the case.
  absl::StatusOr<std::optional<Run>> Try(const Case& c) {
    const absl::StatusOr<v1::ModelCase> model = description_.Export(c);
    if (!model.ok()) return std::nullopt;
    ABSL_ASSIGN_OR_RETURN(const std::vector<Outcome> outcomes, Call({&*model, 1}));
    if (outcomes[0].kind == Kind::kUnsupported) return std::nullopt;
    return Run{c, *model, outcomes[0]};
  }

  // Sends such tensors through the first vehicle that runs them, or else that does not decline to.
  // The nodes are side by side, and the graph's outputs are in the opposite order.
  absl::StatusOr<std::optional<Run>> Carry(DType dtype, const Dims& dims, int salt = 0,
                                           int nodes = 1) {
    std::optional<Run> failed;
    for (const auto& [op, arity] : kVehicles) {
      Case c{.opsets = {{kOnnxDomain, opset_}}};
      for (int node = 0; node < nodes; ++node) {
        const std::string x = absl::StrCat("x", node);
        const std::string y = absl::StrCat("y", node);
        Tensor tensor(dtype, dims);
        for (int64_t i = 0; i < tensor.size(); ++i) {
          tensor.SetInt(i,
                        dtype == DType::kBool ? (1 + salt + node) >> i & 1 : 1 + salt + node + i);
        }
        c.inputs.push_back({x, std::move(tensor)});
        c.nodes.push_back({kOnnxDomain, op, std::vector(arity, x), {y}});
        c.outputs.insert(c.outputs.begin(), {y});
      }
      if (!Interpret(c, RunReference).ok()) continue;
      ABSL_ASSIGN_OR_RETURN(std::optional<Run> run, Try(c));
      if (run && run->outcome.kind == Kind::kOutputs) return run;
      if (!failed) failed = std::move(run);
    }
    return failed;
  }

  static absl::Status CheckEcho(const Run& run) {
    const Outcome expected{.outputs = *Interpret(run.subject, RunReference)};
    if (Same(run.outcome, expected)) return absl::OkStatus();
    return Invalid(run.subject.nodes[0].op, " of ", ToString(run.subject.inputs[0].tensor.type()),
                   " gave ", Summary(run.outcome), "; expected ", Summary(expected));
  }

  absl::Status Shape(const Dims& dims, int nodes) {
    ABSL_ASSIGN_OR_RETURN(const std::optional<Run> run, Carry(dtype_, dims, 0, nodes));
    return run ? CheckEcho(*run) : Skip(kNoVehicle);
  }

  // Runs a feed of each shape alone, and then all of them on one loaded model.
  absl::Status InSession(const std::vector<Dims>& shapes, Session session) {
    std::vector<Run> alone;
    for (const Dims& dims : shapes) {
      ABSL_ASSIGN_OR_RETURN(std::optional<Run> run,
                            Carry(dtype_, dims, static_cast<int>(alone.size())));
      if (!run || run->outcome.kind != Kind::kOutputs) return Skip(kNoVehicle);
      if (!alone.empty()) {
        if (run->subject.nodes != alone[0].subject.nodes) return Skip(kNoVehicle);
        session.earlier_feeds.push_back(alone.back().subject.inputs);
      }
      alone.push_back(*std::move(run));
    }
    Case c = alone.back().subject;
    c.session = std::move(session);
    ABSL_ASSIGN_OR_RETURN(const v1::ModelCase model, description_.Export(c));
    if (model.inputs().empty()) return Skip("its simple operators take only constants");
    ABSL_ASSIGN_OR_RETURN(const std::vector<Outcome> last, Call({&model, 1}));
    std::vector<Outcome> outcomes = last[0].earlier;
    if (outcomes.size() + 1 != alone.size()) {
      return Invalid("it gave ", Summary(last[0]), " with ", outcomes.size(),
                     " earlier results; expected ", alone.size() - 1);
    }
    outcomes.push_back(last[0]);
    for (size_t i = 0; i < alone.size(); ++i) {
      if (Same(outcomes[i], alone[i].outcome)) continue;
      return Invalid(c.nodes[0].op, " gave ", Summary(alone[i].outcome), " alone, and ",
                     Summary(outcomes[i]), " as feed ", i + 1, " of a session with ",
                     ToString(c.session));
    }
    return absl::OkStatus();
  }

  absl::Status Refuses(const v1::ModelCase& model) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Outcome> outcomes, Call({&model, 1}));
    const Outcome& outcome = outcomes[0];
    if (outcome.kind != Kind::kUnsupported && outcome.kind != Kind::kRejected) {
      return Invalid("it gave ", Summary(outcome), "; expected unsupported or rejected");
    }
    return outcome.detail.empty() ? Warn("its refusal has no message") : absl::OkStatus();
  }

  absl::Status CheckAsAlone(const std::vector<Outcome>& outcomes, std::string_view when) const {
    for (size_t i = 0; i < samples_.size(); ++i) {
      if (Same(outcomes[i], samples_[i].outcome)) continue;
      return Invalid(samples_[i].subject.nodes[0].op, " gave ", Summary(samples_[i].outcome),
                     " at first, and ", Summary(outcomes[i]), " ", when);
    }
    return absl::OkStatus();
  }

  std::vector<v1::ModelCase> SampleModels() const {
    std::vector<v1::ModelCase> models;
    for (const Run& sample : samples_) models.push_back(sample.model);
    return models;
  }

  v1::ModelCase Garbage() const {
    v1::ModelCase garbage = samples_[0].model;
    garbage.set_model("\xff\xff\xff no model");
    return garbage;
  }

  ExternalBackend& backend_;
  const Description& description_;
  const int opset_;
  // Cases that it ran alone.
  std::vector<Run> samples_;
  // The most ordinary type that it runs.
  DType dtype_ = DType::kFloat32;
  std::string note_;
};

struct Test {
  const char* name;
  absl::Status (Tester::*run)();
  const char* advice;
  // If set, only a backend that declares it is tested.
  bool SessionAbilities::* ability = nullptr;
};

constexpr Test kTests[] = {
    {"describe", &Tester::Describe,
     "Give a name and a version, under which findings are filed. Spell operators as `opdiff ops` "
     "does."},
    {"one case", &Tester::OneCase,
     "Answer Run with a result for the case. It has a tensor for each graph output, with its "
     "dtype, its dims and little-endian elements in row-major order."},
    {"batch", &Tester::Batch, "Return exactly one result for each case of the request."},
    {"order", &Tester::Order,
     "Return results in the order of the cases, even if they run in parallel, and copy each "
     "output before the next case reuses its buffer."},
    {"empty batch", &Tester::EmptyBatch, "Answer a request without cases with an empty response."},
    {"types", &Tester::Types,
     "Return each output in the model's own type: a bool is one byte, and float16 and bfloat16 are "
     "two. Leave a type that you lack out of `dtypes`, or answer KIND_UNSUPPORTED."},
    {"rank 0", &Tester::Scalar,
     "A tensor without dims has one element; do not give it dims [1]. If the runtime has no "
     "scalars, answer KIND_UNSUPPORTED."},
    {"empty tensor", &Tester::EmptyTensor,
     "A tensor with a 0 among its dims has no data, and keeps its dtype and dims. If the runtime "
     "has no such tensors, answer KIND_UNSUPPORTED."},
    {"several outputs", &Tester::SeveralOutputs,
     "Return every output, in the order of the graph's outputs and not of its nodes or names."},
    {"unknown operator", &Tester::UnknownOperator,
     "Answer KIND_UNSUPPORTED with a message that names the operator, in a call that succeeds."},
    {"malformed model", &Tester::MalformedModel,
     "Catch the parser's error, and answer KIND_REJECTED with its message, in a call that "
     "succeeds."},
    {"bad case amid good", &Tester::BadAmidGood,
     "Catch errors around each case and not around the batch, and go on with the next case."},
    {"determinism", &Tester::Determinism,
     "Keep no state between cases, and key any cache by the model's bytes. A failure that does not "
     "repeat cannot be shrunk."},
    {"symbolic dims", &Tester::SymbolicDims,
     "Take the length of an axis that has a dim_param from the feed, or do not declare "
     "`symbolic_dims`.",
     &SessionAbilities::symbolic_dims},
    {"feeds", &Tester::Feeds,
     "Run each of `earlier_feeds` and then the inputs on one loaded model, and fill "
     "`earlier_results`. Size the outputs for each feed, and copy them before the next one runs.",
     &SessionAbilities::feeds},
    {"threads", &Tester::Threads,
     "Run the case on the threads that it asks for, or do not declare `threads`.",
     &SessionAbilities::threads},
    {"memory reuse", &Tester::MemoryReuse,
     "Copy the outputs before the runtime takes their memory back, or do not declare "
     "`reuse_memory`.",
     &SessionAbilities::reuse_memory},
    {"features", &Tester::Features,
     "Give the same outputs whether or not `want_features` is set. Features are optional."},
    {"speed", &Tester::Speed,
     "Shrinking one failure takes hundreds of cases. Set the runtime up once and not for each "
     "case, and raise --timeout if a case can take a second."},
};

}  // namespace

void TestProtocol(ExternalBackend& backend,
                  const std::function<void(const ProtocolResult&)>& report) {
  Tester tester(backend);
  for (const Test& test : kTests) {
    if (test.ability != nullptr && !(backend.info().sessions.*test.ability)) continue;
    const absl::Status status = (tester.*test.run)();
    ProtocolResult result{.test = test.name, .detail = tester.TakeNote()};
    if (!status.ok()) {
      result.grade = absl::IsNotFound(status)     ? Grade::kSkip
                     : absl::IsOutOfRange(status) ? Grade::kWarn
                                                  : Grade::kFail;
      result.detail = status.message();
      if (result.grade != Grade::kSkip) result.advice = test.advice;
    }
    report(result);
    if (test.run != &Tester::Describe && !tester.has_samples()) return;
  }
}

}  // namespace opdiff
