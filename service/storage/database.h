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

  enum class Use {
    // Creates the file if need be, and migrates it, after copying it to a folder beside it.
    kWrite,
    // Leaves the file as it is. One of an earlier version is read through a temporary copy.
    kRead,
    // Leaves the file as it is, and opens it at its current schema version, without migrating.
    kCopy,
  };

  // Makes one version of the schema from the one before.
  struct Migration {
    const char* script = "";
    // Computes what SQL cannot. It runs after the last script, so it sees the newest schema.
    absl::Status (*backfill)(Database&) = nullptr;
  };

  // Refuses a file of a newer version than the last of `migrations`.
  static absl::StatusOr<Database> Open(const std::string& path,
                                       const std::vector<Migration>& migrations,
                                       Use use = Use::kWrite);

  // Whether the file has changed in a way that this connection cannot see. Open it again.
  bool Stale() const;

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
  // With `may_be_frozen`, a file in a read-only folder is opened as immutable.
  static absl::StatusOr<Database> Connect(const std::string& path, bool may_be_frozen = false);
  absl::StatusOr<int64_t> Version(size_t newest);
  absl::Status OpenToWrite(const std::vector<Migration>& migrations);
  // Returns the folder that holds the copy.
  absl::StatusOr<std::string> CopyBeforeMigration(int64_t version);
  absl::Status CopyInto(Database& copy);
  absl::Status Check(int code) const;
  absl::StatusOr<sqlite3_stmt*> Prepare(std::string_view sql);
  absl::Status Script(const std::string& sql);
  absl::Status Migrate(const std::vector<Migration>& migrations);

  std::string path_;
  // For a connection that cannot see later writes: the file's `ChangeStamp` when it was opened.
  std::string stamp_;
  std::shared_ptr<sqlite3> handle_;
  std::map<std::string, std::shared_ptr<sqlite3_stmt>, std::less<>> statements_;
};

}  // namespace opdiff
