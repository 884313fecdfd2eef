-- All of the replica's copies. Only those of streams named $1 have their tables and types.
-- It reads format 1 too, which lacks the columns owner and withheld.
select json_agg(json_build_object(
  'key', s.name,
  'owner', o.owner,
  'stream', s.stream,
  'seq', s.seq,
  'rules', case when named then to_json(s) ->> 'withheld' end,
  'tables', (
    select json_agg(json_build_object(
      'oid', t.relation::oid::bigint, 'id', t.table_id, 'state', t.state::json,
      'gone', not exists (select from pg_class c where c.oid = t.relation)) order by t.table_id)
    from pgwake.replica_tables t where t.name = s.name and named),
  'types', (
    select json_agg(json_build_object('oid', t.type::oid::bigint, 'state', t.state::json) order by t.type::oid)
    from pgwake.replica_types t where t.name = s.name and named and exists (select from pg_type y where y.oid = t.type))) order by s.name)
from pgwake.replica_streams s,
  lateral (select (to_json(s) ->> 'owner')::json) o(owner),
  lateral (select coalesce(o.owner ->> 'name', s.name) = $1) n(named)
