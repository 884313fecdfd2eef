-- The sequences that fill columns of the tables named in $1, a JSON array of quoted names.
select json_object_agg(t.name, (
  select json_agg(json_build_object(
    'column', a.attname,
    'schema', (select nspname from pg_namespace where oid = x.relnamespace),
    'name', x.relname,
    'step', q.seqincrement,
    'options', format('increment %s minvalue %s maxvalue %s start %s %s cycle',
      q.seqincrement, q.seqmin, q.seqmax, q.seqstart, case when not q.seqcycle then 'no' end),
    'last', case when has_sequence_privilege(q.seqrelid, 'select, usage') then pg_sequence_last_value(q.seqrelid) end))
  from pg_attribute a
  left join pg_attrdef d on (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
  cross join lateral (
    select objid from pg_depend
    where (classid, refclassid, refobjid, refobjsubid, deptype) = ('pg_class'::regclass, 'pg_class'::regclass, c.oid, a.attnum, 'i')
    union
    select refobjid from pg_depend
    where (classid, objid, refclassid) = ('pg_attrdef'::regclass, d.oid, 'pg_class'::regclass)) used(oid)
  join pg_sequence q on q.seqrelid = used.oid
  join pg_class x on x.oid = q.seqrelid
  where a.attrelid = c.oid and not a.attisdropped and a.atttypid in ('int2'::regtype, 'int4'::regtype, 'int8'::regtype)))
from json_array_elements_text($1) t(name)
join pg_namespace n on n.nspname = (parse_ident(t.name))[1]::name
join pg_class c on c.relnamespace = n.oid and c.relname = (parse_ident(t.name))[2]::name
