-- PostgreSQL 16's tables of things that a role has none of. The keys, indexes and sequences of temporary tables are
-- not described.

CREATE TABLE pg_aggregate (aggfnoid regproc, aggkind pg_char, aggnumdirectargs int2, aggtransfn regproc,
  aggfinalfn regproc, aggcombinefn regproc, aggserialfn regproc, aggdeserialfn regproc, aggmtransfn regproc,
  aggminvtransfn regproc, aggmfinalfn regproc, aggfinalextra bool, aggmfinalextra bool, aggfinalmodify pg_char,
  aggmfinalmodify pg_char, aggsortop pg_oid, aggtranstype pg_oid, aggtransspace int4, aggmtranstype pg_oid,
  aggmtransspace int4, agginitval text, aggminitval text);
CREATE TABLE pg_amop (oid pg_oid, amopfamily pg_oid, amoplefttype pg_oid, amoprighttype pg_oid, amopstrategy int2,
  amoppurpose pg_char, amopopr pg_oid, amopmethod pg_oid, amopsortfamily pg_oid);
CREATE TABLE pg_amproc (oid pg_oid, amprocfamily pg_oid, amproclefttype pg_oid, amprocrighttype pg_oid,
  amprocnum int2, amproc regproc);
CREATE TABLE pg_auth_members (roleid pg_oid, member pg_oid, grantor pg_oid, admin_option bool, oid pg_oid,
  inherit_option bool, set_option bool);
CREATE TABLE pg_available_extensions (name text, default_version text, installed_version text, comment text);
CREATE TABLE pg_cast (oid pg_oid, castsource pg_oid, casttarget pg_oid, castfunc pg_oid, castcontext pg_char,
  castmethod pg_char);
CREATE TABLE pg_constraint (oid pg_oid, conname text, connamespace pg_oid, contype pg_char, condeferrable bool,
  condeferred bool, convalidated bool, conrelid pg_oid, contypid pg_oid, conindid pg_oid, conparentid pg_oid,
  confrelid pg_oid, confupdtype pg_char, confdeltype pg_char, confmatchtype pg_char, conislocal bool,
  coninhcount int4, connoinherit bool, conkey int2[], confkey int2[], conpfeqop pg_oid[], conppeqop pg_oid[],
  conffeqop pg_oid[], confdelsetcols int2[], conexclop pg_oid[], conbin text);
CREATE TABLE pg_conversion (oid pg_oid, conname text, connamespace pg_oid, conowner pg_oid, conforencoding int4,
  contoencoding int4, conproc regproc, condefault bool);
CREATE TABLE pg_db_role_setting (setdatabase pg_oid, setrole pg_oid, setconfig text[]);
CREATE TABLE pg_default_acl (oid pg_oid, defaclrole pg_oid, defaclnamespace pg_oid, defaclobjtype pg_char,
  defaclacl text[]);
CREATE TABLE pg_depend (classid pg_oid, objid pg_oid, objsubid int4, refclassid pg_oid, refobjid pg_oid,
  refobjsubid int4, deptype pg_char);
CREATE TABLE pg_description (objoid pg_oid, classoid pg_oid, objsubid int4, description text);
CREATE TABLE pg_enum (oid pg_oid, enumtypid pg_oid, enumsortorder float4, enumlabel text);
CREATE TABLE pg_event_trigger (oid pg_oid, evtname text, evtevent text, evtowner pg_oid, evtfoid pg_oid,
  evtenabled pg_char, evttags text[]);
CREATE TABLE pg_extension (oid pg_oid, extname text, extowner pg_oid, extnamespace pg_oid, extrelocatable bool,
  extversion text, extconfig pg_oid[], extcondition text[]);
CREATE TABLE pg_foreign_data_wrapper (oid pg_oid, fdwname text, fdwowner pg_oid, fdwhandler pg_oid,
  fdwvalidator pg_oid, fdwacl text[], fdwoptions text[]);
CREATE TABLE pg_foreign_server (oid pg_oid, srvname text, srvowner pg_oid, srvfdw pg_oid, srvtype text,
  srvversion text, srvacl text[], srvoptions text[]);
CREATE TABLE pg_foreign_table (ftrelid pg_oid, ftserver pg_oid, ftoptions text[]);
CREATE TABLE pg_group (groname text, grosysid pg_oid, grolist pg_oid[]);
CREATE TABLE pg_index (indexrelid pg_oid, indrelid pg_oid, indnatts int2, indnkeyatts int2, indisunique bool,
  indnullsnotdistinct bool, indisprimary bool, indisexclusion bool, indimmediate bool, indisclustered bool,
  indisvalid bool, indcheckxmin bool, indisready bool, indislive bool, indisreplident bool, indkey int2[],
  indcollation pg_oid[], indclass pg_oid[], indoption int2[], indexprs text, indpred text);
CREATE TABLE pg_indexes (schemaname text, tablename text, indexname text, tablespace text, indexdef text);
CREATE TABLE pg_inherits (inhrelid pg_oid, inhparent pg_oid, inhseqno int4, inhdetachpending bool);
CREATE TABLE pg_init_privs (objoid pg_oid, classoid pg_oid, objsubid int4, privtype pg_char, initprivs text[]);
CREATE TABLE pg_largeobject_metadata (oid pg_oid, lomowner pg_oid, lomacl text[]);
CREATE TABLE pg_locks (locktype text, database pg_oid, relation pg_oid, page int4, tuple int2, virtualxid text,
  transactionid int8, classid pg_oid, objid pg_oid, objsubid int2, virtualtransaction text, pid int4, mode text,
  granted bool, fastpath bool, waitstart timestamptz);
CREATE TABLE pg_matviews (schemaname text, matviewname text, matviewowner text, tablespace text, hasindexes bool,
  ispopulated bool, definition text);
CREATE TABLE pg_opclass (oid pg_oid, opcmethod pg_oid, opcname text, opcnamespace pg_oid, opcowner pg_oid,
  opcfamily pg_oid, opcintype pg_oid, opcdefault bool, opckeytype pg_oid);
CREATE TABLE pg_operator (oid pg_oid, oprname text, oprnamespace pg_oid, oprowner pg_oid, oprkind pg_char,
  oprcanmerge bool, oprcanhash bool, oprleft pg_oid, oprright pg_oid, oprresult pg_oid, oprcom pg_oid,
  oprnegate pg_oid, oprcode regproc, oprrest regproc, oprjoin regproc);
CREATE TABLE pg_opfamily (oid pg_oid, opfmethod pg_oid, opfname text, opfnamespace pg_oid, opfowner pg_oid);
CREATE TABLE pg_parameter_acl (oid pg_oid, parname text, paracl text[]);
CREATE TABLE pg_partitioned_table (partrelid pg_oid, partstrat pg_char, partnatts int2, partdefid pg_oid,
  partattrs int2[], partclass pg_oid[], partcollation pg_oid[], partexprs text);
CREATE TABLE pg_policies (schemaname text, tablename text, policyname text, permissive text, roles text[], cmd text,
  qual text, with_check text);
CREATE TABLE pg_policy (oid pg_oid, polname text, polrelid pg_oid, polcmd pg_char, polpermissive bool,
  polroles pg_oid[], polqual text, polwithcheck text);
CREATE TABLE pg_prepared_xacts (transaction int8, gid text, prepared timestamptz, owner text, database text);
CREATE TABLE pg_publication (oid pg_oid, pubname text, pubowner pg_oid, puballtables bool, pubinsert bool,
  pubupdate bool, pubdelete bool, pubtruncate bool, pubviaroot bool);
CREATE TABLE pg_publication_namespace (oid pg_oid, pnpubid pg_oid, pnnspid pg_oid);
CREATE TABLE pg_publication_rel (oid pg_oid, prpubid pg_oid, prrelid pg_oid, prqual text, prattrs int2[]);
CREATE TABLE pg_publication_tables (pubname text, schemaname text, tablename text, attnames text[], rowfilter text);
CREATE TABLE pg_range (rngtypid pg_oid, rngsubtype pg_oid, rngmultitypid pg_oid, rngcollation pg_oid,
  rngsubopc pg_oid, rngcanonical regproc, rngsubdiff regproc);
CREATE TABLE pg_replication_origin (roident pg_oid, roname text);
CREATE TABLE pg_replication_slots (slot_name text, plugin text, slot_type text, datoid pg_oid, database text,
  temporary bool, active bool, active_pid int4, xmin int8, catalog_xmin int8, restart_lsn text,
  confirmed_flush_lsn text, wal_status text, safe_wal_size int8, two_phase bool);
CREATE TABLE pg_rewrite (oid pg_oid, rulename text, ev_class pg_oid, ev_type pg_char, ev_enabled pg_char,
  is_instead bool, ev_qual text, ev_action text);
CREATE TABLE pg_rules (schemaname text, tablename text, rulename text, definition text);
CREATE TABLE pg_seclabel (objoid pg_oid, classoid pg_oid, objsubid int4, provider text, label text);
CREATE TABLE pg_seclabels (objoid pg_oid, classoid pg_oid, objsubid int4, objtype text, objnamespace pg_oid,
  objname text, provider text, label text);
CREATE TABLE pg_sequence (seqrelid pg_oid, seqtypid pg_oid, seqstart int8, seqincrement int8, seqmax int8,
  seqmin int8, seqcache int8, seqcycle bool);
CREATE TABLE pg_sequences (schemaname text, sequencename text, sequenceowner text, data_type regtype,
  start_value int8, min_value int8, max_value int8, increment_by int8, cycle bool, cache_size int8, last_value int8);
CREATE TABLE pg_shdepend (dbid pg_oid, classid pg_oid, objid pg_oid, objsubid int4, refclassid pg_oid,
  refobjid pg_oid, deptype pg_char);
CREATE TABLE pg_shdescription (objoid pg_oid, classoid pg_oid, description text);
CREATE TABLE pg_shseclabel (objoid pg_oid, classoid pg_oid, provider text, label text);
CREATE TABLE pg_stat_replication (pid int4, usesysid pg_oid, usename text, application_name text, client_addr text,
  client_hostname text, client_port int4, backend_start timestamptz, backend_xmin int8, state text, sent_lsn text,
  write_lsn text, flush_lsn text, replay_lsn text, write_lag interval, flush_lag interval, replay_lag interval,
  sync_priority int4, sync_state text, reply_time timestamptz);
CREATE TABLE pg_stat_user_indexes (relid pg_oid, indexrelid pg_oid, schemaname text, relname text, indexrelname text,
  idx_scan int8, idx_tup_read int8, idx_tup_fetch int8);
CREATE TABLE pg_statistic_ext (oid pg_oid, stxrelid pg_oid, stxname text, stxnamespace pg_oid, stxowner pg_oid,
  stxstattarget int4, stxkeys int2[], stxkind pg_char[], stxexprs text);
CREATE TABLE pg_stats (schemaname text, tablename text, attname text, inherited bool, null_frac float4,
  avg_width int4, n_distinct float4, most_common_vals text[], most_common_freqs float4[], histogram_bounds text[],
  correlation float4, most_common_elems text[], most_common_elem_freqs float4[], elem_count_histogram float4[]);
CREATE TABLE pg_subscription (oid pg_oid, subdbid pg_oid, subskiplsn text, subname text, subowner pg_oid,
  subenabled bool, subbinary bool, substream bool, subtwophasestate pg_char, subdisableonerr bool, subconninfo text,
  subslotname text, subsynccommit text, subpublications text[], subpasswordrequired bool, subrunasowner bool,
  suborigin text);
CREATE TABLE pg_subscription_rel (srsubid pg_oid, srrelid pg_oid, srsubstate pg_char, srsublsn text);
CREATE TABLE pg_transform (oid pg_oid, trftype pg_oid, trflang pg_oid, trffromsql regproc, trftosql regproc);
CREATE TABLE pg_trigger (oid pg_oid, tgrelid pg_oid, tgparentid pg_oid, tgname text, tgfoid pg_oid, tgtype int2,
  tgenabled pg_char, tgisinternal bool, tgconstrrelid pg_oid, tgconstrindid pg_oid, tgconstraint pg_oid,
  tgdeferrable bool, tginitdeferred bool, tgnargs int2, tgattr int2[], tgargs bytea, tgqual text, tgoldtable text,
  tgnewtable text);
CREATE TABLE pg_ts_config (oid pg_oid, cfgname text, cfgnamespace pg_oid, cfgowner pg_oid, cfgparser pg_oid);
CREATE TABLE pg_ts_config_map (mapcfg pg_oid, maptokentype int4, mapseqno int4, mapdict pg_oid);
CREATE TABLE pg_ts_dict (oid pg_oid, dictname text, dictnamespace pg_oid, dictowner pg_oid, dicttemplate pg_oid,
  dictinitoption text);
CREATE TABLE pg_ts_parser (oid pg_oid, prsname text, prsnamespace pg_oid, prsstart regproc, prstoken regproc,
  prsend regproc, prsheadline regproc, prslextype regproc);
CREATE TABLE pg_ts_template (oid pg_oid, tmplname text, tmplnamespace pg_oid, tmplinit regproc, tmpllexize regproc);
CREATE TABLE pg_user_mappings (umid pg_oid, srvid pg_oid, srvname text, umuser pg_oid, usename text,
  umoptions text[]);

CREATE TABLE _information_schema.check_constraints (constraint_catalog text, constraint_schema text,
  constraint_name text, check_clause text);
CREATE TABLE _information_schema.constraint_column_usage (table_catalog text, table_schema text, table_name text,
  column_name text, constraint_catalog text, constraint_schema text, constraint_name text);
CREATE TABLE _information_schema.constraint_table_usage (table_catalog text, table_schema text, table_name text,
  constraint_catalog text, constraint_schema text, constraint_name text);
CREATE TABLE _information_schema.domains (domain_catalog text, domain_schema text, domain_name text, data_type text,
  character_maximum_length int4, character_octet_length int4, character_set_catalog text, character_set_schema text,
  character_set_name text, collation_catalog text, collation_schema text, collation_name text, numeric_precision int4,
  numeric_precision_radix int4, numeric_scale int4, datetime_precision int4, interval_type text,
  interval_precision int4, domain_default text, udt_catalog text, udt_schema text, udt_name text, scope_catalog text,
  scope_schema text, scope_name text, maximum_cardinality int4, dtd_identifier text);
CREATE TABLE _information_schema.key_column_usage (constraint_catalog text, constraint_schema text,
  constraint_name text, table_catalog text, table_schema text, table_name text, column_name text,
  ordinal_position int4, position_in_unique_constraint int4);
CREATE TABLE _information_schema.parameters (specific_catalog text, specific_schema text, specific_name text,
  ordinal_position int4, parameter_mode text, is_result text, as_locator text, parameter_name text, data_type text,
  character_maximum_length int4, character_octet_length int4, character_set_catalog text, character_set_schema text,
  character_set_name text, collation_catalog text, collation_schema text, collation_name text, numeric_precision int4,
  numeric_precision_radix int4, numeric_scale int4, datetime_precision int4, interval_type text,
  interval_precision int4, udt_catalog text, udt_schema text, udt_name text, scope_catalog text, scope_schema text,
  scope_name text, maximum_cardinality int4, dtd_identifier text, parameter_default text);
CREATE TABLE _information_schema.referential_constraints (constraint_catalog text, constraint_schema text,
  constraint_name text, unique_constraint_catalog text, unique_constraint_schema text, unique_constraint_name text,
  match_option text, update_rule text, delete_rule text);
CREATE TABLE _information_schema.routines (specific_catalog text, specific_schema text, specific_name text,
  routine_catalog text, routine_schema text, routine_name text, routine_type text, module_catalog text,
  module_schema text, module_name text, udt_catalog text, udt_schema text, udt_name text, data_type text,
  character_maximum_length int4, character_octet_length int4, character_set_catalog text, character_set_schema text,
  character_set_name text, collation_catalog text, collation_schema text, collation_name text, numeric_precision int4,
  numeric_precision_radix int4, numeric_scale int4, datetime_precision int4, interval_type text,
  interval_precision int4, type_udt_catalog text, type_udt_schema text, type_udt_name text, scope_catalog text,
  scope_schema text, scope_name text, maximum_cardinality int4, dtd_identifier text, routine_body text,
  routine_definition text, external_name text, external_language text, parameter_style text, is_deterministic text,
  sql_data_access text, is_null_call text, sql_path text, schema_level_routine text, max_dynamic_result_sets int4,
  is_user_defined_cast text, is_implicitly_invocable text, security_type text, to_sql_specific_catalog text,
  to_sql_specific_schema text, to_sql_specific_name text, as_locator text, created timestamptz,
  last_altered timestamptz, new_savepoint_level text, is_udt_dependent text, result_cast_from_data_type text,
  result_cast_as_locator text, result_cast_char_max_length int4, result_cast_char_octet_length int4,
  result_cast_char_set_catalog text, result_cast_char_set_schema text, result_cast_char_set_name text,
  result_cast_collation_catalog text, result_cast_collation_schema text, result_cast_collation_name text,
  result_cast_numeric_precision int4, result_cast_numeric_precision_radix int4, result_cast_numeric_scale int4,
  result_cast_datetime_precision int4, result_cast_interval_type text, result_cast_interval_precision int4,
  result_cast_type_udt_catalog text, result_cast_type_udt_schema text, result_cast_type_udt_name text,
  result_cast_scope_catalog text, result_cast_scope_schema text, result_cast_scope_name text,
  result_cast_maximum_cardinality int4, result_cast_dtd_identifier text);
CREATE TABLE _information_schema.sequences (sequence_catalog text, sequence_schema text, sequence_name text,
  data_type text, numeric_precision int4, numeric_precision_radix int4, numeric_scale int4, start_value text,
  minimum_value text, maximum_value text, increment text, cycle_option text);
CREATE TABLE _information_schema.table_constraints (constraint_catalog text, constraint_schema text,
  constraint_name text, table_catalog text, table_schema text, table_name text, constraint_type text,
  is_deferrable text, initially_deferred text, enforced text, nulls_distinct text);
CREATE TABLE _information_schema.triggers (trigger_catalog text, trigger_schema text, trigger_name text,
  event_manipulation text, event_object_catalog text, event_object_schema text, event_object_table text,
  action_order int4, action_condition text, action_statement text, action_orientation text, action_timing text,
  action_reference_old_table text, action_reference_new_table text, action_reference_old_row text,
  action_reference_new_row text, created timestamptz);
