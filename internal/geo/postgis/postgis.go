package postgis

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/internal/geo"
	"github.com/pgwake/pgwake/internal/pg"
)

// maxStatement is about how many bytes of geometry one statement carries.
const maxStatement = 4 << 20

// Client talks to PostGIS for one goroutine, and connects when first asked.
type Client struct {
	// Connect opens a connection to the source.
	Connect func(ctx context.Context) (*pgx.Conn, error)

	conn *pgx.Conn
	// schema is quoted, and empty if the extension has been dropped.
	schema string
	parsed geo.Geometry
}

// Name returns a reference system's name, such as "ESRI:54009". known is false
// if spatial_ref_sys lacks it.
func (c *Client) Name(ctx context.Context, srid int32) (name string, known bool, err error) {
	if err := c.open(ctx); err != nil || c.schema == "" {
		return "", false, err
	}
	sql := fmt.Sprintf("SELECT auth_name || ':' || auth_srid FROM %s.spatial_ref_sys WHERE srid = %d", c.schema, srid)
	rows, err := c.query(ctx, sql)
	if err != nil || len(rows) == 0 {
		return "", false, err
	}
	return string(rows[0]), true, nil
}

// transformSQL gives NULL for unknown SRIDs, which would each cost a failed statement.
const transformSQL = `SELECT CASE WHEN %[1]s.st_srid(g) IN (SELECT srid FROM %[1]s.spatial_ref_sys WHERE srid = %[1]s.st_srid(g))
	THEN %[1]s.st_transform(g, %[2]d) END
FROM (SELECT t::%[1]s.geometry AS g, n FROM unnest(string_to_array($1, ',')) WITH ORDINALITY u(t, n) OFFSET 0) s ORDER BY n`

// Transform returns each hex EWKB geometry in the SRID, or nil in place of one that
// PostGIS cannot transform. It halves a list that is too large, or that PostGIS rejects.
func (c *Client) Transform(ctx context.Context, geometries [][]byte, srid int32) ([][]byte, error) {
	if len(geometries) == 0 {
		return nil, nil
	}
	if err := c.open(ctx); err != nil || c.schema == "" {
		return make([][]byte, len(geometries)), err
	}
	size := 0
	for _, geometry := range geometries {
		size += len(geometry)
	}
	if size <= maxStatement || len(geometries) == 1 {
		results, err := c.query(ctx, fmt.Sprintf(transformSQL, c.schema, srid), bytes.Join(geometries, []byte{','}))
		for i, result := range results {
			if c.parsed.Parse(result) != nil || !c.parsed.Finite() {
				results[i] = nil
			}
		}
		if err == nil || !blamesGeometry(err) {
			return results, err
		}
		if len(geometries) == 1 {
			return [][]byte{nil}, nil
		}
	}
	half := len(geometries) / 2
	first, err := c.Transform(ctx, geometries[:half], srid)
	if err != nil {
		return nil, err
	}
	second, err := c.Transform(ctx, geometries[half:], srid)
	return append(first, second...), err
}

// blamesGeometry reports whether the same geometry would fail again: PostGIS
// raises internal_error, and otherwise it is bad data or a limit.
func blamesGeometry(err error) bool {
	code := pg.Code(err)
	return code == "XX000" || strings.HasPrefix(code, "22") || strings.HasPrefix(code, "54")
}

func (c *Client) open(ctx context.Context) (err error) {
	if c.conn != nil {
		return nil
	}
	if c.Connect == nil {
		return errors.New("these geometries need PostGIS on the source, and there is no connection to it")
	}
	if c.conn, err = c.Connect(ctx); err != nil {
		return fmt.Errorf("reaching PostGIS on the source: %w", err)
	}
	schemas, err := c.query(ctx, "SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'postgis'")
	c.schema = string(bytes.Join(schemas, nil)) // there is one at most
	if err != nil {
		c.Close()
	}
	return err
}

// query returns the one column of an unnamed statement, which is safe behind a pooler.
func (c *Client) query(ctx context.Context, sql string, args ...[]byte) ([][]byte, error) {
	result := c.conn.PgConn().ExecParams(ctx, sql, args, nil, nil, nil).Read()
	if result.Err != nil {
		return nil, fmt.Errorf("asking PostGIS on the source: %w", result.Err)
	}
	return slices.Concat(result.Rows...), nil
}

// Close closes the connection, if there is one.
func (c *Client) Close() {
	if c.conn != nil {
		pg.Close(c.conn)
		c.conn = nil
	}
}
