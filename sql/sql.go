// Package sql holds the longer SQL that pgwake runs against the source or
// installs on it. The files are templates; callers quote what they put in.
package sql

import (
	"embed"
	"strings"
	"text/template"
)

//go:embed *.sql
var files embed.FS

var templates = template.Must(template.ParseFS(files, "*.sql"))

// Render fills in the file with this name. The files are part of the binary,
// so a failure is a bug.
func Render[T any](name string, data T) string {
	var b strings.Builder
	if err := templates.ExecuteTemplate(&b, name, data); err != nil {
		panic(err)
	}
	return b.String()
}

// Text returns a file that has nothing to fill in.
func Text(name string) string { return Render(name, struct{}{}) }
