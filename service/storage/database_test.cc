// What becomes of a database of an earlier version.
#include "service/storage/database.h"

#include <filesystem>

#include "absl/log/check.h"
#include "backends/client/private_folder.h"
#include "corpus/file.h"
#include "gtest/gtest.h"

namespace opdiff {
namespace {

constexpr Database::Migration kFirst = {"CREATE TABLE t (a INTEGER); INSERT INTO t VALUES (7);"};
constexpr Database::Migration kSecond = {"ALTER TABLE t ADD COLUMN b INTEGER DEFAULT 8;"};

class DatabaseTest : public testing::Test {
 protected:
  DatabaseTest() { CHECK_OK(Database::Open(path_, {kFirst})); }

  const PrivateFolder folder_ = PrivateFolder::Make().value();
  const std::string path_ = folder_.path() / "opdiff.db";
  const std::filesystem::path backup_ = folder_.path() / "backup-schema-1";
};

TEST_F(DatabaseTest, AReaderSeesTheNewSchemaAndChangesNothing) {
  const std::string before = ReadFile(path_).value();
  Database reader = Database::Open(path_, {kFirst, kSecond}, Database::Use::kRead).value();
  EXPECT_EQ(reader.Query("SELECT a + b FROM t").value()[0].Int(0), 15);
  EXPECT_EQ(ReadFile(path_).value(), before);
  EXPECT_FALSE(std::filesystem::exists(backup_));
  EXPECT_FALSE(reader.Stale());
  const Database writer = Database::Open(path_, {kFirst, kSecond}).value();
  EXPECT_TRUE(reader.Stale());
}

TEST_F(DatabaseTest, AMigrationLeavesACopyThatTheEarlierReleaseOpens) {
  // Its last write is still in the write-ahead log.
  Database earlier = Database::Open(path_, {kFirst}).value();
  CHECK_OK(earlier.Execute("UPDATE t SET a = 9"));
  CHECK_OK(Database::Open(path_, {kFirst, kSecond}));
  EXPECT_FALSE(Database::Open(path_, {kFirst}).ok());
  Database copy = Database::Open(backup_ / "opdiff.db", {kFirst}).value();
  EXPECT_EQ(copy.Query("SELECT a FROM t").value()[0].Int(0), 9);
}

TEST_F(DatabaseTest, NothingIsMigratedWithoutItsCopy) {
  CHECK_OK(WriteFile(backup_, "in the way"));
  EXPECT_FALSE(Database::Open(path_, {kFirst, kSecond}).ok());
  EXPECT_TRUE(Database::Open(path_, {kFirst}).ok());
}

TEST_F(DatabaseTest, AMigrationThatFailsLeavesNoCopy) {
  EXPECT_FALSE(Database::Open(path_, {kFirst, {"not SQL;"}}).ok());
  EXPECT_FALSE(std::filesystem::exists(backup_));
  EXPECT_TRUE(Database::Open(path_, {kFirst}).ok());
}

}  // namespace
}  // namespace opdiff
