package schedule

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // CRON_TZ must work in an image without a zone database

	"github.com/robfig/cron/v3"
)

// everyHour is robfig/cron's bit set of all 24 hours.
const everyHour = 1<<24 - 1

// Schedule is a parsed cron expression.
type Schedule struct {
	cron cron.Schedule
	// wall is set if cron yields wall-clock readings of that zone, labelled UTC.
	wall *time.Location
}

// Parse reads five cron fields, a name such as @daily, or "@every 5m", after
// an optional CRON_TZ=zone.
func Parse(text string) (*Schedule, error) {
	schedule, err := parse(strings.Fields(text))
	if err != nil {
		return nil, fmt.Errorf(`%q is not a schedule: %w; write one like "30 2 * * *", "@hourly" or "@every 5m"`, text, err)
	}
	return schedule, nil
}

func parse(fields []string) (*Schedule, error) {
	zone := time.UTC
	if len(fields) > 0 {
		if key, name, ok := strings.Cut(fields[0], "="); ok && (key == "CRON_TZ" || key == "TZ") {
			var err error
			if zone, err = time.LoadLocation(name); err != nil {
				return nil, err
			}
			fields = fields[1:]
		}
	}
	switch {
	case len(fields) == 0:
		return nil, errors.New("it names no time")
	case strings.Contains(fields[0], "="):
		return nil, errors.New("only one CRON_TZ= may come before the times")
	case len(fields) == 2 && fields[0] == "@every":
		if pause, err := time.ParseDuration(fields[1]); err == nil && pause < time.Second {
			return nil, errors.New("the pause is under a second")
		}
	case len(fields) == 5:
		fields[4] = sundayAsZero(fields[4])
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	schedule := &Schedule{cron: parsed}
	if spec, ok := parsed.(*cron.SpecSchedule); ok {
		spec.Location = time.UTC
		if spec.Minute == 0 || spec.Hour == 0 || spec.Next(time.Now()).IsZero() {
			return nil, errors.New("that date never comes")
		}
		if spec.Hour&everyHour == everyHour {
			spec.Location = zone
		} else {
			schedule.wall = zone
		}
	}
	return schedule, nil
}

// sundayAsZero rewrites the weekday items that end in 7, such as 7, 5-7 or 1-7/2.
func sundayAsZero(field string) string {
	items := strings.Split(field, ",")
	for i, item := range items {
		span, stepText, stepped := strings.Cut(item, "/")
		low, high, ranged := strings.Cut(span, "-")
		if !ranged {
			high = low
		}
		if !stepped {
			stepText = "1"
		}
		step, stepErr := strconv.Atoi(stepText)
		first, err := strconv.Atoi(low)
		if high != "7" || err != nil || first > 7 || stepErr != nil || step < 1 {
			continue
		}
		var days []string
		for day := first; day <= 7; day += min(step, 8) {
			days = append(days, strconv.Itoa(day%7))
		}
		items[i] = strings.Join(days, ",")
	}
	return strings.Join(items, ",")
}

// Next returns the first time after t at which the schedule is due.
func (s *Schedule) Next(t time.Time) time.Time {
	if s.wall == nil {
		return s.cron.Next(t)
	}
	reading := t.UTC().Add(offsetAt(t, s.wall))
	for {
		reading = s.cron.Next(reading)
		if reading.IsZero() {
			return reading
		}
		if due := firstShowing(reading, s.wall); due.After(t) {
			return due.In(t.Location())
		}
	}
}

// firstShowing returns the first instant at which the zone's clocks show the
// reading or a later one.
func firstShowing(reading time.Time, zone *time.Location) time.Time {
	// No zone is a day off UTC, so this is the offset from before any change near the reading.
	instant := reading.Add(-offsetAt(reading.Add(-24*time.Hour), zone))
	offset := offsetAt(instant, zone)
	if instant.Add(offset).Equal(reading) {
		return instant
	}
	jump, _ := instant.In(zone).ZoneBounds()
	if afterJump := reading.Add(-offset); afterJump.After(jump) {
		return afterJump
	}
	return jump
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}
