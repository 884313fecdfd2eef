package detect

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
)

const (
	pgoutput = "pgoutput"
	wal2json = "wal2json"

	encryptedHeap     = "encrypted_heap"
	vaultLibrary      = "pg_vault_tde"
	vaultToastSetting = "pg_vault_tde.toast_custom_rmgr"
)

// vaultPlugins are the names of pg_vault_tde's plugin: as it is built, and as
// its manual has it.
var vaultPlugins = []string{vaultLibrary, "pg_vault_tde_pgoutput"}

func refusal(err error) *Refusal {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return &Refusal{Code: server.Code, Message: server.Message}
	}
	return &Refusal{Message: err.Error()}
}

// tryReplication opens a replication connection and uses it. An outage is an
// error and no refusal, or a moment's trouble would move a stream to a lesser mode.
func tryReplication(ctx context.Context, conn *pgx.Conn, source string) (*Refusal, error) {
	identify := func() error {
		replication, err := pg.ConnectReplication(ctx, source, "detect")
		if err != nil {
			return err
		}
		defer pg.Close(replication)
		return replication.Exec(ctx, "IDENTIFY_SYSTEM").Close()
	}
	err := identify()
	if err != nil && pg.Code(err) == "" {
		// Some proxies refuse by hanging up. A passing fault does not do it twice
		// while the ordinary connection stays well.
		if err := conn.Ping(ctx); err != nil {
			return nil, err
		}
		err = identify()
	}
	switch {
	case err == nil:
		return nil, nil
	case ctx.Err() != nil, strings.HasPrefix(pg.Code(err), "57"): // starting or shutting down
		return nil, err
	}
	return refusal(err), nil
}

// choosePlugin sets Plugin and Decoding. An existing slot keeps its plugin
// unless the user names another.
func (f *Facts) choosePlugin(ctx context.Context, conn *pgx.Conn, named string) error {
	candidates := []string{pgoutput}
	switch {
	case named != "":
		candidates = []string{named}
	case f.SlotPlugin != "":
		candidates = []string{f.SlotPlugin}
	case slices.ContainsFunc(f.Tables, encrypted):
		candidates = slices.Concat(vaultPlugins, candidates)
	}
	mayTry := f.WALLevel == "logical" && f.Replication == nil && f.Slots < f.MaxSlots && !f.oldStandby()
	for _, f.Plugin = range candidates {
		f.Decoding = nil
		// Only a slot shows whether a standby's primary has wal_level = logical.
		certain := f.Plugin == pgoutput && (!f.Standby || f.SlotPlugin != "")
		if certain || !mayTry {
			break
		}
		var err error
		if f.Decoding, err = trySlot(ctx, conn, f.Plugin); err != nil || f.Decoding == nil {
			return err
		}
	}
	return nil
}

// trySlot makes and drops a temporary slot, as a plain role can neither list
// the installed plugins nor read which are allowed. The server loads the plugin
// and then waits for open transactions, so a timeout means that it loaded.
func trySlot(ctx context.Context, conn *pgx.Conn, plugin string) (*Refusal, error) {
	err := pg.Within(ctx, conn, pg.Read, func() error {
		_, err := conn.Exec(ctx, `select pg_drop_replication_slot(slot_name)
			from pg_create_logical_replication_slot(('pgwake_probe_' || pg_backend_pid())::name, $1::name, true)`, plugin)
		return err
	}, "set local statement_timeout = '1s'", "set local lock_timeout = 0")
	switch code := pg.Code(err); {
	case err == nil, code == pg.QueryCanceled && ctx.Err() == nil, code == codeNoFreeSlot:
		return nil, nil
	case code == "", conn.IsClosed():
		return nil, err
	}
	return refusal(err), nil
}

func encrypted(t *catalog.Table) bool {
	return slices.ContainsFunc(t.Leaves, func(l catalog.Leaf) bool { return l.AccessMethod == encryptedHeap })
}

// oldStandby says that the server is a standby from before they could decode.
func (f *Facts) oldStandby() bool { return f.Standby && f.Version < 160000 }
