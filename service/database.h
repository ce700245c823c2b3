// A thin layer over SQLite. Values only ever reach it as bound parameters.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/status.h"

struct sqlite3;
struct sqlite3_stmt;

namespace opdiff {

// Not thread-safe.
class Database {
 public:
  struct Blob {
    std::string_view bytes;
  };
  using Value = std::variant<int64_t, std::string_view, Blob>;

  class Row {
   public:
    int64_t Int(size_t column) const { return cells_[column].first; }
    const std::string& Text(size_t column) const { return cells_[column].second; }

   private:
    friend class Database;
    std::vector<std::pair<int64_t, std::string>> cells_;
  };

  // Creates the file if need be, and brings it to the last of `migrations`, the scripts that make
  // each version of the schema from the one before. Refuses a file of a newer version.
  static absl::StatusOr<Database> Open(const std::string& path,
                                       const std::vector<const char*>& migrations);

  absl::StatusOr<std::vector<Row>> Query(std::string_view sql,
                                         const std::vector<Value>& parameters = {});
  absl::Status Execute(std::string_view sql, const std::vector<Value>& parameters = {}) {
    return Query(sql, parameters).status();
  }

  // Writes a consistent copy to a new file, and checks it.
  absl::Status CopyTo(const std::string& path);

  // Durable if it returns OK; otherwise nothing has changed. A full disk is RESOURCE_EXHAUSTED.
  absl::Status Transaction(absl::FunctionRef<absl::Status()> body);

 private:
  Database(std::string path, sqlite3* handle);
  absl::Status Check(int code) const;
  absl::StatusOr<sqlite3_stmt*> Prepare(std::string_view sql);
  absl::Status Script(const std::string& sql);
  absl::Status Migrate(const std::vector<const char*>& migrations);

  std::string path_;
  std::shared_ptr<sqlite3> handle_;
  std::map<std::string, std::shared_ptr<sqlite3_stmt>, std::less<>> statements_;
};

}  // namespace opdiff
