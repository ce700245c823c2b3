// The one line that stands for a finding.
#pragma once

#include <string>
#include <vector>

#include "checker/verdict.h"
#include "opdiff/v1/finding.pb.h"

namespace opdiff {

inline constexpr size_t kTitleCharacters = 100;

// The trigger's conditions in words, but for type and opset. With `brief`, those for a title.
std::vector<std::string> ConditionWords(const v1::Trigger& trigger, bool brief);

// "7-12, 19"
std::string Ranges(const google::protobuf::RepeatedField<int32_t>& numbers);

// Says as much as fits kTitleCharacters, leaving out first what a maintainer would not search for.
std::string TitleOf(const v1::Failure& failure, const Judgement& judgement);

}  // namespace opdiff
