-- Whether a transaction that the snapshot does not see has altered or dropped one of these types.
with versions(xmax) as (
  select xmax from pg_type where oid = any({{.}})
  union all select xmax from pg_enum where enumtypid = any({{.}})
  union all select a.xmax from pg_type t join pg_attribute a on a.attrelid = t.typrelid where t.oid = any({{.}}))
select exists (
  select from versions, pg_snapshot_xmin(pg_current_snapshot()) horizon, lateral (select age(xid(horizon)) - age(xmax)::int8) since(xids)
  where case when xids >= 0 then pg_xact_status((horizon::text::int8 + xids)::text::xid8) = 'committed' end)
