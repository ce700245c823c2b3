// Assignments as ONNX test folders, and the results that a device leaves in them.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "core/status.h"
#include "opdiff/v1/checker.pb.h"

namespace opdiff::cli {

// Marks a folder of assignments, and describes their device.
inline constexpr char kManifestFile[] = "assignments.json";

// Refuses a folder that holds anything: old outputs would be taken for those of the new cases.
absl::Status CheckUnused(const std::filesystem::path& folder);

absl::Status WriteManifest(const std::filesystem::path& folder, const v1::DescribeResponse& device);
absl::StatusOr<v1::DescribeResponse> ReadManifest(const std::filesystem::path& folder);

// Writes the test folder case_NNNNNN.
absl::Status WriteAssignment(const std::filesystem::path& folder, int64_t number,
                             const v1::Assignment& assignment);

// The test folders, in order.
std::vector<std::filesystem::path> ListAssignments(const std::filesystem::path& folder);

// Empty if the device has left nothing in the test folder yet.
absl::StatusOr<std::optional<v1::SubmitResultsRequest::Result>> ReadResult(
    const std::filesystem::path& test);

}  // namespace opdiff::cli
