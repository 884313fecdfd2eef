package capture

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/detect"
	"github.com/pgwake/pgwake/event"
)

// allowing returns a report on a source that allows these modes, the best first.
func allowing(possible ...event.Mode) *detect.Report {
	report := &detect.Report{Mode: possible[0], ScheduledMode: event.Xmin}
	for mode := range modeRank {
		if !slices.Contains(possible, mode) {
			report.Modes = append(report.Modes, detect.ModeReport{Mode: mode, Blockers: []detect.Blocker{{Why: "no"}}})
		}
	}
	return report
}

func TestChoiceOfMode(t *testing.T) {
	const logical, trigger, xmin = event.Logical, event.Trigger, event.Xmin
	const run, sync = true, false
	all, noLogical := allowing(logical, trigger, xmin), allowing(trigger, xmin)
	for name, c := range map[string]struct {
		present, asked event.Mode
		follow         bool
		report         *detect.Report
		want           event.Mode
		forced         bool
	}{
		"a new run takes the best":              {"", Auto, run, all, logical, false},
		"a new sync leaves nothing behind":      {"", Auto, sync, all, xmin, false},
		"a run moves up":                        {xmin, Auto, run, all, logical, false},
		"a sync stays":                          {trigger, Auto, sync, all, trigger, false},
		"a run leaves a mode that has gone":     {logical, Auto, run, noLogical, trigger, true},
		"a sync leaves a mode that has gone":    {logical, Auto, sync, noLogical, xmin, true},
		"a pin holds though there is a better":  {logical, trigger, run, all, trigger, false},
		"a run keeps a better than it would be": {trigger, Auto, run, &detect.Report{Mode: xmin}, trigger, false},
	} {
		choice, err := chooseMode(&changelog.State{Mode: c.present}, c.asked, c.follow, c.report)
		require.NoError(t, err, name)
		require.Equal(t, c.want, choice.mode, name)
		require.Equal(t, c.forced, choice.forced, name)
	}
	_, err := chooseMode(&changelog.State{}, logical, run, noLogical)
	require.ErrorIs(t, err, ErrModeImpossible)
	require.True(t, final(err))
}
