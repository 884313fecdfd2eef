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
CREATE SCHEMA pgwake;
CREATE TYPE public.mood AS ENUM (
    'sad',
    'glad'
);
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE pgwake.replica_format (
    version integer
);
CREATE TABLE pgwake.replica_streams (
    name text NOT NULL,
    stream text NOT NULL,
    seq bigint NOT NULL,
    updated timestamp with time zone DEFAULT now() NOT NULL,
    owner text,
    withheld text
);
CREATE TABLE pgwake.replica_tables (
    relation regclass NOT NULL,
    name text NOT NULL,
    table_id bigint,
    state text NOT NULL
);
CREATE TABLE pgwake.replica_types (
    type regtype NOT NULL,
    name text NOT NULL,
    state text NOT NULL
);
CREATE TABLE public.notes (
    text text
);
CREATE TABLE public.people (
    id integer NOT NULL,
    name text,
    mood public.mood,
    added integer
);
CREATE TABLE public.tags (
    id uuid NOT NULL,
    label text NOT NULL
);
INSERT INTO pgwake.replica_format VALUES (2);
INSERT INTO pgwake.replica_streams VALUES ('default', 'vxvuay3o', 1798911320068884, '2027-01-02 17:35:20.123653+00', '{"name":"default","sink":"replica","origin":{"identity":"7726245381588523987/16385","address":"127.0.0.1:26706/db1","started":"1798911317.812323"}}', '{"selection":{"exclude_columns":["people.secret"],"before":true},"matched":{"--exclude-column people.secret":true},"source":"7726245381588523987/16385","traces":[{"oid":16407,"schema":"public","name":"notes","taken":true,"attributes":1},{"oid":16393,"schema":"public","name":"people","taken":true,"entries":["--exclude-column people.secret"],"attributes":5,"columns":[{"attnum":1,"name":"id"},{"attnum":2,"name":"name"},{"attnum":3,"name":"secret","entries":["--exclude-column people.secret"]},{"attnum":4,"name":"mood"},{"attnum":5,"name":"added"}],"leaves":{"16393":[1,2,3,4,5]}},{"oid":16400,"schema":"public","name":"tags","taken":true,"attributes":2}]}');
INSERT INTO pgwake.replica_tables VALUES ('public.notes', 'default', 1, '{"shape":{"id":1,"table":1,"source":"7726245381588523987/16385","oid":16407,"schema":"public","name":"notes","columns":[{"id":1,"attnum":1,"name":"text","sql":"text","type":{"oid":25,"schema":"pg_catalog","name":"text","kind":"base"}}],"before":true},"schema":"public"}');
INSERT INTO pgwake.replica_tables VALUES ('public.tags', 'default', 3, '{"shape":{"id":3,"table":3,"source":"7726245381588523987/16385","oid":16400,"schema":"public","name":"tags","columns":[{"id":1,"attnum":1,"name":"id","sql":"uuid","type":{"oid":2950,"schema":"pg_catalog","name":"uuid","kind":"base"},"not_null":true},{"id":2,"attnum":2,"name":"label","sql":"text","type":{"oid":25,"schema":"pg_catalog","name":"text","kind":"base"},"not_null":true}],"key":[0,1],"before":true},"schema":"public"}');
INSERT INTO pgwake.replica_tables VALUES ('public.people', 'default', 2, '{"shape":{"id":4,"table":2,"source":"7726245381588523987/16385","oid":16393,"schema":"public","name":"people","columns":[{"id":1,"attnum":1,"name":"id","sql":"integer","type":{"oid":23,"schema":"pg_catalog","name":"int4","kind":"base"},"not_null":true},{"id":2,"attnum":2,"name":"name","sql":"text","type":{"oid":25,"schema":"pg_catalog","name":"text","kind":"base"}},{"id":3,"attnum":4,"name":"mood","sql":"public.mood","type":{"oid":16389,"schema":"public","name":"mood","kind":"enum","labels":[{"oid":16390,"name":"sad"},{"oid":16392,"name":"glad"}]}},{"id":4,"attnum":5,"name":"added","sql":"integer","type":{"oid":23,"schema":"pg_catalog","name":"int4","kind":"base"},"fill":"5"}],"key":[0],"before":true},"schema":"public"}');
INSERT INTO pgwake.replica_types VALUES ('public.mood', 'default', '{"source":16389,"database":"7726245381588523987/16385","schema":"public","name":"\"public\".\"mood\"","labels":[{"oid":16390,"name":"sad"},{"oid":16392,"name":"glad"}],"made":true}');
INSERT INTO public.notes VALUES ('twin');
INSERT INTO public.notes VALUES ('twin');
INSERT INTO public.notes VALUES ('single');
INSERT INTO public.people VALUES (1, 'a', 'glad', 5);
INSERT INTO public.people VALUES (2, 'y', 'sad', 5);
INSERT INTO public.tags VALUES ('00112233-4455-6677-8899-aabbccddeeff', 'é');
ALTER TABLE ONLY pgwake.replica_streams
    ADD CONSTRAINT replica_streams_pkey PRIMARY KEY (name);
ALTER TABLE ONLY pgwake.replica_tables
    ADD CONSTRAINT replica_tables_name_table_id_key UNIQUE (name, table_id);
ALTER TABLE ONLY pgwake.replica_tables
    ADD CONSTRAINT replica_tables_pkey PRIMARY KEY (relation);
ALTER TABLE ONLY pgwake.replica_types
    ADD CONSTRAINT replica_types_pkey PRIMARY KEY (name, type);
ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tags
    ADD CONSTRAINT tags_pkey PRIMARY KEY (id, label);
