-- PostgreSQL's functions of values that tools generate, and that DuckDB lacks.

-- Dates and times

CREATE MACRO clock_timestamp() AS make_timestamptz(_pg_clock()::BIGINT);
CREATE MACRO statement_timestamp() AS make_timestamptz(_pg_query_start()::BIGINT);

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
