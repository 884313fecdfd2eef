-- This stream's trigger functions, and how the triggers on each stand.
select p.proname, md5(p.prosrc), coalesce(min(t.tgrelid), 0)::int8,
       -- 60 is the bits of INSERT, DELETE, UPDATE and TRUNCATE.
       coalesce(bit_or(t.tgtype) filter (where t.tgenabled in ('O', 'A')) & 60 = 60, false),
       coalesce(bool_and(t.tgenabled = 'A'), false),
       coalesce(sum(t.xmin::text::int8), 0)::text
from pg_proc p left join pg_trigger t on t.tgfoid = p.oid
where p.pronamespace = to_regnamespace('{{.}}') and p.proname like 'capture\_%'
group by p.oid, p.proname, p.prosrc
