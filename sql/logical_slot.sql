-- The slot $1 and the publication $2, in the form of logical.slot.
-- Columns that only later versions have are read by way of JSON.
select s.plugin, s.temporary,
  coalesce(s.wal_status = 'lost' or (to_jsonb(s) ->> 'conflicting')::bool or to_jsonb(s) ->> 'invalidation_reason' is not null, false),
  coalesce(s.restart_lsn - '0/0', 0)::int8, coalesce(s.confirmed_flush_lsn - '0/0', 0)::int8, {{.}},
  coalesce(s.active_pid, 0), coalesce(a.application_name, ''),
  coalesce((select oid::text from pg_catalog.pg_publication where pubname = $2), '')
from pg_catalog.pg_replication_slots s left join pg_catalog.pg_stat_activity a on a.pid = s.active_pid
where s.slot_name = $1 and s.database = current_database()
