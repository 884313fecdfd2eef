package logical

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/modes"
)

// publishesAll is true of a publication p that publishes every change as it was made.
const publishesAll = "p.pubinsert and p.pubupdate and p.pubdelete and p.pubtruncate and not p.pubviaroot"

type publication struct {
	oid string
	// ours is false for one that a DBA prepared, or on a standby. It is then left as it is.
	ours bool
	// whole says that publishesAll holds.
	whole bool
}

func (f *Feed) publication(ctx context.Context) (p publication, err error) {
	err = f.conn.QueryRow(ctx, `select p.oid::text, pg_has_role(p.pubowner, 'USAGE') and not pg_is_in_recovery(), `+publishesAll+`
		from pg_catalog.pg_publication p where pubname = $1`, f.Names.Publication).Scan(&p.oid, &p.ours, &p.whole)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return p, err
}

func (f *Feed) ensurePublication(ctx context.Context) (publication, error) {
	if p, err := f.publication(ctx); p.oid != "" || err != nil {
		return p, err
	}
	create := "create publication " + f.Names.Publication
	if pg.Version(f.conn.PgConn()) >= 180000 {
		create += " with (publish_generated_columns = stored)"
	}
	if err := pg.DDL(ctx, f.conn, create); err != nil {
		return publication{}, fmt.Errorf("creating publication %s: %w", f.Names.Publication, err)
	}
	return f.publication(ctx)
}

// member is a relation in the publication.
type member struct {
	OID   uint32
	Ident string
	// Whole is false if its rows or columns are filtered.
	Whole   bool
	Version string
}

func (f *Feed) members(ctx context.Context, conn *pgx.Conn) ([]member, error) {
	rows, _ := conn.Query(ctx, `select r.prrelid::int8, r.prrelid::regclass::text,
			coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') is null and `+publishesAll+`, concat(r.oid, '/', p.xmin)
		from pg_publication_rel r join pg_publication p on p.oid = r.prpubid where p.pubname = $1`, f.Names.Publication)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[member])
}

// Coverage returns the leaves that the publication lists.
func (f *Feed) Coverage(ctx context.Context, conn *pgx.Conn) (map[uint32]modes.Coverage, error) {
	members, err := f.members(ctx, conn)
	coverage := map[uint32]modes.Coverage{}
	for _, m := range members {
		if m.Whole {
			coverage[m.OID] = modes.Coverage{Version: m.Version}
		}
	}
	return coverage, err
}

// SetTables publishes the tables' leaves, one by one and never a root or a
// schema, which would publish tables that the application could then not update.
func (f *Feed) SetTables(ctx context.Context, tables []modes.Table) (map[uint32]error, error) {
	p, err := f.publication(ctx)
	if err != nil || !p.ours {
		return nil, err
	}
	if !p.whole {
		if err := f.alter(ctx, "set (publish = 'insert, update, delete, truncate', publish_via_partition_root = false)"); err != nil {
			return nil, err
		}
	}
	var members []member
	if err := pg.Within(ctx, f.conn, pg.Read, func() (err error) {
		members, err = f.members(ctx, f.conn)
		return err
	}); err != nil {
		return nil, err
	}

	missing := map[uint32]bool{}
	for _, t := range tables {
		for _, leaf := range t.Table.Leaves {
			missing[leaf.OID] = true
		}
	}
	failed := map[uint32]error{}
	for _, m := range members {
		if missing[m.OID] && m.Whole {
			delete(missing, m.OID)
		} else if err := f.alter(ctx, "drop table only "+m.Ident); err != nil {
			failed[m.OID] = pg.NameHolders(ctx, f.conn, err, m.Ident, m.OID)
		}
	}
	tables = slices.DeleteFunc(slices.Clone(tables), func(t modes.Table) bool {
		return !slices.ContainsFunc(t.Table.LeafOIDs(), func(oid uint32) bool { return missing[oid] })
	})
	// Many tables go in one statement. If that fails, each is tried alone, to find out which is at fault.
	for group := range slices.Chunk(tables, 100) {
		if len(group) > 1 && f.publish(ctx, missing, group...) == nil {
			continue
		}
		for _, t := range group {
			if err := f.publish(ctx, missing, t); err != nil {
				failed[t.Table.OID] = pg.NameHolders(ctx, f.conn, err, t.Table.Ident(), t.Table.LeafOIDs()...)
			}
		}
	}
	return failed, ctx.Err()
}

// publish adds those of the tables' leaves that are missing.
func (f *Feed) publish(ctx context.Context, missing map[uint32]bool, tables ...modes.Table) error {
	var leaves []string
	for _, t := range tables {
		for _, leaf := range t.Table.Leaves {
			if missing[leaf.OID] {
				leaves = append(leaves, "only "+leaf.Ident())
			}
		}
	}
	return f.alter(ctx, "add table "+strings.Join(leaves, ", "))
}

func (f *Feed) alter(ctx context.Context, change string) error {
	return pg.DDL(ctx, f.conn, "alter publication "+f.Names.Publication+" "+change)
}

// Drop removes the slot, and the publication unless it is another's.
func (f *Feed) Drop(ctx context.Context) (removed []string, err error) {
	dropped, err := f.DropSlot(ctx)
	if err != nil {
		return nil, err
	}
	if dropped {
		removed = append(removed, "replication slot "+f.Names.Slot)
	}
	p, err := f.publication(ctx)
	if err != nil || !p.ours {
		return removed, err
	}
	err = pg.DDL(ctx, f.conn, "drop publication "+f.Names.Publication)
	return append(removed, "publication "+f.Names.Publication), err
}
