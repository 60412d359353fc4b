#pragma once

// What duckseal takes for granted of DuckDB beyond its public API. Were one of these to stop being true, a protection
// would stop without an error, so they are checked three times:
//
// - The build refuses a DuckDB source in which a file named after "RESTS ON" has another hash.
// - The extension refuses to load into another version than the one it was built against.
// - The test named with each fails if the behaviour changes.
//
// docs/development.md has the checklist for an upgrade. This header includes none of DuckDB's.

#include <cstdint>
#include <string_view>

#include "core/base/text.hpp"

namespace duckseal::assumptions {

// The build reads these two. The second is the SHA-256 of the Python package's source distribution.
constexpr const char* kDuckDbVersion = "v2.0.1";
constexpr const char* kDuckDbSourceHash = "5b3f493140e35b75298ee0fc606d98e3065e8601e64fe81b09326de7a6fd68e0";

// Every file into which DuckDB spills has such a name, and goes through the database's file system. In a shell, any
// other would reach the disk in plaintext. Test: test_markers_never_reach_the_host_and_instances_share_a_folder.
// RESTS ON src/storage/temporary_file_manager.cpp 705bbe0298a14626
// RESTS ON src/storage/standard_buffer_manager.cpp a7d5af37946c425b
inline bool IsSpillPath(std::string_view path) { return StartsWith(path.substr(path.rfind('/') + 1), "duckdb_temp_"); }

// The Parquet reader opens every file with this flag, and nothing else sets it. In a shell, a file that it opened
// without would escape duckseal_require_authenticated. Test: test_require_authenticated_refuses_all_that_has_no_tag.
// RESTS ON extension/parquet/parquet_reader.cpp 3844749e91db98e2
// RESTS ON src/storage/external_file_cache/caching_file_system.cpp 090d76172eb10c87
template <class FileOpenFlags>
bool IsByParquetReader(const FileOpenFlags& flags) {
  return flags.GetRequestSizing() == decltype(flags.GetRequestSizing())::BY_READER;
}

// SQL reaches files through its connection, and the buffer manager reaches them through the database. Otherwise an
// analyst could open spill files. Test: test_all_that_is_not_known_to_be_safe_is_refused.
// RESTS ON src/main/client_context_file_opener.cpp c0bd3d70341ab339
// RESTS ON src/include/duckdb/main/database_file_opener.hpp f4195f270e2f9217
template <class Opener>
bool IsFromSql(Opener opener) {
  return opener && opener->TryGetClientContext();
}

// A function cannot run without its bind step, and all functions are in the system catalog once a database has
// started. engine/confine.cpp refuses a function by replacing that step.
// Test: test_every_function_is_either_listed_or_refused.
// RESTS ON src/function/function_binder.cpp 28460aa77092ffe6
// RESTS ON src/planner/binder/tableref/bind_table_function.cpp 7bb3470ffdebe17e

// The C API's handles of vectors and values are DuckDB's own objects, and its bind step finds all that it needs in the
// function's extra info. Test: test_deep_values_are_refused.
// RESTS ON src/include/duckdb/main/capi_v2/capi_v2_internal.hpp a2b8ab49007c438a
// RESTS ON src/main/capi/v2/capi_v2_func_scalar.cpp 7b0330d178b71fd5

// An error in an open transaction undoes nothing, and only sets a flag that keeps later statements out. If the
// statement wrote nothing, clearing the flag is a rollback to a savepoint. Test: test_savepoints_behave_as_postgresqls.
// RESTS ON src/include/duckdb/main/valid_checker.hpp 93b779186dfdb66b
// RESTS ON src/include/duckdb/transaction/meta_transaction.hpp 1a5d1f9fbde38dfb

// A transaction sees a database's catalog as it first found it. A prepared statement that
// calls now() is bound again each time that it runs. Otherwise a session could go on reading an earlier revision.
// Test: test_sessions_outlast_new_data_and_transactions_keep_their_revision.
// RESTS ON src/main/database_manager.cpp d12fbb7fc4a3e253
// RESTS ON src/planner/binder/expression/bind_function_expression.cpp 0b90916d9e51fcb3

// read_parquet keeps its files in the `file_list` of its bind data, and asks that list for those that a scan's filters
// leave. Each filter holds for every row that the query needs. The text of a value follows a virtual table and a
// kind. Otherwise a filter could skip a file that has matching rows. Test: test_no_filter_loses_a_row.
// RESTS ON src/include/duckdb/common/multi_file/multi_file_function.hpp 1b849d6a73ee31e3
// RESTS ON src/planner/filter/expression_filter.cpp 67b0f8d4fd657ffb
// RESTS ON src/common/types/value.cpp c4adc0922766036d

// A plan that scans the same files twice and matches their rows reads `file_index` in both scans. Otherwise it could
// fetch another file's rows. Test: test_rows_that_duckdb_fetches_by_their_files_number_come_from_that_file.
// RESTS ON extension/parquet/parquet_multi_file_info.cpp 4c400fab537c98e8

// Any `nan_count` but 0 has DuckDB look for NaN beyond a chunk's bounds, and it answers from bounds only if both are
// called exact. Otherwise core/parquet/statistics.cpp would not prevent wrong answers.
// Test: test_a_nan_that_the_files_statistics_leave_out_is_found.
// RESTS ON extension/parquet/parquet_statistics.cpp 43f16a04d71ab495

// A scan of Parquet files is bound again each time that its query runs, except in COPY FROM. Otherwise a plain file
// could be read among encrypted ones. Test: test_a_plain_file_among_encrypted_ones_is_an_error.
// RESTS ON src/include/duckdb/common/multi_file/multi_file_states.hpp 4154611ec1a962e8

// Every buffer comes from the database's buffer manager, and a connection's registered states hear of each task that a
// thread runs for it. Otherwise a connection could keep memory that is charged to nobody.
// Tiny buffers never spill, and one with readers is pinned. This also rests on standard_buffer_manager.cpp, above.
// Test: test_more_connections_get_a_user_no_more.
// RESTS ON src/include/duckdb/storage/buffer_manager.hpp 2e65aed270fcb400
// RESTS ON src/include/duckdb/storage/buffer/block_handle.hpp b8dd985258dfbedd
// RESTS ON src/parallel/task_notifier.cpp c85510f1844a1cf0

// A database whose threads are all external runs a query on its caller's thread, and on any that join it. One that
// joins leaves after the task that it has, and a task lasts only moments. The buffer pool reads its limit at each
// allocation. Otherwise one role could keep the threads or the memory of all.
// Tests: test_busy_roles_divide_the_threads, test_a_lone_role_has_the_memory_until_another_needs_it.
// RESTS ON src/parallel/task_scheduler.cpp 2a55bb77d7e0b2c7
// RESTS ON src/parallel/task_scheduler_pool.cpp bca8b3c3442003a6
// RESTS ON src/main/capi/v1/threading-c.cpp 5ab8b8225b815056
// RESTS ON src/storage/buffer/buffer_pool.cpp abf12fa2e22b5ecc

// A checkpoint drops each row group that has no rows left, and works out a table's statistics from the others.
// Otherwise a store would tell of deleted rows. Test: test_a_store_keeps_no_bound_of_a_deleted_row.
// RESTS ON src/storage/table/row_group_collection.cpp 45f27d944247344e

// A call's arguments are bound from left to right, by one thread, and a macro unfolds by copying its body. Otherwise
// engine/typed_calls.cpp could give a call the arguments of another. This also rests on bind_function_expression.cpp,
// above. Tests: test_a_macro_is_bound_by_the_types_of_each_call, test_an_argument_does_not_outlast_its_statement.
// RESTS ON src/planner/binder/expression/bind_macro_expression.cpp 27b6e6040d6155a9

// The last binder of casts is asked first, and so are the first rule for a common type and the first collation. Every
// comparison, sort and hash of a value goes through its collation. Otherwise a statement would get DuckDB's meaning in
// place of that of engine/type_rules.cpp. Test: test_no_case_gets_another_answer.
// RESTS ON src/function/cast/cast_function_set.cpp 473322053de29934
// RESTS ON src/function/combine_types_rules.cpp 1b1e02af0f13a38f
// RESTS ON src/planner/collation_binding.cpp e0f146788631d099
// RESTS ON src/planner/binder/expression/bind_subquery_expression.cpp e38e719c4802cd8a

// Before a comparison loses the cast of its column, its constant has to pass a strict cast the other way. Otherwise
// `x::int = 3` would miss a numeric 2.5. Test: test_a_comparison_keeps_the_cast_of_a_numeric.
// RESTS ON src/optimizer/rule/comparison_simplification.cpp 4a0d929c1f234632

// Only the column of `IN (SELECT ...)` is cast without the database's own casts, and its collation comes after that.
// Otherwise a date would meet a timestamptz as if in UTC. Test: test_a_subquerys_column_is_cast_as_any_other.
// RESTS ON src/planner/binder/query_node/plan_subquery.cpp 96a39f5535ab4d27

// A view or a macro can enter a schema unbound, and what the transaction numbered 1 adds is seen by all others.
// Otherwise a session would miss the server's functions. Test: test_syntax.
// RESTS ON src/catalog/catalog_entry/duck_schema_entry.cpp 98eb600e2bfb5d90
// RESTS ON src/common/constants.cpp 230823da4eaa4f37

// A connection of the C API holds its database, and not the instance that made it. Otherwise
// engine/second_connection.cpp would give PostgreSQL's meaning to another database than the one that checks an owner's
// SQL. Test: test_harmless_sql_checks.
// RESTS ON src/main/capi/v2/capi_v2_connection.cpp 219386661490e139

// A planner's extension sees each statement's plan once it is bound, and a step uses only the columns that its
// expressions name. The build compiles the last three of these files. Otherwise the audit log could lack a column that
// was read. Test: test_the_log_has_the_columns_that_each_statement_reads.
// RESTS ON src/planner/planner.cpp 9f90bc9b7583d50a
// RESTS ON src/main/extension_callback_manager.cpp e2edbee18855670a
// RESTS ON src/planner/expression_iterator.cpp ee65f07e9f03248b
// RESTS ON src/planner/logical_operator_visitor.cpp 6d8a866348da28ff

// Only a cast, variant_bytes_to_variant and variant_group_object make a VARIANT deeper than their input. It is a struct
// of keys, children, values and data. Test: test_a_variant_cannot_be_made_too_deep.
// RESTS ON src/include/duckdb/common/types/variant.hpp 97f803936cd64d24
// RESTS ON src/function/cast/variant/to_variant.cpp 64a64c5208f0cd68
constexpr uint8_t kVariantObject = 29;
constexpr uint8_t kVariantArray = 30;

}  // namespace duckseal::assumptions
