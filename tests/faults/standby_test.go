package faults_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

// eitherHost has pgwake connect to whichever of two servers is the primary.
func eitherHost(r *rig.Rig, standby *pgtest.Server) {
	r.Env = append(r.Env, "PGWAKE_SOURCE="+r.Via(standby.Addr()+","+r.Server.Addr())+"?target_session_attrs=read-write")
}

func TestMultiHostURLFollowsASwitchover(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		standby := r.Server.Standby(t)
		eitherHost(r, standby)
		r.Seed(table)
		stream := follow(r)
		r.Exec("insert into t values (5, 'a')")
		requireEvents(r, "insert 5=a")
		r.Server.Stop(pgtest.Fast)
		standby.Promote()
		r.DB = r.On(standby)
		r.Exec("delete from t where id = 5")
		requireEvents(r, "delete 5")
		awaitMode(r, r.Mode)
		stream.Stop()

		// The queue fails over with the tables. A slot that is not synced does not.
		var causes []string
		if r.Mode == event.Logical {
			causes = []string{"did not survive a failover"}
		}
		r.Admin("checkpoint") // from which on the new timeline shows
		requireSound(r, r.Mode, causes...)
	})
}

func TestStandbyIsPolledThroughItsPromotion(t *testing.T) {
	r := alone(t, "")
	primary := r.DB
	primary.Exec(table)
	standby := r.Server.Standby(t)
	r.DB = r.On(standby)
	stream := r.Run()
	r.AwaitEvents(3)
	require.Equal(t, event.Xmin, r.Status().Mode)
	standby.PauseReplay()
	change(primary)
	stream.Stop()
	standby.ResumeReplay()
	standby.CatchUp()
	stream = follow(r)
	requireEvents(r, differences...)
	require.Empty(t, objects(primary))

	standby.Promote()
	r.Exec("insert into t values (5, 'a')")
	requireEvents(r, "insert 5=a")
	awaitMode(r, event.Logical)
	stream.Stop()
	requireSound(r, event.Logical)
}

func TestDecodingOnAStandby(t *testing.T) {
	r := alone(t, event.Logical)
	primary := r.DB
	primary.Exec(table)
	standby := r.Server.Standby(t, "hot_standby_feedback=on")
	r.DB = r.On(standby)
	if standby.Version < 16 {
		requireRefusal(r, r.Capture("sync"), "only from version 16")
		return
	}
	requireRefusal(r, r.Capture("sync"), "CREATE PUBLICATION", "on the primary")
	primary.Exec("create publication pgwake_default for table t")
	standby.CatchUp()

	// A standby makes a slot at the primary's next record of running transactions.
	stream := r.Run()
	rig.Until(t, "the slot", func() bool {
		primary.Admin("select pg_log_standby_snapshot()")
		return len(r.Strings("select 1 from pg_replication_slots where not temporary and confirmed_flush_lsn is not null")) > 0
	})
	r.AwaitEvents(3)
	awaitMode(r, event.Logical)
	change(primary)
	requireEvents(r, everyVersion...)
	stream.Stop()

	primary.Exec("update t set v = 'd' where id = 1")
	primary.Exec("update t set v = 'e' where id = 1")
	standby.CatchUp()
	requireSync(r, []string{"update 1=d", "update 1=e"})
	require.Equal(t, []string{"publication"}, objects(primary))

	primary.Exec("delete from t where id = 1")
	standby.CatchUp()
	standby.Promote()
	requireSync(r, []string{"delete 1"})
	requireSound(r, event.Logical)
}

// seedWithSlotStandby takes the first copy, with a standby that keeps a copy of
// the stream's slot if it is new enough to.
func seedWithSlotStandby(r *rig.Rig) (standby *pgtest.Server, synced bool) {
	r.Admin("select pg_create_physical_replication_slot('standby', true)")
	standby = r.Server.Standby(r.T, "hot_standby_feedback=on", "primary_slot_name=standby")
	eitherHost(r, standby)
	r.Seed(table)
	if standby.CatchUp(); standby.Version < 17 {
		return standby, false
	}
	db := r.On(standby).As(pgtest.Superuser)
	db.Exec("alter system set primary_conninfo = '" + r.AdminURL + "'") // it must name a database
	standby.Restart()
	// A slot is copied only once it has moved up to the standby's transaction ids, so none is used here.
	rig.Until(r.T, "the slot to be synced", func() bool {
		r.Admin("checkpoint")
		requireSync(r, nil)
		db.Await("select pg_last_wal_replay_lsn() >= $1::text::pg_lsn", r.Strings("select pg_current_wal_flush_lsn()")[0])
		db.Exec("select pg_sync_replication_slots()")
		return len(db.Strings("select slot_name from pg_replication_slots where synced and not temporary")) == 1
	})
	return standby, true
}

func failOver(r *rig.Rig, standby *pgtest.Server) {
	r.Server.Stop(pgtest.Immediate)
	standby.Promote()
	r.DB = r.On(standby)
}

func TestFailoverSlotGoesOnWithoutAGap(t *testing.T) {
	r := alone(t, event.Logical)
	standby, synced := seedWithSlotStandby(r)
	change(r.DB)
	standby.CatchUp()
	want, causes := differences, []string{"did not survive a failover"}
	if synced {
		want, causes = everyVersion, nil
	}
	failOver(r, standby)
	requireSync(r, want)
	requireSound(r, event.Logical, causes...)
}

// The slot is there and looks sound, as the new primary's WAL and transaction
// ids have passed the stored position.
func TestFailoverSlotOnAStandbyThatLagged(t *testing.T) {
	r := alone(t, event.Logical)
	standby, _ := seedWithSlotStandby(r)
	standby.Detach()
	change(r.DB)
	requireSync(r, everyVersion)
	failOver(r, standby)
	r.Exec("insert into t values (5, 'a')")
	reuseIDs(r.DB)
	require.ElementsMatch(t, append([]string{"insert 5=a"}, takenBack...), told(r.Sync()))
	requireSound(r, event.Logical, "failover")
}
