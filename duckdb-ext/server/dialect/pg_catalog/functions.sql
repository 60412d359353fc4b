-- PostgreSQL's functions of values that tools generate, and that DuckDB lacks.

-- Dates and times

CREATE MACRO _pg_format_local(moment, seconds_east, template) AS if(
  isfinite(moment), _pg_format_moment(epoch_us(moment)::VARCHAR, seconds_east::VARCHAR, template::VARCHAR), NULL);
CREATE MACRO _pg_format_zoned(moment, template) AS _pg_format_local(moment::TIMESTAMP, timezone(moment), template);
CREATE MACRO to_char(value TIMESTAMP, template) AS _pg_format_local(value, 0, template),
                    (value TIMESTAMP_NS, template) AS _pg_format_local(make_timestamp(
                       (epoch_ns(value) - (epoch_ns(value) % 1000 + 1000) % 1000) // 1000), 0, template),
                    (value TIMESTAMPTZ, template) AS _pg_format_zoned(value, template),
                    (value DATE, template) AS _pg_format_zoned(value::TIMESTAMPTZ, template),
                    (value TIME, template) AS _pg_format_local(DATE '2000-01-01' + value, 0, template);
CREATE MACRO _pg_zone(zone) AS _pg_zone_name(zone::VARCHAR, (typeof(zone) = 'INTERVAL')::VARCHAR);
CREATE MACRO clock_timestamp() AS make_timestamptz(_pg_clock()::BIGINT);
CREATE MACRO statement_timestamp() AS make_timestamptz(_pg_query_start()::BIGINT);
CREATE MACRO make_interval(years := 0, months := 0, weeks := 0, days := 0, hours := 0, mins := 0, secs := 0) AS
  to_years(years) + to_months(months) + to_weeks(weeks) + to_days(days) + to_hours(hours) + to_minutes(mins)
  + to_seconds(secs);
CREATE MACRO date_bin(stride, moment, origin) AS time_bucket(stride::INTERVAL, moment, cast_to_type(origin, moment));

-- Text

CREATE MACRO btrim(text, characters := ' ') AS trim(text, characters);
CREATE MACRO initcap(text) AS array_to_string(list_transform(
  regexp_extract_all(text, '[\pL\pN]+|[^\pL\pN]+'), lambda word: upper(word[1]) || lower(word[2:])), '');
CREATE MACRO parse_ident(text) AS list_transform(
  regexp_extract_all(text, '"(?:[^"]|"")*"|[^." ]+'),
  lambda part: if(part[1] = '"', replace(part[2:-2], '""', '"'), lower(part)));
CREATE MACRO quote_literal(value) AS '''' || replace(value::VARCHAR, '''', '''''') || '''';
CREATE MACRO quote_nullable(value) AS coalesce(quote_literal(value), 'NULL');

-- Arrays

CREATE MACRO array_lower(list, dimension) AS CASE WHEN dimension = 1 AND len(list) > 0 THEN 1 END;
CREATE MACRO array_upper(list, dimension) AS CASE WHEN dimension = 1 AND len(list) > 0 THEN len(list)::INTEGER END;
CREATE MACRO array_remove(list, unwanted) AS list_filter(list, lambda element: element IS DISTINCT FROM unwanted);
CREATE MACRO _pg_unnest(a, b) AS TABLE (SELECT unnest(a) AS unnest, unnest(b) AS unnest_1),
                       (a, b, c) AS TABLE (SELECT unnest(a) AS unnest, unnest(b) AS unnest_1, unnest(c) AS unnest_2);
CREATE MACRO _pg_unnest_numbered(a, b) AS TABLE
  SELECT unnest(a) AS unnest, unnest(b) AS unnest_1, unnest(generate_series(1, greatest(len(a), len(b)))) AS ordinality;
