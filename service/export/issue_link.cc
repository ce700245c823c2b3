#include "service/export/issue_link.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace opdiff {
namespace {

std::string PercentEncoded(std::string_view text) {
  std::string encoded;
  for (const unsigned char c : text) {
    if (absl::ascii_isalnum(c) || c == '-' || c == '.') {
      encoded += static_cast<char>(c);
    } else if (c == ' ') {
      encoded += '+';
    } else {
      absl::StrAppendFormat(&encoded, "%%%02X", c);
    }
  }
  return encoded;
}

}  // namespace

std::string IssueLink(std::string_view form, const std::vector<FormField>& fields) {
  const std::string notice = PercentEncoded("(Paste the rest from report.md.)");
  size_t reserved = 0;
  for (const FormField& field : fields) reserved += field.id.size() + 2 + notice.size();
  std::string link(form);
  for (const FormField& field : fields) {
    absl::StrAppend(&link, "&", field.id, "=");
    bool whole = true;
    for (const std::string& part : field.parts) {
      const std::string encoded = PercentEncoded(part);
      const bool fits = link.size() + encoded.size() + reserved <= kMaxLinkBytes;
      if (fits) link += encoded;
      whole &= fits;
    }
    if (!whole) link += notice;
  }
  return link;
}

}  // namespace opdiff
