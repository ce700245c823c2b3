#include "service/database.h"

#include <sqlite3.h>

#include <cerrno>
#include <cstring>

#include "absl/cleanup/cleanup.h"

namespace opdiff {
namespace {

// Other processes may share the file.
constexpr int kBusyMilliseconds = 30'000;

// A search makes a statement for each number of words.
constexpr size_t kMaxStatements = 256;

int Bind(sqlite3_stmt* statement, int position, const Database::Value& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) {
    return sqlite3_bind_int64(statement, position, *number);
  }
  if (const auto* blob = std::get_if<Database::Blob>(&value)) {
    return sqlite3_bind_blob64(statement, position, blob->bytes.empty() ? "" : blob->bytes.data(),
                               blob->bytes.size(), SQLITE_STATIC);
  }
  const auto text = std::get<std::string_view>(value);
  return sqlite3_bind_text64(statement, position, text.empty() ? "" : text.data(), text.size(),
                             SQLITE_STATIC, SQLITE_UTF8);
}

}  // namespace

Database::Database(std::string path, sqlite3* handle)
    : path_(std::move(path)), handle_(handle, sqlite3_close_v2) {}

absl::StatusOr<Database> Database::Open(const std::string& path,
                                        const std::vector<const char*>& migrations) {
  sqlite3* handle = nullptr;
  const int code = sqlite3_open(path.c_str(), &handle);
  Database database(path, handle);
  ABSL_RETURN_IF_ERROR(database.Check(code));
  sqlite3_busy_timeout(handle, kBusyMilliseconds);
  // Only a migration needs the write lock.
  ABSL_ASSIGN_OR_RETURN(const std::vector<Row> version, database.Query("PRAGMA user_version"));
  if (version[0].Int(0) != std::ssize(migrations)) {
    ABSL_RETURN_IF_ERROR(database.Transaction([&] { return database.Migrate(migrations); }));
  }
  ABSL_RETURN_IF_ERROR(database.Script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"));
  return database;
}

absl::Status Database::Migrate(const std::vector<const char*>& migrations) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Row> rows, Query("PRAGMA user_version"));
  const int64_t version = rows[0].Int(0);
  if (version < 0 || version > std::ssize(migrations)) {
    return absl::FailedPreconditionError(absl::StrCat(path_, ": the schema is version ", version,
                                                      ", from a newer opdiff; this one ",
                                                      "reads up to version ", migrations.size()));
  }
  for (size_t next = version; next < migrations.size(); ++next) {
    ABSL_RETURN_IF_ERROR(
        Script(absl::StrCat(migrations[next], "PRAGMA user_version = ", next + 1)));
  }
  return absl::OkStatus();
}

absl::Status Database::Check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_DONE) return absl::OkStatus();
  const int error =
      code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(handle_.get()) : 0;
  if (code == SQLITE_FULL || error == ENOSPC || error == EDQUOT || error == EFBIG) {
    return TooLarge(path_, ": the disk is full (", std::strerror(error == 0 ? ENOSPC : error),
                    "); what was stored is intact, so make room and try again");
  }
  if (code == SQLITE_BUSY)
    return absl::UnavailableError(path_ + ": another process keeps it locked");
  return absl::InternalError(absl::StrCat(path_, ": ", sqlite3_errmsg(handle_.get())));
}

absl::Status Database::Script(const std::string& sql) {
  return Check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

absl::StatusOr<sqlite3_stmt*> Database::Prepare(std::string_view sql) {
  if (const auto known = statements_.find(sql); known != statements_.end()) {
    return known->second.get();
  }
  sqlite3_stmt* statement = nullptr;
  ABSL_RETURN_IF_ERROR(Check(sqlite3_prepare_v2(
      handle_.get(), sql.data(), static_cast<int>(sql.size()), &statement, nullptr)));
  if (statements_.size() == kMaxStatements) statements_.clear();
  statements_[std::string(sql)].reset(statement, sqlite3_finalize);
  return statement;
}

absl::StatusOr<std::vector<Database::Row>> Database::Query(std::string_view sql,
                                                           const std::vector<Value>& parameters) {
  ABSL_ASSIGN_OR_RETURN(sqlite3_stmt * statement, Prepare(sql));
  const absl::Cleanup reset = [statement] {
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
  };
  for (int i = 0; i < std::ssize(parameters); ++i) {
    ABSL_RETURN_IF_ERROR(Check(Bind(statement, i + 1, parameters[i])));
  }
  std::vector<Row> rows;
  int code = SQLITE_OK;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
    Row& row = rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(statement); ++i) {
      const int64_t number = sqlite3_column_int64(statement, i);
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, i));
      row.cells_.emplace_back(number, std::string_view(text, sqlite3_column_bytes(statement, i)));
    }
  }
  ABSL_RETURN_IF_ERROR(Check(code));
  return rows;
}

absl::Status Database::CopyTo(const std::string& path) {
  sqlite3* handle = nullptr;
  const int opened = sqlite3_open(path.c_str(), &handle);
  Database copy(path, handle);
  ABSL_RETURN_IF_ERROR(copy.Check(opened));
  sqlite3_backup* backup = sqlite3_backup_init(handle, "main", handle_.get(), "main");
  if (backup == nullptr) return copy.Check(sqlite3_errcode(handle));
  // In one step, since a write between two would make it start again.
  const int stepped = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  ABSL_RETURN_IF_ERROR(copy.Check(stepped));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Row> check, copy.Query("PRAGMA integrity_check"));
  if (check[0].Text(0) == "ok") return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(path_, " is damaged: ", check[0].Text(0)));
}

absl::Status Database::Transaction(absl::FunctionRef<absl::Status()> body) {
  ABSL_RETURN_IF_ERROR(Script("BEGIN IMMEDIATE"));
  absl::Status status = body();
  if (status.ok()) status = Script("COMMIT");
  if (!status.ok()) Script("ROLLBACK").IgnoreError();
  return status;
}

}  // namespace opdiff
