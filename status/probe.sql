-- What the source shows of a stream's footprint and of what endangers it, as
-- one JSON object. Any role may run it. $1 is the slot, $2 the queue's schema.
with head as (
  select case when pg_is_in_recovery() then pg_last_wal_replay_lsn() else pg_current_wal_lsn() end as lsn
), slots as (
  select slot_name as name, active, wal_status = 'lost' or to_jsonb(s) ->> 'conflicting' = 'true' as lost,
         greatest(head.lsn - restart_lsn, 0) as retained_bytes, safe_wal_size as safe_bytes,
         greatest(age(catalog_xmin), age(xmin)) as xid_age,
         coalesce(to_jsonb(s) ->> 'synced' = 'true', false) and pg_is_in_recovery() as synced
  from pg_replication_slots s, head
), writers as (
  -- Another role's xact_start is hidden without pg_read_all_stats; its xid is not.
  select pid, null as prepared, age(backend_xid) as xid_age, extract(epoch from now() - xact_start) as seconds
  from pg_stat_activity
  where backend_xid is not null
  union all
  select null, gid, age(transaction), extract(epoch from now() - prepared)
  from pg_prepared_xacts
)
select json_build_object(
  'version', current_setting('server_version_num')::int,
  'lag_bytes', (select greatest(lsn - nullif($3::text, '')::pg_lsn, 0) from head where $3::text <> ''),
  'slot_bounded', current_setting('max_slot_wal_keep_size') <> '-1',
  'slot', (select to_json(s) from slots s where name = $1::text),
  'idle_slots', (select coalesce(json_agg(s order by retained_bytes desc), '[]') from slots s
                 where name <> $1::text and not active and not synced and lost is not true),
  'queue_bytes', (select sum(pg_total_relation_size(c.oid))
                  from pg_class c join pg_namespace n on n.oid = c.relnamespace
                  where n.nspname = $2::text and c.relname in ('queue_0', 'queue_1')),
  'oldest_transaction', (select to_json(w) from writers w order by xid_age desc limit 1),
  'xid_age', (select max(age(datfrozenxid)) from pg_database)
)::text
