-- Who else uses the type with OID $1, which copy $2 uses for the source's type $3.
with recursive built(class, object) as (
  select 'pg_type'::regclass::oid, $1::oid
  union
  -- A composite's fields belong to a relation, on which its type hangs.
  select next.class, next.object from built, lateral (
    select classid, objid from pg_depend
    where (refclassid, refobjid) = (built.class, built.object) and built.class = 'pg_type'::regclass
      and classid in ('pg_type'::regclass, 'pg_class'::regclass)
    union all
    select 'pg_type'::regclass::oid, reltype from pg_class
    where built.class = 'pg_class'::regclass and oid = built.object and relkind = 'c') next(class, object)
), tables as (
  select t.name = $2 as ours, t.state::json ->> 'premade' = 'true' as premade, pg_relation_size(c.oid) > 0 as filled
  from built join pg_class c on built.class = 'pg_class'::regclass and c.oid = built.object and c.relkind in ('r', 'p')
  left join pgwake.replica_tables t on t.relation = coalesce(pg_partition_root(c.oid), c.oid)
), copies as (
  select state::json from pgwake.replica_types where type = $1::oid and name <> $2
)
select json_build_object(
  'copy', exists (select from copies),
  'maker', exists (select from copies where state ->> 'made' = 'true'),
  'otherSource', exists (select from copies where state ->> 'source' <> $3),
  'user', exists (select from tables where ours is not true and filled) and not exists (select from tables where ours and premade))
