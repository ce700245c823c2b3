// repro.py: templates/repro.py.in, filled with one case.
#include <algorithm>
#include <cmath>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "backends/options.h"
#include "checker/verdict.h"
#include "ops/families/quantize/narrow_float.h"
#include "service/export/parts.h"
#include "service/export/python.h"
#include "triage/group/error_signature.h"

namespace opdiff {
namespace {

constexpr char kScript[] = {
#embed "service/export/templates/repro.py.in"
    , 0};
constexpr char kRunOrt[] = {
#embed "service/export/templates/run_ort.py.in"
    , 0};
constexpr char kRunCommand[] = {
#embed "service/export/templates/run_command.py.in"
    , 0};
constexpr char kRunOther[] = {
#embed "service/export/templates/run_other.py.in"
    , 0};

constexpr char kOrtCall[] = "    return session.run(None, inputs)";
constexpr char kOrtCallWithBytes[] =
    R"(    # session.run lacks the types that NumPy lacks, so tensors cross as the bytes that ONNX stores.
    feeds = {}
    for name, x in inputs.items():
        stored = numpy_helper.from_array(x)
        padded = np.frombuffer(stored.raw_data.ljust(x.nbytes), x.dtype).reshape(x.shape)
        feeds[name] = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(padded, stored.data_type)
    outputs = []
    for y in session.run_with_ort_values(None, feeds):
        data = ctypes.string_at(y.data_ptr(), y.tensor_size_in_bytes())
        stored = onnx.TensorProto(data_type=y.element_type(), dims=y.shape(), raw_data=data)
        outputs.append(numpy_helper.to_array(stored))
    return outputs)";

// Functions that only some cases call.
constexpr char kTensorFunction[] = R"(def tensor(dtype, shape, values):
    """From all the elements in row-major order, or from one that fills it."""
    return np.full(math.prod(shape), np.array(values, dtype), dtype).reshape(shape)


)";
constexpr char kFromBitsFunction[] = R"(def from_bits(dtype, shape, bits):
    """Keeps the sign and the payload of each NaN."""
    return tensor(f"u{np.dtype(dtype).itemsize}", shape, bits).view(dtype)


)";
constexpr char kRecipeFunction[] = R"(def recipe(shape, values, seed, spacing):
    """Picks one element in `spacing` from values[1:-1], by SplitMix64. The others are values[0],
    and the last is values[-1]."""
    u64 = np.uint64
    z = u64(seed) + np.arange(1, math.prod(shape) + 1, dtype=u64) * u64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    z ^= z >> u64(31)
    picks = 1 + (((z & u64(0xFFFFFFFF)) * u64(len(values) - 2)) >> u64(32)).astype(np.int64)
    picks[((z >> u64(32)) * u64(spacing)) >> u64(32) != 0] = 0
    picks[-1] = len(values) - 1
    return values[picks].reshape(shape)


)";
constexpr char kLoadFunction[] = R"(HERE = os.path.dirname(os.path.abspath(__file__))


def load(path):
    return numpy_helper.to_array(onnx.load_tensor(os.path.join(HERE, path)))


)";

// The runs of a failure that may not show in each.
constexpr int kFlakyRuns = 5000;

// Leaves the report, which quotes the script, within the 65,536 characters of a GitHub issue.
constexpr size_t kMaxSpelledBytes = 32'000;

// The arguments of the script's `legal`, by name. Those that say nothing new are left out.
std::vector<std::pair<std::string, Tensor>> Limits(const Bounded& expected) {
  if (expected.Determined()) return {};
  const bool real = (kFloats | kNarrowFloats).contains(expected.dtype());
  Tensor low(real ? DType::kFloat64 : expected.dtype(), expected.dims());
  Tensor high = low;
  Tensor or_nan(DType::kBool, expected.dims());
  bool any_nan = false;
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (!real) {
      low.SetInt(i, expected.Get<Integer>(i).lo);
      high.SetInt(i, expected.Get<Integer>(i).hi);
      continue;
    }
    const Real x = IsFloat(expected.dtype())
                       ? expected.StoredReal(i)
                       : ValueOfOrdinals(DType::kFloat64, expected.Get<Integer>(i));
    low.SetFloat(i, x.only_nan() ? NAN : x.lo);
    high.SetFloat(i, x.only_nan() ? NAN : x.hi);
    or_nan.SetInt(i, x.nan ? 1 : 0);
    any_nan = any_nan || x.nan;
  }
  if (!any_nan) return {{"low", low}, {"high", high}};
  return {{"low", low}, {"high", high}, {"or_nan", or_nan}};
}

// Gives the expression for a tensor, which lies at `path` if it is not spelled out.
using Source =
    absl::FunctionRef<absl::StatusOr<std::string>(const Tensor&, const std::string& path)>;

// A dict of arrays, whose lines after the first are indented by `margin`.
absl::StatusOr<std::string> FeedDict(const Exhibit& exhibit, const Feed& feed, size_t set,
                                     std::string_view margin, Source source) {
  const onnx::GraphProto& graph = exhibit.model.graph();
  std::string text = "{\n";
  for (int i = 0; i < graph.input_size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const std::string array,
                          source(feed[i].tensor, DataSetPath("input", i, set)));
    absl::StrAppend(&text, margin, "    ", python::String(graph.input(i).name()), ": ", array,
                    ",\n");
  }
  return absl::StrCat(text, margin, "}");
}

// The statements that define `inputs`, `expected` and any `earlier_feeds`.
absl::StatusOr<std::string> Data(const Exhibit& exhibit, Source source) {
  const Case& c = exhibit.smallest;
  const std::vector<Feed>& earlier = c.session.earlier_feeds;
  ABSL_ASSIGN_OR_RETURN(const std::string inputs,
                        FeedDict(exhibit, c.inputs, earlier.size(), "", source));
  std::string text = absl::StrCat("inputs = ", inputs, "\n");
  if (!earlier.empty()) {
    text += "earlier_feeds = [  # Run first, in this order, on the same loaded model.\n";
    for (size_t set = 0; set < earlier.size(); ++set) {
      std::string feed = "inputs";
      if (earlier[set] != c.inputs) {
        ABSL_ASSIGN_OR_RETURN(feed, FeedDict(exhibit, earlier[set], set, "    ", source));
      }
      absl::StrAppend(&text, "    ", feed, ",\n");
    }
    text += "]\n";
  }
  if (exhibit.expected.empty()) return text + "expected = None  # No answer is compared.\n";
  text += "expected = [\n";
  for (size_t i = 0; i < exhibit.expected.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(
        const std::string answer,
        source(exhibit.expected[i].nominal(), DataSetPath("output", i, earlier.size())));
    absl::StrAppend(&text, "    legal(", answer);
    for (const auto& [name, limit] : Limits(exhibit.expected[i])) {
      ABSL_ASSIGN_OR_RETURN(const std::string array,
                            source(limit, absl::StrCat("legal/", name, "_", i, ".pb")));
      absl::StrAppend(&text, ",\n          ", name, "=", array);
    }
    text += "),\n";
  }
  return text + "]\n";
}

absl::StatusOr<std::string> SpelledOut(const Exhibit& exhibit) {
  ABSL_ASSIGN_OR_RETURN(const std::string model,
                        python::Model(exhibit.model, exhibit.smallest.constants));
  ABSL_ASSIGN_OR_RETURN(const std::string data,
                        Data(exhibit, [](const Tensor& tensor, const std::string&) {
                          return python::Array(tensor, 12);
                        }));
  const std::string text = model + data;
  if (text.size() > kMaxSpelledBytes) return TooLarge(text.size(), " bytes of Python");
  return absl::StrCat(kTensorFunction,
                      absl::StrContains(text, "from_bits(") ? kFromBitsFunction : "",
                      absl::StrContains(text, "recipe(") ? kRecipeFunction : "", text);
}

absl::StatusOr<std::string> FromFiles(const Exhibit& exhibit, Script& script) {
  script.needs_files = true;
  const auto load = [&](const Tensor& tensor, const std::string& path) {
    if (path.starts_with("legal/")) script.tensors[path] = tensor;
    return absl::StrCat("load(\"", path, "\")");
  };
  ABSL_ASSIGN_OR_RETURN(const std::string data, Data(exhibit, load));
  return absl::StrCat(kLoadFunction, "model = onnx.load(os.path.join(HERE, \"model.onnx\"))\n",
                      data);
}

bool PassesTypesThatNumpyLacks(const Exhibit& exhibit) {
  const auto has_it = [](const onnx::ValueInfoProto& value) {
    return !value.has_type() ||
           value.type().tensor_type().elem_type() >= onnx::TensorProto::BFLOAT16;
  };
  const onnx::GraphProto& graph = exhibit.model.graph();
  return std::ranges::any_of(graph.input(), has_it) || std::ranges::any_of(graph.output(), has_it);
}

std::string OrtCall(const Exhibit& exhibit) {
  const std::string call = PassesTypesThatNumpyLacks(exhibit) ? kOrtCallWithBytes : kOrtCall;
  if (exhibit.smallest.session.earlier_feeds.empty()) return call;
  return absl::StrCat("\n    def call(inputs):\n    ",
                      absl::StrReplaceAll(call, {{"\n", "\n    "}}),
                      R"(

    for feed in earlier_feeds:
        with contextlib.suppress(Exception):
            call(feed)
    return call(inputs))");
}

// What the user's `run` must set up.
std::string SessionNote(const Session& session) {
  if (session == Session()) return "";
  return absl::StrCat("    # It failed in a session with ", ToString(session), ".\n",
                      session.earlier_feeds.empty()
                          ? ""
                          : "    # Load the model once, and run each of `earlier_feeds` first.\n");
}

int Runs(const Exhibit& exhibit) {
  const v1::Explanation& why = exhibit.finding.explanation();
  return exhibit.smallest.session.threads > 1 || why.failed_runs() < why.runs() ? kFlakyRuns : 1;
}

std::string Runner(const Exhibit& exhibit) {
  const Session& session = exhibit.smallest.session;
  if (!exhibit.backend_command.empty()) {
    return absl::StrReplaceAll(
        kRunCommand, {{"@COMMAND@", python::String(exhibit.backend_command)},
                      {"@RUNTIME@", python::String(exhibit.finding.backend())},
                      {"@EARLIER@", session.earlier_feeds.empty() ? "[]" : "earlier_feeds"},
                      {"@THREADS@", absl::StrCat(session.threads)},
                      {"@REUSE_MEMORY@", session.reuse_memory ? "True" : "False"}});
  }
  if (!exhibit.on_onnx_runtime()) {
    return absl::StrReplaceAll(kRunOther, {{"@SESSION@", SessionNote(session)}});
  }
  const std::string& needs = exhibit.finding.explanation().optimization();
  const bool right_without = !exhibit.unoptimized() && !needs.empty() && needs != "none";
  return absl::StrReplaceAll(
      kRunOrt, {{"@LEVEL@", exhibit.unoptimized() ? "ORT_DISABLE_ALL" : "ORT_ENABLE_ALL"},
                {"@CONTROL@", right_without ? "[\"ORT_DISABLE_ALL\"]" : "None"},
                {"@THREADS@", absl::StrCat(session.threads)},
                {"@REUSE_MEMORY@", session.reuse_memory ? "True" : "False"},
                {"@CALL@", OrtCall(exhibit)}});
}

// The time that a hang outlasted, which ends its detail; otherwise the usual one.
double Seconds(const v1::Finding& finding) {
  const std::string& detail = finding.detail();
  absl::Duration limit;
  const bool given = finding.verdict() == v1::VERDICT_TIMEOUT &&
                     absl::ParseDuration(detail.substr(detail.rfind(' ') + 1), &limit);
  return absl::ToDoubleSeconds(given ? std::max(limit, absl::Seconds(2))
                                     : BackendOptions().timeout);
}

// The cause in the backend's error message, as a Python expression.
std::string RecordedError(const v1::Finding& finding) {
  if (finding.verdict() != v1::VERDICT_REJECTED) return "None";
  return python::String(std::string(LastClause(finding.detail())));
}

}  // namespace

absl::StatusOr<Script> WriteScript(const Exhibit& exhibit) {
  Script script;
  absl::StatusOr<std::string> subject = SpelledOut(exhibit);
  if (absl::IsResourceExhausted(subject.status())) subject = FromFiles(exhibit, script);
  ABSL_RETURN_IF_ERROR(subject.status());
  const v1::Finding& finding = exhibit.finding;
  const std::string runner = Runner(exhibit);
  // One pass, so nothing that is put in is read as a placeholder.
  script.text = absl::StrReplaceAll(
      kScript,
      {{"@TITLE@", OnOneLine(finding.title())},
       {"@CTYPES@", absl::StrContains(runner, "ctypes.") ? "import ctypes\n" : ""},
       {"@VERDICT@", Name(static_cast<Verdict>(finding.verdict()))},
       {"@MEMORY_FAULT@",
        finding.explanation().memory_fault() != v1::MEMORY_FAULT_UNSPECIFIED ? "True" : "False"},
       {"@BROKEN_RULE@",
        exhibit.broken_rule.empty() ? "None" : python::String(exhibit.broken_rule)},
       {"@ERROR@", RecordedError(finding)},
       {"@SECONDS@", absl::StrCat(Seconds(finding))},
       {"@RUNS@", absl::StrCat(Runs(exhibit))},
       {"@MEMORY@", absl::StrCat(BackendOptions().memory_bytes >> 30)},
       {"@CASE@", *subject},
       {"@RUNNER@", runner}});
  return script;
}

}  // namespace opdiff
