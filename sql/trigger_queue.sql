-- The queue in schema $1, in the form of trigger.queueState. Any of its parts may be missing.
select array_to_string(array(select to_regclass($1 || '.' || part)::oid
    from unnest('{queue_0,queue_1,anchor,turn,ceiling,overflowed,cleaned}'::text[]) part), '/'),
  coalesce(pg_sequence_last_value(to_regclass($1 || '.overflowed')), 0) = 1 or coalesce(pg_sequence_last_value(to_regclass($1 || '.turn')), 2) > 1,
  coalesce(pg_sequence_last_value(to_regclass($1 || '.ceiling')), 0),
  coalesce(pg_sequence_last_value(to_regclass($1 || '.cleaned')), 0)
