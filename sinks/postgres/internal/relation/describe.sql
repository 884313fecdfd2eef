-- Describes the tables whose OIDs are in $1, a JSON array.
select json_object_agg(c.oid, json_build_object(
  'oid', c.oid::bigint,
  'schema', (select nspname from pg_namespace where oid = c.relnamespace),
  'name', c.relname,
  'partitioned', c.relkind = 'p',
  'columns', (
    select json_object_agg(a.attname, json_build_object(
      'type', format_type(a.atttypid, a.atttypmod),
      'bare', format_type(a.atttypid, -1),
      'underlying', case when y.typtype = 'd' then (
        with recursive chain(type, depth) as (
          select y.typbasetype, 0
          union all
          select d.typbasetype, depth + 1 from chain join pg_type d on d.oid = chain.type and d.typtype = 'd')
        select format_type(type, -1) from chain order by depth desc limit 1) end,
      'enum', y.typtype = 'e',
      'generated', a.attgenerated <> '',
      'identity', a.attidentity))
    from pg_attribute a join pg_type y on y.oid = a.atttypid
    where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped),
  'uniques', (
    select json_agg(json_build_object(
      'name', (select relname from pg_class where oid = i.indexrelid),
      'constraint', exists (select from pg_constraint k where k.conrelid = c.oid and k.conindid = i.indexrelid and k.contype <> 'f'),
      'primary', i.indisprimary,
      'immediate', i.indimmediate,
      'columns', case when i.indisunique and i.indisvalid and i.indpred is null and i.indexprs is null then (
        select json_object_agg(
          (select attname from pg_attribute where attrelid = c.oid and attnum = i.indkey[n]),
          (select opcnamespace::regnamespace from pg_opclass where oid = i.indclass[n]))
        from generate_series(0, i.indnkeyatts - 1) n) end) order by i.indisprimary desc)
    from pg_index i where i.indrelid = c.oid and (i.indisunique or i.indisexclusion)),
  'referenced', exists (
    select from pg_trigger g join pg_constraint k on k.oid = g.tgconstraint
    where g.tgrelid = c.oid and k.confrelid = c.oid),
  'hasTriggers', c.relhastriggers,
  'needsReplicaRole', exists (
    select from pg_trigger g left join pg_constraint k on k.oid = g.tgconstraint
    where g.tgrelid = any (c.oid || array(select relid::oid from pg_partition_tree(c.oid)))
      and g.tgenabled in ('O', 'R') and (not g.tgisinternal or k.contype = 'f'))))
from pg_class c
where c.oid = any (array(select json_array_elements_text($1)::oid))
