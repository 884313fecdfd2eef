package detect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/internal/pg"
)

// provider holds the wording of fixes for one managed service. An empty field
// means what a self-hosted server would do.
type provider struct {
	name    string
	markers []string
	// settings says where server settings are changed, as ALTER SYSTEM is denied.
	settings string
	// enable is how to get wal_level = logical.
	enable string
	// grant is the statement that lets the role, %s, replicate.
	grant string
	// grantWords replaces the statement where no SQL will do.
	grantWords string
	// grantor is who may run the statement, or which role to use instead.
	grantor string
	// direct is how to get past the provider's pooler.
	direct string
	// caution is what a user of logical mode should expect.
	caution string
}

const (
	rdsGrant     = "GRANT rds_replication TO %s;"
	rdsParameter = " --parameters ParameterName=rds.logical_replication,ParameterValue=1,ApplyMethod=pending-reboot`"
	herokuFix    = "Heroku is not known to offer logical decoding; use trigger or xmin mode"
)

// providers are tried in order: Aurora has RDS's marker too, and AlloyDB may
// have Cloud SQL's.
var providers = []provider{{
	name:     "Amazon Aurora",
	markers:  []string{"function aurora_version"},
	settings: "the cluster's parameter group",
	enable: "with a custom cluster parameter group, run `aws rds modify-db-cluster-parameter-group " +
		"--db-cluster-parameter-group-name GROUP" + rdsParameter + ", then reboot the writer",
	grant:  rdsGrant,
	direct: "connect to the cluster's writer endpoint",
}, {
	name:     "Amazon RDS",
	markers:  []string{"setting rds.extensions"},
	settings: "the instance's parameter group",
	enable: "with a custom parameter group, run `aws rds modify-db-parameter-group " +
		"--db-parameter-group-name GROUP" + rdsParameter + ", then reboot the instance",
	grant:  rdsGrant,
	direct: "connect to the instance's own endpoint",
}, {
	name:     "AlloyDB",
	markers:  []string{"setting alloydb.logical_decoding", "setting alloydb.enable_pglogical"},
	settings: "the instance's database flags",
	enable:   "set the database flag alloydb.logical_decoding=on, which restarts the instance (AlloyDB Omni: set wal_level = logical and restart)",
}, {
	name:     "Google Cloud SQL",
	markers:  []string{"setting cloudsql.logical_decoding"},
	settings: "the instance's database flags",
	enable: "run `gcloud sql instances patch INSTANCE --database-flags=cloudsql.logical_decoding=on`, " +
		"listing the flags already set too; it restarts the instance",
}, {
	name:     "Azure Flexible Server",
	markers:  []string{"setting azure.extensions"},
	settings: "the server parameters",
	enable:   "run `az postgres flexible-server parameter set -g GROUP -s SERVER --name wal_level --value logical`, then restart the server",
	caution:  "Azure drops idle slots as the disk fills, and a failover loses slots unless pg_failover_slots is set up",
}, {
	name:       "Neon",
	markers:    []string{"setting neon.endpoint_id"},
	settings:   "the project's settings, if Neon offers it",
	enable:     "enable logical replication in the project's settings; it restarts the computes and may not be reversible",
	grantWords: "use a role made in the Neon console, CLI or API: one made by SQL may not replicate",
	direct:     "use the host name without -pooler",
	caution:    "Neon drops a slot after about 40 idle hours or a branch restore, and a connected stream keeps the compute awake",
}, {
	name:     "Supabase",
	markers:  []string{"setting supautils.privileged_extensions"},
	settings: "the project's Postgres configuration",
	enable:   "Supabase has wal_level = logical by default: restore it in the project's Postgres configuration",
	grantor:  "as postgres, from version 17; before that, connect as postgres itself",
	direct:   "use the direct connection, not port 6543 or a pooler.supabase.com host; it needs IPv6 or the IPv4 add-on",
}, {
	name:     "PlanetScale",
	markers:  []string{"setting extwlist.pscale_allowed_extensions"},
	settings: "the cluster's parameters",
	enable:   "set the cluster parameter wal_level to logical, which restarts the cluster",
	grantor:  "as postgres",
	direct:   "use port 5432, not 6432",
	caution:  "PlanetScale caps a slot's WAL at 4 GB by default, and a failover may lose the slot",
}, {
	name:       "Heroku",
	markers:    []string{"schema heroku_ext", "schema _heroku"},
	settings:   "the database's settings, if Heroku offers it",
	enable:     herokuFix,
	grantWords: herokuFix,
}, {
	name:     "DigitalOcean",
	markers:  []string{"role doadmin"},
	settings: "the cluster's advanced configuration",
	enable:   "DigitalOcean has wal_level = logical by default: ask its support to restore it",
	grantor:  "as doadmin, from version 16; before that, connect as doadmin itself",
}, {
	name:     "Aiven",
	markers:  []string{"role avnadmin"},
	settings: "the service's advanced configuration",
	enable:   "Aiven should have wal_level = logical by default: ask its support to set it",
	grantor:  "as avnadmin, or connect as avnadmin itself",
	caution:  "a major upgrade on Aiven loses slots",
}, {
	name:    "Crunchy Bridge",
	markers: []string{"role crunchy_superuser"},
	grantor: "as postgres",
}}

func markerSettings() []string {
	var names []string
	for _, p := range providers {
		for _, marker := range p.markers {
			if name, ok := strings.CutPrefix(marker, "setting "); ok {
				names = append(names, name)
			}
		}
	}
	return names
}

// provider returns the zero provider for a server without a known marker.
func (f *Facts) provider() provider {
	for _, p := range providers {
		if slices.ContainsFunc(p.markers, func(marker string) bool { return slices.Contains(f.Markers, marker) }) {
			return p
		}
	}
	return provider{}
}

// What it takes for a changed setting to apply.
const (
	restart = "restart Postgres"
	reload  = "reload the configuration"
)

// set returns a Blocker that a server setting fixes. value is an SQL literal.
func (p provider) set(why, setting, value, apply string) *Blocker {
	statement := fmt.Sprintf("ALTER SYSTEM SET %s = %s;", setting, value)
	switch {
	case p.settings != "":
		return &Blocker{Why: why, Fix: fmt.Sprintf("set %s = %s in %s, then %s", setting, value, p.settings, apply)}
	case apply == reload:
		return fixedBy(why, statement, "SELECT pg_reload_conf();")
	}
	return &Blocker{Why: why, Fix: statement + " then " + apply, SQL: []string{statement}, step: apply}
}

// raise returns a Blocker whose fix is a higher limit, with room to spare.
func (p provider) raise(why, setting string, limit int) *Blocker {
	return p.set(why, setting, fmt.Sprint(limit+10), restart)
}

func (p provider) enableLogical(why string) *Blocker {
	if p.enable != "" {
		return &Blocker{Why: why, Fix: p.enable}
	}
	return p.set(why, "wal_level", "logical", restart)
}

func (p provider) grantReplication(role string) *Blocker {
	why := fmt.Sprintf("role %s may not replicate", role)
	if p.grantWords != "" {
		return &Blocker{Why: why, Fix: p.grantWords}
	}
	b := fixedBy(why, fmt.Sprintf(cmp.Or(p.grant, "ALTER ROLE %s REPLICATION;"), pg.Ident(role)))
	if p.grantor != "" {
		b.Fix += " (" + p.grantor + ")"
	}
	return b
}
