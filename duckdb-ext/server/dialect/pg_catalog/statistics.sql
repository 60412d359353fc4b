-- pg_catalog's statistics. Nothing is counted, so each thing has its row, and the counts in it are null.

CREATE VIEW pg_stat_all_tables WITH (defer_binding) AS
SELECT oid::pg_oid AS relid, nspname AS schemaname, relname, NULL::int8 AS seq_scan, NULL::timestamptz AS last_seq_scan,
       NULL::int8 AS seq_tup_read, NULL::int8 AS idx_scan, NULL::timestamptz AS last_idx_scan,
       NULL::int8 AS idx_tup_fetch, NULL::int8 AS n_tup_ins, NULL::int8 AS n_tup_upd, NULL::int8 AS n_tup_del,
       NULL::int8 AS n_tup_hot_upd, NULL::int8 AS n_tup_newpage_upd, NULL::int8 AS n_live_tup, NULL::int8 AS n_dead_tup,
       NULL::int8 AS n_mod_since_analyze, NULL::int8 AS n_ins_since_vacuum, NULL::timestamptz AS last_vacuum,
       NULL::timestamptz AS last_autovacuum, NULL::timestamptz AS last_analyze, NULL::timestamptz AS last_autoanalyze,
       NULL::int8 AS vacuum_count, NULL::int8 AS autovacuum_count, NULL::int8 AS analyze_count,
       NULL::int8 AS autoanalyze_count
FROM _pg_relations WHERE kind = 'r';
CREATE VIEW pg_stat_sys_tables WITH (defer_binding) AS FROM pg_stat_all_tables WHERE relid < 16384;
CREATE VIEW pg_stat_user_tables WITH (defer_binding) AS FROM pg_stat_all_tables WHERE relid >= 16384;

CREATE VIEW pg_stat_xact_all_tables WITH (defer_binding) AS
SELECT oid::pg_oid AS relid, nspname AS schemaname, relname, NULL::int8 AS seq_scan, NULL::int8 AS seq_tup_read,
       NULL::int8 AS idx_scan, NULL::int8 AS idx_tup_fetch, NULL::int8 AS n_tup_ins, NULL::int8 AS n_tup_upd,
       NULL::int8 AS n_tup_del, NULL::int8 AS n_tup_hot_upd, NULL::int8 AS n_tup_newpage_upd
FROM _pg_relations WHERE kind = 'r';
CREATE VIEW pg_stat_xact_sys_tables WITH (defer_binding) AS
FROM pg_stat_xact_all_tables WHERE relid < 16384;
CREATE VIEW pg_stat_xact_user_tables WITH (defer_binding) AS
FROM pg_stat_xact_all_tables WHERE relid >= 16384;

CREATE VIEW pg_statio_all_tables WITH (defer_binding) AS
SELECT oid::pg_oid AS relid, nspname AS schemaname, relname, NULL::int8 AS heap_blks_read, NULL::int8 AS heap_blks_hit,
       NULL::int8 AS idx_blks_read, NULL::int8 AS idx_blks_hit, NULL::int8 AS toast_blks_read,
       NULL::int8 AS toast_blks_hit, NULL::int8 AS tidx_blks_read, NULL::int8 AS tidx_blks_hit
FROM _pg_relations WHERE kind = 'r';
CREATE VIEW pg_statio_sys_tables WITH (defer_binding) AS
FROM pg_statio_all_tables WHERE relid < 16384;
CREATE VIEW pg_statio_user_tables WITH (defer_binding) AS
FROM pg_statio_all_tables WHERE relid >= 16384;

CREATE VIEW pg_statio_all_sequences WITH (defer_binding) AS
SELECT oid::pg_oid AS relid, nspname AS schemaname, relname, NULL::int8 AS blks_read, NULL::int8 AS blks_hit
FROM _pg_relations WHERE kind = 'S';
CREATE VIEW pg_statio_user_sequences WITH (defer_binding) AS FROM pg_statio_all_sequences;

CREATE VIEW pg_stat_database WITH (defer_binding) AS
SELECT 16385::pg_oid AS datid, 'duckseal' AS datname, NULL::int4 AS numbackends, NULL::int8 AS xact_commit,
       NULL::int8 AS xact_rollback, NULL::int8 AS blks_read, NULL::int8 AS blks_hit, NULL::int8 AS tup_returned,
       NULL::int8 AS tup_fetched, NULL::int8 AS tup_inserted, NULL::int8 AS tup_updated, NULL::int8 AS tup_deleted,
       NULL::int8 AS conflicts, NULL::int8 AS temp_files, NULL::int8 AS temp_bytes, NULL::int8 AS deadlocks,
       NULL::int8 AS checksum_failures, NULL::timestamptz AS checksum_last_failure, NULL::float8 AS blk_read_time,
       NULL::float8 AS blk_write_time, NULL::float8 AS session_time, NULL::float8 AS active_time,
       NULL::float8 AS idle_in_transaction_time, NULL::int8 AS sessions, NULL::int8 AS sessions_abandoned,
       NULL::int8 AS sessions_fatal, NULL::int8 AS sessions_killed, NULL::timestamptz AS stats_reset;

CREATE VIEW pg_stat_database_conflicts WITH (defer_binding) AS
SELECT 16385::pg_oid AS datid, 'duckseal' AS datname, NULL::int8 AS confl_tablespace, NULL::int8 AS confl_lock,
       NULL::int8 AS confl_snapshot, NULL::int8 AS confl_bufferpin, NULL::int8 AS confl_deadlock,
       NULL::int8 AS confl_active_logicalslot;

CREATE VIEW pg_stat_archiver WITH (defer_binding) AS
SELECT NULL::int8 AS archived_count, NULL::text AS last_archived_wal, NULL::timestamptz AS last_archived_time,
       NULL::int8 AS failed_count, NULL::text AS last_failed_wal, NULL::timestamptz AS last_failed_time,
       NULL::timestamptz AS stats_reset;

CREATE VIEW pg_stat_bgwriter WITH (defer_binding) AS
SELECT NULL::int8 AS checkpoints_timed, NULL::int8 AS checkpoints_req, NULL::float8 AS checkpoint_write_time,
       NULL::float8 AS checkpoint_sync_time, NULL::int8 AS buffers_checkpoint, NULL::int8 AS buffers_clean,
       NULL::int8 AS maxwritten_clean, NULL::int8 AS buffers_backend, NULL::int8 AS buffers_backend_fsync,
       NULL::int8 AS buffers_alloc, NULL::timestamptz AS stats_reset;

CREATE VIEW pg_stat_wal WITH (defer_binding) AS
SELECT NULL::int8 AS wal_records, NULL::int8 AS wal_fpi, NULL::hugeint AS wal_bytes, NULL::int8 AS wal_buffers_full,
       NULL::int8 AS wal_write, NULL::int8 AS wal_sync, NULL::float8 AS wal_write_time, NULL::float8 AS wal_sync_time,
       NULL::timestamptz AS stats_reset;

CREATE VIEW pg_stat_recovery_prefetch WITH (defer_binding) AS
SELECT NULL::timestamptz AS stats_reset, NULL::int8 AS prefetch, NULL::int8 AS hit, NULL::int8 AS skip_init,
       NULL::int8 AS skip_new, NULL::int8 AS skip_fpw, NULL::int8 AS skip_rep, NULL::int4 AS wal_distance,
       NULL::int4 AS block_distance, NULL::int4 AS io_depth;

-- The connections of the user who asks.
CREATE VIEW pg_stat_ssl WITH (defer_binding) AS
SELECT pid, true AS ssl, NULL::text AS version, NULL::text AS cipher, NULL::int4 AS bits, NULL::text AS client_dn,
       NULL::hugeint AS client_serial, NULL::text AS issuer_dn
FROM _pg_activities();

CREATE VIEW pg_stat_gssapi WITH (defer_binding) AS
SELECT pid, false AS gss_authenticated, NULL::text AS principal, false AS encrypted, false AS credentials_delegated
FROM _pg_activities();
