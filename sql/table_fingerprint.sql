{{/* Changes with any DDL on one table, its columns, its unique indexes or its partitions.
The part for partitions takes longer to plan than all the rest. */ -}}
(select concat(own.xmin, '/',
   (select sum(xmin::text::int8) from pg_attribute where attrelid = own.oid and attnum > 0), '/',
   (select sum(indexrelid::int8) from pg_index where indrelid = own.oid and indisunique and indisvalid), '/'{{if .Partitioned}},
   case when own.relkind = 'p' then (
     with recursive below(oid, link) as (
       select own.oid, 0::int8
       union all select inhrelid, i.xmin::text::int8 from below join pg_inherits i on inhparent = below.oid)
     select sum(link + (select relfilenode::int8 from pg_class where oid = below.oid)) from below) end{{end}})
 from pg_class own where own.oid = {{.OID}})
