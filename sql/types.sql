-- These types, each as one JSON object that names the types it is made of.
select json_build_object(
  'oid', t.oid::int8, 'schema', n.nspname, 'name', t.typname,
  'kind', case when e.oid is not null then 'array' else
    case t.typtype when 'e' then 'enum' when 'c' then 'composite' when 'd' then 'domain'
                   when 'r' then 'range' when 'm' then 'multirange' else 'base' end end,
  'extension', (select x.extname from pg_depend d join pg_extension x on x.oid = d.refobjid
                where d.classid = 'pg_type'::regclass and d.objid = t.oid and d.deptype = 'e'),
  'delimiter', e.typdelim, 'elem_oid', part.oid::int8, 'elem_sql', format_type(part.oid, t.typtypmod),
  'labels', (select json_agg(json_build_object('oid', oid::int8, 'name', enumlabel) order by enumsortorder)
             from pg_enum where enumtypid = t.oid),
  'label_versions', (select json_object_agg(oid, xmin::text) from pg_enum where enumtypid = t.oid),
  'attributes', (select json_agg(json_build_object('attnum', attnum, 'name', attname,
                   'sql', format_type(atttypid, atttypmod), 'type_oid', atttypid::int8) order by attnum)
                 from pg_attribute where attrelid = t.typrelid and attnum > 0 and not attisdropped))
from pg_type t join pg_namespace n on n.oid = t.typnamespace
left join pg_type e on e.oid = t.typelem and e.typarray = t.oid
cross join lateral (select coalesce(e.oid, nullif(t.typbasetype, 0),
  (select rngsubtype from pg_range where rngtypid = t.oid)
  {{if ge .Version 140000}}, (select rngtypid from pg_range where rngmultitypid = t.oid){{end}}) as oid) part
where t.oid = any({{.OIDs}})
