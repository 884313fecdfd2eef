package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// Poll is one look at one table.
type Poll struct {
	// Conn is in a pg.Read transaction that has locked the table.
	Conn   *pgx.Conn
	Source Source
	Table  *changelog.Table
	Origin event.Origin
	// SpoolDir takes temporary files.
	SpoolDir string

	// Since is the horizon: the index knows all that older transactions wrote.
	// Zero compares every row.
	Since uint64
	// Still says that nothing has been committed since the horizon's snapshot.
	// Every row is then settled, and none is recent.
	Still bool
	// Leaves are partitions that are new to the table, whose rows may be of any age.
	Leaves []uint32
	// Rehash says that the old rows are known, but hash differently, as after DROP COLUMN.
	Rehash bool
	// Copying makes new rows snapshots, and Silent keeps everything out of the log.
	Copying, Silent bool
	// Resend is a condition on known rows to log again as snapshots, or "".
	Resend string
	// Found is called, if set, before the first difference is logged.
	Found func() error

	version changelog.Version
	misfit  bool
}

// ErrMisfit says that a row did not fit its columns' types. The server prints an
// enum or a composite as the type now is, not as the poll's snapshot has it.
var ErrMisfit = errors.New("a value does not fit its type, which was altered while the table was read")

// ErrUnknownRows says that the table has rows that were neither known nor read.
var ErrUnknownRows = errors.New("the row index does not account for the table's rows")

// Run brings the index, and the log, level with the table.
func (p *Poll) Run(ctx context.Context) error {
	compare := p.compareKeyed
	if p.Table.Keyless() {
		compare = p.compareKeyless
	}
	if p.Table.Index.Rows == 0 {
		p.Since = 0
		return p.scan(ctx, "", "", func(v *changelog.Version, _ bool) error { return p.putUnseen(v) })
	}
	if p.Still && p.Since != 0 {
		return nil
	}
	err := compare(ctx)
	if errors.Is(err, ErrUnknownRows) && p.Since != 0 {
		p.Since, p.Rehash = 0, false
		return compare(ctx)
	}
	return err
}

// recent is the condition for rows that the index may not know, or "" for all.
func (p *Poll) recent() string {
	switch {
	case p.Since == 0:
		return ""
	case len(p.Leaves) > 0:
		return writtenSince(p.Since) + " or tableoid = any(" + pg.OIDs(p.Leaves) + ")"
	}
	return writtenSince(p.Since)
}

// scan calls each with the rows for which where holds, and whether flag does.
// The version is valid until each returns.
func (p *Poll) scan(ctx context.Context, where, flag string, each visitor) error {
	return p.pipeline(ctx, p.scanQuery(where, flag, each))
}

// pipeline runs queries, one of which is a scanQuery.
func (p *Poll) pipeline(ctx context.Context, queries ...pg.Query) error {
	err := pg.Pipeline(ctx, p.Conn, queries...)
	if err == nil && p.misfit {
		return ErrMisfit
	}
	return err
}

type visitor func(v *changelog.Version, flagged bool) error

func (p *Poll) scanQuery(where, flag string, each visitor) pg.Query {
	list, width := p.Source.Columns, len(p.Source.Columns)
	if flag != "" {
		list = append(slices.Clip(list), "("+flag+"\n) is true")
	}
	return pg.Query{SQL: p.Source.query(list, where), Each: func(values [][]byte) error {
		// Giving up here would cost the connection, so the other rows are passed over.
		p.misfit = p.misfit || !p.Source.fits(values)
		if p.misfit {
			return nil
		}
		if p.Source.Mask != nil {
			for i := range width {
				values[i] = p.Source.Mask(i, values[i])
			}
		}
		p.Table.Fill(&p.version, values[:width])
		return each(&p.version, flag != "" && values[width][0] == 't')
	}}
}

func (p *Poll) compareKeyed(ctx context.Context) error {
	t := p.Table
	where, flag := p.recent(), p.Resend
	if p.Rehash {
		where, flag = "", cmp.Or(where, "true")
	}
	// Changed rows wait for the deletes. A key that went from 1.0 to 1.00 is one
	// row to a replica, which the other order would erase.
	changed, fresh := spool{dir: p.SpoolDir}, spool{dir: p.SpoolDir}
	defer changed.close()
	defer fresh.close()
	rows, err := p.scanAndCount(ctx, where, flag, func(v *changelog.Version, flagged bool) error {
		was, err := t.Lookup(v.Key)
		switch {
		case err != nil:
			return err
		case was == nil:
			return errors.Join(fresh.add(&changelog.Version{Key: v.Key}), changed.add(v))
		case p.Rehash && !flagged:
			t.Record(v, was)
			return t.Checkpoint()
		case !t.Holds(was, v):
			return changed.add(v)
		}
		return p.confirm(v, was, flagged && !p.Rehash)
	})
	if err != nil {
		return err
	}
	if gone := t.Index.Rows + fresh.count - rows; gone < 0 {
		return ErrUnknownRows
	} else if gone > 0 {
		if err := p.deleteGone(ctx, &fresh, rows, gone); err != nil {
			return err
		}
	}
	return changed.each(p.put)
}

// confirm handles a row that the index holds as it is.
func (p *Poll) confirm(v *changelog.Version, was changelog.Entry, resend bool) error {
	switch {
	case resend:
		p.Table.Add(event.Snapshot, v, was, p.Origin)
	case p.Table.Outdated(was, v):
		p.Table.Record(v, was)
	default:
		return nil
	}
	return p.Table.Checkpoint()
}

func (p *Poll) found() error {
	found := p.Found
	if p.Found = nil; found == nil {
		return nil
	}
	return found()
}

// put logs a row that is new or has changed.
func (p *Poll) put(v *changelog.Version) error {
	was, err := p.Table.Lookup(v.Key)
	if err != nil {
		return err
	}
	return p.putOver(v, was)
}

// putUnseen is put for a row that was not read before. Only a twin can be in the index.
func (p *Poll) putUnseen(v *changelog.Version) error {
	if p.Table.Keyless() {
		return p.put(v)
	}
	return p.putOver(v, nil)
}

func (p *Poll) putOver(v *changelog.Version, was changelog.Entry) error {
	if err := p.found(); err != nil {
		return err
	}
	switch t := p.Table; {
	case p.Silent:
		t.Record(v, was)
	case was != nil && !t.Keyless():
		if err := t.Update(v, was, nil, p.Origin); err != nil {
			return err
		}
	case p.Copying:
		t.Add(event.Snapshot, v, was, p.Origin)
	default:
		t.Add(event.Insert, v, was, p.Origin)
	}
	return p.Table.Checkpoint()
}

// remove logs that a live key, or one twin, is gone.
func (p *Poll) remove(v *changelog.Version) error {
	if err := p.found(); err != nil {
		return err
	}
	was, err := p.Table.Lookup(v.Key)
	if err != nil {
		return err
	}
	if p.Silent {
		p.Table.Forget(v.Key, was)
	} else if err := p.Table.Delete(v.Key, was, nil, p.Origin); err != nil {
		return err
	}
	return p.Table.Checkpoint()
}
