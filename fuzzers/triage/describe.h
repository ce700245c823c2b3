// Puts a failure into words.
#pragma once

#include "backends/backend.h"
#include "checker/verdict.h"
#include "opdiff/v1/finding.pb.h"

namespace opdiff {

// The failure of a case, with a title that a maintainer would search for.
v1::Failure DescribeFailure(const Case& c, const BackendInfo& backend, const Judgement& judgement,
                            v1::Trigger trigger, v1::Explanation explanation = {});

// "7-10, 13"
std::string Ranges(const google::protobuf::RepeatedField<int32_t>& numbers);

}  // namespace opdiff
