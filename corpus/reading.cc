#include "corpus/reading.h"

#include <utility>

#include "corpus/inputs/given_dims.h"
#include "corpus/inputs/input_search.h"
#include "corpus/session_rules.h"
#include "corpus/size_limits.h"
#include "ops/control/unroll.h"

namespace opdiff {
namespace {

std::vector<std::string> InputsWithoutData(const Draft& draft, const LoadOptions& options) {
  std::vector<std::string> names;
  for (const DeclaredInput& input : draft.declared) {
    const bool given = std::ranges::count(options.inputs, input.name, &NamedTensor::name) > 0;
    if (!given && FindLeaf(draft.value, input.name) == nullptr) names.push_back(input.name);
  }
  return names;
}

}  // namespace

void Reading::Add(std::string name, absl::StatusOr<Draft> draft, std::string_view place) {
  if (draft.ok() && draft->value.name.empty()) draft->value.name = name;
  std::vector<DeclaredInput> open;
  if (draft.ok() && draft->loads_open_dims) open = draft->declared;
  const bool states_session = draft.ok() && draft->states_session;
  std::vector<std::string> drawn =
      draft.ok() ? InputsWithoutData(*draft, options_) : decltype(drawn)();
  absl::StatusOr<Case> value = draft.ok() ? Complete(*std::move(draft)) : draft.status();
  if (value.ok() && states_session) {
    if (absl::Status fits = CheckSession(*value); !fits.ok()) value = std::move(fits);
  }
  for (DeclaredInput& input : open) {
    const Tensor* data = input.dims || !value.ok() ? nullptr : FindLeaf(*value, input.name);
    if (data != nullptr) input.dims.emplace(data->rank());
  }
  if (value.ok() && symbols_.empty()) symbols_ = SymbolsOf(open);
  states_session_ |= states_session;
  cases_.push_back({std::move(name), place.empty() ? std::move(value) : At(place, std::move(value)),
                    std::move(drawn)});
}

absl::Status Reading::Charge(int64_t elements) {
  if (elements > options_.max_elements - elements_) {
    return TooLarge("the file needs more than the limit of ", options_.max_elements,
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
  ABSL_RETURN_IF_ERROR(CheckNodeCount(std::ssize(draft.value.nodes)));
  std::vector<NamedTensor>& inputs = draft.value.inputs;
  if (draft.declared.empty()) {
    for (const auto& [name, tensor] : inputs) {
      draft.declared.push_back(DeclaredInput::Exactly(name, tensor.type()));
    }
  }
  ABSL_RETURN_IF_ERROR(CheckInputs(draft.declared, options_.inputs));
  if (!options_.inputs.empty()) {
    for (const NamedTensor& given : options_.inputs) {
      std::erase_if(inputs, [&](const NamedTensor& input) { return input.name == given.name; });
      inputs.push_back(given);
    }
    for (Output& output : draft.value.outputs) output.recorded.reset();
  }
  ABSL_RETURN_IF_ERROR(FixDims(options_.dims, draft));
  ABSL_ASSIGN_OR_RETURN(Case c, WithGeneratedInputs(draft, *this));
  return WithTensorOutputs(std::move(c));
}

}  // namespace opdiff
