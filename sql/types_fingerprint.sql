{{/* Changes when one of these enums or composite types does. That touches no table. */ -}}
(select concat(count(*), '/', sum(xmin::text::int8)) from (
   select xmin from pg_enum where enumtypid = any({{.}})
   union all
   select a.xmin from pg_type t join pg_attribute a on a.attrelid = t.typrelid where t.oid = any({{.}})) versions)
