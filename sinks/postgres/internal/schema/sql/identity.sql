-- Names the database and its line of history, which a standby shares with its primary.
select case when has_function_privilege('pg_control_system()', 'execute')
             and has_function_privilege('pg_control_checkpoint()', 'execute')
  then to_json(concat_ws('/',
    (pg_control_system()).system_identifier,
    (pg_control_checkpoint()).timeline_id,
    (select oid from pg_database where datname = current_database()))) end
