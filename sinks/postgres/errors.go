package postgres

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

// explain marks the errors that a new attempt would only meet again, and adds their fix.
func explain(err error) error {
	const (
		badEncoding     = "22021"
		untranslatable  = "22P05"
		readOnly        = "25006"
		duplicateColumn = "42701"
	)
	server, ok := errors.AsType[*pgconn.PgError](err)
	if _, refused := errors.AsType[*sinks.RefusedError](err); refused || !ok {
		return err
	}
	lostCursor := server.SchemaName == "pgwake" && server.Code == pipeline.NotNullViolation // See advance.sql.
	switch {
	case server.SchemaName == "pg_catalog":
		return err // Another stream created the same object just now.
	case lostCursor && server.ColumnName == "stream":
		return pipeline.Refusal("%w; stop one of the two, or give each its own Options.Name", sinks.ErrOusted)
	case lostCursor:
		return errors.New("the replica's cursor has moved; is another pgwake writing to it from a copy of this state folder?")
	case pg.HasCode(err, pipeline.ConstraintViolation):
		return pipeline.Refusal("%w; the source's rows do not fit that constraint, so drop it at the replica", err)
	case pg.HasCode(err, badEncoding, untranslatable):
		return pipeline.Refusal("%w; create the replica database with the source's encoding", err)
	case pg.HasCode(err, pipeline.DataException):
		return pipeline.Refusal("%w; give the replica's column the source's type", err)
	case server.Code == pg.InsufficientPrivilege:
		return pipeline.Refusal("%w; the sink's role must own the replica's tables and have CREATE on its database and schemas", err)
	case server.Code == readOnly:
		return fmt.Errorf("%w; point the sink at a primary that it may write to", err)
	case pg.HasCode(err, pipeline.DependentObjects, pipeline.FeatureNotSupported, duplicateColumn, pipeline.ProgramLimit):
		// Here the detail names objects. Elsewhere it may quote a row.
		if server.Detail != "" {
			err = fmt.Errorf("%w: %s", err, strings.ReplaceAll(server.Detail, "\n", ", "))
		}
		return pipeline.Refusal("%w; remove what is in the way at the replica, and start again", err)
	}
	return err
}
