-- Moves the cursor of copy $1 to stream $2 at $3, and records the owner $6, if it
-- is still at stream $4 and $5. An empty $4 says that the copy is to be a new one.
-- Otherwise NOT NULL fails, and takes the statements sent behind this one with it:
-- that of stream after a takeover, and that of seq where the metadata must be read again.
insert into pgwake.replica_streams as s (name, stream, seq, owner) values ($1, $2, $3, $6)
on conflict (name) do update set
  stream = case when $4 in (s.stream, '') then excluded.stream end,
  seq = case when s.seq = $5 and $4 <> '' then excluded.seq end,
  owner = excluded.owner,
  updated = now()
