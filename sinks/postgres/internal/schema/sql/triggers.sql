-- Lists the foreign keys and triggers that act on writes to the table $1, each
-- with SQL that makes it act as in the replica role, and SQL that undoes that.
with recursive acting as (
  select g.* from pg_trigger g
  where g.tgrelid = any ($1::oid || array(select relid::oid from pg_partition_tree($1::oid))) and g.tgenabled in ('O', 'R')
), lineage(key, parent) as (
  select k.oid, k.conparentid from acting g join pg_constraint k on k.oid = g.tgconstraint and k.contype = 'f'
  union
  select k.oid, k.conparentid from lineage join pg_constraint k on k.oid = lineage.parent
)
select json_agg(found) from (
  select format('alter table %s drop constraint %I', k.conrelid::regclass, k.conname) as lift,
    array_remove(array[
      format('alter table %s add constraint %I %s', k.conrelid::regclass, k.conname,
        pg_get_constraintdef(k.oid) || case when k.convalidated then ' NOT VALID' else '' end),
      format('comment on constraint %I on %s is ', k.conname, k.conrelid::regclass) || quote_literal(obj_description(k.oid, 'pg_constraint'))
    ], null) as restore,
    not pg_has_role(c.relowner, 'usage') or c.relkind = 'p' and current_setting('server_version_num')::int < 180000 as fixed
  from lineage join pg_constraint k on k.oid = lineage.key join pg_class c on c.oid = k.conrelid
  where lineage.parent = 0
  union all
  select format('alter table only %s %s trigger %I', g.tgrelid::regclass, case g.tgenabled when 'O' then 'disable' else 'enable always' end, g.tgname),
    array[format('alter table only %s %s trigger %I', g.tgrelid::regclass, case g.tgenabled when 'O' then 'enable' else 'enable replica' end, g.tgname)],
    not pg_has_role(c.relowner, 'usage') or g.tgisinternal
  from acting g join pg_class c on c.oid = g.tgrelid
  -- Before version 15 a partition's copy of a trigger counts as internal, and only a superuser may disable it.
  where not g.tgisinternal or g.tgconstraint = 0
) found
