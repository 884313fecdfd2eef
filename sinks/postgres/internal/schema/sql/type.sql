-- Describes the type with OID $1.
select json_build_object(
  'sql', format_type(y.oid, null),
  'schema', n.nspname,
  'name', y.typname,
  'kind', case y.typtype when 'e' then 'enum' when 'd' then 'domain' when 'r' then 'range'
    when 'c' then (select 'composite' from pg_class where oid = y.typrelid and relkind = 'c') end,
  'parts', case y.typtype
    when 'e' then (select json_agg(enumlabel order by enumsortorder) from pg_enum where enumtypid = y.oid)
    when 'd' then json_build_array(format_type(y.typbasetype, y.typtypmod))
    when 'r' then (select json_agg(format_type(rngsubtype, null)) from pg_range where rngtypid = y.oid)
    when 'c' then (
      select json_agg('"' || replace(attname, '"', '""') || '" ' || format_type(atttypid, atttypmod) order by attnum)
      from pg_attribute where attrelid = y.typrelid and attnum > 0 and not attisdropped) end)
from pg_type y join pg_namespace n on n.oid = y.typnamespace
where y.oid = $1
