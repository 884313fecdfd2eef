SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA pgwake_default;
COMMENT ON SCHEMA pgwake_default IS 'Made by pgwake; `pgwake teardown` removes it.';
CREATE TYPE public.mood AS ENUM (
    'sad',
    'glad'
);
CREATE FUNCTION pgwake_default.capture_16393() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "DateStyle" TO 'ISO, YMD'
    SET "IntervalStyle" TO 'iso_8601'
    SET "TimeZone" TO 'UTC'
    SET extra_float_digits TO '3'
    SET bytea_output TO 'hex'
    SET lc_monetary TO 'C'
    SET quote_all_identifiers TO 'off'
    AS $$#variable_conflict use_variable
declare
  turn bigint := pg_sequence_last_value('pgwake_default.turn');
  at timestamptz;
  written bigint;
  op "char" := lower(left(tg_op, 1));
  was text;
  now text;
  hide jsonb;
begin
  if tg_op <> 'TRUNCATE' then
    begin
      -- By number too, as of now and not of the writer's snapshot, so a rename hides nothing less.
      select jsonb_object_agg(name, null::text) into strict hide from (
        select unnest(array[E'secret']::text[])
        union all
        select (pg_identify_object_as_address('pg_class'::regclass, tg_relid, attnum)).object_names[3]
        from unnest(array[3]::int[]) attnum
        union all
        select (pg_identify_object_as_address('pg_class'::regclass, tg_relid, attnum)).object_names[3]
        from pg_attribute where attrelid = tg_relid and attnum > 0 and not attisdropped and attnum <> all('{}') and attgenerated = 's') names(name) where name is not null;
      if tg_op <> 'INSERT' then was := textin(record_out(jsonb_populate_record(old, hide))); end if;
      if tg_op <> 'DELETE' then now := textin(record_out(jsonb_populate_record(new, hide))); end if;
    exception when others then
      op := '?'; -- such as a domain that refuses NULL; the reader will poll the table
    end;
  end if;
  if turn = 0 then
    at := clock_timestamp();
    if op = 'u' then
      insert into pgwake_default.queue_0 values (pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, at, tg_relid, 'o', was), (pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, at, tg_relid, 'n', now);
    else
      insert into pgwake_default.queue_0 values (pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, at, tg_relid, op, coalesce(now, was));
    end if;
  elsif turn = 1 then
    at := clock_timestamp();
    if op = 'u' then
      insert into pgwake_default.queue_1 values (pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, at, tg_relid, 'o', was), (pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, at, tg_relid, 'n', now);
    else
      insert into pgwake_default.queue_1 values (pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, at, tg_relid, op, coalesce(now, was));
    end if;
  else
    -- The source's disk outranks the changes: past the ceiling they are let go,
    -- with or without a reader, who will find this switch set and heal by polling.
    if pg_sequence_last_value('pgwake_default.overflowed') is distinct from 1 then
      perform setval('pgwake_default.overflowed', 1);
    end if;
    return null;
  end if;
  get diagnostics written = row_count;
  -- Measuring costs more than all the rest, so it is done at this session's
  -- first row since it last reported its counts, and at every 32nd from there.
  if (pg_stat_get_xact_tuples_inserted(case turn when 0 then 'pgwake_default.queue_0'::regclass else 'pgwake_default.queue_1' end) - 1) % 32 < written then
    if pg_table_size('pgwake_default.queue_0') + pg_table_size('pgwake_default.queue_1') > pg_sequence_last_value('pgwake_default.ceiling') then
      perform setval('pgwake_default.turn', 2);
    end if;
  end if;
  return null;
end
$$;
CREATE FUNCTION pgwake_default.capture_16400() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "DateStyle" TO 'ISO, YMD'
    SET "IntervalStyle" TO 'iso_8601'
    SET "TimeZone" TO 'UTC'
    SET extra_float_digits TO '3'
    SET bytea_output TO 'hex'
    SET lc_monetary TO 'C'
    SET quote_all_identifiers TO 'off'
    AS $$#variable_conflict use_variable
declare
  turn bigint := pg_sequence_last_value('pgwake_default.turn');
  at timestamptz;
  written bigint;
begin
  if turn = 0 then
    if tg_op = 'INSERT' then
      insert into pgwake_default.queue_0 select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, clock_timestamp(), tg_relid, 'i', textin(record_out(r.*)) from pgwake_new r;
    elsif tg_op = 'UPDATE' then
      at := clock_timestamp();
      insert into pgwake_default.queue_0
        select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, row_number() over (), at, tg_relid, 'o'::"char", textin(record_out(r.*)) from pgwake_old r
        union all
        select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, row_number() over (), at, tg_relid, 'n'::"char", textin(record_out(r.*)) from pgwake_new r;
    elsif tg_op = 'DELETE' then
      insert into pgwake_default.queue_0 select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, clock_timestamp(), tg_relid, 'd', textin(record_out(r.*)) from pgwake_old r;
    else
      insert into pgwake_default.queue_0 values (pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, clock_timestamp(), tg_relid, 't', null);
    end if;
  elsif turn = 1 then
    if tg_op = 'INSERT' then
      insert into pgwake_default.queue_1 select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, clock_timestamp(), tg_relid, 'i', textin(record_out(r.*)) from pgwake_new r;
    elsif tg_op = 'UPDATE' then
      at := clock_timestamp();
      insert into pgwake_default.queue_1
        select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, row_number() over (), at, tg_relid, 'o'::"char", textin(record_out(r.*)) from pgwake_old r
        union all
        select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, row_number() over (), at, tg_relid, 'n'::"char", textin(record_out(r.*)) from pgwake_new r;
    elsif tg_op = 'DELETE' then
      insert into pgwake_default.queue_1 select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, clock_timestamp(), tg_relid, 'd', textin(record_out(r.*)) from pgwake_old r;
    else
      insert into pgwake_default.queue_1 values (pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, clock_timestamp(), tg_relid, 't', null);
    end if;
  else
    -- The source's disk outranks the changes: past the ceiling they are let go,
    -- with or without a reader, who will find this switch set and heal by polling.
    if pg_sequence_last_value('pgwake_default.overflowed') is distinct from 1 then
      perform setval('pgwake_default.overflowed', 1);
    end if;
    return null;
  end if;
  get diagnostics written = row_count;
  -- Measuring costs more than all the rest, so it is done at this session's
  -- first row since it last reported its counts, and at every 32nd from there.
  if (pg_stat_get_xact_tuples_inserted(case turn when 0 then 'pgwake_default.queue_0'::regclass else 'pgwake_default.queue_1' end) - 1) % 32 < written then
    if pg_table_size('pgwake_default.queue_0') + pg_table_size('pgwake_default.queue_1') > pg_sequence_last_value('pgwake_default.ceiling') then
      perform setval('pgwake_default.turn', 2);
    end if;
  end if;
  return null;
end
$$;
CREATE FUNCTION pgwake_default.capture_16407() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "DateStyle" TO 'ISO, YMD'
    SET "IntervalStyle" TO 'iso_8601'
    SET "TimeZone" TO 'UTC'
    SET extra_float_digits TO '3'
    SET bytea_output TO 'hex'
    SET lc_monetary TO 'C'
    SET quote_all_identifiers TO 'off'
    AS $$#variable_conflict use_variable
declare
  turn bigint := pg_sequence_last_value('pgwake_default.turn');
  at timestamptz;
  written bigint;
begin
  if turn = 0 then
    if tg_op = 'INSERT' then
      insert into pgwake_default.queue_0 select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, clock_timestamp(), tg_relid, 'i', textin(record_out(r.*)) from pgwake_new r;
    elsif tg_op = 'UPDATE' then
      at := clock_timestamp();
      insert into pgwake_default.queue_0
        select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, row_number() over (), at, tg_relid, 'o'::"char", textin(record_out(r.*)) from pgwake_old r
        union all
        select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, row_number() over (), at, tg_relid, 'n'::"char", textin(record_out(r.*)) from pgwake_new r;
    elsif tg_op = 'DELETE' then
      insert into pgwake_default.queue_0 select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, clock_timestamp(), tg_relid, 'd', textin(record_out(r.*)) from pgwake_old r;
    else
      insert into pgwake_default.queue_0 values (pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, clock_timestamp(), tg_relid, 't', null);
    end if;
  elsif turn = 1 then
    if tg_op = 'INSERT' then
      insert into pgwake_default.queue_1 select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, clock_timestamp(), tg_relid, 'i', textin(record_out(r.*)) from pgwake_new r;
    elsif tg_op = 'UPDATE' then
      at := clock_timestamp();
      insert into pgwake_default.queue_1
        select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, row_number() over (), at, tg_relid, 'o'::"char", textin(record_out(r.*)) from pgwake_old r
        union all
        select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, row_number() over (), at, tg_relid, 'n'::"char", textin(record_out(r.*)) from pgwake_new r;
    elsif tg_op = 'DELETE' then
      insert into pgwake_default.queue_1 select pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, clock_timestamp(), tg_relid, 'd', textin(record_out(r.*)) from pgwake_old r;
    else
      insert into pgwake_default.queue_1 values (pg_current_xact_id(), pg_relation_filenode(tg_relid)::int8, 0, clock_timestamp(), tg_relid, 't', null);
    end if;
  else
    -- The source's disk outranks the changes: past the ceiling they are let go,
    -- with or without a reader, who will find this switch set and heal by polling.
    if pg_sequence_last_value('pgwake_default.overflowed') is distinct from 1 then
      perform setval('pgwake_default.overflowed', 1);
    end if;
    return null;
  end if;
  get diagnostics written = row_count;
  -- Measuring costs more than all the rest, so it is done at this session's
  -- first row since it last reported its counts, and at every 32nd from there.
  if (pg_stat_get_xact_tuples_inserted(case turn when 0 then 'pgwake_default.queue_0'::regclass else 'pgwake_default.queue_1' end) - 1) % 32 < written then
    if pg_table_size('pgwake_default.queue_0') + pg_table_size('pgwake_default.queue_1') > pg_sequence_last_value('pgwake_default.ceiling') then
      perform setval('pgwake_default.turn', 2);
    end if;
  end if;
  return null;
end
$$;
CREATE SEQUENCE pgwake_default.ceiling
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;
CREATE SEQUENCE pgwake_default.overflowed
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE pgwake_default.queue_0 (
    xid xid8,
    file bigint,
    ordinal bigint,
    at timestamp with time zone,
    leaf oid,
    op "char",
    data text
)
WITH (autovacuum_enabled=off);
ALTER TABLE ONLY pgwake_default.queue_0 ALTER COLUMN data SET STORAGE EXTERNAL;
CREATE TABLE pgwake_default.queue_1 (
    xid xid8,
    file bigint,
    ordinal bigint,
    at timestamp with time zone,
    leaf oid,
    op "char",
    data text
)
WITH (autovacuum_enabled=off);
ALTER TABLE ONLY pgwake_default.queue_1 ALTER COLUMN data SET STORAGE EXTERNAL;
CREATE SEQUENCE pgwake_default.turn
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;
CREATE VIEW pgwake_default.anchor AS
 SELECT ARRAY['pgwake_default.queue_0'::regclass, 'pgwake_default.queue_1'::regclass, 'pgwake_default.turn'::regclass, 'pgwake_default.ceiling'::regclass, 'pgwake_default.overflowed'::regclass] AS parts;
CREATE SEQUENCE pgwake_default.cleaned
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.notes (
    text text
);
CREATE TABLE public.people (
    id integer NOT NULL,
    name text,
    secret text,
    mood public.mood,
    added integer DEFAULT 5
);
CREATE TABLE public.tags (
    id uuid NOT NULL,
    label text NOT NULL
);
INSERT INTO public.notes VALUES ('twin');
INSERT INTO public.notes VALUES ('twin');
INSERT INTO public.notes VALUES ('single');
INSERT INTO public.people VALUES (1, 'a', 's', 'glad', 5);
INSERT INTO public.people VALUES (2, 'y', 's', 'sad', 5);
INSERT INTO public.tags VALUES ('00112233-4455-6677-8899-aabbccddeeff', 'é');
SELECT pg_catalog.setval('pgwake_default.ceiling', 1073741824, true);
SELECT pg_catalog.setval('pgwake_default.cleaned', 739, true);
SELECT pg_catalog.setval('pgwake_default.overflowed', 0, true);
SELECT pg_catalog.setval('pgwake_default.turn', 1, true);
ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tags
    ADD CONSTRAINT tags_pkey PRIMARY KEY (id, label);
CREATE TRIGGER pgwake_default_d AFTER DELETE ON public.notes REFERENCING OLD TABLE AS pgwake_old FOR EACH STATEMENT WHEN (('pgwake_default.anchor'::regclass IS NOT NULL)) EXECUTE FUNCTION pgwake_default.capture_16407();
ALTER TABLE public.notes ENABLE ALWAYS TRIGGER pgwake_default_d;
CREATE TRIGGER pgwake_default_d AFTER DELETE ON public.tags REFERENCING OLD TABLE AS pgwake_old FOR EACH STATEMENT WHEN (('pgwake_default.anchor'::regclass IS NOT NULL)) EXECUTE FUNCTION pgwake_default.capture_16400();
ALTER TABLE public.tags ENABLE ALWAYS TRIGGER pgwake_default_d;
CREATE TRIGGER pgwake_default_i AFTER INSERT ON public.notes REFERENCING NEW TABLE AS pgwake_new FOR EACH STATEMENT WHEN (('pgwake_default.anchor'::regclass IS NOT NULL)) EXECUTE FUNCTION pgwake_default.capture_16407();
ALTER TABLE public.notes ENABLE ALWAYS TRIGGER pgwake_default_i;
CREATE TRIGGER pgwake_default_i AFTER INSERT ON public.tags REFERENCING NEW TABLE AS pgwake_new FOR EACH STATEMENT WHEN (('pgwake_default.anchor'::regclass IS NOT NULL)) EXECUTE FUNCTION pgwake_default.capture_16400();
ALTER TABLE public.tags ENABLE ALWAYS TRIGGER pgwake_default_i;
CREATE TRIGGER pgwake_default_r AFTER INSERT OR DELETE OR UPDATE ON public.people FOR EACH ROW WHEN (('pgwake_default.anchor'::regclass IS NOT NULL)) EXECUTE FUNCTION pgwake_default.capture_16393();
ALTER TABLE public.people ENABLE ALWAYS TRIGGER pgwake_default_r;
CREATE TRIGGER pgwake_default_t AFTER TRUNCATE ON public.notes FOR EACH STATEMENT WHEN (('pgwake_default.anchor'::regclass IS NOT NULL)) EXECUTE FUNCTION pgwake_default.capture_16407();
ALTER TABLE public.notes ENABLE ALWAYS TRIGGER pgwake_default_t;
CREATE TRIGGER pgwake_default_t AFTER TRUNCATE ON public.people FOR EACH STATEMENT WHEN (('pgwake_default.anchor'::regclass IS NOT NULL)) EXECUTE FUNCTION pgwake_default.capture_16393();
ALTER TABLE public.people ENABLE ALWAYS TRIGGER pgwake_default_t;
CREATE TRIGGER pgwake_default_t AFTER TRUNCATE ON public.tags FOR EACH STATEMENT WHEN (('pgwake_default.anchor'::regclass IS NOT NULL)) EXECUTE FUNCTION pgwake_default.capture_16400();
ALTER TABLE public.tags ENABLE ALWAYS TRIGGER pgwake_default_t;
CREATE TRIGGER pgwake_default_u AFTER UPDATE ON public.notes REFERENCING OLD TABLE AS pgwake_old NEW TABLE AS pgwake_new FOR EACH STATEMENT WHEN (('pgwake_default.anchor'::regclass IS NOT NULL)) EXECUTE FUNCTION pgwake_default.capture_16407();
ALTER TABLE public.notes ENABLE ALWAYS TRIGGER pgwake_default_u;
CREATE TRIGGER pgwake_default_u AFTER UPDATE ON public.tags REFERENCING OLD TABLE AS pgwake_old NEW TABLE AS pgwake_new FOR EACH STATEMENT WHEN (('pgwake_default.anchor'::regclass IS NOT NULL)) EXECUTE FUNCTION pgwake_default.capture_16400();
ALTER TABLE public.tags ENABLE ALWAYS TRIGGER pgwake_default_u;
