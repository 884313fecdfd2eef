{{/* The functions answer as of now, and the catalog's rows as of the snapshot. */ -}}
(not exists (select from pg_class where oid = any({{.OIDs}}) and pg_relation_filenode(oid) is distinct from relfilenode)
 and not exists (select from pg_attribute where attrelid = {{.OID}} and attnum > 0 and not attisdropped
   and (pg_identify_object_as_address('pg_class'::regclass, attrelid, attnum)).object_names[3] is distinct from attname))
