-- A name like $1 that is free in every schema.
select to_json(name) from (
  select (select left($1, chars) from generate_series(48, 1, -1) chars where octet_length(left($1, chars)) <= 48 limit 1)
    || '_pgwake_' || generate_series(1, 9999999) as name) names
where not exists (select from pg_class where relname = name::name)
  and not exists (select from pg_type where typname = name::name)
  and not exists (select from pg_proc where proname = name::name)
limit 1
