#include "corpus/reading.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "corpus/repair.h"
#include "ops/domains.h"
#include "ops/evaluate.h"

namespace opdiff {
namespace {

using Known = absl::flat_hash_map<std::string, Tensor>;

// What to take where a file leaves a rank or a length open.
struct OpenShape {
  int rank;
  int64_t length;
};
constexpr OpenShape kOpenShapes[] = {{2, 3}, {4, 3}, {3, 8}, {4, 1}, {1, 2}, {0, 4}};

// Whole numbers to draw from. Inputs may be indices, lengths or scales, so later ranges are tamer.
// With the first, floats are free.
struct Range {
  double lo;
  double hi;
};
constexpr Range kRanges[] = {{-100, 100}, {0, 3}, {1, 2}, {0, 1}, {1, 1}, {0, 0}};

// Attempts at data that the reference accepts end after this many generated elements.
constexpr int64_t kRetryElements = 1 << 22;

Tensor Generate(const TensorType& type, const Range& range, Rng& rng) {
  Tensor tensor(type);
  if (IsFloat(type.dtype) && &range == kRanges) {
    // Sums of arbitrary 16-bit floats have bounds too wide to decide anything.
    const DataStyle style = SizeOf(type.dtype) == 2 ? DataStyle::kExact : DataStyle::kUniform;
    const ValueSet any;
    for (int64_t i = 0; i < tensor.size(); ++i) {
      tensor.SetFloat(i, SampleValue(type.dtype, any, style, rng));
    }
    return tensor;
  }
  const bool is_signed = (kFloats | kSigned).contains(type.dtype);
  const auto lo = static_cast<int64_t>(is_signed ? range.lo : std::max(range.lo, 0.0));
  const auto hi = static_cast<int64_t>(type.dtype == DType::kBool ? 1 : range.hi);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.SetInt(i, rng.Between(lo, hi));
  return tensor;
}

// The types of the inputs that have no data, in order.
absl::StatusOr<TensorTypes> TypesToGenerate(const std::vector<DeclaredInput>& declared,
                                            const Known& known, OpenShape open) {
  std::map<std::string, int64_t> symbols;
  for (const DeclaredInput& input : declared) {
    if (!input.dims || !known.contains(input.name)) continue;
    for (size_t axis = 0; axis < input.dims->size(); ++axis) {
      const std::string& symbol = (*input.dims)[axis].symbol;
      if (!symbol.empty()) symbols[symbol] = known.at(input.name).dims()[axis];
    }
  }
  TensorTypes types;
  for (const DeclaredInput& input : declared) {
    if (known.contains(input.name)) continue;
    Dims dims;
    for (const DeclaredDim& dim : input.dims.value_or(std::vector<DeclaredDim>(open.rank))) {
      dims.push_back(dim.length.value_or(symbols.emplace(dim.symbol, open.length).first->second));
    }
    ABSL_RETURN_IF_ERROR(At(absl::StrCat("input '", input.name, "'"), CheckDims(dims)));
    types.push_back({input.dtype, std::move(dims)});
  }
  return types;
}

int64_t TotalElements(const TensorTypes& types) {
  int64_t total = 0;
  for (const TensorType& type : types) total += ElementCount(type.dims);
  return total;
}

bool IsOpen(const DeclaredInput& input) {
  return !input.dims ||
         std::ranges::any_of(*input.dims, [](const DeclaredDim& dim) { return !dim.length; });
}

// The draft's case with all of its inputs.
absl::StatusOr<Case> Feed(const Draft& draft, const Known& known, const TensorTypes& types,
                          const Range& range, uint64_t seed) {
  Case c = draft.value;
  c.inputs.clear();
  Rng rng(seed);
  auto type = types.begin();
  for (const DeclaredInput& input : draft.declared) {
    if (known.contains(input.name)) {
      c.inputs.push_back({input.name, known.at(input.name)});
      continue;
    }
    if (IsOpen(input)) {
      c.notes.push_back(absl::StrCat("the file leaves the shape of input '", input.name,
                                     "' open; took ", ToString(type->dims)));
    }
    c.inputs.push_back({input.name, Generate(*type++, range, rng)});
  }
  ABSL_RETURN_IF_ERROR(CheckWiring(c));
  if (draft.repair) RepairIntegerRounding(c);
  return c;
}

// Generates the missing inputs, again and again until the reference accepts them.
absl::StatusOr<Case> FeedAcceptably(const Draft& draft, const Known& known, uint64_t seed) {
  const bool open = std::ranges::any_of(draft.declared, [&](const DeclaredInput& input) {
    return !known.contains(input.name) && IsOpen(input);
  });
  std::optional<Case> first;
  absl::Status first_refusal;
  bool data_matters = false;
  int64_t spent = 0;
  for (const OpenShape& shape :
       absl::MakeSpan(kOpenShapes).first(open ? std::size(kOpenShapes) : 1)) {
    const absl::StatusOr<TensorTypes> types = TypesToGenerate(draft.declared, known, shape);
    if (!first) ABSL_RETURN_IF_ERROR(types.status());
    if (!types.ok()) continue;
    for (const Range& range : kRanges) {
      spent += TotalElements(*types);
      if (first && spent > kRetryElements) break;
      ABSL_ASSIGN_OR_RETURN(Case c, Feed(draft, known, *types, range, seed));
      if (types->empty()) return c;
      const absl::Status refusal = Evaluate(c).status();
      if (refusal.ok() || absl::IsUnimplemented(refusal)) return c;
      if (!first) {
        first = std::move(c);
        first_refusal = refusal;
      }
      data_matters |= refusal != first_refusal;
    }
  }
  // A refusal that no data changes is the file's own, and the checker reports it.
  if (!data_matters) return *std::move(first);
  return Unsupported("the file has no input data, and the reference accepts none that was ",
                     "generated (", first_refusal.message(),
                     "); give data for: ", ToString(draft.declared));
}

absl::Status CheckClaims(const Case& c, const std::map<std::string, TensorType>& claimed) {
  if (claimed.empty()) return absl::OkStatus();
  const absl::StatusOr<Evaluator> values = Evaluate(c);
  if (!values.ok()) return absl::OkStatus();  // The checker reports it.
  for (const auto& [name, type] : claimed) {
    const Bounded* value = values->Find(name);
    if (value != nullptr && value->nominal().type() != type) {
      return Invalid("tensor '", name, "' is declared as ", ToString(type), "; its operator gives ",
                     ToString(value->nominal().type()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

void Reading::Add(std::string name, absl::StatusOr<Draft> draft, std::string_view place) {
  if (draft.ok() && draft->value.name.empty()) draft->value.name = name;
  absl::StatusOr<Case> value = draft.ok() ? Complete(*std::move(draft)) : draft.status();
  cases_.push_back(
      {std::move(name), place.empty() ? std::move(value) : At(place, std::move(value))});
}

absl::Status Reading::Charge(int64_t elements) {
  if (elements > kMaxFileElements - elements_) {
    return TooLarge("the file needs more than the limit of ", kMaxFileElements,
                    " generated or repeated elements");
  }
  elements_ += elements;
  return absl::OkStatus();
}

absl::Status Reading::CheckCaseCount() const {
  if (cases_.size() <= kMaxFileCases) return absl::OkStatus();
  return TooLarge("the file is past the limit of ", kMaxFileCases, " cases");
}

absl::StatusOr<Case> Reading::Complete(Draft draft) {
  const bool declares = !draft.declared.empty();
  Known known;
  for (const auto& [name, tensor] : draft.value.inputs) {
    known[name] = tensor;
    if (!declares) draft.declared.push_back(DeclaredInput::Exactly(name, tensor.type()));
  }
  ABSL_RETURN_IF_ERROR(CheckInputs(draft.declared, options_.inputs));
  for (const auto& [name, tensor] : options_.inputs) known[name] = tensor;
  if (!options_.inputs.empty()) {
    for (Output& output : draft.value.outputs) output.recorded.reset();
  }
  ABSL_ASSIGN_OR_RETURN(const TensorTypes types,
                        TypesToGenerate(draft.declared, known, kOpenShapes[0]));
  ABSL_RETURN_IF_ERROR(Charge(TotalElements(types)));
  ABSL_ASSIGN_OR_RETURN(Case c, FeedAcceptably(draft, known, options_.seed));
  ABSL_RETURN_IF_ERROR(CheckClaims(c, draft.claimed));
  return c;
}

}  // namespace opdiff
