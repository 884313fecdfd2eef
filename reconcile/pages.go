package reconcile

import (
	"context"
	"fmt"

	"github.com/pgwake/pgwake/changelog"
)

// Pages is a range of each leaf's pages. A large table is read range by range,
// each in a short transaction, so that the work can resume and holds no
// snapshot for long.
//
// Only rows older than the Poll's horizon are read this way. Those stand still,
// so each is met once; a Run from the same horizon then finds all the others.
type Pages struct{ From, To int64 }

func (p *Poll) settledIn(pages Pages) string {
	within := fmt.Sprintf("ctid >= '(%d,0)' and ctid < '(%d,0)'", pages.From, pages.To)
	if p.Still {
		return within
	}
	return within + " and not " + writtenSince(p.Since)
}

// Copy logs the settled rows in a range. again says that some may be in the
// index already, which only a table with a key can tell.
func (p *Poll) Copy(ctx context.Context, pages Pages, again bool) error {
	return p.scan(ctx, p.settledIn(pages), "", func(v *changelog.Version, _ bool) error {
		if again {
			if was, err := p.Table.Lookup(v.Key); err != nil || was != nil {
				return err
			}
		}
		return p.putUnseen(v)
	})
}

// Check reports whether the index has the settled rows in a range as they are,
// and logs again those that Resend selects.
func (p *Poll) Check(ctx context.Context, pages Pages) (same bool, err error) {
	same = true
	err = p.scan(ctx, p.settledIn(pages), p.Resend, func(v *changelog.Version, resend bool) error {
		was, err := p.Table.Lookup(v.Key)
		if err != nil || !p.Table.Holds(was, v) {
			same = false
			return err
		}
		return p.confirm(v, was, resend)
	})
	return same, err
}
