-- What has the name $2 in schema $1. Tables and types share their names.
-- An array type is left out, as Postgres moves it out of the way itself.
select json_build_object(
  'schemaExists', n.oid is not null,
  'relation', c.oid::bigint,
  'kind', c.relkind,
  'listedBy', (select name from pgwake.replica_tables where relation = c.oid),
  'type', y.oid::bigint,
  'madeBy', case
    when c.relkind in ('i', 'I') then (
      select t.name from pg_index i join pgwake.replica_tables t on t.relation = i.indrelid
      where i.indexrelid = c.oid and (starts_with(obj_description(c.oid, 'pg_class'), 'pgwake: ')
        or exists (select from pg_constraint k where (k.conrelid, k.conindid) = (i.indrelid, c.oid) and k.contype in ('p', 'u'))))
    when c.relkind = 'S' then (
      select name from pgwake.replica_streams where starts_with(obj_description(c.oid, 'pg_class'), 'pgwake: ' || name || ': ')
      union all
      -- Format 1 left no comment.
      select t.name from pg_depend d join pg_attrdef a on a.oid = d.objid join pgwake.replica_tables t on t.relation = a.adrelid
      where (d.classid, d.refclassid, d.refobjid) = ('pg_attrdef'::regclass, 'pg_class'::regclass, c.oid)
        and t.state::json ->> 'premade' is null and obj_description(c.oid, 'pg_class') is null
      limit 1)
    when y.typtype = 'm' then (
      select t.name from pg_depend d join pgwake.replica_types t on t.type = d.refobjid
      where (d.classid, d.objid, d.refclassid) = ('pg_type'::regclass, y.oid, 'pg_type'::regclass) and t.state::json ->> 'made' = 'true'
      limit 1) end)
from (select) one
left join pg_namespace n on n.nspname = $1::name
left join pg_class c on c.relnamespace = n.oid and c.relname = $2::name and c.relkind <> 'c'
left join pg_type y on y.typnamespace = n.oid and y.typname = $2::name and y.typarray <> 0
