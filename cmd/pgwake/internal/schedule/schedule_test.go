package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestNext(t *testing.T) {
	for _, c := range []struct {
		name, cron, from string
		want             []string
	}{
		{"UTC whatever the clock's zone", "30 2 * * *", "2027-01-02T00:00:00-05:00", []string{"2027-01-03T02:30:00Z"}},
		{"strictly after", "@daily", "2027-01-02T00:00:00Z", []string{"2027-01-03T00:00:00Z"}},
		{"a pause", "@every 90s", "2027-01-02T00:00:00Z", []string{"2027-01-02T00:01:30Z", "2027-01-02T00:03:00Z"}},
		{"a skipped time runs at the jump", "CRON_TZ=America/New_York 30 2 * * *", "2027-03-13T12:00:00Z",
			[]string{"2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"}},
		{"two skipped times run once", "CRON_TZ=Europe/Berlin 10,40 2 * * *", "2027-03-27T12:00:00Z",
			[]string{"2027-03-28T01:00:00Z", "2027-03-29T00:10:00Z"}},
		{"a repeated time runs once", "CRON_TZ=America/New_York 30 1 * * *", "2027-11-06T12:00:00Z",
			[]string{"2027-11-07T05:30:00Z", "2027-11-08T06:30:00Z"}},
		{"not again from within the repeated hour", "CRON_TZ=Europe/Berlin 30 2 * * *", "2027-10-31T01:10:00Z",
			[]string{"2027-11-01T01:30:00Z"}},
		{"a skipped midnight", "TZ=America/Santiago\t@daily", "2027-09-04T12:00:00Z",
			[]string{"2027-09-05T04:00:00Z", "2027-09-06T03:00:00Z"}},
		{"an hourly job keeps its pace", "CRON_TZ=America/New_York 30 * * * *", "2027-11-07T05:00:00Z",
			[]string{"2027-11-07T05:30:00Z", "2027-11-07T06:30:00Z", "2027-11-07T07:30:00Z"}},
		{"7 is Sunday", "0 0 * * 7", "2027-01-01T12:00:00Z", []string{"2027-01-03T00:00:00Z", "2027-01-10T00:00:00Z"}},
		{"a range up to 7", "0 0 * * 6-7", "2027-01-01T12:00:00Z",
			[]string{"2027-01-02T00:00:00Z", "2027-01-03T00:00:00Z", "2027-01-09T00:00:00Z"}},
		{"a step that misses 7", "0 0 * * 2-7/2", "2027-01-01T12:00:00Z", []string{"2027-01-02T00:00:00Z", "2027-01-05T00:00:00Z"}},
		{"a leap day", "0 0 29 2 *", "2027-01-01T00:00:00Z", []string{"2028-02-29T00:00:00Z"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			schedule, err := Parse(c.cron)
			require.NoError(t, err)
			now, err := time.Parse(time.RFC3339, c.from)
			require.NoError(t, err)
			for _, want := range c.want {
				now = schedule.Next(now)
				require.Equal(t, want, now.UTC().Format(time.RFC3339))
			}
		})
	}
}

func TestDailyJobRunsOnceEachDay(t *testing.T) {
	for _, zone := range []string{"Europe/London", "America/Havana", "Australia/Lord_Howe", "Pacific/Chatham", "Asia/Kathmandu"} {
		location, err := time.LoadLocation(zone)
		require.NoError(t, err)
		for _, at := range []string{"0 0", "30 0", "0 1", "45 1", "15 2", "0 3", "59 23"} {
			schedule, err := Parse("CRON_TZ=" + zone + " " + at + " * * *")
			require.NoError(t, err)
			// Past 2037 the zone's rules are computed, not listed.
			for _, year := range []int{2027, 2040} {
				now := time.Date(year, 1, 1, 0, 0, 0, 0, location).Add(-time.Second)
				for day := 1; day <= 730; day++ {
					now = schedule.Next(now)
					require.Equal(t, time.Date(year, 1, day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly), now.Format(time.DateOnly), "%s at %s", zone, at)
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"0 0 30 2 *":                     "never comes",
		", * * * *":                      "never comes",
		"CRON_TZ=UTC":                    "names no time",
		"":                               "names no time",
		"CRON_TZ=UTC CRON_TZ=UTC":        "only one CRON_TZ",
		"CRON_TZ=Mars/Olympus 0 0 * * *": "unknown time zone",
		"0 0 0 * * *":                    "exactly 5 fields",
		"0 0 * * 8":                      "above maximum",
		"@every 0s":                      "under a second",
		"@every -5m":                     "under a second",
		"@sometimes":                     "unrecognized descriptor",
	} {
		_, err := Parse(text)
		require.ErrorContains(t, err, want, text)
	}
}
