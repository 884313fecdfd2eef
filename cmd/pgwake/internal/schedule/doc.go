// Package schedule reads cron expressions and says when they are next due.
//
// robfig/cron parses the fields and walks the calendar. This package adds what
// users of cron expect and it lacks: UTC by default, weekday 7, a refusal of
// dates that never come, and sound behaviour when the clocks change.
//
// A job at fixed hours runs once for each matching wall-clock time: at the
// first of a time that comes twice, and at the moment of the jump for a time
// that is skipped. A job that runs in every hour follows elapsed time instead,
// so it does not pause for the repeated hour.
package schedule
