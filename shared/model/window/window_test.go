package window_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/model/window"
)

func parse(t *testing.T, text string) window.Window {
	t.Helper()
	w, err := window.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func utc(t *testing.T, text string) time.Time {
	t.Helper()
	moment, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		t.Fatal(err)
	}
	return moment
}

// In 2026 Berlin skips 02:00-03:00 on Sunday 29 March, and repeats it on Sunday 25 October.
func TestWindowsFollowTheWallClock(t *testing.T) {
	for _, c := range []struct {
		promise, window, from, to, opens string
		open                             time.Duration
	}{
		{"office hours move with summer time", "Mon-Fri 09:00-16:00 Europe/Berlin", "2026-03-27 15:00", "2026-03-30 08:00", "2026-03-30 07:00", time.Hour},
		{"and back", "Mon-Fri 09:00-16:00 Europe/Berlin", "2026-10-23 14:00", "2026-10-26 09:00", "2026-10-26 08:00", time.Hour},
		{"a skipped hour shortens the window", "Sun 01:00-04:00 Europe/Berlin", "2026-03-28 00:00", "2026-03-30 00:00", "2026-03-29 00:00", 2 * time.Hour},
		{"a repeated hour lengthens it", "Sun 01:00-04:00 Europe/Berlin", "2026-10-24 00:00", "2026-10-26 00:00", "2026-10-24 23:00", 4 * time.Hour},
		{"one that starts in the skipped hour opens after it", "Sun 02:30-04:00 Europe/Berlin", "2026-03-28 00:00", "2026-03-30 00:00", "2026-03-29 01:00", time.Hour},
		{"one that lies within it waits a week", "Sun 02:00-02:30 Europe/Berlin", "2026-03-28 00:00", "2026-03-30 00:00", "2026-04-05 00:00", 0},
		{"a night belongs to the day on which it begins", "Fri 22:00-04:00 UTC", "2026-01-02 01:00", "2026-01-04 00:00", "2026-01-02 22:00", 6 * time.Hour},
		{"days wrap around the weekend, in any case and spacing", " saturday-MON,  wed\t00:00-24:00 UTC\r\n", "2026-01-01 00:00", "2026-01-08 00:00", "2026-01-03 00:00", 96 * time.Hour},
		{"no window is always open", "", "2026-01-01 00:00", "2026-01-02 00:00", "2026-01-01 00:00", 24 * time.Hour},
	} {
		t.Run(c.promise, func(t *testing.T) {
			w := parse(t, c.window)
			if next := w.Next(utc(t, c.from)); !next.Equal(utc(t, c.opens)) {
				t.Errorf("it opens at %s", next.UTC())
			}
			if open := w.Elapsed(utc(t, c.from), utc(t, c.to)); open != c.open {
				t.Errorf("it is open for %s", open)
			}
		})
	}
}

func TestElapsedAgreesWithAskingEachQuarterHour(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, zone := range []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"} {
		for range 10 {
			clock := func() string {
				return time.Time{}.Add(time.Duration(random.IntN(96)) * 15 * time.Minute).Format("15:04")
			}
			w, err := window.Parse("Fri-Sun " + clock() + "-" + clock() + " " + zone)
			if err != nil {
				continue
			}
			from, to := utc(t, "2026-01-01 00:00"), utc(t, "2027-01-01 00:00")
			var open time.Duration
			for moment := from; moment.Before(to); moment = moment.Add(15 * time.Minute) {
				if w.Open(moment) {
					open += 15 * time.Minute
				}
			}
			if got := w.Elapsed(from, to); got != open {
				t.Errorf("%s is open for %s a year, not %s", w, open, got)
			}
		}
	}
}

func TestMistakesAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"Mon-Fri 09:00-16:00":           "time zone",
		"Mon-Fry 09:00-16:00 UTC":       `unknown day "Fry"`,
		"Mon, 09:00-16:00 UTC":          "want days, hours",
		"Mon 9-16 UTC":                  "24-hour range",
		"Mon 09:00-25:00 UTC":           "24-hour range",
		"Mon 09:00-09:00 UTC":           "are empty",
		"Mon 09:00-16:00 Europe/Berlim": "unknown time zone",
		"Mon 09:00-16:00 Local":         "unknown time zone",
	} {
		if _, err := window.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
