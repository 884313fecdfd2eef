-- Creates the sink's metadata, or brings it to the present format. The lock lets two streams start at once.
do $$
begin
  perform pg_advisory_xact_lock(hashtext('pgwake replica'));
  if not exists (select from pg_namespace where nspname = 'pgwake') then
    create schema pgwake;
  end if;

  create table if not exists pgwake.replica_format as select 1 as version;

  -- A row for each copy. Its name is its stream's, with /2 and so on if that is taken.
  create table if not exists pgwake.replica_streams (
    name    text primary key,
    stream  text not null,
    seq     bigint not null,
    updated timestamptz not null default now()
  );

  -- regclass and regtype follow a rename, and survive a dump and restore.
  create table if not exists pgwake.replica_tables (
    relation regclass primary key,
    name     text not null,
    -- The stream's number for the table; null if an earlier stream made it.
    table_id bigint,
    state    text not null,
    unique (name, table_id)
  );

  create table if not exists pgwake.replica_types (
    type  regtype not null,
    name  text not null,
    state text not null,
    primary key (name, type)
  );

  if (select version from pgwake.replica_format) = 1 then
    alter table pgwake.replica_streams
      -- Who writes the copy, as JSON; null until its stream next does.
      add owner text,
      -- The rules by which the stream withholds tables, rows and columns.
      add withheld text;
    update pgwake.replica_format set version = 2;
  end if;
end
$$
