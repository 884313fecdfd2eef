package logical

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/modes"
)

// publishesAll is true of a publication p that publishes every change as it was made.
const publishesAll = "p.pubinsert and p.pubupdate and p.pubdelete and p.pubtruncate and not p.pubviaroot"

type publication struct {
	oid string
	// ours is false for one that a DBA prepared, or on a standby. It is then left as it is.
	ours, whole bool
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
	marks := map[uint32]modes.Coverage{}
	for _, m := range members {
		if m.Whole {
			marks[m.OID] = modes.Coverage{Version: m.Version}
		}
	}
	return marks, err
}

// SetTables publishes the subjects' leaves, one by one and never a root or a
// schema, which would publish tables that the application could then not update.
func (f *Feed) SetTables(ctx context.Context, subjects []modes.Table) (map[uint32]error, error) {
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
	for _, subject := range subjects {
		for _, leaf := range subject.Table.Leaves {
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
	var tables []*catalog.Table
	for _, subject := range subjects {
		if slices.ContainsFunc(subject.Table.Leaves, func(l catalog.Leaf) bool { return missing[l.OID] }) {
			tables = append(tables, subject.Table)
		}
	}
	for group := range slices.Chunk(tables, 100) {
		if len(group) > 1 && f.publish(ctx, group, missing) == nil {
			continue
		}
		for _, table := range group {
			if err := f.publish(ctx, []*catalog.Table{table}, missing); err != nil {
				failed[table.OID] = pg.NameHolders(ctx, f.conn, err, table.Ident(), table.LeafOIDs()...)
			}
		}
	}
	return failed, ctx.Err()
}

func (f *Feed) publish(ctx context.Context, tables []*catalog.Table, missing map[uint32]bool) error {
	var leaves []string
	for _, table := range tables {
		for _, leaf := range table.Leaves {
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
	return append(removed, "publication "+f.Names.Publication), pg.DDL(ctx, f.conn, "drop publication "+f.Names.Publication)
}
