{{range .Kinds}}
create trigger {{$.Schema}}_{{.}} after
  {{if eq . "i"}} insert on {{$.Leaf.Ident}} referencing new table as pgwake_new
  {{else if eq . "u"}} update on {{$.Leaf.Ident}} referencing old table as pgwake_old new table as pgwake_new
  {{else if eq . "d"}} delete on {{$.Leaf.Ident}} referencing old table as pgwake_old
  {{else if eq . "r"}} insert or update or delete on {{$.Leaf.Ident}} for each row
  {{else}} truncate on {{$.Leaf.Ident}} {{end}}
  -- Always true. It makes the trigger depend on the queue, so that nobody can drop that and leave a trigger that fails.
  when ('{{$.Schema}}.anchor'::regclass is not null) execute function {{$.Function}};
{{if $.Leaf.Owned}}alter table only {{$.Leaf.Ident}} enable always trigger {{$.Schema}}_{{.}};{{end}}
{{end}}
revoke all on function {{.Function}} from public
