-- The secondary indexes of the tables named in $1, a JSON array of quoted names.
-- An index's body is its definition from USING on.
select json_object_agg(t.name, (
  select json_agg(json_build_object(
    'name', x.relname,
    'body', substr(pg_get_indexdef(i.indexrelid), 1 + length(format('CREATE %sINDEX %I ON %s%s ',
      case when i.indisunique then 'UNIQUE ' end, x.relname, case x.relkind when 'I' then 'ONLY ' end, i.indrelid::regclass))),
    'comment', obj_description(i.indexrelid, 'pg_class'),
    'extensions', (
      select json_object_agg(e.extname, (select nspname from pg_namespace where oid = e.extnamespace))
      from pg_depend uses
      join pg_depend member on (member.classid, member.objid, member.deptype) = (uses.refclassid, uses.refobjid, 'e')
      join pg_extension e on e.oid = member.refobjid
      where (uses.classid, uses.objid) = ('pg_class'::regclass, i.indexrelid))) order by x.relname)
  from pg_index i join pg_class x on x.oid = i.indexrelid
  where i.indrelid = c.oid and i.indisvalid))
from json_array_elements_text($1) t(name)
join pg_namespace n on n.nspname = (parse_ident(t.name))[1]::name
join pg_class c on c.relnamespace = n.oid and c.relname = (parse_ident(t.name))[2]::name
