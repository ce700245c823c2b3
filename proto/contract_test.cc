// Clients and stored databases rely on every field, enum value and RPC that was ever released.
// released.txt lists them, and only grows.
#include <fstream>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "google/protobuf/descriptor.h"
#include "opdiff/v1/storage.pb.h"
#include "opdiff/v1/tokens.pb.h"
#include "opdiff/v1/triage.pb.h"

namespace opdiff {
namespace {

namespace pb = google::protobuf;
using Lines = std::set<std::string>;

void List(const pb::EnumDescriptor& type, Lines& lines) {
  for (int i = 0; i < type.value_count(); ++i) {
    lines.insert(absl::StrCat(type.value(i)->full_name(), " = ", type.value(i)->number()));
  }
}

void List(const pb::Descriptor& message, Lines& lines) {
  for (int i = 0; i < message.field_count(); ++i) {
    const pb::FieldDescriptor& field = *message.field(i);
    const std::string_view type = field.message_type() != nullptr ? field.message_type()->name()
                                  : field.enum_type() != nullptr  ? field.enum_type()->name()
                                                                  : field.type_name();
    lines.insert(absl::StrCat(field.full_name(), " = ", field.number(),
                              field.is_repeated() ? " repeated " : " ", type));
  }
  for (int i = 0; i < message.enum_type_count(); ++i) List(*message.enum_type(i), lines);
  for (int i = 0; i < message.nested_type_count(); ++i) List(*message.nested_type(i), lines);
}

void List(const pb::ServiceDescriptor& service, Lines& lines) {
  for (int i = 0; i < service.method_count(); ++i) {
    const pb::MethodDescriptor& rpc = *service.method(i);
    lines.insert(absl::StrCat(rpc.full_name(), rpc.client_streaming() ? "(stream " : "(",
                              rpc.input_type()->name(), rpc.server_streaming() ? ") stream " : ") ",
                              rpc.output_type()->name()));
  }
}

void List(const pb::FileDescriptor& file, Lines& lines) {
  for (int i = 0; i < file.dependency_count(); ++i) List(*file.dependency(i), lines);
  for (int i = 0; i < file.enum_type_count(); ++i) List(*file.enum_type(i), lines);
  for (int i = 0; i < file.message_type_count(); ++i) List(*file.message_type(i), lines);
  for (int i = 0; i < file.service_count(); ++i) List(*file.service(i), lines);
}

Lines Current() {
  Lines lines;
  // Their files import all the others.
  for (const pb::Descriptor* message : {v1::BackupRequest::descriptor(), v1::Token::descriptor(),
                                        v1::ListFindingsRequest::descriptor()}) {
    List(*message->file(), lines);
  }
  return lines;
}

Lines Released() {
  Lines lines;
  std::ifstream file("proto/released.txt");
  for (std::string line; std::getline(file, line);) lines.insert(line);
  return lines;
}

std::string Missing(const Lines& wanted, const Lines& found) {
  std::string text;
  for (const std::string& line : wanted) {
    if (!found.contains(line)) absl::StrAppend(&text, line, "\n");
  }
  return text;
}

TEST(Contract, KeepsAllThatWasReleased) {
  const std::string lost = Missing(Released(), Current());
  EXPECT_TRUE(lost.empty()) << "These were removed or changed:\n" << lost;
}

TEST(Contract, ListsAllThatIsNew) {
  const std::string added = Missing(Current(), Released());
  EXPECT_TRUE(added.empty()) << "Add these to proto/released.txt:\n" << added;
}

}  // namespace
}  // namespace opdiff
