// A function belongs here if it reaches nothing outside the connection and the role's own tables, and survives
// `make test-values`. Macros need no entry, since they can only call what is listed.
//
// These scalar functions are left out on purpose:
//
//   getenv               reads the process's environment
//   index_key            reaches into an index's internals
//   json_serialize_plan  plans a statement that has not been checked
//   to_aggregate_state   makes an aggregate's state, which DuckDB trusts, out of any value
//   write_log            writes where another connection could read

#include "server/roles/functions.hpp"

#include <sstream>

namespace duckseal::roles {
namespace {

/// None of these has a side effect or shows another connection. The Parquet readers reach only the role's own files.
constexpr const char* kTable = R"(
  duckdb_columns duckdb_constraints duckdb_databases duckdb_dependencies duckdb_functions duckdb_indexes
  duckdb_keywords duckdb_prepared_statements duckdb_schemas duckdb_sequences duckdb_settings duckdb_tables
  duckdb_triggers duckdb_types duckdb_variables duckdb_views generate_series icu_calendar_names json_each json_tree
  pg_timezone_names pragma_collations pragma_show pragma_table_info pragma_version query query_table range
  read_parquet read_single_parquet_file repeat repeat_row seq_scan summary unnest
)";

/// The planner inserts these, and looks them up again when it copies a plan.
constexpr const char* kInternal = R"(
  __between __cast __internal_barrier __internal_compress_geometry_point __internal_compress_integral_ubigint
  __internal_compress_integral_uinteger __internal_compress_integral_usmallint __internal_compress_integral_utinyint
  __internal_compress_string_hugeint __internal_compress_string_ubigint __internal_compress_string_uhugeint
  __internal_compress_string_uinteger __internal_compress_string_usmallint __internal_compress_string_utinyint
  __internal_compressed_materialization_cast __internal_decompress_geometry_point
  __internal_decompress_integral_bigint __internal_decompress_integral_hugeint __internal_decompress_integral_integer
  __internal_decompress_integral_smallint __internal_decompress_integral_ubigint
  __internal_decompress_integral_uhugeint __internal_decompress_integral_uinteger
  __internal_decompress_integral_usmallint __internal_decompress_string __internal_json_copy_to_geojson
  __internal_json_copy_to_json __internal_tablefilter_bloom_filter __internal_tablefilter_dynamic
  __internal_tablefilter_optional __internal_tablefilter_prefix_range __internal_tablefilter_selectivity_optional
)";

constexpr const char* kScalar = R"(
  != !__postfix !~~ !~~* % & && * ** + - ->> / // < <-> << <= <=> <@ = > >= >> @ @> ^ ^@ abs acos acosh add age
  aggregate alias apply array_aggr array_aggregate array_apply array_cat array_concat array_contains
  array_cosine_distance array_cosine_similarity array_cross_product array_distance array_distinct array_dot_product
  array_extract array_filter array_grade_up array_has array_has_all array_has_any array_indexof array_inner_product
  array_intersect array_length array_negative_dot_product array_negative_inner_product array_position array_reduce
  array_resize array_reverse_sort array_select array_slice array_sort array_to_json array_transform array_unique
  array_value array_where array_zip ascii asin asinh atan atan2 atanh bar base64 bin binom bit_count bit_length
  bit_position bitstring bitstring_byte_comparable can_cast_implicitly cardinality cast_to_type cbrt ceil ceiling
  century char_length character_length chr combine concat concat_ws constant_or_null contains cos cosh cot
  create_sort_key current_connection_id current_database current_date current_localtime current_localtimestamp
  current_query current_query_id current_schema current_schemas current_setting current_transaction_id currval
  damerau_levenshtein date_diff date_part date_sub date_trunc datediff datepart datesub datetrunc day dayname
  dayofmonth dayofweek dayofyear decade decimal_division decode degrees divide duckdb_format_sql editdist3 element_at
  encode ends_with enum_code enum_first enum_last enum_range enum_range_boundary epoch epoch_ms epoch_ns epoch_us
  equi_width_bins era error even exp factorial filter finalize flatten floor fmod format format_bytes
  formatreadabledecimalsize formatreadablesize from_base64 from_binary from_hex from_json from_json_strict gamma gcd
  gen_random_uuid generate_series get_bit get_current_time get_current_timestamp get_type getvariable grade_up
  greatest greatest_common_divisor hamming hash hex hive_partition_component hour icu_sort_key ilike_escape
  in_search_path instr invoke is_histogram_other_bin isfinite isinf isnan isodow isoyear jaccard jaro_similarity
  jaro_winkler_similarity json_array json_array_length json_contains json_deep_merge json_deserialize_sql json_exists
  json_extract json_extract_path json_extract_path_text json_extract_string json_insert json_keys json_merge_patch
  json_merge_patch_diff json_normalize json_object json_pretty json_quote json_remove json_replace json_serialize_sql
  json_set json_strip_nulls json_structure json_transform json_transform_strict json_type json_valid json_value julian
  last_day lcase lcm least least_common_multiple left left_grapheme len length length_grapheme levenshtein lgamma
  like_escape list_aggr list_aggregate list_apply list_cat list_concat list_contains list_cosine_distance
  list_cosine_similarity list_distance list_distinct list_dot_product list_element list_extract list_filter
  list_grade_up list_has list_has_all list_has_any list_indexof list_inner_product list_intersect
  list_negative_dot_product list_negative_inner_product list_pack list_position list_reduce list_resize
  list_reverse_sort list_select list_slice list_sort list_transform list_unique list_value list_where list_zip ln log
  log10 log2 lower lpad ltrim make_date make_time make_timestamp make_timestamp_ms make_timestamp_ns make_timestamptz
  make_type map map_concat map_contains map_entries map_extract map_extract_value map_from_entries map_keys map_values
  md5 md5_number microsecond millennium millisecond minute mismatches mod month monthname multiply nanosecond
  nextafter nextval nfc_normalize normalized_interval not_ilike_escape not_like_escape now octet_length ord overlay
  parse_dirname parse_dirpath parse_duckdb_log_message parse_filename parse_formatted_bytes parse_path path_join pi
  position pow power prefix printf quarter radians random range reduce regexp_escape regexp_extract regexp_extract_all
  regexp_full_match regexp_matches regexp_replace regexp_split_to_array remap_struct repeat replace replace_type
  reverse right right_grapheme round round_even roundbankers row row_to_json rpad rtrim second set_bit setseed setval
  sha1 sha256 sign signbit sin sinh sleep_ms split sqrt st_asbinary st_asgeojson st_astext st_aswkb st_aswkt st_crs
  st_geomfromgeojson st_geomfromwkb st_intersects_extent st_setcrs starts_with stats str_split str_split_regex
  strftime string_split string_split_regex string_to_array strip_accents strlen strpos strptime struct_concat
  struct_contains struct_extract struct_extract_at struct_has struct_indexof struct_insert struct_keys struct_pack
  struct_position struct_update struct_values substr substring substring_grapheme subtract suffix switch tan tanh
  time_bucket timetz_byte_comparable timezone timezone_hour timezone_minute to_base to_base64 to_binary to_centuries
  to_days to_decades to_hex to_hours to_json to_microseconds to_millennia to_milliseconds to_minutes to_months
  to_quarters to_seconds to_timestamp to_weeks to_years today transaction_timestamp translate trim trunc try_strptime
  txid_current typeof ucase unbin unhex unicode union_extract union_tag union_value unpivot_list upper url_decode
  url_encode uuid uuid_extract_timestamp uuid_extract_version uuidv4 uuidv7 variant_array_length
  variant_bytes_to_variant variant_comparator variant_contains variant_exists variant_extract variant_extract_string
  variant_keys variant_normalize variant_to_parquet_variant variant_type variant_typeof vector_type version
  vertex_extract week weekday weekofyear xor year yearweek | || ~ ~~ ~~* ~~~
)";

/// Each has the two functions `collate_*` and `icu_collate_*`.
constexpr const char* kCollations = R"(
  aa af am ar ar_sa as az bal be bg blo bn bo br bs ca ceb chr cs cu cy da de de_at dsb dz ee el en en_us eo es et fa
  fa_af ff fi fil fo fr fr_ca fy ga gl gu ha haw he he_il hi hr hsb hu hy id id_id ig is it ja ka kk kl km kn ko kok
  ku ky lb lij lkt ln lo lt lv mk ml mn mr ms mt my nb nb_no ne nl nn no noaccent nso om or pa pa_in pl ps pt ro ru sa
  se sgs si sk sl smn sq sr sr_ba sr_me sr_rs ssy st sv sw ta te th tk tn to tr ug uk ur uz vi vo wae wo xh yi yo zh
  zh_cn zh_hk zh_mo zh_sg zh_tw zu
)";

constexpr const char* kAggregate = R"(
  any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null arg_max_nulls_last
  arg_min arg_min_null arg_min_nulls_last argmax argmin array_agg avg bit_and bit_or bit_xor bitstring_agg bool_and
  bool_or combine_aggr corr count count_if count_star countif covar_pop covar_samp decimal_average entropy favg first
  fsum group_concat histogram histogram_exact kahan_sum kurtosis kurtosis_pop last list listagg lttb mad max max_by
  mean median min min_by mode product quantile quantile_cont quantile_disc regr_avgx regr_avgy regr_count
  regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy reservoir_quantile sem skewness stddev stddev_pop
  stddev_samp string_agg sum sum_no_overflow sumkahan var_pop var_samp variance variant_group_object
)";

constexpr const char* kWindow = R"(
  cume_dist dense_rank fill first_value lag last_value lead nth_value ntile percent_rank rank rank_dense row_number
)";

void Add(std::set<std::string>& names, const char* words, const std::string& prefix = "") {
  std::istringstream stream(words);
  for (std::string word; stream >> word;) names.insert(prefix + word);
}

}  // namespace

const FunctionNames& AllowedFunctions() {
  static const FunctionNames kNames = [] {
    FunctionNames names;
    Add(names.table, kTable);
    names.other = {"is distinct from", "is not distinct from"};
    for (const char* words : {kInternal, kScalar, kAggregate, kWindow}) Add(names.other, words);
    Add(names.other, kCollations, "collate_");
    Add(names.other, kCollations, "icu_collate_");
    return names;
  }();
  return kNames;
}

}  // namespace duckseal::roles
