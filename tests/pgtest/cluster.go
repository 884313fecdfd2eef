package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
)

var defaultSettings = []string{
	"listen_addresses=127.0.0.1",
	"unix_socket_directories=",
	"wal_level=logical",
	"fsync=off",
	"max_prepared_transactions=16",
	"max_replication_slots=32",
	"max_wal_senders=32",
	"password_encryption=scram-sha-256",
	"dynamic_shared_memory_type=mmap", // inside the data folder, so a crash leaks nothing
}

// StopMode is one of Postgres's ways to shut down.
type StopMode syscall.Signal

// Smart waits for clients, Fast ends them, and Immediate skips the checkpoint too.
const (
	Smart     = StopMode(syscall.SIGTERM)
	Fast      = StopMode(syscall.SIGINT)
	Immediate = StopMode(syscall.SIGQUIT)
)

// Cluster is one Postgres server. Its port stays the same across restarts.
type Cluster struct {
	Dir     string // the data folder
	Port    int
	Version int // major, such as 15

	bin     string
	folder  string // holds Dir, the log and the pid
	running *daemon
}

// Launch starts a new server. Each setting is "name=value", without quotes.
func Launch(settings ...string) (*Cluster, error) {
	bin, err := findBin()
	if err != nil {
		return nil, err
	}
	return launch(bin, settings)
}

func launch(bin string, settings []string) (*Cluster, error) {
	pristine, version, err := template(bin)
	if err != nil {
		return nil, err
	}
	return launchFrom(bin, version, slices.Concat(defaultSettings, settings), func(dir string) error {
		return os.CopyFS(dir, os.DirFS(pristine))
	})
}

// launchFrom starts a server on the data folder that fill creates.
func launchFrom(bin string, version int, settings []string, fill func(dir string) error) (*Cluster, error) {
	folder, err := newFolder()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: filepath.Join(folder, "data"), Version: version, bin: bin, folder: folder}
	if err := fill(c.Dir); err != nil {
		return nil, err
	}
	if err := giveToServer(c.Dir); err != nil {
		return nil, err
	}
	if err := c.configure(settings); err != nil {
		return nil, err
	}
	// Another process may take a free port before the server binds it.
	for attempt := 0; ; attempt++ {
		if c.Port, err = freePort(); err != nil {
			return nil, err
		}
		if err = c.Start(); err == nil {
			return c, nil
		}
		if attempt == 3 || !strings.Contains(err.Error(), "could not bind") {
			return nil, errors.Join(err, c.Close())
		}
	}
}

// configure adds settings that take effect at the next start.
func (c *Cluster) configure(settings []string) error {
	path := filepath.Join(c.Dir, "postgresql.conf")
	conf, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	quote := strings.NewReplacer(`'`, `''`, `\`, `\\`)
	for _, setting := range settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return fmt.Errorf("setting %q is not name=value", setting)
		}
		conf = fmt.Appendf(conf, "%s = '%s'\n", name, quote.Replace(value))
	}
	return os.WriteFile(path, conf, 0o600)
}

// Bin returns the path of one of this server's programs, such as "pgbench".
func (c *Cluster) Bin(name string) string { return filepath.Join(c.bin, name) }

// Addr returns the server's host:port.
func (c *Cluster) Addr() string { return loopback(c.Port) }

// Log returns all that the server has logged.
func (c *Cluster) Log() string { return readLog(c.folder) }

// URL returns the address of a database for a role.
func (c *Cluster) URL(role, database string) string {
	return (&url.URL{Scheme: "postgres", User: url.UserPassword(role, Password), Host: c.Addr(), Path: "/" + database}).String()
}

// Start starts a stopped server, with any further settings, and waits until it
// accepts connections.
func (c *Cluster) Start(settings ...string) (err error) {
	if c.running != nil {
		return errors.New("the server is already running")
	}
	if err := c.configure(settings); err != nil {
		return err
	}
	cmd := command(c.Bin("postgres"), "-D", c.Dir, "-p", strconv.Itoa(c.Port))
	c.running, err = startDaemon(c.folder, cmd, func(pid int) bool {
		// The first line is the pid and the eighth the state, as pg_ctl reads them.
		lock, _ := os.ReadFile(filepath.Join(c.Dir, "postmaster.pid"))
		lines := strings.Split(string(lock), "\n")
		return len(lines) > 7 && lines[0] == strconv.Itoa(pid) && strings.HasPrefix(lines[7], "ready")
	})
	return err
}

// Stop stops the server, if it is running, and waits until it has exited.
func (c *Cluster) Stop(mode StopMode) error {
	if c.running == nil {
		return nil
	}
	if err := c.running.stop(syscall.Signal(mode)); err != nil {
		return err
	}
	c.running = nil
	return nil
}

// Close stops the server and removes its files.
func (c *Cluster) Close() error {
	return errors.Join(c.Stop(Immediate), os.RemoveAll(c.folder))
}

// CreateDatabase makes a database and, with the same name, the plain role with
// REPLICATION that owns it. Options, such as "ENCODING 'LATIN1'", go to CREATE DATABASE.
func (c *Cluster) CreateDatabase(name string, options ...string) error {
	quoted := pgx.Identifier{name}.Sanitize()
	return c.admin(
		createRole(name)+" REPLICATION",
		fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s TEMPLATE template0 %s", quoted, strings.Join(options, " ")))
}

func createRole(name string) string {
	return fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", pgx.Identifier{name}.Sanitize(), Password)
}

// admin runs statements one by one as the superuser.
func (c *Cluster) admin(statements ...string) error {
	return withConn(c.URL(Superuser, "postgres"), func(ctx context.Context, conn *pgx.Conn) error {
		for _, statement := range statements {
			if _, err := conn.Exec(ctx, statement); err != nil {
				return fmt.Errorf("%s: %w", statement, err)
			}
		}
		return nil
	})
}

// withConn connects anew for each use, so that callers survive a restart of the server.
func withConn(url string, use func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	conn, err := connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return use(ctx, conn)
}

func connect(ctx context.Context, url string) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = "pgtest"
	config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec // tests change tables under their queries
	return pgx.ConnectConfig(ctx, config)
}

// firstColumn returns the first value of each row as Postgres prints it.
func firstColumn(ctx context.Context, conn *pgx.Conn, sql string, args ...any) ([]string, error) {
	rows, _ := conn.Query(ctx, sql, append([]any{pgx.QueryResultFormats{pgx.TextFormatCode}}, args...)...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		if value := row.RawValues()[0]; value != nil {
			return string(value), nil
		}
		return "NULL", nil
	})
}
