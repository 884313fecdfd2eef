package postgres

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/postgres/internal/metadata"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

// maxName is the longest identifier that Postgres keeps whole, in bytes.
const maxName = 63

// options are a sink's settings.
type options struct {
	id, url string
	// schemas maps the source's schemas to the replica's. The key "" stands
	// for every schema that is not listed.
	schemas map[string]string
	// deletedAt names the column that marks deleted rows, if they are kept.
	deletedAt string
	// takeOver is the id of a stream whose copy this one is to go on with.
	takeOver  string
	adopt     bool
	indexes   bool
	sequences bool
}

// Target returns the sink that spec describes. It connects to nothing.
func Target(spec sinks.Spec) (sinks.Target, error) {
	opts, err := readOptions(spec)
	if err != nil {
		return sinks.Target{}, err
	}
	return sinks.Target{
		ID:        spec.ID(),
		Prefilled: opts.adopt,
		Layout:    fmt.Sprintf("schemas=%q soft-delete=%q", opts.schemas, opts.deletedAt),
		Open:      func(ctx context.Context, env sinks.Env) (sinks.Sink, error) { return open(ctx, opts, env) },
		Replica:   func(ctx context.Context, env sinks.Env) (sinks.Replica, error) { return openReplica(ctx, opts, env) },
	}, nil
}

// connect opens the replica, and says who asks for a copy there.
func connect(ctx context.Context, opts options, env sinks.Env) (*pipeline.Conn, metadata.Claimant, error) {
	claimant := metadata.Claimant{
		Stream: env.Stream, Name: env.Name, Sinks: env.Sinks, Origin: env.Origin,
		Sink: opts.id, TakeOver: opts.takeOver, SchemaFor: opts.schemaFor,
	}
	if env.Origin == nil {
		source, err := env.Source(ctx)
		if err != nil {
			return nil, claimant, err
		}
		defer pg.Close(source)
		server, err := catalog.DescribeServer(ctx, source)
		if err != nil {
			return nil, claimant, err
		}
		origin := server.Origin(source)
		claimant.Origin = func() catalog.Origin { return origin }
	}
	conn, err := pg.Connect(ctx, opts.url, "sink")
	return &pipeline.Conn{Raw: conn}, claimant, err
}

var schemaPair = regexp.MustCompile(`^(?:("(?:[^"]|"")+"|[^":]+):)?("(?:[^"]|"")+"|[^":]+)$`)

func readOptions(spec sinks.Spec) (options, error) {
	read := spec.Read()
	opts := options{
		id:        spec.ID(),
		url:       spec.URL,
		takeOver:  read.String("take-over", ""),
		schemas:   map[string]string{},
		adopt:     read.Bool("adopt", false),
		indexes:   read.Bool("indexes", false),
		sequences: read.Bool("sequences", false),
	}
	for _, item := range read.List("schema") {
		pair := schemaPair.FindStringSubmatch(item)
		if pair == nil || len(unquote(pair[2])) > maxName {
			read.Invalid("schema", "a schema's name, or pairs such as public:app,sales:shop")
			break
		}
		opts.schemas[unquote(pair[1])] = unquote(pair[2])
	}
	switch column := read.String("soft-delete", "false"); {
	case column == "true":
		opts.deletedAt = "pgwake_deleted_at"
	case column == "" || len(unquote(column)) > maxName:
		read.Invalid("soft-delete", fmt.Sprintf("a column name of at most %d bytes", maxName))
	case column != "false":
		opts.deletedAt = unquote(column)
	}
	if password := read.Secret("password", ""); password != "" {
		separator := "?"
		if strings.Contains(opts.url, "?") {
			separator = "&"
		}
		opts.url += separator + "password=" + strings.ReplaceAll(url.QueryEscape(password), "+", "%20")
	}
	return opts, read.Err()
}

// unquote reads a name as SQL does.
func unquote(name string) string {
	if len(name) > 2 && name[0] == '"' && name[len(name)-1] == '"' {
		return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	}
	return strings.ToLower(name)
}

// schemaFor returns the replica's schema for one of the source's.
func (o *options) schemaFor(source string) string {
	if mapped, ok := o.schemas[source]; ok {
		return mapped
	}
	if mapped, ok := o.schemas[""]; ok {
		return mapped
	}
	return source
}
