#include "service/storage/database.h"

#include <sqlite3.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "service/storage/database_files.h"
#include "service/storage/private_files.h"

namespace opdiff {
namespace {

namespace fs = std::filesystem;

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

absl::StatusOr<Database> Database::Connect(const std::string& path, bool may_be_frozen) {
  // A database in WAL mode cannot otherwise be read without creating files beside it.
  const bool frozen = may_be_frozen && IsInReadOnlyFolder(path);
  std::string name = path;
  if (frozen) {
    name = absl::StrCat(path.starts_with('/') ? "file://" : "file:",
                        absl::StrReplaceAll(path, {{"%", "%25"}, {"?", "%3f"}, {"#", "%23"}}),
                        "?immutable=1");
  }
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(
      name.c_str(), &handle,
      frozen ? SQLITE_OPEN_READONLY | SQLITE_OPEN_URI : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
      nullptr);
  Database database(path, handle);
  ABSL_RETURN_IF_ERROR(database.Check(code));
  if (frozen) database.stamp_ = ChangeStamp(path);
  sqlite3_busy_timeout(handle, kBusyMilliseconds);
  return database;
}

absl::StatusOr<Database> Database::Open(const std::string& path,
                                        const std::vector<Migration>& migrations, Use use) {
  const std::string stamp = ChangeStamp(path);
  ABSL_ASSIGN_OR_RETURN(Database database, Connect(path, use != Use::kWrite));
  if (use == Use::kWrite) {
    ABSL_RETURN_IF_ERROR(database.OpenToWrite(migrations));
    return database;
  }
  ABSL_ASSIGN_OR_RETURN(const int64_t version, database.Version(migrations.size()));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Row> mode, database.Query("PRAGMA journal_mode"));
  // A reader that stayed connected would keep a writer from leaving WAL mode.
  const bool unsafe = mode[0].Text(0) == "wal" && !IsOnLocalFileSystem(path);
  if (use == Use::kCopy || (version == std::ssize(migrations) && !unsafe)) return database;

  // SQLite deletes a database without a name when it is closed.
  ABSL_ASSIGN_OR_RETURN(Database copy, Connect(""));
  copy.path_ = path;
  copy.stamp_ = stamp;
  ABSL_RETURN_IF_ERROR(database.CopyInto(copy));
  ABSL_RETURN_IF_ERROR(copy.Transaction([&] { return copy.Migrate(migrations); }));
  return copy;
}

bool Database::Stale() const { return !stamp_.empty() && stamp_ != ChangeStamp(path_); }

absl::StatusOr<int64_t> Database::Version(size_t newest) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Row> rows, Query("PRAGMA user_version"));
  const int64_t version = rows[0].Int(0);
  if (version >= 0 && std::cmp_less_equal(version, newest)) return version;
  return absl::FailedPreconditionError(
      absl::StrCat(path_, ": the schema is version ", version,
                   ", from a newer opdiff; this one reads up to version ", newest));
}

absl::Status Database::OpenToWrite(const std::vector<Migration>& migrations) {
  // Only a migration needs the write lock.
  ABSL_ASSIGN_OR_RETURN(int64_t version, Version(migrations.size()));
  if (version != std::ssize(migrations)) {
    std::string copy;
    const absl::Status migrated = Transaction([&]() -> absl::Status {
      // Another process may have been quicker.
      ABSL_ASSIGN_OR_RETURN(version, Version(migrations.size()));
      if (version > 0 && version < std::ssize(migrations)) {
        ABSL_ASSIGN_OR_RETURN(copy, CopyBeforeMigration(version));
      }
      return Migrate(migrations);
    });
    // The file is then as it was, and each further attempt would leave another copy.
    if (std::error_code ignored; !migrated.ok() && !copy.empty()) fs::remove_all(copy, ignored);
    ABSL_RETURN_IF_ERROR(migrated);
  }
  // WAL needs memory that all users of the file share, which a network file system does not give.
  ABSL_RETURN_IF_ERROR(Script(IsOnLocalFileSystem(path_)
                                  ? "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"
                                  : "PRAGMA journal_mode = DELETE; PRAGMA synchronous = EXTRA"));
  return Script("PRAGMA foreign_keys = ON");
}

absl::StatusOr<std::string> Database::CopyBeforeMigration(int64_t version) {
  const fs::path file = path_;
  const std::string first = file.parent_path() / absl::StrCat("backup-schema-", version);
  fs::path folder = first;
  std::error_code error;
  for (int number = 2; fs::exists(folder / file.filename(), error); ++number) {
    folder = absl::StrCat(first, "-", number);
  }
  ABSL_RETURN_IF_ERROR(CreatePrivateFolder(folder));
  const fs::path partial = folder / "partial";
  const absl::Cleanup remove = [&] { std::remove(partial.c_str()); };
  // SQLite copies nothing from a connection that holds the write lock.
  ABSL_ASSIGN_OR_RETURN(Database source, Connect(path_));
  ABSL_RETURN_IF_ERROR(source.CopyTo(partial));
  fs::rename(partial, folder / file.filename(), error);
  if (error) return absl::ErrnoToStatus(error.value(), folder.string());
  return folder.string();
}

absl::Status Database::Migrate(const std::vector<Migration>& migrations) {
  ABSL_ASSIGN_OR_RETURN(const int64_t version, Version(migrations.size()));
  for (size_t next = version; next < migrations.size(); ++next) {
    ABSL_RETURN_IF_ERROR(
        Script(absl::StrCat(migrations[next].script, "PRAGMA user_version = ", next + 1)));
  }
  for (size_t next = version; next < migrations.size(); ++next) {
    if (const auto backfill = migrations[next].backfill) ABSL_RETURN_IF_ERROR(backfill(*this));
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

absl::Status Database::CopyInto(Database& copy) {
  sqlite3_backup* backup = sqlite3_backup_init(copy.handle_.get(), "main", handle_.get(), "main");
  if (backup == nullptr) return copy.Check(sqlite3_errcode(copy.handle_.get()));
  // In one step, since a write between two would make it start again.
  const int stepped = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  return copy.Check(stepped);
}

absl::Status Database::CopyTo(const std::string& path) {
  KeepFilePrivate(path);
  ABSL_ASSIGN_OR_RETURN(Database copy, Connect(path));
  ABSL_RETURN_IF_ERROR(CopyInto(copy));
  // The copy inherits WAL mode, in which even a reader writes beside the file. The query makes
  // the connection notice that mode.
  ABSL_RETURN_IF_ERROR(copy.Script("PRAGMA user_version; PRAGMA journal_mode = DELETE"));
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
